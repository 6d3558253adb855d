use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};

use serde::de::DeserializeOwned;

use super::arguments::decode_arguments;
use super::client::Client;
use super::{Failure, FailureKind, status};
use crate::base::{FromJson, Text, excerpt};
use crate::codec::jsonrpc::{Invocation, RequestId};
use crate::model::names::{meta, method};
use crate::model::{
    Capabilities, ElicitRequest, ElicitResult, Feature, Implementation, InputRequest, ListRootsResult,
    LogLevel, SamplingRequest, SamplingResult, Subscription, Version,
};
use crate::{ErrorCode, Json, Object, RpcError};

/// The key under which a handler's memo travels among the answers. No client can set it.
pub(crate) const MEMO: &str = "\0";

/// Names a call on its connection. Unlike the id on the wire, the client does not choose it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub(super) u64);

/// A client's request, in the same shape for every revision.
#[derive(Clone, Debug)]
pub struct Request {
    pub(crate) call: CallId,
    pub(crate) id: RequestId,
    method: Text,
    params: Object,
    meta: Object,
    pub(super) client: Client,
    /// Whether the request names its own revision, and so needs no session.
    pub(crate) is_stateless: bool,
    /// Whether a question can reach the client and its answer can come back.
    pub(super) can_ask: bool,
    /// The client's input so far, by key.
    pub(crate) answers: Object,
}

impl Request {
    /// The call that this request belongs to. It stays the same while a session's client is asked for input.
    pub fn call_id(&self) -> CallId {
        self.call
    }

    /// The method, such as `tools/call`.
    pub fn method(&self) -> &str {
        self.method.as_str()
    }

    /// The parameters.
    pub fn params(&self) -> &Object {
        &self.params
    }

    /// The `_meta` of the parameters, where trace context and extensions put theirs.
    pub fn meta(&self) -> &Object {
        &self.meta
    }

