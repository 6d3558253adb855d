//! `$name` and `${name}`, by the rules of Python's `Template.safe_substitute`.

use alloc::format;
use alloc::string::String;

use crate::codec::percent_encode;
use crate::{Error, ErrorKind};

enum Piece<'t, 'v> {
    Text(&'t str),
    Variable(&'t str, &'v str),
}

/// The first piece of a template that is not empty, and the rest. Unknown and malformed references are text.
fn split_first<'t, 'v>(
    template: &'t str,
    variable: impl Fn(&str) -> Option<&'v str>,
) -> (Piece<'t, 'v>, &'t str) {
    let Some(after) = template.strip_prefix('$') else {
        let (text, rest) = template.split_at(template.find('$').unwrap_or(template.len()));
        return (Piece::Text(text), rest);
    };
    if let Some(rest) = after.strip_prefix('$') {
        return (Piece::Text("$"), rest);
    }
    let inner = after.strip_prefix('{').unwrap_or(after);
    let (name, rest) =
        inner.split_at(inner.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(inner.len()));
    let rest = if after.starts_with('{') { rest.strip_prefix('}') } else { Some(rest) };
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit());
    match (variable(name).filter(|_| is_name), rest) {
        (Some(value), Some(rest)) => (Piece::Variable(name, value), rest),
        _ => (Piece::Text("$"), after),
    }
}

/// Fills in one pass, so a value is never read as a template.
pub(crate) fn fill<'v>(mut template: &str, variable: impl Fn(&str) -> Option<&'v str>) -> String {
    let mut filled = String::new();
    while !template.is_empty() {
        let (Piece::Text(text) | Piece::Variable(_, text), rest) = split_first(template, &variable);
        filled += text;
        template = rest;
    }
    filled
}

/// Fills a URL so that each value stays in its place. Only one at the very start may be a whole base URL.
pub(crate) fn fill_url<'v>(
    template: &str,
    variable: impl Fn(&str) -> Option<&'v str>,
) -> Result<String, Error> {
    let (mut url, mut template) = (String::new(), template.trim());
    while !template.is_empty() {
        let (piece, rest) = split_first(template, &variable);
        match piece {
            Piece::Text(text) => url += text,
            Piece::Variable(name, value) => {
                let fault = |why| {
                    Error::new(
                        ErrorKind::Invalid,
                        format!("the variable {name} cannot stand in the URL: {why}"),
                    )
                };
                url += &escape(value, &url, rest).map_err(fault)?;
            }
        }
        template = rest;
    }
    Ok(url)
}

/// `value` as it may stand in a URL between `before` and `after`.
pub(crate) fn escape(value: &str, before: &str, after: &str) -> Result<String, &'static str> {
    let Some((_, after_scheme)) = before.split_once("://") else { return Ok(value.trim().into()) };
    let is_in_authority = !after_scheme.contains(['/', '?', '#']);
    let is_in_user_info =
        after.split(['/', '?', '#']).next().is_some_and(|authority| authority.contains('@'));
    if is_in_authority && !is_in_user_info {
        let is_host = value.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c));
        return if is_host { Ok(value.into()) } else { Err("it is no host or port") };
    }
    // Servers resolve these even when they are escaped.
    if matches!(value, "." | "..") && !after_scheme.contains('?') {
        return Err("it would leave its place in the path");
    }
    Ok(percent_encode(value))
}
