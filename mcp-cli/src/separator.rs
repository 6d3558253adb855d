//! `-- COMMAND…`: a server's command at the end of the command line, which needs no quoting.

use std::ffi::OsString;
use std::path::Path;

use clap::{ArgMatches, Command};

/// Parses a command line, taking the words after `--` as SERVER.
///
/// `--` also keeps its usual meaning, the end of the options, as in `mcpctl call -- URL TOOL`.
pub fn parse(mut cli: Command, words: &[OsString]) -> Result<ArgMatches, clap::Error> {
    let usual = cli.try_get_matches_from_mut(words);
    if usual.as_ref().ok().and_then(server).is_some_and(is_url_or_command_line) {
        return usual;
    }
    match with_command_as_server(&cli, words).map(|words| cli.try_get_matches_from_mut(words)) {
        Some(moved) if moved.is_ok() || usual.is_err() || ends_with_options(words) => moved,
        _ => usual,
    }
}

/// Whether the words after `--` are a program with options, as in `-- npx -y server`, so that a forgotten TOOL
/// is reported as such.
fn ends_with_options(words: &[OsString]) -> bool {
    let mut arguments = words.iter().skip_while(|word| *word != "--").skip(2);
    arguments.any(|word| matches!(word.as_encoded_bytes(), [b'-', _, ..]))
}

/// The subcommand's SERVER, if it takes one.
fn server(matches: &ArgMatches) -> Option<&str> {
    matches.subcommand()?.1.try_get_one::<String>("server").ok()?.map(String::as_str)
}

fn is_url_or_command_line(word: &str) -> bool {
    let is_url = ["http://", "https://"].iter().any(|scheme| word.to_ascii_lowercase().starts_with(scheme));
    is_url || (word.contains(char::is_whitespace) && !Path::new(word).is_file())
}

/// Quotes the command as one word, and puts it right after the subcommand.
fn with_command_as_server(cli: &Command, words: &[OsString]) -> Option<Vec<OsString>> {
    let (head, tail) = words.split_at(words.iter().position(|word| word == "--")?);
    let command: Vec<&str> = tail[1..].iter().map(|word| word.to_str()).collect::<Option<_>>()?;
    let line = match command[..] {
        [] => return None,
        [word] if is_url_or_command_line(word) => word.into(),
        _ => shlex::try_join(command).ok()?,
    };
    let is_subcommand =
        |pair: &[OsString]| cli.find_subcommand(&pair[1]).is_some() && !takes_value(cli, &pair[0]);
    let mut words = head.to_vec();
    words.insert(head.windows(2).position(is_subcommand)? + 2, line.into());
    Some(words)
}

/// Whether the next word is this option's value.
fn takes_value(cli: &Command, word: &OsString) -> bool {
    cli.get_arguments().filter(|option| option.get_action().takes_values()).any(|option| {
        option.get_long().is_some_and(|name| *word == *format!("--{name}"))
            || option.get_short().is_some_and(|letter| *word == *format!("-{letter}"))
    })
}
