//! The members that the specification's `schema.json` gives each message, and their types.
//!
//! Clients that validate messages refuse a whole list over one member, and a `null` does not count as absent.

use Need::{Optional, Required};
use Type::{Array, Boolean, Id, Integer, Map, Object, OneOf, Text};
use serde_json::Value;

use super::Report;
use crate::fields::{kind_of, list};

pub type Shape = &'static [(&'static str, Need, Type)];

#[derive(PartialEq)]
pub enum Need {
    Required,
    Optional,
}

pub enum Type {
    Text,
    Boolean,
    Integer,
    /// A string or an integer.
    Id,
    OneOf(&'static [&'static str]),
    Array(&'static Type),
    Object(Shape),
    /// An object whose members all have this type.
    Map(&'static Type),
    Any,
}

const ANY_OBJECT: Type = Object(&[]);
const ICONS: Type = Array(&Object(&[("src", Required, Text), ("mimeType", Optional, Text)]));
const ANNOTATIONS: Type = Object(&[("audience", Optional, Array(&OneOf(&["user", "assistant"])))]);
const LIST_SETTINGS: Type = Object(&[("listChanged", Optional, Boolean), ("subscribe", Optional, Boolean)]);
const CAPABILITIES: Type = Object(&[
    ("tools", Optional, LIST_SETTINGS),
    ("prompts", Optional, LIST_SETTINGS),
    ("resources", Optional, LIST_SETTINGS),
    ("logging", Optional, ANY_OBJECT),
    ("completions", Optional, ANY_OBJECT),
    ("experimental", Optional, Map(&ANY_OBJECT)),
]);
const IMPLEMENTATION: Type = Object(&[
    ("name", Required, Text),
    ("version", Required, Text),
    ("title", Optional, Text),
    ("websiteUrl", Optional, Text),
    ("icons", Optional, ICONS),
]);
const LEVELS: &[&str] = &["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];
const OBJECT_SCHEMA: Type = Object(&[
    ("type", Required, OneOf(&["object"])),
    ("properties", Optional, Map(&ANY_OBJECT)),
    ("required", Optional, Array(&Text)),
]);

pub const INVOCATION: Shape =
    &[("jsonrpc", Required, OneOf(&["2.0"])), ("id", Optional, Id), ("params", Optional, ANY_OBJECT)];
pub const RESPONSE: Shape = &[
    ("jsonrpc", Required, OneOf(&["2.0"])),
    ("result", Optional, Object(&[("_meta", Optional, ANY_OBJECT)])),
    ("error", Optional, Object(&[("code", Required, Integer), ("message", Required, Text)])),
];
pub const LOG: Shape =
    &[("level", Required, OneOf(LEVELS)), ("data", Required, Type::Any), ("logger", Optional, Text)];
pub const INITIALIZE: Shape = &[
    ("protocolVersion", Required, Text),
    ("capabilities", Required, CAPABILITIES),
    ("serverInfo", Required, IMPLEMENTATION),
    ("instructions", Optional, Text),
];
pub const DISCOVER: Shape = &[
    ("supportedVersions", Required, Array(&Text)),
    ("capabilities", Required, CAPABILITIES),
    ("instructions", Optional, Text),
    ("_meta", Optional, Object(&[("io.modelcontextprotocol/serverInfo", Optional, IMPLEMENTATION)])),
];
/// What 2026-07-28 adds to `server/discover` and to every list.
pub const CACHEABLE: Shape = &[
    ("resultType", Required, Text),
    ("ttlMs", Required, Integer),
    ("cacheScope", Required, OneOf(&["private", "public"])),
];
pub const PAGE: Shape = &[("nextCursor", Optional, Text)];
pub const TOOL: Shape = &[
    ("name", Required, Text),
    ("title", Optional, Text),
    ("description", Optional, Text),
    ("inputSchema", Required, Object(&[("type", Required, OneOf(&["object"]))])),
    ("outputSchema", Optional, ANY_OBJECT),
    ("annotations", Optional, HINTS),
    ("icons", Optional, ICONS),
    ("_meta", Optional, ANY_OBJECT),
];
const HINTS: Type = Object(&[
    ("title", Optional, Text),
    ("readOnlyHint", Optional, Boolean),
    ("destructiveHint", Optional, Boolean),
    ("idempotentHint", Optional, Boolean),
    ("openWorldHint", Optional, Boolean),
]);
/// What the revisions before 2026-07-28 ask of a tool besides.
pub const TOOL_WITH_SESSIONS: Shape =
    &[("inputSchema", Optional, OBJECT_SCHEMA), ("outputSchema", Optional, OBJECT_SCHEMA)];
pub const PROMPT: Shape = &[
    ("name", Required, Text),
    ("title", Optional, Text),
    ("description", Optional, Text),
    ("arguments", Optional, Array(&ARGUMENT)),
    ("icons", Optional, ICONS),
];
const ARGUMENT: Type =
    Object(&[("name", Required, Text), ("description", Optional, Text), ("required", Optional, Boolean)]);
pub const RESOURCE: Shape = &[
    ("uri", Required, Text),
    ("name", Required, Text),
    ("title", Optional, Text),
    ("description", Optional, Text),
    ("mimeType", Optional, Text),
    ("size", Optional, Integer),
    ("annotations", Optional, ANNOTATIONS),
    ("icons", Optional, ICONS),
];
pub const TEMPLATE: Shape = &[
    ("uriTemplate", Required, Text),
    ("name", Required, Text),
    ("title", Optional, Text),
    ("description", Optional, Text),
    ("mimeType", Optional, Text),
    ("annotations", Optional, ANNOTATIONS),
    ("icons", Optional, ICONS),
];

pub fn check(value: &Value, shape: Shape, subject: &str, report: &Report) {
    members(value, shape, "", &|words| report.error(subject, &words));
}

fn members(value: &Value, shape: Shape, prefix: &str, fault: &dyn Fn(String)) {
    for (name, need, wanted) in shape {
        match value.get(name) {
            Some(member) => typed(member, wanted, &format!("{prefix}{name}"), fault),
            None if *need == Required => fault(format!("`{prefix}{name}` is missing")),
            None => {}
        }
    }
}

fn typed(value: &Value, wanted: &Type, path: &str, fault: &dyn Fn(String)) {
    let must_be = |words: &str| match value {
        Value::Array(_) | Value::Object(_) => {
            fault(format!("`{path}` must be {words}, not an {}", kind_of(value)))
        }
        value => fault(format!("`{path}` must be {words}, not {value}")),
    };
    match (wanted, kind_of(value)) {
        (Type::Any, _) | (Text | Id, "string") | (Integer | Id, "integer") | (Boolean, "boolean") => {}
        (OneOf(words), _) if words.iter().any(|word| value == word) => {}
        (Array(item), "array") => {
            for it in list(value) {
                typed(it, item, &format!("{path}[]"), fault);
            }
        }
        (Object(shape), "object") => members(value, shape, &format!("{path}."), fault),
        (Map(member), "object") => {
            for (name, value) in value.as_object().into_iter().flatten() {
                typed(value, member, &format!("{path}.{name}"), fault);
            }
        }
        (Text, _) => must_be("a string"),
        (Boolean, _) => must_be("true or false"),
        (Integer, _) => must_be("an integer"),
        (Id, _) => must_be("a string or an integer"),
        (OneOf(words), _) => must_be(&format!("\"{}\"", words.join("\" or \""))),
        (Array(_), _) => must_be("an array"),
        (Object(_) | Map(_), _) => must_be("an object"),
    }
}
