use alloc::borrow::Cow;
use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::any::Any;
use core::fmt::Display;
use core::time::Duration;

use super::status;
use crate::base::excerpt;
use crate::model::InputRequest;
use crate::{ErrorCode, Object, RpcError};

/// Why a handler has no result.
///
/// Any error or string converts into one, so `?` and `Err(error.into())` work. From a tool, its words become a
/// result with `isError`, which the model reads and can correct; from other handlers, a JSON-RPC internal error.
/// An [`RpcError`] is sent as it is, unless the client's revision forbids its code. Either way the client sees
/// the words, so keep secrets out of them.
///
/// To display one, use its [`message`](Self::message). It cannot implement `Display` itself, as all that does
/// converts into it.
///
/// A request for input travels as a `Failure` too: pass it on with `?`.
#[derive(Debug)]
pub struct Failure(pub(crate) Box<FailureKind>);

#[derive(Debug)]
pub(crate) enum FailureKind {
    Message(String),
    Rpc(RpcError),
    /// The request was not run. HTTP says so with this status.
    Refusal(RpcError, u16),
    RateLimited(RpcError),
    ResourceNotFound(String),
    /// Holds the capabilities that the client would need.
    MissingCapability(Object),
    Input {
        questions: Vec<(String, InputRequest)>,
        state: Option<String>,
        /// What the handler wants back in its next run.
        #[cfg(feature = "router-alloc")]
        memo: Option<crate::Json>,
    },
    /// The call is to go on as a task.
    #[cfg(all(feature = "router-alloc", feature = "tasks"))]
    Task,
}

impl Failure {
    /// A failure in these words.
    pub fn new(message: impl Into<String>) -> Self {
        Self::of(FailureKind::Message(message.into()))
    }

