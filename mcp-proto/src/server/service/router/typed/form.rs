//! Forms from types. A form takes only a small part of JSON Schema (2026-07-28, Elicitation, "Requested Schema").

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::schema_for;
use crate::model::{ElicitAction, ElicitRequest};
use crate::server::machine::decode_arguments;
use crate::server::{Context, Failure};
use crate::{Json, Object};

const FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];
/// What any kind of field may say of itself, or of the values that it takes.
const KEPT: [&str; 9] = [
    "title",
    "description",
    "default",
    "minLength",
    "maxLength",
    "minimum",
    "maximum",
    "minItems",
    "maxItems",
];

/// What the user did with a form.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::exhaustive_enums, reason = "an action that a later revision adds counts as `Cancelled`")]
pub enum FormAnswer<T> {
    /// Filled it in.
    Accepted(T),
    /// Said no.
    Declined,
    /// Dismissed it without choosing.
    Cancelled,
}

impl Context {
    /// Asks the user to fill in a `T`. See [`elicit`](Self::elicit) for how the answer arrives.
    ///
    /// Each field is a string, a number, a boolean, a plain enum, a `Vec` of a plain enum, or an `Option` of one of
    /// those. Doc comments become descriptions, and those of an enum's variants the labels of its choices. `()` asks
    /// for a mere confirmation. An answer that does not fit `T` fails the call, and the failure says why.
    ///
    /// ```
    /// # use mcp_proto::server::{FormAnswer, Router};
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Table { guests: u8, outside: Option<bool> }
    ///
    /// let router = Router::new().tool("book", "Book a table", |(), cx| {
    ///     match cx.elicit_form::<Table>("table", "Which table do you need?")? {
    ///         FormAnswer::Accepted(table) => Ok(format!("Booked for {}", table.guests)),
    ///         FormAnswer::Declined | FormAnswer::Cancelled => Ok("Nothing was booked".into()),
    ///     }
    /// });
    /// ```
    pub fn elicit_form<T: DeserializeOwned + JsonSchema>(
        &self,
        key: &str,
        message: impl Into<String>,
    ) -> Result<FormAnswer<T>, Failure> {
        let schema = form_schema(&schema_for::<T>())
            .map_err(|why| Failure::internal(format!("{} cannot be a form: {why}", T::schema_name())))?;
        let answer = self.elicit(key, ElicitRequest::form(message, schema))?;
        match answer.action {
            ElicitAction::Accept => decode_arguments(&answer.content.unwrap_or_default().into())
                .map(FormAnswer::Accepted)
                .map_err(|why| {
                    Failure::new(format!("the user's answer to {key:?} does not fit its form: {why}"))
                }),
            ElicitAction::Decline => Ok(FormAnswer::Declined),
            _ => Ok(FormAnswer::Cancelled),
        }
    }
}

fn form_schema(schema: &Json) -> Result<Object, String> {
    let schema = schema.to_object().unwrap_or_default();
    let is_map = schema.read::<Object>("additionalProperties").is_some() || schema.has("patternProperties");
    if kind(&schema).as_deref() != Some("object") || is_map || schema.has("oneOf") || schema.has("anyOf") {
        return Err("it must be a struct".into());
    }
    let mut fields = Object::new();
    for (name, field) in schema.read::<Object>("properties").unwrap_or_default().iter() {
        let field = form_field(&field.to_object().unwrap_or_default()).ok_or_else(|| {
            format!("its field {name:?} must be a string, a number, a boolean, a plain enum or a `Vec` of a plain enum")
        })?;
        fields.insert(String::from(name), field);
    }
    let form = Object::new().with("type", "object").with("properties", fields);
    Ok(schema
        .get("required")
        .into_iter()
        .fold(form, |form, required| form.with("required", required.clone())))
}

fn form_field(optional: &Object) -> Option<Object> {
    let field = without_null(optional);
    let mut written = match (choices(&field), kind(&field).as_deref()) {
        (Some(choices), _) => write_choices(&choices, "oneOf").with("type", "string"),
        (None, Some("array")) => {
            let items = write_choices(&choices(&field.read("items")?)?, "anyOf");
            let items = if items.has("enum") { items.with("type", "string") } else { items };
            Object::new().with("type", "array").with("items", items)
        }
        (None, Some(kind @ ("string" | "number" | "integer" | "boolean"))) => {
            Object::new().with("type", kind)
        }
        (None, _) => return None,
    };
    for name in KEPT {
        if let Some(value) = optional.get(name).or(field.get(name)).filter(|value| !value.is_null()) {
            written.insert(name, value.clone());
        }
    }
    let format = field.read::<String>("format").filter(|format| FORMATS.contains(&format.as_str()));
    Some(format.into_iter().fold(written, |written, format| written.with("format", format)))
}

/// Whether the schema is of something that one string can stand for.
pub(super) fn is_single_value(schema: &Object) -> bool {
    !matches!(kind(&without_null(schema)).as_deref(), Some("array" | "object"))
}

/// An `Option` of a compound type is a choice between that and null.
fn without_null(schema: &Object) -> Object {
    let branches: Vec<Object> = schema.read("anyOf").unwrap_or_default();
    let mut others =
        branches.into_iter().filter(|branch| branch.read::<String>("type").as_deref() != Some("null"));
    match (others.next(), others.next()) {
        (Some(only), None) => only,
        _ => schema.clone(),
    }
}

/// The schema's one type besides null.
fn kind(schema: &Object) -> Option<String> {
    let mut kinds = schema.read::<Vec<String>>("type").or_else(|| Some(Vec::from([schema.read("type")?])))?;
    kinds.retain(|kind| kind != "null");
    kinds.pop().filter(|_| kinds.is_empty())
}

/// The values of a plain enum, each with its label if it has one.
fn choices(schema: &Object) -> Option<Vec<(String, Option<String>)>> {
    if let Some(value) = schema.read("const") {
        return Some(Vec::from([(value, schema.read("title").or(schema.read("description")))]));
    }
    if let Some(values) = schema.read::<Vec<Json>>("enum") {
        let values = values.iter().filter(|value| !value.is_null());
        return values.map(|value| Some((value.to_str()?.into(), None))).collect();
    }
    let variants: Vec<Object> = schema.read("oneOf")?;
    Some(variants.iter().map(choices).collect::<Option<Vec<_>>>()?.concat())
}

/// `keyword` holds the choices if any has a label.
fn write_choices(choices: &[(String, Option<String>)], keyword: &'static str) -> Object {
    if choices.iter().all(|(_, label)| label.is_none()) {
        return Object::new()
            .with("enum", choices.iter().map(|(value, _)| Json::from(&**value)).collect::<Vec<_>>());
    }
    let labelled = choices.iter().map(|(value, label)| {
        Json::from(Object::new().with("const", &**value).with("title", label.as_deref().unwrap_or(value)))
    });
    Object::new().with(keyword, labelled.collect::<Vec<_>>())
}
