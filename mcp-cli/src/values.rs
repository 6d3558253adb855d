//! Named values on the command line: a JSON object, `-`, `name=value` and `name:=JSON`.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;

use mcp_transport_blocking::{Json, Object};

use crate::failure::Failure;
use crate::fields::Schema;
use crate::output::shorten;

#[derive(Clone, Default)]
pub struct Values {
    /// Those that were written as JSON, and so have their types.
    exact: Object,
    /// Those that a schema has to type. A name is repeated for each item of an array.
    texts: Vec<(String, String)>,
}

impl Values {
    pub fn read<'a>(words: impl IntoIterator<Item = &'a String>) -> Result<Self, Failure> {
        let mut values = Self::default();
        for word in words {
            match word.split_once('=').filter(|(name, _)| !name.is_empty() && !name.contains(['{', '"'])) {
                None if values.exact.is_empty() => values.exact = object(word)?,
                None => {
                    for (name, value) in object(word)?.iter() {
                        values.exact.insert(name.to_owned(), value.clone());
                    }
                }
                Some((name, text)) => match name.strip_suffix(':') {
                    None => values.texts.push((name.into(), text.into())),
                    Some(name) => {
                        let wrong = |error| Failure::Usage(format!("{name}:= needs JSON after it: {error}"));
                        values.exact.insert(name.to_owned(), text.parse::<Json>().map_err(wrong)?);
                    }
                },
            }
        }
        Ok(values)
    }

    pub fn needs_schema(&self) -> bool {
        !self.texts.is_empty()
    }

    /// The names of the `name=value` pairs.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.texts.iter().map(|(name, _)| &**name)
    }

    /// Those with a name that passes.
    pub fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        let exact = self.exact.iter().filter(|(name, _)| keep(name));
        Self {
            exact: exact.map(|(name, value)| (name.to_owned(), value.clone())).collect(),
            texts: self.texts.iter().filter(|(name, _)| keep(name)).cloned().collect(),
        }
    }

    /// Gives each `name=value` the type that the schema has for that name. It replaces a member written as JSON.
    pub fn typed(self, schema: &Schema) -> Result<Object, String> {
        let fields: BTreeMap<_, _> = schema.fields().into_iter().map(|it| (it.name, it.schema)).collect();
        let others = schema.other_members();
        let mut object = self.exact;
        for (name, _) in &self.texts {
            let schema = fields.get(name).or(others.as_ref());
            let schema = schema.ok_or_else(|| format!("there is no argument {name:?}"))?;
            let texts = self.texts.iter().filter(|(other, _)| other == name).map(|(_, text)| &**text);
            let value = typed(&texts.collect::<Vec<_>>(), schema).map_err(|why| format!("{name} {why}"))?;
            object.insert(name.clone(), value);
        }
        Ok(object)
    }
}

/// The value that the texts stand for. Several are the items of an array.
pub fn typed(texts: &[&str], schema: &Schema) -> Result<Json, String> {
    let kinds = schema.kinds();
    let value = match texts {
        [text] => single(text, &kinds),
        _ if kinds.is_empty() || kinds.contains(&"array") => None,
        _ => return Err("is given twice, and is no array".into()),
    };
    // A mistake in an array's JSON must not pass for one item.
    let is_broken_array = matches!(texts, [text] if text.trim_start().starts_with('['));
    let array = || {
        let kinds = schema.items().kinds();
        texts.iter().map(|text| single(text, &kinds)).collect::<Option<Vec<_>>>().map(Json::from)
    };
    let may_be_items = (kinds.is_empty() || kinds.contains(&"array")) && !is_broken_array;
    value.or_else(|| may_be_items.then(array).flatten()).ok_or_else(|| {
        format!("takes {}, not {:?}", shorten(&schema.type_in_words(), 200), shorten(&texts.join(", "), 100))
    })
}

/// The text as JSON if that is of an allowed kind, and otherwise as a string. A number keeps its digits.
fn single(text: &str, kinds: &[&str]) -> Option<Json> {
    let allows = |kind| kinds.is_empty() || kinds.contains(&kind);
    let json = text.parse::<Json>().ok().filter(|json| match json.as_text().trim_start().as_bytes() {
        [b'"', ..] => false,
        [b'{', ..] => allows("object"),
        [b'[', ..] => allows("array"),
        [b't' | b'f', ..] => allows("boolean"),
        [b'n', ..] => allows("null"),
        _ => allows("number") || (allows("integer") && is_whole(text.trim())),
    });
    json.or_else(|| allows("string").then(|| text.into()))
}

fn is_whole(number: &str) -> bool {
    match number.contains(['e', 'E']) {
        true => number.parse::<f64>().is_ok_and(|number| number.fract() == 0.0),
        false => {
            number.split_once('.').is_none_or(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'))
        }
    }
}

fn object(word: &str) -> Result<Object, Failure> {
    let wrong = |why: &dyn Display| {
        Failure::Usage(format!(
            r#"{why}; write name=value, or a JSON object in single quotes, such as '{{"name": "value"}}'"#
        ))
    };
    let text = match word {
        "-" => io::read_to_string(io::stdin()).map_err(|error| wrong(&format!("stdin: {error}")))?,
        word => word.into(),
    };
    Json::parse(text).and_then(Object::try_from).map_err(|error| wrong(&error))
}
