//! `.env` files in python-dotenv's dialect, which existing files are written in.
//!
//! Rust's dotenv crates follow the shell instead: they refuse bare spaces, expand `$NAME`, and let an
//! apostrophe quote the lines after it.

use super::{Variables, names};

/// Other programs share the file, so a malformed line is an error only if it may be meant for this one.
/// No message quotes a value, which may be a key.
pub fn parse(text: &str, environment: &Variables) -> Result<Variables, String> {
    if text.contains('\0') {
        return Err("it has zero bytes, as UTF-16 does; save it as UTF-8".into());
    }
    // Joining files leaves byte order marks in the middle.
    let text = text.replace('\u{feff}', "").replace("\r\n", "\n").replace('\r', "\n");
    let (mut variables, mut rest, mut number) = (Variables::new(), text.as_str(), 1);
    while !rest.is_empty() {
        let after = match assignment(rest) {
            Some((name, value, after)) => {
                check(name, &value).map_err(|why| format!("line {number}: {why}"))?;
                let value = expand(&value, |name| environment.get(name).or_else(|| variables.get(name)));
                variables.insert(name.into(), value);
                after
            }
            None => {
                let (line, after) = first_line(rest);
                let content = line.split('#').next().unwrap_or_default().trim();
                if names::is_mentioned(content) {
                    return Err(format!("line {number} is not NAME=value"));
                }
                if !content.is_empty() {
                    tracing::warn!("line {number} of .env is not NAME=value, and is ignored");
                }
                after
            }
        };
        number += rest[..rest.len() - after.len()].matches('\n').count();
        rest = after;
    }
    Ok(variables)
}

fn check(name: &str, value: &str) -> Result<(), String> {
    if let Some(setting) = names::assigned_in(value) {
        return Err(format!(
            "{setting} is inside another value; close the quote, or give it a line of its own"
        ));
    }
    if name.starts_with(names::PREFIX) && value.contains(char::REPLACEMENT_CHARACTER) {
        return Err("the value is not UTF-8".into());
    }
    names::check(name, value)
}

/// White space within a line, such as the no-break space of text that was copied from a web page.
fn is_blank(letter: char) -> bool {
    letter.is_whitespace() && letter != '\n'
}

fn first_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn without_export(text: &str) -> &str {
    let text = text.trim_start_matches(is_blank);
    let exported = text.strip_prefix("export").filter(|rest| rest.starts_with(is_blank));
    exported.unwrap_or(text).trim_start_matches(is_blank)
}

/// The name and the value at the start of `text`, and the lines after them.
fn assignment(text: &str) -> Option<(&str, String, &str)> {
    let text = without_export(text);
    let (name, rest) = text.split_at(text.find(['=', '#', '\n'])?);
    let (name, rest) =
        (name.trim_end().trim_matches('\''), rest.strip_prefix('=')?.trim_start_matches(is_blank));
    if name.contains(char::is_whitespace) {
        return None;
    }
    let Some(quote) = rest.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
        let (line, after) = first_line(rest);
        let comment = line.match_indices('#').map(|(at, _)| at).find(|&at| line[..at].ends_with(is_blank));
        return Some((name, line[..comment.unwrap_or(line.len())].trim_end().into(), after));
    };
    let (value, rest) = quoted(&rest[1..], quote)?;
    let (tail, after) = first_line(rest);
    tail.trim().chars().next().is_none_or(|next| next == '#').then_some((name, value, after))
}

/// The text up to the closing quote, and what follows that.
fn quoted(text: &str, quote: char) -> Option<(String, &str)> {
    let (mut value, mut chars) = (String::new(), text.chars());
    loop {
        match chars.next()? {
            end if end == quote => return Some((value, chars.as_str())),
            '\\' => match (chars.next()?, quote) {
                ('n', '"') => value.push('\n'),
                ('r', '"') => value.push('\r'),
                ('t', '"') => value.push('\t'),
                (escaped @ ('\\' | '\''), _) | (escaped @ '"', '"') => value.push(escaped),
                (other, _) => value.extend(['\\', other]),
            },
            other => value.push(other),
        }
    }
}

