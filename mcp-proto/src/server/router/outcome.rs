//! What handlers may return.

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

/// A `Result`, or a future of one: what a plain or an async handler returns.
///
/// The compiler infers `Marker`, which only tells the two apart.
pub trait Outcome<Marker, E = Failure>:
    sealed::Sealed<Marker, <Self as Outcome<Marker, E>>::Value, E> + Send + 'static
{
    /// What a success holds.
    type Value;
}

impl<T: Send + 'static, E: Send + 'static> Outcome<sealed::Plain, E> for Result<T, E> {
    type Value = T;
}

impl<E, F: sealed::FutureResult<E> + Send + 'static> Outcome<sealed::Async, E> for F {
    type Value = F::Value;
}

mod sealed {
    use core::future::ready;

    pub trait Sealed<Marker, T, E> {
        const IS_PLAIN: bool;

        fn into_async(self) -> impl Future<Output = Result<T, E>> + Send + 'static;
    }

    #[derive(Debug)]
    pub enum Plain {}

    #[derive(Debug)]
    pub enum Async {}

    impl<T: Send + 'static, E: Send + 'static> Sealed<Plain, T, E> for Result<T, E> {
        const IS_PLAIN: bool = true;

        fn into_async(self) -> impl Future<Output = Self> + Send + 'static {
            ready(self)
        }
    }

    impl<E, F: FutureResult<E> + Send + 'static> Sealed<Async, F::Value, E> for F {
        const IS_PLAIN: bool = false;

        fn into_async(self) -> impl Future<Output = Result<F::Value, E>> + Send + 'static {
            self
        }
    }

    /// The compiler takes whatever is no `Result<_, E>` for a future, so this is the bound that a wrong type fails.
    /// `Send` is left out of it, as the compiler's own message for that names the value to blame.
    #[diagnostic::on_unimplemented(
        message = "a handler must return `Result<_, {E}>`, or a future of one",
        label = "this handler returns `{Self}`",
        note = "convert an error with `?`, or write `Err(error.into())`",
        note = "wrap a bare value in `Ok(…)`"
    )]
    pub trait FutureResult<E>: Future<Output = Result<Self::Value, E>> {
        type Value;
    }

    #[diagnostic::do_not_recommend]
    impl<T, E, F: Future<Output = Result<T, E>>> FutureResult<E> for F {
        type Value = T;
    }
}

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
        impl super::DescribedOutput for $type {}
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
