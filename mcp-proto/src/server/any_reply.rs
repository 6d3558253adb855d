use alloc::boxed::Box;
use alloc::string::String;
use core::any::Any;
use core::fmt;

use super::{Failure, Reply};
use crate::Object;
use crate::model::names::method;
use crate::model::{
    CallToolResult, CompleteResult, GetPromptResult, ListPromptsResult, ListResourceTemplatesResult,
    ListResourcesResult, ListToolsResult, ReadResourceResult,
};
use crate::server::machine::{ReplyParts, members_of};

/// What a handler or middleware gives.
pub(crate) type Handled = Result<AnyReply, Failure>;

/// The result of any request, as [`Middleware`](crate::server::Middleware) sees it.
///
/// It holds the model's type for the method, such as a [`CallToolResult`] for `tools/call`, and an [`Object`] for a
/// method that has none. It is fitted to the client's revision afterwards.
pub struct AnyReply(Kind);

enum Kind {
    /// The commonest result needs no allocation.
    Tool(CallToolResult),
    Other(Box<dyn ReplyParts>),
}

impl AnyReply {
    /// Wraps a result.
    pub fn new(reply: impl Reply) -> Self {
        let mut reply = Some(reply);
        let tool = (&mut reply as &mut dyn Any).downcast_mut().and_then(Option::<CallToolResult>::take);
        Self(match reply {
            Some(other) => Kind::Other(Box::new(other)),
            None => Kind::Tool(tool.unwrap_or_default()),
        })
    }

    /// The result, if it is a `T`.
    pub fn get<T: Reply>(&self) -> Option<&T> {
        (self.parts() as &dyn Any).downcast_ref()
    }

    /// The result to change, if it is a `T`.
    pub fn get_mut<T: Reply>(&mut self) -> Option<&mut T> {
        (self.parts_mut() as &mut dyn Any).downcast_mut()
    }

    /// The result's members, whatever its type.
    pub fn to_object(&self) -> Object {
        members_of(self.parts())
    }

    pub(crate) fn parts(&self) -> &dyn ReplyParts {
        match &self.0 {
            Kind::Tool(result) => result,
            Kind::Other(result) => &**result,
        }
    }

    pub(crate) fn parts_mut(&mut self) -> &mut dyn ReplyParts {
        match &mut self.0 {
            Kind::Tool(result) => result,
            Kind::Other(result) => &mut **result,
        }
    }

    /// Reads the result as a `T`, whichever type its handler chose.
    pub(crate) fn into_typed<T: Reply + Default + From<Object>>(mut self) -> T {
        self.get_mut().map(core::mem::take).unwrap_or_else(|| self.to_object().into())
    }

    /// Gives an `Object` the method's own type, so that middleware which looks for that type misses none.
    pub(crate) fn with_type_of(self, method: &str) -> Self {
        // An extension's kind of result has members of its own.
        let is_complete =
            |members: &&Object| members.read::<String>("resultType").is_none_or(|it| it == "complete");
        if self.get::<Object>().filter(is_complete).is_none() {
            return self;
        }
        match method {
            method::CALL_TOOL => Self::new(self.into_typed::<CallToolResult>()),
            method::COMPLETE => Self::new(self.into_typed::<CompleteResult>()),
            method::GET_PROMPT => Self::new(self.into_typed::<GetPromptResult>()),
            method::LIST_PROMPTS => Self::new(self.into_typed::<ListPromptsResult>()),
            method::LIST_RESOURCES => Self::new(self.into_typed::<ListResourcesResult>()),
            method::LIST_TEMPLATES => Self::new(self.into_typed::<ListResourceTemplatesResult>()),
            method::LIST_TOOLS => Self::new(self.into_typed::<ListToolsResult>()),
            method::READ_RESOURCE => Self::new(self.into_typed::<ReadResourceResult>()),
            _ => self,
        }
    }
}

impl<T: Reply> From<T> for AnyReply {
    fn from(reply: T) -> Self {
        Self::new(reply)
    }
}

impl fmt::Debug for AnyReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnyReply").field(&self.to_object()).finish()
    }
}
