//! From what a handler gave to the response that its client's revision expects.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
#[cfg(all(feature = "router-alloc", feature = "tracing"))]
use core::any::Any;

#[cfg(feature = "router-alloc")]
use super::reply::members_of;
use super::{Failure, FailureKind, Identity, Reply, ReplyParts, Request, status};
use crate::base::ObjectWriter;
use crate::codec::jsonrpc::{RequestId, encode};
use crate::model::names::{meta, method};
use crate::model::{CallToolResult, InputRequest};
#[cfg(all(feature = "router-alloc", feature = "tracing"))]
use crate::watch::span::is_tool_error;
use crate::{ErrorCode, Object, RpcError};

/// A JSON-RPC response, written out.
#[derive(Clone, Debug)]
pub(crate) struct Response {
    pub(crate) text: Vec<u8>,
    /// Only a service speaks HTTP.
    #[cfg(feature = "router-alloc")]
    pub(crate) status: u16,
    /// Whether it is an error, or a tool's.
    #[cfg(all(feature = "router-alloc", feature = "tracing"))]
    pub(crate) is_error: bool,
}

impl Response {
    pub(crate) fn new(text: Vec<u8>, _status: u16) -> Self {
        Self {
            text,
            #[cfg(feature = "router-alloc")]
            status: _status,
            #[cfg(all(feature = "router-alloc", feature = "tracing"))]
            is_error: false,
        }
    }

    pub(crate) fn error(id: Option<&RequestId>, error: &RpcError, status: u16) -> Self {
        let text = encode::message(error.message().len(), |message| {
            message.member("id", &id);
            message.member("error", error);
        });
        Self::new(text, status).marked_as_error()
    }

    fn result(id: &RequestId, members: impl FnOnce(&mut ObjectWriter<'_>)) -> Self {
        let text = encode::message(192, |message| {
            message.member("id", id);
            message.object("result", members);
        });
        Self::new(text, status::OK)
    }
}

#[cfg(all(feature = "router-alloc", feature = "tracing"))]
impl Response {
    pub(crate) fn marked_as_error(self) -> Self {
        Self { is_error: true, ..self }
    }

    /// Marks it as an error if the result is a tool's error.
    pub(crate) fn marked_by(self, result: &dyn ReplyParts) -> Self {
        let result: &dyn Any = result;
        let is_error = match result.downcast_ref::<CallToolResult>() {
            Some(result) => result.is_error(),
            None => result.downcast_ref().is_some_and(is_tool_error),
        };
        Self { is_error, ..self }
    }
}

/// How one run of a handler ends.
#[derive(Debug)]
pub(crate) enum HandlerResult {
    Respond(Response),
    /// A session's client is sent these questions, and the request runs again with its answers.
    Ask(Box<Request>, Vec<(String, InputRequest)>),
    /// The handler of one of the session's own methods lets it go ahead, and adds these members to its result.
    #[cfg(feature = "router-alloc")]
    Approve(Box<Request>, Object),
}

impl Request {
    /// Writes the outcome out. This is the costly part of ending a call, and it needs no session.
    pub(crate) fn conclude(
        &self,
        identity: &Identity,
        outcome: Result<impl Reply, Failure>,
    ) -> HandlerResult {
        match outcome {
            Ok(mut result) => HandlerResult::Respond(self.succeed(identity, &mut result)),
            Err(failure) => self.fail(identity, failure),
        }
    }

    #[cfg(feature = "router-alloc")]
    pub(crate) fn approve(&self, result: &dyn ReplyParts) -> HandlerResult {
        HandlerResult::Approve(Box::new(self.clone()), members_of(result))
    }

    pub(crate) fn succeed(&self, identity: &Identity, result: &mut dyn ReplyParts) -> Response {
        self.write_result(identity, result).marked_by(result)
    }

    fn write_result(&self, identity: &Identity, result: &mut dyn ReplyParts) -> Response {
        result.downgrade(self.protocol_version());
        // To other methods, such as those of tasks, these members mean something else.
        let (ttl, scope) = if is_cacheable(self.method()) { result.take_cache_hints() } else { (None, None) };
        if !self.is_stateless {
            return Response::result(&self.id, |object| result.write_members(object, &|_| true));
        }
        let own_meta: Object = result.extra().take("_meta").unwrap_or_default();
        Response::result(&self.id, |object| {
            // Every result has a type, and an extension may name its own (2026-07-28, Overview, "Result Responses").
            if !result.extra().has("resultType") {
                object.member("resultType", "complete");
            }
            result.write_members(object, &|name| name != "_meta");
            if is_cacheable(self.method()) {
                // What depends on a client's answers must not be cached (2026-07-28, Caching, "Cache Key").
                object.member("ttlMs", &ttl.filter(|_| self.answers.is_empty()).unwrap_or(0));
                object.member("cacheScope", &scope.unwrap_or_default());
            }
            write_meta(object, identity, &own_meta);
        })
    }

