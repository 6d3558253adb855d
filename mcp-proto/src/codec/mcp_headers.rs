//! Parts of a request that revision 2026-07-28 repeats in headers: `Mcp-Name` and `Mcp-Param-*`
//! (basic/transports/streamable-http, "Request Metadata").

use alloc::borrow::Cow;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{header, is_token};
use crate::base::{FromJson, Shared};
use crate::{Json, Object};

const ANNOTATION: &str = "x-mcp-header";
/// More would not fit in the header block that servers accept.
const PARAMETER_LIMIT: usize = 128;

/// The parameter that goes into `Mcp-Name` ("Standard Request Headers").
pub(crate) fn name_parameter(method: &str) -> Option<&'static str> {
    match method {
        "tools/call" | "prompts/get" => Some("name"),
        "resources/read" => Some("uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => Some("taskId"),
        _ => None,
    }
}

/// Wraps text in Base64 unless it survives in a header as it is ("Value Encoding").
pub(crate) fn encode_value(text: &str) -> Cow<'_, str> {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text;
    // The two markers may overlap.
    if is_plain && !(text.starts_with("=?base64?") && text.ends_with("?=")) {
        text.into()
    } else {
        format!("=?base64?{}?=", STANDARD.encode(text)).into()
    }
}

/// Gives `None` for bad Base64 and for characters that had to be wrapped.
#[cfg(feature = "router-alloc")]
pub(crate) fn decode_value(value: &[u8]) -> Option<Cow<'_, str>> {
    let text = core::str::from_utf8(value).ok().filter(|text| text.is_ascii())?;
    match text.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned),
        None => Some(text.into()),
    }
}

/// A tool parameter that is repeated in a header.
#[derive(Clone, Debug)]
pub(crate) struct HeaderParameter {
    /// The whole name, in lower case.
    pub(crate) header: String,
    property: Shared<Property>,
}

/// A property of a schema. Those of one parent share it, so that a long name is held only once.
#[derive(Debug)]
struct Property {
    name: String,
    parent: Option<Shared<Property>>,
}

/// Where a schema stands within a tool's.
#[derive(Clone, Copy)]
enum Place<'a> {
    Root,
    Property(&'a Shared<Property>),
    /// The path from the root has a keyword other than `properties`.
    Elsewhere,
}

impl Property {
    fn find(&self, arguments: &Json) -> Result<Json, Json> {
        let parent = match &self.parent {
            Some(parent) => parent.find(arguments)?,
            None => arguments.clone(),
        };
        Ok(parent.to_object().ok_or(parent)?.remove(&self.name).unwrap_or_default())
    }
}

impl Place<'_> {
    fn property(self, name: &str) -> Option<Shared<Property>> {
        let parent = match self {
            Self::Root => None,
            Self::Property(parent) => Some(parent.clone()),
            Self::Elsewhere => return None,
        };
        Some(Shared::new(Property { name: name.into(), parent }))
    }
}

impl HeaderParameter {
    /// Finds a tool's annotations, or says why they make the tool invalid ("Schema Extension").
    pub(crate) fn in_schema(schema: &Json) -> Result<Vec<Self>, String> {
        let mut found = Vec::new();
        collect(schema, Place::Root, &mut found)?;
        Ok(found)
    }

    /// The text that the header carries for these arguments, before [`encode_value`].
    pub(crate) fn value(&self, arguments: &Json) -> Option<String> {
        Self::text(&self.find(arguments).ok()?)
    }

    /// The parameter, `null` if it is missing; or else what stands in the place of an object on the way to it.
    pub(crate) fn find(&self, arguments: &Json) -> Result<Json, Json> {
        self.property.find(arguments)
    }

    pub(crate) fn text(value: &Json) -> Option<String> {
        match value.as_bytes() {
            [b'{' | b'[' | b'n', ..] => None,
            [b'"', ..] => String::from_json(value),
            _ => Some(i64::from_json(value).map_or_else(|| value.to_string(), |integer| integer.to_string())),
        }
    }
}

fn collect(schema: &Json, place: Place<'_>, found: &mut Vec<HeaderParameter>) -> Result<(), String> {
    if memchr::memmem::find(schema.as_bytes(), ANNOTATION.as_bytes()).is_none() {
        return Ok(());
    }
    if let Some(schemas) = schema.to_array() {
        return schemas.iter().try_for_each(|schema| collect(schema, Place::Elsewhere, found));
    }
    let schema = schema.to_object().unwrap_or_default();
    for (keyword, value) in schema.iter() {
        match keyword {
            ANNOTATION => found.push(annotation(value, &schema, place, found)?),
            "const" | "default" | "enum" | "examples" => {}
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                for (name, schema) in value.to_object().unwrap_or_default().iter() {
                    let property = place.property(name).filter(|_| keyword == "properties");
                    collect(schema, property.as_ref().map_or(Place::Elsewhere, Place::Property), found)?;
                }
            }
            _ => collect(value, Place::Elsewhere, found)?,
        }
    }
    Ok(())
}

fn annotation(
    name: &Json,
    schema: &Object,
    place: Place<'_>,
    others: &[HeaderParameter],
) -> Result<HeaderParameter, String> {
    let fault = |why: &str| format!("{ANNOTATION} {} {why}", crate::base::excerpt(name.as_bytes()));
    let name = name.to_str().filter(|name| is_token(name)).ok_or_else(|| fault("is no header name"))?;
    let Place::Property(property) = place else { return Err(fault("is not on a plain property")) };
    let header = format!("{}{}", header::PARAM_PREFIX, name.to_ascii_lowercase());
    if others.iter().any(|other| other.header == header) {
        return Err(fault("is used twice"));
    }
    if others.len() == PARAMETER_LIMIT {
        return Err(fault("is one too many"));
    }
    // An optional parameter lists `null` beside its type, in `type` or in `anyOf`.
    let branches: Vec<Object> =
        schema.read("anyOf").filter(|_| !schema.has("type")).unwrap_or_else(|| Vec::from([schema.clone()]));
    let mut types: Vec<String> =
        branches.iter().flat_map(|branch| branch.read::<Vec<_>>("type")).flatten().collect();
    types.retain(|name| name != "null");
    if types.is_empty() || !types.iter().all(|name| matches!(&**name, "string" | "integer" | "boolean")) {
        return Err(fault("is not on a string, integer or boolean"));
    }
    Ok(HeaderParameter { header, property: property.clone() })
}
