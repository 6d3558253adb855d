//! The values that tools, resources and prompts may return.

use alloc::string::{String, ToString};
use alloc::vec::Vec;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;

use crate::Json;
use crate::model::{
    CallToolResult, Content, GetPromptResult, PromptMessage, ReadResourceResult, ResourceContents, Role,
};
use crate::server::Failure;

/// What a tool can return: text, a number, blocks, [`Structured`] data or a whole result.
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    label = "this handler's value is no tool output",
    note = "to return data, wrap it: `Ok(Structured(value))`, with `Serialize` derived for its type",
    note = "a tool can also return text, a number, `Content` or a `CallToolResult`"
)]
pub trait ToolOutput {
    /// The result for the client.
    fn into_result(self) -> Result<CallToolResult, Failure>;
}

/// A [`ToolOutput`] that knows its schema, if it has one.
#[cfg(feature = "schemars-alloc")]
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    label = "this handler's value is no tool output",
    note = "to return data, wrap it: `Ok(Structured(value))`, with `Serialize` and `JsonSchema` derived for its type",
    note = "a tool can also return text, a number, `Content` or a `CallToolResult`",
    note = "a type that implements `ToolOutput` itself also needs `impl DescribedOutput for {Self} {{}}`"
)]
pub trait DescribedOutput: ToolOutput {
    /// The tool's `outputSchema`.
    fn schema() -> Option<Json> {
        None
    }
}

/// Data that goes out as `structuredContent`, and as JSON text for models.
///
/// [`Router::tool`](super::Router::tool) derives the tool's output schema from `T`.
#[derive(Clone, Debug)]
#[expect(clippy::exhaustive_structs, reason = "it only marks a value")]
pub struct Structured<T>(pub T);

impl<T: Serialize> ToolOutput for Structured<T> {
    fn into_result(self) -> Result<CallToolResult, Failure> {
        Json::encode(&self.0)?.into_result()
    }
}

macro_rules! tool_outputs {
    ($($($type:ty),+ => |$value:pat_param| $result:expr;)*) => {$($(
        impl ToolOutput for $type {
            fn into_result(self) -> Result<CallToolResult, Failure> {
                let $value = self;
                Ok($result)
            }
        }

        #[cfg(feature = "schemars-alloc")]
        impl DescribedOutput for $type {}
    )+)*};
}

tool_outputs! {
    CallToolResult => |result| result;
    () => |()| CallToolResult::default();
    String, &'static str, Content => |block| CallToolResult::new([block]);
    Vec<Content> => |blocks| CallToolResult::new(blocks);
    bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64 => |it| CallToolResult::new([it.to_string()]);
    Json => |data| CallToolResult::new([data.as_text()]).with_structured_content(data);
    serde_json::Value => |data| Json::from(data).into_result()?;
}

/// What a resource's handler can return: text, bytes, contents or a whole result.
#[diagnostic::on_unimplemented(
    message = "a resource cannot be `{Self}`",
    label = "this handler's value is no resource",
    note = "return text, a `Vec<u8>`, `ResourceContents` or a `ReadResourceResult`",
    note = "to return data, write it out: `Ok(serde_json::to_string(&value)?)`"
)]
#[expect(private_bounds, reason = "seals the trait")]
pub trait ResourceOutput: IntoContents {}

pub(super) trait IntoContents {
    /// The result for the client. `uri` is what it asked for, and `mime_type` what the resource declares.
    fn into_result(self, uri: &str, mime_type: Option<&str>) -> ReadResourceResult;
}

impl ResourceOutput for ReadResourceResult {}

impl IntoContents for ReadResourceResult {
    fn into_result(self, _: &str, _: Option<&str>) -> Self {
        self
    }
}

impl ResourceOutput for ResourceContents {}

impl IntoContents for ResourceContents {
    fn into_result(mut self, _: &str, mime_type: Option<&str>) -> ReadResourceResult {
        self.mime_type = self.mime_type.or(mime_type.map(Into::into));
        ReadResourceResult::new([self])
    }
}

impl ResourceOutput for String {}

impl IntoContents for String {
    fn into_result(self, uri: &str, mime_type: Option<&str>) -> ReadResourceResult {
        ResourceContents::from_text(uri, self).into_result(uri, mime_type)
    }
}

impl ResourceOutput for &'static str {}

impl IntoContents for &'static str {
    fn into_result(self, uri: &str, mime_type: Option<&str>) -> ReadResourceResult {
        ResourceContents::from_text(uri, self).into_result(uri, mime_type)
    }
}

impl ResourceOutput for Vec<u8> {}

impl IntoContents for Vec<u8> {
    fn into_result(self, uri: &str, mime_type: Option<&str>) -> ReadResourceResult {
        ResourceContents::from_blob(uri, STANDARD.encode(self)).into_result(uri, mime_type)
    }
}

/// What a prompt's handler can return: the user's text, messages or a whole result.
#[diagnostic::on_unimplemented(
    message = "a prompt cannot be `{Self}`",
    label = "this handler's value is no prompt",
    note = "return the user's text, a `Vec<PromptMessage>` or a `GetPromptResult`"
)]
#[expect(private_bounds, reason = "seals the trait")]
pub trait PromptOutput: IntoMessages {}

pub(super) trait IntoMessages {
    /// The result for the client.
    fn into_result(self) -> GetPromptResult;
}

impl PromptOutput for GetPromptResult {}

impl IntoMessages for GetPromptResult {
    fn into_result(self) -> Self {
        self
    }
}

impl PromptOutput for Vec<PromptMessage> {}

impl IntoMessages for Vec<PromptMessage> {
    fn into_result(self) -> GetPromptResult {
        GetPromptResult::new(self)
    }
}

impl PromptOutput for String {}

impl IntoMessages for String {
    fn into_result(self) -> GetPromptResult {
        GetPromptResult::new([PromptMessage::new(Role::User, self)])
    }
}

impl PromptOutput for &'static str {}

impl IntoMessages for &'static str {
    fn into_result(self) -> GetPromptResult {
        GetPromptResult::new([PromptMessage::new(Role::User, self)])
    }
}
