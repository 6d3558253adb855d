//! A result and its media as each API spells them.

use alloc::vec::Vec;

use super::parts::{Media, MediaKind, Part};
use crate::ToolCall;
use crate::value::{Members, Value, object, set};

/// A lone text as a string, and anything else as a list of blocks.
fn content(parts: &[Part<'_>], text_type: &str, media: fn(&Media) -> Value) -> Value {
    let block = |part: &Part<'_>| match part {
        Part::Text(text) => object! {"type": text_type, "text": &**text},
        Part::Media(it) => media(it),
    };
    match parts {
        [Part::Text(text)] => Value::from(&**text),
        parts => Value::Array(parts.iter().map(block).collect()),
    }
}

pub(super) fn chat_result(call: &ToolCall, parts: &[Part<'_>]) -> Value {
    object! {"role": "tool", "tool_call_id": call.id(), "content": content(parts, "text", chat_media)}
}

pub(super) fn chat_media(media: &Media) -> Value {
    match media.kind {
        MediaKind::Image => object! {"type": "image_url", "image_url": object! {"url": media.data_url()}},
        MediaKind::Audio(format) => {
            object! {"type": "input_audio", "input_audio": object! {"data": media.base64.as_str(), "format": format}}
        }
        MediaKind::Pdf => {
            object! {"type": "file", "file": object! {"filename": "result.pdf", "file_data": media.data_url()}}
        }
    }
}

pub(super) fn responses_result(call: &ToolCall, parts: &[Part<'_>]) -> Value {
    let output = content(parts, "input_text", responses_media);
    object! {"type": "function_call_output", "call_id": call.id(), "output": output}
}

fn responses_media(media: &Media) -> Value {
    match media.kind {
        MediaKind::Image => object! {"type": "input_image", "image_url": media.data_url()},
        MediaKind::Audio(_) => object! {"type": "input_audio", "audio_url": media.data_url()},
        MediaKind::Pdf => {
            object! {"type": "input_file", "filename": "result.pdf", "file_data": media.data_url()}
        }
    }
}

pub(super) fn anthropic_result(call: &ToolCall, mut parts: Vec<Part<'_>>, failed: bool) -> Value {
    // The API refuses a text block of white space.
    parts.retain(|part| !part.is_blank());
    let content = content(&parts, "text", anthropic_media);
    let mut result =
        object! {"type": "tool_result", "tool_use_id": call.id(), "content": content}.into_members();
    if failed {
        set(&mut result, "is_error", true);
    }
    Value::from_members(result)
}

pub(super) fn anthropic_media(media: &Media) -> Value {
    let source = object! {"type": "base64", "media_type": media.media_type, "data": media.base64.as_str()};
    object! {"type": if media.kind == MediaKind::Pdf { "document" } else { "image" }, "source": source}
}

/// The output is always text, as the API takes any `$ref` in an object for the name of a part.
pub(super) fn gemini_result(call: &ToolCall, parts: &[Part<'_>], media: &[Media], failed: bool) -> Value {
    let text = content(parts, "text", gemini_media);
    let mut result = Members::from_iter(call.given_id().map(|id| ("id".into(), id.into())));
    set(&mut result, "name", call.name());
    set(
        &mut result,
        "response",
        if failed {
            object! {"error": text}
        } else {
            object! {"output": text}
        },
    );
    if !media.is_empty() {
        set(&mut result, "parts", Vec::from_iter(media.iter().map(gemini_media)));
    }
    object! {"functionResponse": Value::from_members(result)}
}

fn gemini_media(media: &Media) -> Value {
    object! {"inlineData": object! {"mimeType": media.media_type, "data": media.base64.as_str()}}
}
