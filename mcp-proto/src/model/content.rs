//! The blocks that results, prompts and sampling are made of.

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;

use super::{Annotations, Record, Resource, ResourceContents, record};
use crate::base::{Cursor, FromJson, ObjectWriter, ToJson};
use crate::{Json, Object};

/// One block of content.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Content {
    /// Text.
    Text(TextContent),
    /// A picture.
    Image(MediaContent),
    /// Sound.
    Audio(MediaContent),
    /// A resource that the client can read.
    ResourceLink(Resource),
    /// A resource with its contents.
    Resource(EmbeddedResource),
    /// In sampling, the model's call of a tool.
    ToolUse(ToolUseContent),
    /// In sampling, the result of such a call.
    ToolResult(ToolResultContent),
    /// A block that this library does not know, as it came.
    Other(Json),
}

record! {
    /// A block of text.
    pub struct TextContent {
        /// The text.
        text: [String] = "text",
        /// Hints for the client.
        annotations / with_annotations: [Option<Annotations>] = "annotations",
    }

    /// A picture or a sound.
    pub struct MediaContent {
        /// The bytes, in Base64.
        data: [String] = "data",
        /// The media type.
        mime_type: [String] = "mimeType",
        /// Hints for the client.
        annotations / with_annotations: [Option<Annotations>] = "annotations",
    }

    /// A resource inside a result or a prompt.
    pub struct EmbeddedResource {
        /// Its contents.
        resource: [ResourceContents] = "resource",
        /// Hints for the client.
        annotations / with_annotations: [Option<Annotations>] = "annotations",
    }

    /// A model's call of a tool.
    pub struct ToolUseContent {
        /// What the result quotes.
        id: [String] = "id",
        /// The tool.
        name: [String] = "name",
        /// The arguments.
        input: [Object] = "input",
    }

    /// The result of a model's call of a tool.
    pub struct ToolResultContent {
        /// The id of the call.
        tool_use_id: [String] = "toolUseId",
        /// The result's blocks.
        content / with_content: [Vec<Content>] = "content",
        /// The result as data.
        structured_content / with_structured_content: [Option<Json>] = "structuredContent",
        /// Whether the tool failed.
        is_error / with_is_error: [Option<bool>] = "isError",
    }
}

impl TextContent {
    /// A block with this text.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl MediaContent {
    /// Bytes that are in Base64 already, and their media type.
    pub fn new(base64: impl Into<String>, mime_type: impl Into<String>) -> Self {
        Self { data: base64.into(), mime_type: mime_type.into(), ..Self::default() }
    }
}

impl EmbeddedResource {
    /// A block with these contents.
    pub fn new(resource: ResourceContents) -> Self {
        Self { resource, ..Self::default() }
    }
}

impl ToolUseContent {
    /// A call of the tool `name`.
    pub fn new(id: impl Into<String>, name: impl Into<String>, input: Object) -> Self {
        Self { id: id.into(), name: name.into(), input, ..Self::default() }
    }
}

impl ToolResultContent {
    /// An empty result for the call with this id.
    pub fn new(tool_use_id: impl Into<String>) -> Self {
        Self { tool_use_id: tool_use_id.into(), ..Self::default() }
    }
}

impl Content {
    /// A block of text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(TextContent::new(text))
    }

    /// A picture, from bytes that are in Base64 already.
    pub fn image(base64: impl Into<String>, mime_type: impl Into<String>) -> Self {
        Self::Image(MediaContent::new(base64, mime_type))
    }

    /// A sound, from bytes that are in Base64 already.
    pub fn audio(base64: impl Into<String>, mime_type: impl Into<String>) -> Self {
        Self::Audio(MediaContent::new(base64, mime_type))
    }

    /// A resource with its contents.
    pub fn resource(contents: ResourceContents) -> Self {
        Self::Resource(EmbeddedResource::new(contents))
    }

    /// The text, if this is a block of text.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(block) => Some(block.text()),
            _ => None,
        }
    }

    /// A text can be huge, so it is decoded in the pass that finds its end.
    fn read(cursor: &mut Cursor<'_>) -> Option<Self> {
        let mut text = None;
        let read_member = |name: &[u8], value: &mut Cursor<'_>| {
            if name != b"text" {
                return Some(value.value());
            }
            text = value.string().map(Cow::into_owned);
            text.is_none().then(|| value.value())
        };
        if let Some(members) = cursor.object_with(read_member) {
            return Some(Self::from_members(members, text));
        }
        cursor
            .string()
            .map(Self::text)
            .or_else(|| Some(cursor.value()).filter(|it| !it.is_null()).map(Self::Other))
    }

    /// `text` is the member of that name, if it was read apart from the others.
    fn from_members(mut members: Object, text: Option<String>) -> Self {
        let kind = members.get("type").cloned().unwrap_or_default();
        let kind = kind.to_str().unwrap_or_default();
        let block: fn(Object) -> Self = match (&*kind, text) {
            ("text", Some(text)) => {
                members.remove("type");
                return Self::Text(TextContent { text, ..members.into() });
            }
            (_, Some(text)) => return Self::from_members(members.with("text", text), None),
            ("image", _) => |members| Self::Image(members.into()),
            ("audio", _) => |members| Self::Audio(members.into()),
            ("resource_link", _) => |members| Self::ResourceLink(members.into()),
            ("resource", _) => |members| Self::Resource(members.into()),
            ("tool_use", _) => |members| Self::ToolUse(members.into()),
            ("tool_result", _) => |members| Self::ToolResult(members.into()),
            _ => return Self::Other(members.into()),
        };
        members.remove("type");
        block(members)
    }
}

impl Default for Content {
    fn default() -> Self {
        Self::text("")
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl FromJson for Content {
    fn from_json(json: &Json) -> Option<Self> {
        Self::read(&mut Cursor::new(json))
    }

    fn list_from_json(json: &Json) -> Option<Vec<Self>> {
        Cursor::new(json).array(Self::read).or_else(|| Some(Self::from_json(json).into_iter().collect()))
    }
}

impl ToJson for Content {
    fn write(&self, out: &mut Vec<u8>) {
        let (kind, block): (&'static str, &dyn Record) = match self {
            Self::Text(block) => ("text", block),
            Self::Image(block) => ("image", block),
            Self::Audio(block) => ("audio", block),
            Self::ResourceLink(block) => ("resource_link", block),
            Self::Resource(block) => ("resource", block),
            Self::ToolUse(block) => ("tool_use", block),
            Self::ToolResult(block) => ("tool_result", block),
            Self::Other(json) => return json.write(out),
        };
        ObjectWriter::write(out, |object| {
            object.member("type", kind);
            block.write_members(object, &|name| name != "type");
        });
    }
}

record!(@serde Content);
