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
    let wrapper = data.to_object().filter(|members| members.len() == 1);
    let wrapped = wrapper.as_ref().and_then(|members| members.get("result"));
    let is_in_texts = |json: &Json| {
        let (string, tree) = (json.to_str(), small_tree(json.as_text()));
        texts.iter().any(|text| match &tree {
            _ if string.as_deref() == Some(text) => true,
            Some(tree) => small_tree(text).as_ref() == Some(tree),
            None => without_spaces(text).eq(without_spaces(json.as_text())),
        })
    };
    let is_repeated = is_in_texts(data) || wrapped.is_some_and(is_in_texts);
    !is_repeated && (!data.is_null() || texts.is_empty())
}

/// A tree of many tiny values takes far more memory than its text, so such JSON is compared as text.
fn small_tree(text: &str) -> Option<Value> {
    const MAX_VALUES: usize = 50_000;
    let is_small = text.bytes().filter(|byte| b",[{".contains(byte)).nth(MAX_VALUES).is_none();
    serde_json::from_str(is_small.then_some(text)?).ok()
}

fn without_spaces(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().filter(|byte| !byte.is_ascii_whitespace())
}