/// Replaces `${NAME}` and `${NAME:-default}`.
fn expand<'a>(mut text: &str, find: impl Fn(&str) -> Option<&'a String>) -> String {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((reference, after)) = rest.split_once('}')
    {
        let (name, default) = reference.split_once(":-").unwrap_or((reference, ""));
        expanded.extend([before, find(name).map_or(default, String::as_str)]);
        text = after;
    }
    expanded + text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_pythons_dialect() {
        let text = "\u{feff}A=one two # note\r\n# B=no\n export B = it's#1 $A\nnot a setting\n\nC=\"x\\\"\ny\" # note\n\
                    D='${A}\\n'\nE=${OUTER}/${MISSING:-else}\nOUTER=file\nF=1\nF=";
        let variables = parse(text, &[("OUTER".into(), "env".into())].into()).unwrap();
        let values = ["A", "B", "C", "D", "E", "F"].map(|name| variables[name].as_str());
        assert_eq!(values, ["one two", "it's#1 $A", "x\"\ny", "one two\\n", "env/else", ""]);
        assert_eq!(variables.len(), 7);
    }

    #[test]
    fn reads_a_setting_however_it_was_saved() {
        for text in [
            "# Settings\rRAGFLOW_MCP_LAUNCH_MODE=host\rA=1\r",
            "# Settings\r\nRAGFLOW_MCP_LAUNCH_MODE='host'\r\n",
            "\u{a0}export\u{a0}RAGFLOW_MCP_LAUNCH_MODE\u{a0}=\u{3000}host\u{a0}# for all",
            "\u{feff}A=1\n\u{feff}RAGFLOW_MCP_LAUNCH_MODE=host",
            "# caf\u{fffd}\n'RAGFLOW_MCP_LAUNCH_MODE'=host\nRAGFLOW_MCP_URL=${RAGFLOW_MCP_HOST}",
        ] {
            assert_eq!(
                parse(text, &Variables::new()).unwrap()["RAGFLOW_MCP_LAUNCH_MODE"],
                "host",
                "{text:?}"
            );
        }
    }

    #[test]
    fn a_setting_that_would_be_missed_is_an_error() {
        for (line, cause) in [
            ("R\0A\0G\0", "UTF-16"),
            ("RAGFLOW_MCP_LAUNCH_MODE: host", "line 3 is not"),
            ("RAGFLOW_MCP_LAUNCH_MODE", "line 3 is not"),
            ("set RAGFLOW_MCP_LAUNCH_MODE=host", "line 3 is not"),
            ("- ragflow_mcp_launch_mode=host", "line 3 is not"),
            ("ragflow_mcp_launch_mode=host", "did you mean RAGFLOW_MCP_LAUNCH_MODE"),
            ("$env:RAGFLOW_MCP_LAUNCH_MODE='host'", "did you mean RAGFLOW_MCP_LAUNCH_MODE"),
            ("RAGFLOW_MCP_MODE=host", "did you mean RAGFLOW_MCP_LAUNCH_MODE"),
            ("RAGFLOW_LAUNCH_MODE=host", "did you mean RAGFLOW_MCP_LAUNCH_MODE"),
            ("\u{200b}RAGFLOW_MCP_PORT=1", "did you mean RAGFLOW_MCP_PORT"),
            ("B='open\nRAGFLOW_MCP_LAUNCH_MODE=host\nC=it'", "line 3: RAGFLOW_MCP_LAUNCH_MODE is inside"),
            ("B=1; RAGFLOW_MCP_LAUNCH_MODE = host", "line 3: RAGFLOW_MCP_LAUNCH_MODE is inside"),
            ("RAGFLOW_MCP_HOST_API_KEY=caf\u{fffd}", "line 3: the value is not UTF-8"),
        ] {
            let why = parse(&format!("A='two\nlines'\n{line}\n"), &Variables::new()).unwrap_err();
            assert!(why.contains(cause), "{line:?}: {why}");
        }
    }

    #[test]
    fn a_broken_setting_of_ours_is_an_error_that_does_not_quote_it() {
        let parsed = parse("OTHER='open\nRAGFLOW_MCP_HOST_API_KEY=\"secret\n", &Variables::new());
        assert_eq!(parsed.unwrap_err(), "line 2 is not NAME=value");
    }
}
