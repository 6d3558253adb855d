use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use serde_json::Value;

use crate::Json;
use crate::base::excerpt;
use crate::model::{CallToolResult, Content};

/// A tool's result as one string for a model: every block, one a line, and then the structured content
/// unless a block says the same. Bytes are described, not included.
pub fn render(result: &CallToolResult) -> String {
    let mut parts: Vec<String> = result.content().iter().map(block).collect();
    parts.extend(
        result
            .structured_content()
            .filter(|data| adds_something(data, &parts))
            .map(|data| data.as_text().into()),
    );
    match parts.join("\n") {
        text if result.is_error() => format!("MCP server error: {text}"),
        _ if parts.is_empty() => "MCP server returned empty content.".into(),
        text => text,
    }
}

fn block(content: &Content) -> String {
    let size = |base64: &str| base64.trim_end_matches('=').len() * 3 / 4;
    match content {
        Content::Text(block) => block.text().into(),
        Content::Image(media) => format!("[image: {}, {} bytes]", media.mime_type(), size(media.data())),
        Content::Audio(media) => format!("[audio: {}, {} bytes]", media.mime_type(), size(media.data())),
        Content::ResourceLink(link) => match link.description() {
            Some(description) => format!("[resource {}: {}] {description}", link.name(), link.uri()),
            None => format!("[resource {}: {}]", link.name(), link.uri()),
        },
        Content::Resource(block) => {
            let resource = block.resource();
            match (resource.text(), resource.mime_type().unwrap_or("binary")) {
                (Some(text), _) => format!("[resource: {}]\n{text}", resource.uri()),
                (None, kind) => format!(
                    "[resource: {}, {kind}, {} bytes]",
                    resource.uri(),
                    size(resource.blob().unwrap_or_default())
                ),
            }
        }
        other => format!("Unsupported content type {}", excerpt(Json::of(other).as_bytes())),
    }
}

/// Servers repeat structured content as text, and the Python SDK wraps plain values as `{"result": …}`.
fn adds_something(data: &Json, texts: &[String]) -> bool {
    let Some(data) = parse(data.as_text()) else { return !texts.iter().any(|text| text == data.as_text()) };
    let unwrapped =
        data.as_object().filter(|members| members.len() == 1).and_then(|members| members.get("result"));
    let says =
        |text: &String, value: &Value| value == text || parse(text).is_some_and(|parsed| parsed == *value);
    let is_repeated =
        texts.iter().any(|text| says(text, &data) || unwrapped.is_some_and(|value| says(text, value)));
    !is_repeated && (!data.is_null() || texts.is_empty())
}

/// Gives `None` also for JSON whose tree would take far more memory than its text.
fn parse(text: &str) -> Option<Value> {
    const ALLOWANCE: usize = 8 << 20;
    crate::codec::jsonrpc::memory::check_value(text.as_bytes(), ALLOWANCE).ok()?;
    serde_json::from_str(text).ok()
}
