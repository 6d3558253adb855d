//! A `command` that holds a whole line. A shell's rules would eat the backslashes of Windows paths.

use alloc::string::String;
use alloc::vec::Vec;

use super::invalid;
use super::variables::closing_brace;
use crate::Error;

const LAUNCHERS: [&str; 12] =
    ["node", "npx", "bun", "deno", "python", "python3", "uv", "uvx", "java", "docker", "sh", "bash"];

/// Splits at spaces outside quotes and `${…}`. Variables are filled in afterwards, so a value stays one word.
pub(super) fn split(mut line: &str) -> Result<Vec<String>, Error> {
    let (mut words, mut word) = (Vec::new(), None::<String>);
    while let Some(first) = line.chars().next() {
        let mut length = first.len_utf8();
        match first {
            // An apostrophe inside a word, as in a folder's name, is no quote.
            '"' | '\'' if first == '"' || word.as_ref().is_none_or(|word| word.ends_with('=')) => {
                let (quoted, _) =
                    line[1..].split_once(first).ok_or_else(|| invalid("a quote is not closed"))?;
                word.get_or_insert_default().push_str(quoted);
                length += quoted.len() + 1;
            }
            _ if first.is_whitespace() => words.extend(word.take()),
            _ => {
                length = line.strip_prefix("${").and_then(closing_brace).map_or(length, |end| end + 3);
                word.get_or_insert_default().push_str(&line[..length]);
            }
        }
        line = &line[length..];
    }
    words.extend(word);
    Ok(words)
}

/// Whether a `command` with spaces is one path, such as `C:\Program Files\nodejs\node.exe`.
pub(super) fn is_one_path(line: &str, has_args: bool) -> bool {
    let has_separator = |word: &str| word.contains(['/', '\\']);
    let starts_anew =
        |word: &str| word.starts_with(['-', '/', '.', '~', '$', '@', '"']) || word.contains(':');
    let mut words = line.split_whitespace();
    let first = words.next().unwrap_or_default();
    let program = first.rsplit(['/', '\\']).next().unwrap_or_default();
    if line.starts_with(['"', '\''])
        || !has_separator(first)
        || program.ends_with(".exe")
        || LAUNCHERS.contains(&program)
    {
        return false;
    }
    let last = words.clone().next_back().unwrap_or_default();
    !words.any(|word| word != "-" && starts_anew(word))
        && (has_args || has_separator(last) || last.ends_with(".exe"))
}
