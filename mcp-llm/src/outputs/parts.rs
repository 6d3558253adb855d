//! Reads a tool's result into text and media, whichever API they are for.

use alloc::borrow::{Cow, ToOwned};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use mcp_proto::Json;
use mcp_proto::model::{CallToolResult, Content, Resource, ResourceContents};

use crate::value::Value;
use crate::words::{is_blank, shortened};

pub(super) enum Part<'a> {
    Text(Cow<'a, str>),
    Media(Media),
}

pub(super) struct Media {
    pub(super) kind: MediaKind,
    pub(super) media_type: &'static str,
    /// In the standard alphabet, padded and on one line.
    pub(super) base64: String,
    pub(super) bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum MediaKind {
    Image,
    /// With the API's name for the format.
    Audio(&'static str),
    Pdf,
}

impl Part<'_> {
    pub(super) fn is_blank(&self) -> bool {
        matches!(self, Self::Text(text) if is_blank(text))
    }
}

impl Media {
    pub(super) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

pub(super) fn left_out<'a>(media_type: &str, bytes: usize, reason: &str) -> Part<'a> {
    Part::Text(format!("[{} of {bytes} bytes left out: {reason}]", shortened(media_type)).into())
}

pub(super) fn parts(result: &CallToolResult) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    for block in result.content() {
        match block {
            Content::Text(block) => parts.push(Part::Text(block.text().into())),
            Content::Image(media) | Content::Audio(media) => {
                parts.push(binary(media.data(), media.mime_type()))
            }
            Content::ResourceLink(resource) => parts.push(Part::Text(link(resource).into())),
            Content::Resource(embedded) => parts.extend(resource(embedded.resource())),
            other => parts.push(Part::Text(Json::from(other.clone()).as_text().to_owned().into())),
        }
    }
    if let Some(structured) = result.structured_content() {
        let texts: Vec<&str> = result.content().iter().filter_map(Content::as_text).collect();
        if !repeats(structured, &texts) {
            parts.push(Part::Text(structured.as_text().into()));
        }
    }
    parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
    parts
}

/// Servers are told to repeat structured content as text, and the model need not read it twice.
fn repeats(structured: &Json, texts: &[&str]) -> bool {
    // The official SDKs wrap a value that is no object in one.
    let wrapper = structured.to_object().filter(|members| members.len() == 1);
    let wrapped = wrapper.as_ref().and_then(|members| members.get("result"));
    let is_in_texts = |json: &Json| {
        let (string, tree) = (json.to_str(), small_tree(json.as_text()));
        texts.iter().any(|text| match &tree {
            _ if string.as_deref() == Some(text) => true,
            Some(tree) => small_tree(text).is_some_and(|other| other.same(tree)),
            None => without_spaces(text).eq(without_spaces(json.as_text())),
        })
    };
    is_in_texts(structured) || wrapped.is_some_and(is_in_texts) || (structured.is_null() && !texts.is_empty())
}

/// A tree of many tiny values takes far more memory than its text, so such JSON is compared as text.
fn small_tree(text: &str) -> Option<Value> {
    const MAX_VALUES: usize = 50_000;
    let is_small = text.bytes().filter(|byte| b",[{".contains(byte)).nth(MAX_VALUES).is_none();
    Value::parse(is_small.then_some(text)?).ok()
}

fn without_spaces(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().filter(|byte| !byte.is_ascii_whitespace())
}

fn link(resource: &Resource) -> String {
    let size = resource.size().map(|bytes| format!("{bytes} bytes"));
    let name = resource.title().unwrap_or(resource.name());
    let facts = [Some(name), resource.mime_type(), size.as_deref(), resource.description()];
    let facts = facts.into_iter().flatten().filter(|fact| !fact.is_empty());
    format!("[link to {}]", [resource.uri()].into_iter().chain(facts).collect::<Vec<_>>().join(", "))
}

fn resource(contents: &ResourceContents) -> [Part<'_>; 2] {
    let body = match (contents.text(), contents.blob()) {
        (None, Some(blob)) => binary(blob, contents.mime_type().unwrap_or("application/octet-stream")),
        (text, _) => Part::Text(text.unwrap_or_default().into()),
    };
    [Part::Text(format!("[resource {}]", contents.uri()).into()), body]
}

/// Bad Base64 or an unknown type would make the API refuse the whole request, so those become words.
fn binary<'a>(data: &str, media_type: &str) -> Part<'a> {
    let data =
        data.strip_prefix("data:").and_then(|url| url.split_once(";base64,")).map_or(data, |(_, data)| data);
    let standard = |byte| match byte {
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        b'=' | b' ' | b'\t' | b'\r' | b'\n' => None,
        other => Some(other),
    };
    let bytes = match STANDARD_NO_PAD.decode(data.bytes().filter_map(standard).collect::<Vec<_>>()) {
        Ok(bytes) if bytes.is_empty() => return left_out(media_type, 0, "it is empty"),
        Ok(bytes) => bytes,
        Err(_) => return left_out(media_type, data.len(), "it is not valid Base64"),
    };
    let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    let (kind, media_type) = match essence.as_str() {
        "image/png" => (MediaKind::Image, "image/png"),
        "image/jpeg" | "image/jpg" => (MediaKind::Image, "image/jpeg"),
        "image/gif" => (MediaKind::Image, "image/gif"),
        "image/webp" => (MediaKind::Image, "image/webp"),
        "audio/wav" | "audio/x-wav" | "audio/wave" | "audio/vnd.wave" => {
            (MediaKind::Audio("wav"), "audio/wav")
        }
        "audio/mpeg" | "audio/mp3" => (MediaKind::Audio("mp3"), "audio/mpeg"),
        "application/pdf" => (MediaKind::Pdf, "application/pdf"),
        other => {
            let textual =
                other.starts_with("text/") || ["json", "xml", "yaml"].iter().any(|end| other.ends_with(end));
            return match core::str::from_utf8(&bytes) {
                Ok(text) if textual => Part::Text(String::from(text).into()),
                _ => left_out(media_type, bytes.len(), "the model cannot read this type"),
            };
        }
    };
    Part::Media(Media { kind, media_type, base64: STANDARD.encode(&bytes), bytes: bytes.len() })
}
