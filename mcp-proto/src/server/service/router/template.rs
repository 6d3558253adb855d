//! Matches URIs against RFC 6570 templates, in one pass.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::Object;
use crate::codec::percent_decode;

#[derive(Debug)]
pub(super) struct Template {
    prefix: String,
    variables: Vec<Variable>,
    /// The names in a final `{?a,b}`.
    query: Vec<String>,
}

#[derive(Debug)]
struct Variable {
    name: String,
    /// Whether it is `{+name}`, which may span segments.
    is_reserved: bool,
    /// The text between it and the next.
    suffix: String,
}

impl Template {
    pub(super) fn new(text: &str) -> Result<Self, String> {
        let unsupported = || {
            format!(
                "the template {text:?} may hold only {{name}} and {{+name}} with text between, and a final {{?a,b}}"
            )
        };
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let mut pieces = text.split('{').peekable();
        let prefix = pieces.next().unwrap_or_default().into();
        let mut template = Self { prefix, variables: Vec::new(), query: Vec::new() };
        while let Some(piece) = pieces.next() {
            let (expression, suffix) = piece.split_once('}').ok_or_else(unsupported)?;
            let name = expression.strip_prefix('+').unwrap_or(expression);
            let is_apart = template.variables.last().is_none_or(|previous| !previous.suffix.is_empty());
            match expression.strip_prefix('?') {
                Some(names)
                    if suffix.is_empty() && pieces.peek().is_none() && names.split(',').all(is_name) =>
                {
                    template.query = names.split(',').map(Into::into).collect();
                }
                None if is_name(name) && is_apart => {
                    let is_reserved = name != expression;
                    template.variables.push(Variable {
                        name: name.into(),
                        is_reserved,
                        suffix: suffix.into(),
                    });
                }
                _ => return Err(unsupported()),
            }
        }
        Ok(template)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(|variable| &variable.name).chain(&self.query).map(String::as_str)
    }

    /// The variables as strings, with their escapes decoded, if the URI matches.
    pub(super) fn capture(&self, uri: &str) -> Option<Object> {
        let (path, query) = uri.split_once('?').filter(|_| !self.query.is_empty()).unwrap_or((uri, ""));
        let mut rest = path.strip_prefix(&self.prefix)?;
        let mut values = Object::new();
        for (index, Variable { name, is_reserved, suffix }) in self.variables.iter().enumerate() {
            let is_last = index + 1 == self.variables.len();
            let value;
            (value, rest) = if is_last { (rest.strip_suffix(suffix)?, "") } else { rest.split_once(suffix)? };
            if value.is_empty() || !is_reserved && value.contains(['/', '?', '#']) {
                return None;
            }
            values.insert(name.clone(), percent_decode(value));
        }
        for (name, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            if self.query.iter().any(|known| known == name) {
                values.insert(String::from(name), percent_decode(value));
            }
        }
        rest.is_empty().then_some(values)
    }
}
