//! From what a handler gave to the response that its client's revision expects.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::any::Any;

use super::downgrade::Downgrade;
use super::{Failure, FailureKind, Identity, Request};
use crate::base::ObjectWriter;
use crate::codec::jsonrpc::{RequestId, encode};
use crate::model::names::{meta, method};
use crate::model::{
    CacheScope, CallToolResult, CompleteResult, GetPromptResult, InputRequest, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, ReadResourceResult, Record,
};
#[cfg(feature = "skills")]
use crate::model::{GetSkillResult, ListSkillsResult};
use crate::{ErrorCode, Object, RpcError};

/// The HTTP statuses that go with JSON-RPC responses.
pub(crate) mod status {
    pub(crate) const OK: u16 = 200;
    pub(crate) const BAD_REQUEST: u16 = 400;
    pub(crate) const NOT_FOUND: u16 = 404;
    pub(crate) const TOO_MANY_REQUESTS: u16 = 429;
    pub(crate) const UNAVAILABLE: u16 = 503;
}

/// The result of a request: one of the model's results, or an [`Object`] for any other method.
///
/// The model's results are fitted to the client's revision. An `Object` goes out as it is.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the result of a request",
    label = "this is no result",
    note = "return one of the model's results, or an `Object`; `Object::encode(&value)?` makes one from a struct"
)]
#[expect(private_bounds, reason = "seals the trait")]
pub trait Reply: Parts {}

pub(crate) trait Parts: Record + Downgrade + Any + Send {
    /// The members without a field of their own.
    fn extra(&mut self) -> &mut Object;

    fn take_cache_hints(&mut self) -> (Option<u64>, Option<CacheScope>) {
        (self.extra().take("ttlMs"), self.extra().take("cacheScope"))
    }
}

macro_rules! replies {
    ($($result:ident $(with $ttl:ident, $scope:ident)?;)*) => {$(
        impl Reply for $result {}

        impl Parts for $result {
            fn extra(&mut self) -> &mut Object {
                &mut self.extra
            }

            $(fn take_cache_hints(&mut self) -> (Option<u64>, Option<CacheScope>) {
                (self.$ttl.take(), self.$scope.take())
            })?
        }
    )*};
}

replies! {
    CallToolResult;
    CompleteResult;
    GetPromptResult;
    ListPromptsResult with ttl_ms, cache_scope;
    ListResourceTemplatesResult with ttl_ms, cache_scope;
    ListResourcesResult with ttl_ms, cache_scope;
    ListToolsResult with ttl_ms, cache_scope;
    ReadResourceResult with ttl_ms, cache_scope;
}

#[cfg(feature = "skills")]
replies! {
    GetSkillResult;
    ListSkillsResult;
}

impl Reply for Object {}

impl Parts for Object {
    fn extra(&mut self) -> &mut Object {
        self
    }
}

impl Record for Object {
    fn write_members(&self, object: &mut ObjectWriter<'_>, keep: &dyn Fn(&str) -> bool) {
        object.extend(self, keep);
    }
}

/// A JSON-RPC response, written out.
#[derive(Clone, Debug)]
pub(crate) struct Response {
    pub(crate) text: Vec<u8>,
    #[cfg_attr(not(feature = "router-alloc"), expect(dead_code))]
    pub(crate) status: u16,
    /// Whether it is an error, or a tool's.
    #[cfg(all(feature = "router-alloc", feature = "tracing"))]
    pub(crate) is_error: bool,
}

impl Response {
    pub(crate) fn new(text: Vec<u8>, status: u16) -> Self {
        Self {
            text,
            status,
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

/// The members of a result, whatever its type.
#[cfg(feature = "router-alloc")]
pub(crate) fn members_of(result: &dyn Parts) -> Object {
    let mut text = Vec::new();
    ObjectWriter::write(&mut text, |object| result.write_members(object, &|_| true));
    crate::Json::parse(text).ok().and_then(|json| json.to_object()).unwrap_or_default()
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
    pub(crate) fn approve(&self, result: &dyn Parts) -> HandlerResult {
        HandlerResult::Approve(Box::new(self.clone()), members_of(result))
    }

    pub(crate) fn succeed(&self, identity: &Identity, result: &mut dyn Parts) -> Response {
        self.write_result(identity, result).marked_by(result)
    }

    fn write_result(&self, identity: &Identity, result: &mut dyn Parts) -> Response {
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
