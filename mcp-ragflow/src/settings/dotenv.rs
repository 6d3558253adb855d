//! `.env` files in python-dotenv's dialect, which existing files are written in.
//!
//! Rust's dotenv crates follow the shell instead: they refuse bare spaces, expand `$NAME`, and let an
//! apostrophe swallow the lines after it.

use super::{PREFIX, Variables};

/// Other programs share the file, so a malformed line is an error only if it is meant for this one.
pub fn parse(text: &str, environment: &Variables) -> Result<Variables, String> {
    let mut variables = Variables::new();
    let mut rest = text.trim_start_matches('\u{feff}');
    while !rest.is_empty() {
        let (line, after) = first_line(rest);
        if let Some((name, value, after)) = assignment(rest) {
            let value = expand(&value, |name| environment.get(name).or_else(|| variables.get(name)));
            variables.insert(name.into(), value);
            rest = after;
        } else if without_export(line).starts_with(PREFIX) {
            let number = text[..text.len() - rest.len()].matches('\n').count() + 1;
            return Err(format!("line {number} is not NAME=value"));
        } else {
            rest = after;
        }
    }
    Ok(variables)
}

fn first_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn without_export(text: &str) -> &str {
    let text = text.trim_start_matches([' ', '\t']);
    let exported = text.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t']));
    exported.unwrap_or(text).trim_start_matches([' ', '\t'])
}

/// The name and the value at the start of `text`, and the lines after them.
fn assignment(text: &str) -> Option<(&str, String, &str)> {
    let text = without_export(text);
    let (name, rest) = text.split_at(text.find(['=', '#', '\n'])?);
    let (name, rest) = (name.trim_end(), rest.strip_prefix('=')?.trim_start_matches([' ', '\t']));
    if name.contains(char::is_whitespace) {
        return None;
    }
    let Some(quote) = rest.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
        let (line, after) = first_line(rest);
        let comment = [" #", "\t#"].into_iter().filter_map(|start| line.find(start)).min();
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
    fn a_broken_setting_of_ours_is_an_error_that_does_not_quote_it() {
        let parsed = parse("OTHER='open\nRAGFLOW_MCP_HOST_API_KEY=\"secret\n", &Variables::new());
        assert_eq!(parsed.unwrap_err(), "line 2 is not NAME=value");
    }
}