    pub(crate) fn fail(&self, identity: &Identity, failure: Failure) -> HandlerResult {
        let (error, refusal) = match *failure.0 {
            FailureKind::Message(message) if self.is_tool_call() => {
                return HandlerResult::Respond(self.succeed(identity, &mut CallToolResult::error(message)));
            }
            FailureKind::Message(message) => (RpcError::new(ErrorCode::INTERNAL_ERROR, message), None),
            FailureKind::Rpc(error) if self.is_stateless => (with_stateless_code(error), None),
            FailureKind::Rpc(error) => (error, None),
            // The job creates the task, and sends its handle in place of this.
            #[cfg(all(feature = "router-alloc", feature = "tasks"))]
            FailureKind::Task => (RpcError::new(ErrorCode::INTERNAL_ERROR, "the call became no task"), None),
            FailureKind::Refusal(error, status) => (error, Some(status)),
            // It is routine, and some older clients end their session on any status but 200.
            FailureKind::RateLimited(error) => {
                (error, self.is_stateless.then_some(status::TOO_MANY_REQUESTS))
            }
            // The code changed with the stateless revision (2026-07-28, Resources, "Error Handling").
            FailureKind::ResourceNotFound(uri) => {
                let code =
                    if self.is_stateless { ErrorCode::INVALID_PARAMS } else { ErrorCode::RESOURCE_NOT_FOUND };
                (RpcError::new(code, "Resource not found").with_data(Object::new().with("uri", uri)), None)
            }
            FailureKind::MissingCapability(needed) => {
                let message = format!("this call needs a client with the capability {needed:?}");
                if !self.is_stateless {
                    return self.fail(identity, Failure::new(message));
                }
                let data = Object::new().with("requiredCapabilities", needed);
                (RpcError::new(ErrorCode::MISSING_CAPABILITY, message).with_data(data), None)
            }
            FailureKind::Input { questions, .. } if !self.is_stateless => {
                return HandlerResult::Ask(Box::new(self.clone()), questions);
            }
            FailureKind::Input { state: None, .. } if !self.answers.is_empty() => {
                let why = "a second round of input needs a server that signs its request state";
                return self.fail(identity, Failure::new(why));
            }
            FailureKind::Input { questions, state, .. } => {
                return HandlerResult::Respond(Response::result(&self.id, |object| {
                    object.member("resultType", "input_required");
                    object.member("inputRequests", &questions.into_iter().collect::<Object>());
                    object.member("requestState", &state);
                    write_meta(object, identity, &Object::new());
                }));
            }
        };
        let status = refusal.unwrap_or(match error.code() {
            // An older client reads 404 as the end of its session, and other statuses as a broken transport.
            _ if !self.is_stateless => status::OK,
            ErrorCode::METHOD_NOT_FOUND => status::NOT_FOUND,
            ErrorCode::HEADER_MISMATCH | ErrorCode::MISSING_CAPABILITY | ErrorCode::UNSUPPORTED_VERSION => {
                status::BAD_REQUEST
            }
            _ => status::OK,
        });
        HandlerResult::Respond(Response::error(Some(&self.id), &error, status))
    }
}

/// Replaces the codes that the stateless revisions have retired or keep for later (2026-07-28, Overview,
/// "Error Codes").
fn with_stateless_code(error: RpcError) -> RpcError {
    let code = match error.code().get() {
        -32002 => ErrorCode::INVALID_PARAMS,
        -32099..=-32023 => ErrorCode::INTERNAL_ERROR,
        _ => return error,
    };
    let replaced = RpcError::new(code, error.message());
    match error.data() {
        Some(data) => replaced.with_data(data.clone()),
        None => replaced,
    }
}

/// The response that ends a `subscriptions/listen`.
pub(super) fn end_of_subscription(id: &RequestId, identity: &Identity) -> Response {
    Response::result(id, |object| {
        object.member("resultType", "complete");
        write_meta(object, identity, &Object::new().with(meta::SUBSCRIPTION_ID, id.as_json().clone()));
    })
}

fn write_meta(result: &mut ObjectWriter<'_>, identity: &Identity, own_meta: &Object) {
    result.object("_meta", |object| {
        object.extend(own_meta, |_| true);
        if !own_meta.has(meta::SERVER_INFO) {
            object.member(meta::SERVER_INFO, &identity.server_info);
        }
    });
}

/// The results that must carry cache hints (2026-07-28, Caching, "Cacheable Results").
fn is_cacheable(name: &str) -> bool {
    use method::*;
    matches!(name, DISCOVER | LIST_TOOLS | LIST_PROMPTS | LIST_RESOURCES | LIST_TEMPLATES | READ_RESOURCE)
}