    /// The request's parameters are wrong, or name something that does not exist.
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::of(FailureKind::Rpc(RpcError::new(ErrorCode::INVALID_PARAMS, message)))
    }

    /// The server does not have this method.
    pub fn method_not_found(method: &str) -> Self {
        let message = format!("Method not found: {}", excerpt(method.as_bytes()));
        Self::of(FailureKind::Rpc(RpcError::new(ErrorCode::METHOD_NOT_FOUND, message)))
    }

    /// There is no resource at this URI. Each revision gets its own code for that.
    pub fn resource_not_found(uri: impl Into<String>) -> Self {
        Self::of(FailureKind::ResourceNotFound(uri.into()))
    }

    /// The caller may not make this request. It is a JSON-RPC error, also from a tool, as no change to the
    /// arguments would help.
    pub fn refused(message: impl Into<String>) -> Self {
        Self::refusal(status::OK, ErrorCode::INVALID_REQUEST, message)
    }

    /// The server is at one of its limits, and the request may be sent again later. Over HTTP it gets the status 429.
    pub fn busy(message: impl Into<String>) -> Self {
        Self::refusal(status::TOO_MANY_REQUESTS, ErrorCode::INTERNAL_ERROR, message)
    }

    /// The same, for a server or a store that has `limit` of `what` already, such as "tasks".
    pub fn at_limit(what: &str, limit: usize) -> Self {
        Self::busy(format!("the server is at its limit of {limit} {what}; try again later"))
    }

    /// The caller has made too many requests. The JSON-RPC error has the wait in its words and as `retryAfterMs` in
    /// its data. Over HTTP, a client of 2026-07-28 also gets the status 429.
    pub fn rate_limited(retry_after: Duration) -> Self {
        let millis = retry_after.as_nanos().div_ceil(1_000_000).min(1 << 52) as u64;
        let message = format!("the rate limit is reached; try again in {} s", millis.div_ceil(1000));
        let data = Object::new().with("retryAfterMs", millis);
        Self::of(FailureKind::RateLimited(RpcError::new(ErrorCode::INTERNAL_ERROR, message).with_data(data)))
    }

    /// What went wrong, in words.
    pub fn message(&self) -> Cow<'_, str> {
        match &*self.0 {
            FailureKind::Message(message) => message.into(),
            FailureKind::Rpc(error) | FailureKind::Refusal(error, _) | FailureKind::RateLimited(error) => {
                error.message().into()
            }
            FailureKind::ResourceNotFound(uri) => {
                format!("Resource not found: {}", excerpt(uri.as_bytes())).into()
            }
            FailureKind::MissingCapability(needed) => {
                format!("this call needs a client with the capability {needed:?}").into()
            }
            FailureKind::Input { .. } => "the call needs input from the client".into(),
            #[cfg(all(feature = "router-alloc", feature = "tasks"))]
            FailureKind::Task => "the call goes on as a task".into(),
        }
    }

    /// The JSON-RPC error, if it is one. Plain words are not, and nor is what each revision reports in its own
    /// way, such as a resource that is not found.
    pub fn as_rpc_error(&self) -> Option<&RpcError> {
        match &*self.0 {
            FailureKind::Rpc(error) | FailureKind::Refusal(error, _) | FailureKind::RateLimited(error) => {
                Some(error)
            }
            _ => None,
        }
    }

    /// Whether there is no resource at the URI.
    pub fn is_resource_not_found(&self) -> bool {
        matches!(*self.0, FailureKind::ResourceNotFound(_))
    }

    /// Whether the handler does not know the method, the resource or what else the request names, so that another may.
    pub fn is_about_unknown_subject(&self) -> bool {
        let codes = [ErrorCode::METHOD_NOT_FOUND, ErrorCode::INVALID_PARAMS, ErrorCode::RESOURCE_NOT_FOUND];
        self.is_resource_not_found() || self.as_rpc_error().is_some_and(|error| codes.contains(&error.code()))
    }

    /// Whether this only ends a round, to ask the client for input.
    pub fn is_input_required(&self) -> bool {
        matches!(*self.0, FailureKind::Input { .. })
    }

    /// Whether nothing has failed, and the call goes on in another run of its handler: after the client's input, or
    /// as a task. Middleware passes such a failure on as it is.
    pub fn is_unfinished(&self) -> bool {
        self.is_input_required() || self.is_task_request()
    }

    /// Whether this only ends a run of the handler, so that the call can go on as a task.
    pub(crate) fn is_task_request(&self) -> bool {
        #[cfg(all(feature = "router-alloc", feature = "tasks"))]
        return matches!(*self.0, FailureKind::Task);
        #[cfg(not(all(feature = "router-alloc", feature = "tasks")))]
        false
    }

    /// Whether the request was turned away before it ran.
    #[cfg(feature = "router-alloc")]
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(*self.0, FailureKind::Refusal(..) | FailureKind::RateLimited(_))
    }

    pub(crate) fn of(kind: FailureKind) -> Self {
        Self(Box::new(kind))
    }

    pub(crate) fn refusal(status: u16, code: ErrorCode, message: impl Into<String>) -> Self {
        Self::of(FailureKind::Refusal(RpcError::new(code, message), status))
    }

    #[cfg(feature = "router-alloc")]
    pub(crate) fn internal(message: impl Into<String>) -> Self {
        Self::of(FailureKind::Rpc(RpcError::new(ErrorCode::INTERNAL_ERROR, message)))
    }

    /// The panic's message is for the operator, who has it from the panic hook.
    #[cfg(feature = "router-alloc")]
    pub(crate) fn panicked() -> Self {
        Self::internal("the handler panicked")
    }

    #[cfg(feature = "tasks")]
    pub(crate) fn needs_extension(id: &'static str) -> Self {
        let extensions = Object::new().with(id, Object::new());
        Self::of(FailureKind::MissingCapability(Object::new().with("extensions", extensions)))
    }

    pub(crate) fn shutting_down() -> Self {
        Self::refusal(status::UNAVAILABLE, ErrorCode::INTERNAL_ERROR, "the server is shutting down")
    }
}

impl<E: Display + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        match (&error as &dyn Any).downcast_ref::<RpcError>() {
            Some(error) => Self::of(FailureKind::Rpc(error.clone())),
            None => Self::new(error.to_string()),
        }
    }
}