    /// The name of the tool or the prompt. Empty for other methods.
    pub fn name(&self) -> Cow<'_, str> {
        self.text("name")
    }

    /// The URI of the resource. Empty for other methods.
    pub fn uri(&self) -> Cow<'_, str> {
        self.text("uri")
    }

    /// The URIs that a request names, of which `subscriptions/listen` can have many.
    pub fn uris(&self) -> Vec<String> {
        match self.method() {
            method::LISTEN => {
                self.params().read::<Subscription>("notifications").unwrap_or_default().uris().into()
            }
            _ => Vec::from_iter(Some(self.uri().into_owned()).filter(|uri| !uri.is_empty())),
        }
    }

    /// The arguments of the tool or the prompt. Missing ones read as `{}`, and `()` takes any.
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        decode_arguments(self.raw_arguments()).map_err(|why| self.bad_arguments(&why))
    }

    /// The revision in use. Handlers need not care: what they return is fitted to it.
    pub fn protocol_version(&self) -> &Version {
        &self.client.version
    }

    /// The name and version that the client claims.
    pub fn client_info(&self) -> Option<Implementation> {
        Implementation::from_json(&self.client.info)
    }

    /// What the client can be asked.
    pub fn client_capabilities(&self) -> Capabilities {
        Capabilities::from_json(&self.client.capabilities).unwrap_or_default()
    }

    /// The mildest log messages that the client wants to hear of, if it wants any.
    pub fn log_level(&self) -> Option<LogLevel> {
        LogLevel::of_severity(self.client.log_level?)
    }

    /// The user's answer to a question, which `key` names within this call.
    ///
    /// Until there is one this fails. Respond with that failure: the client is asked, and the request comes
    /// again with the answer.
    pub fn elicit(&self, key: &str, question: ElicitRequest) -> Result<ElicitResult, Failure> {
        self.answer(key, InputRequest::Elicitation(question), "action").map(Into::into)
    }

    /// What the client's model says. See [`elicit`](Self::elicit) for how it arrives.
    pub fn sample(&self, key: &str, request: SamplingRequest) -> Result<SamplingResult, Failure> {
        self.answer(key, InputRequest::Sampling(request), "content").map(Into::into)
    }

    /// The client's folders. See [`elicit`](Self::elicit) for how they arrive.
    pub fn roots(&self, key: &str) -> Result<ListRootsResult, Failure> {
        self.answer(key, InputRequest::Roots(Object::new()), "roots").map(Into::into)
    }

    /// Reads what a request says of itself. A session then fills in the rest.
    pub(crate) fn new(id: RequestId, Invocation { method, params, meta }: Invocation) -> Self {
        let version: Option<Version> = meta.read(meta::VERSION);
        let is_stateless = version.as_ref().is_some_and(|version| !is_session_version(version));
        let client = Client::anonymous(version.unwrap_or(Version::V2026_07_28));
        let answers = Object::new();
        Self { call: CallId(0), id, method, params, meta, client, is_stateless, can_ask: false, answers }
    }

    /// Another request, as the client of this one would make it.
    #[cfg(feature = "router-alloc")]
    pub(crate) fn as_method(&self, method: &'static str, params: Object, answers: Object) -> Self {
        Self { method: method.into(), params, answers, ..self.clone() }
    }

    /// The same request with other parameters.
    #[cfg(feature = "router-alloc")]
    pub(crate) fn with_params(&self, params: Object) -> Self {
        Self { meta: params.read("_meta").unwrap_or_default(), params, ..self.clone() }
    }

    /// Takes the client's description and answers from a stateless request.
    pub(super) fn read_client_from_meta(&mut self) -> Result<(), Failure> {
        let malformed = |why| Failure::refusal(status::BAD_REQUEST, ErrorCode::INVALID_PARAMS, why);
        if !self.is_stateless {
            return Err(self.lacks_session());
        }
        if !self.client.version.is_known() {
            return Err(Self::unsupported(&self.client.version));
        }
        // A missing field is -32602, with the status 400 (2026-07-28, Overview, "_meta").
        let capabilities = self.meta.get(meta::CLIENT_CAPABILITIES).filter(|json| is_object(json));
        let lacking = || malformed(format!("_meta lacks the object {}", meta::CLIENT_CAPABILITIES));
        self.client.capabilities = capabilities.ok_or_else(lacking)?.clone();
        self.client.info = self.meta.get(meta::CLIENT_INFO).cloned().unwrap_or_default();
        if self.meta.has(meta::LOG_LEVEL) {
            let level = self.meta.read(meta::LOG_LEVEL).as_ref().and_then(LogLevel::severity);
            let unknown = || malformed(format!("{} is no known level", meta::LOG_LEVEL));
            self.client.log_level = Some(level.ok_or_else(unknown)?);
        }
        if self.params.has("inputResponses") {
            let answers = self.params.read("inputResponses");
            self.answers = answers.ok_or_else(|| Failure::invalid_params("inputResponses is no object"))?;
            self.answers.remove(MEMO);
        }
        self.can_ask = true;
        Ok(())
    }

    /// The refusal of a request that is neither stateless nor on a session.
    pub(crate) fn lacks_session(&self) -> Failure {
        let why = match &self.client.version {
            older if is_session_version(older) => format!("revision {older} needs initialize first"),
            _ => format!("_meta lacks {}, and no initialize came first", meta::VERSION),
        };
        Failure::refusal(status::BAD_REQUEST, ErrorCode::INVALID_PARAMS, why)
    }

    /// Checks what every handler of the method relies on.
    pub(crate) fn check_params(&self) -> Result<(), Failure> {
        let subject = match self.method() {
            method::CALL_TOOL | method::GET_PROMPT => "name",
            method::READ_RESOURCE => "uri",
            _ => return Ok(()),
        };
        if !self.params.get(subject).is_some_and(|json| json.as_bytes().starts_with(b"\"")) {
            return Err(Failure::invalid_params(format!("params.{subject} must be a string")));
        }
        if !is_object(self.raw_arguments()) {
            return Err(Failure::invalid_params("params.arguments must be an object"));
        }
        Ok(())
    }

    /// Lists the revisions that the client may try instead (2026-07-28, Versioning, "Protocol Version
    /// Negotiation").
    pub(crate) fn unsupported(version: &Version) -> Failure {
        let requested = excerpt(version.as_str().as_bytes());
        let data = Object::new().with("supported", Json::of(Version::KNOWN)).with("requested", requested);
        let error = RpcError::new(ErrorCode::UNSUPPORTED_VERSION, "Unsupported protocol version");
        Failure::of(FailureKind::Refusal(error.with_data(data), status::BAD_REQUEST))
    }

    pub(crate) fn raw_arguments(&self) -> &Json {
        static NONE: Json = Json::literal("{}");
        self.params.get("arguments").filter(|json| !json.is_null()).unwrap_or(&NONE)
    }

    /// A tool's bad arguments are a result, which the model reads and can correct (2026-07-28, Tools,
    /// "Error Handling"). For other methods they are a protocol error.
    pub(crate) fn bad_arguments(&self, why: &str) -> Failure {
        let message = format!("Input validation error: {why}");
        if self.is_tool_call() { Failure::new(message) } else { Failure::invalid_params(message) }
    }

    pub(crate) fn is_tool_call(&self) -> bool {
        self.method == *method::CALL_TOOL
    }

    pub(super) fn progress_token(&self) -> Option<RequestId> {
        self.meta.read(meta::PROGRESS_TOKEN)
    }

    fn text(&self, name: &str) -> Cow<'_, str> {
        self.params.get(name).and_then(Json::to_str).unwrap_or_default()
    }

    /// `essential` is the member without which an answer is none.
    fn answer(&self, key: &str, question: InputRequest, essential: &str) -> Result<Object, Failure> {
        if let Some(answer) = self.answers.get(key) {
            let malformed = || Failure::invalid_params(format!("the answer to {key:?} lacks {essential:?}"));
            return answer.to_object().filter(|answer| answer.has(essential)).ok_or_else(malformed);
        }
        self.check_question(&question)?;
        Err(Failure::of(FailureKind::Input {
            questions: vec![(key.into(), question)],
            state: None,
            #[cfg(feature = "router-alloc")]
            memo: None,
        }))
    }

    pub(crate) fn check_question(&self, question: &InputRequest) -> Result<(), Failure> {
        // No other request may end in a question (2026-07-28, Multi Round-Trip Requests, "Supported
        // Requests").
        if !matches!(self.method(), method::CALL_TOOL | method::GET_PROMPT | method::READ_RESOURCE) {
            return Err(Failure::new("only tools, prompts and resources can ask the client for input"));
        }
        if !self.can_ask {
            return Err(Failure::new(format!(
                "this call needs {} from the client, which on revision {} can be asked only on a session, \
                 over an event stream or a byte stream",
                question.method(),
                self.client.version
            )));
        }
        self.client.check_question(question)
    }
}

pub(crate) fn is_session_version(version: &Version) -> bool {
    version.is_known() && version.has(Feature::Sessions)
}

fn is_object(json: &Json) -> bool {
    json.as_bytes().starts_with(b"{")
}
