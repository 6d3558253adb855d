use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::any::Any;
use core::fmt::Display;

use crate::base::excerpt;
use crate::model::InputRequest;
use crate::{ErrorCode, Object, RpcError};

/// Why a handler has no result.
///
/// Any error or string converts into one, so `?` works. From a tool, its words become a result with
/// `isError`, which the model reads and can correct; from other handlers, a JSON-RPC internal error. An
/// [`RpcError`] is sent as it is, unless the client's revision forbids its code. Either way the client sees
/// the words, so keep secrets out of them.
///
/// A request for input travels as a `Failure` too: pass it on with `?`.
#[derive(Debug)]
pub struct Failure(pub(crate) Box<Kind>);

#[derive(Debug)]
pub(crate) enum Kind {
    Message(String),
    Rpc(RpcError),
    /// The request was not run. HTTP says so with this status.
    Refusal(RpcError, u16),
    ResourceNotFound(String),
    /// Holds the capabilities that the client would need.
    MissingCapability(Object),
    Input {
        questions: Vec<(String, InputRequest)>,
        state: Option<String>,
    },
    /// The call is to go on as a task.
    #[cfg(all(feature = "router-alloc", feature = "tasks"))]
    Task,
}

impl Failure {
    /// A failure in these words.
    pub fn new(message: impl Into<String>) -> Self {
        Self::of(Kind::Message(message.into()))
    }

    /// The request's parameters are wrong, or name something that does not exist.
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::of(Kind::Rpc(RpcError::new(ErrorCode::INVALID_PARAMS, message)))
    }

    /// The server does not have this method.
    pub fn method_not_found(method: &str) -> Self {
        let message = format!("Method not found: {}", excerpt(method.as_bytes()));
        Self::of(Kind::Rpc(RpcError::new(ErrorCode::METHOD_NOT_FOUND, message)))
    }

    /// There is no resource at this URI. Each revision gets its own code for that.
    pub fn resource_not_found(uri: impl Into<String>) -> Self {
        Self::of(Kind::ResourceNotFound(uri.into()))
    }

    /// Whether this only ends a round, to ask the client for input.
    pub fn is_input_required(&self) -> bool {
        matches!(*self.0, Kind::Input { .. })
    }

    pub(crate) fn of(kind: Kind) -> Self {
        Self(Box::new(kind))
    }

    pub(crate) fn refusal(status: u16, code: ErrorCode, message: impl Into<String>) -> Self {
        Self::of(Kind::Refusal(RpcError::new(code, message), status))
    }

    #[cfg(feature = "router-alloc")]
    pub(crate) fn internal(message: impl Into<String>) -> Self {
        Self::of(Kind::Rpc(RpcError::new(ErrorCode::INTERNAL_ERROR, message)))
    }

    #[cfg(feature = "tasks")]
    pub(crate) fn needs_extension(id: &'static str) -> Self {
        let extensions = Object::new().with(id, Object::new());
        Self::of(Kind::MissingCapability(Object::new().with("extensions", extensions)))
    }

    pub(crate) fn busy(what: &str, limit: usize) -> Self {
        let message = format!("the server is at its limit of {limit} {what}; try again later");
        Self::refusal(super::status::TOO_MANY_REQUESTS, ErrorCode::INTERNAL_ERROR, message)
    }

    pub(crate) fn shutting_down() -> Self {
        Self::refusal(super::status::UNAVAILABLE, ErrorCode::INTERNAL_ERROR, "the server is shutting down")
    }
}

impl<E: Display + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        match (&error as &dyn Any).downcast_ref::<RpcError>() {
            Some(error) => Self::of(Kind::Rpc(error.clone())),
            None => Self::new(error.to_string()),
        }
    }
}
