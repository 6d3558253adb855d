//! Schemas from types, in the form that clients and models cope with best.

use alloc::string::String;
use alloc::vec::Vec;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::server::service::router::fields::field_names;
use crate::server::{DescribedOutput, Structured};
use crate::{Json, Object};

impl<T: Serialize + JsonSchema> DescribedOutput for Structured<T> {
    fn schema() -> Option<Json> {
        Some(arrange(generate::<T>(SchemaSettings::draft2020_12().for_serialize()), &[]))
    }
}

/// The schema of arguments of type `T`, as [`Router::tool`](crate::server::Router::tool) derives it.
///
/// It has `type` and `properties`, the latter in the order of the fields. Types are written in place unless
/// they are recursive, and no schema is a bare `true`.
pub fn schema_for<T: JsonSchema + DeserializeOwned>() -> Json {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12());
    // `()` stands for no arguments. An enum of structs and a free-form value name no type of their own.
    if schema.get("type").is_none_or(|kind| kind == "null") {
        schema.insert("type".into(), "object".into());
    }
    arrange(schema, field_names::<T>())
}

fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> Schema {
    settings.meta_schema = None;
    settings.inline_subschemas = true;
    let mut schema =
        settings.with_transform(RecursiveTransform(tidy)).into_generator().into_root_schema_for::<T>();
    // The name of a Rust type tells a model nothing.
    if schema.get("title").is_some_and(|title| *title == *T::schema_name()) {
        schema.remove("title");
    }
    schema
}

fn tidy(schema: &mut Schema) {
    if schema.as_bool() == Some(true) {
        schema.ensure_object();
    }
    // Formats such as `uint32` are not JSON Schema's, and strict validators refuse them.
    let is_numeric =
        |format: &str| ["int", "uint", "float", "double"].iter().any(|it| format.starts_with(it));
    if schema.get("format").and_then(Value::as_str).is_some_and(is_numeric) {
        schema.remove("format");
    }
}

/// Puts `type` first and the properties in `order`, since a `Value` has sorted them by name.
fn arrange(schema: Schema, order: &[&str]) -> Json {
    let mut rest = Json::from(schema.to_value()).to_object().unwrap_or_default();
    let mut arranged: Object = rest.remove("type").map(|kind| ("type", kind)).into_iter().collect();
    if arranged.read::<String>("type").is_some_and(|kind| kind == "object") {
        let properties: Object = rest.take("properties").unwrap_or_default();
        let mut properties: Vec<_> =
            properties.iter().map(|(name, it)| (String::from(name), it.clone())).collect();
        properties.sort_by_key(|(name, _)| order.iter().position(|field| field == name));
        arranged.insert("properties", properties.into_iter().collect::<Object>());
    }
    rest.iter().fold(arranged, |all, (name, value)| all.with(String::from(name), value.clone())).into()
}
