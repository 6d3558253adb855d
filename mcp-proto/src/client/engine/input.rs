//! Input that the server needs. Sessions ask with a request of their own, and stateless servers send
//! the call back for another round (2026-07-28 basic/patterns/mrtr). The application sees the same events
//! for both.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use super::call::{Owner, Round, Stage};
use super::{Engine, WireId};
use crate::base::{FromJson, excerpt};
use crate::client::{CallId, Event, InputId};
use crate::codec::jsonrpc::{Invocation, RequestId};
use crate::model::names::method;
use crate::model::{Content, Feature, InputRequest, InputRequired, SamplingResult, Version};
use crate::{Error, ErrorCode, ErrorKind, Instant, Json, Object, RpcError};

/// The pause before a round that asks for nothing, which a busy server uses to put a call off.
const EMPTY_ROUND_PAUSE: Duration = Duration::from_millis(250);
/// A longer id would be held for as long as the server declines to read our answers.
const ID_LIMIT: usize = 1024;

/// The call that a server's request for input belongs to.
///
/// Revision 2026-07-28 always tells. An older server tells on Streamable HTTP, by asking on the call's own stream
/// (2025-11-25 basic/transports, "Sending Messages to the Server"). Elsewhere it cannot be known, even if only one
/// call is in flight: a server may ask at any time, and for a call that has ended.
#[derive(Clone, Debug)]
pub struct InputCall {
    id: CallId,
    description: String,
    tag: Option<String>,
}

#[derive(Default)]
pub(super) struct Inputs {
    open: BTreeMap<InputId, InputSource>,
    /// The calls whose clocks are stopped: since when, and with which deadline.
    stopped: BTreeMap<CallId, (Instant, Instant)>,
    last_id: u64,
}

/// Where the answer to a request for input has to go.
enum InputSource {
    /// Into the response to a session's request.
    Request { id: RequestId, is_sampling: bool, call: Option<CallId> },
    /// Under this key into the call's next attempt.
    Round { call: CallId, key: String },
}

impl InputCall {
    /// The call's id.
    pub fn id(&self) -> CallId {
        self.id
    }

    /// What it asked for, in words such as `tools/call "search"`.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// What was given to [`Request::with_tag`](crate::client::Request::with_tag).
    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }
}

impl Inputs {
    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.stopped.is_empty()
    }
}

impl InputSource {
    fn call(&self) -> Option<CallId> {
        match *self {
            Self::Request { call, .. } => call,
            Self::Round { call, .. } => Some(call),
        }
    }
}

impl Engine {
    pub(super) fn on_request(
        &mut self,
        id: RequestId,
        Invocation { method, params, .. }: Invocation,
        origin: Option<WireId>,
    ) {
        if self.is_stateless() || id.as_json().as_bytes().len() > ID_LIMIT {
            let message =
                format!("skipped a request that cannot be answered: {}", excerpt(method.as_bytes()));
            return self.warn(Error::new(ErrorKind::Protocol, message));
        }
        if method.as_str() == method::PING {
            return self.respond(&id, Ok(Object::new().into()));
        }
        let request = InputRequest::new(method.as_str(), params);
        let is_sampling = matches!(request, InputRequest::Sampling(_));
        let is_declared = match request {
            InputRequest::Elicitation(_) => self.config.capabilities.elicitation().is_some(),
            _ => is_sampling && self.config.capabilities.sampling().is_some(),
        };
        let origin = origin.filter(|&wire| self.owner_of(wire) == Some(Owner::Application));
        let call = origin.and_then(|wire| self.calls.on_wire(wire));
        if let Err(error) = self.ask(InputSource::Request { id: id.clone(), is_sampling, call }, request) {
            self.watch_refusal(&error);
            let code = match error.kind() {
                ErrorKind::Limit => ErrorCode::INTERNAL_ERROR,
                _ if is_declared => ErrorCode::INVALID_PARAMS,
                _ => ErrorCode::METHOD_NOT_FOUND,
            };
            self.respond(&id, Err(RpcError::new(code, format!("{error}"))));
        }
    }

    pub(super) fn on_input_required(
        &mut self,
        id: CallId,
        InputRequired { requests, state, .. }: InputRequired,
    ) {
        let Some(call) = self.calls.get_mut(id) else { return };
        let requests = requests.unwrap_or_default();
        call.may_have_run = true;
        #[cfg(feature = "auth")]
        {
            call.retried.refusals = 0;
        }
        call.round = Round {
            number: call.round.number + 1,
            unanswered: requests.len(),
            answers: Object::new(),
            state,
        };

        let limit = self.config.limits.input_rounds;
        let asked = if call.round.number > limit {
            Err(Error::new(
                ErrorKind::Limit,
                format!("the server asks for more than the limit of {limit} input rounds"),
            ))
        } else if requests.is_empty() && call.round.state.is_none() {
            Err(Error::new(ErrorKind::Protocol, "the server asks for input and names none"))
        } else {
            requests.iter().try_for_each(|(key, request)| {
                let malformed =
                    || Error::new(ErrorKind::Protocol, "the server's request for input has no method");
                let request = InputRequest::from_json(request).ok_or_else(malformed)?;
                self.ask(InputSource::Round { call: id, key: key.into() }, request)
            })
        };
        match asked {
            Ok(()) if requests.is_empty() => {
                self.calls.set_stage(id, Stage::Sleeping(self.now + EMPTY_ROUND_PAUSE))
            }
            Ok(()) => {}
            Err(error) => self.finish(id, Err(error)),
        }
    }

    fn ask(&mut self, source: InputSource, request: InputRequest) -> Result<(), Error> {
        if !request.is_offered_by(&self.config.capabilities) {
            let method = request.method();
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("this client does not offer {method} in that form"),
            ));
        }
        let limit = self.config.limits.inputs;
        if self.inputs.open.len() >= limit {
            return Err(Error::new(
                ErrorKind::Limit,
                format!("the limit of {limit} open requests for input is reached"),
            ));
        }
        self.inputs.last_id += 1;
        let id = InputId(self.inputs.last_id);
        self.inputs.open.insert(id, source);
        self.events.push_back(Event::InputRequested(id, request));
        self.update_clocks();
        Ok(())
    }

    pub(in crate::client) fn input_call(&self, input: InputId) -> Option<InputCall> {
        let id = self.inputs.open.get(&input)?.call()?;
        let call = self.calls.get(id)?;
        Some(InputCall {
            id,
            description: call.describe(),
            tag: call.options.tag.as_deref().map(String::from),
        })
    }

    pub(in crate::client) fn answer(&mut self, input: InputId, answer: Result<Json, RpcError>) {
        let answer = answer.and_then(|json| match json.as_bytes() {
            [b'{', ..] => Ok(json),
            _ => Err(RpcError::new(ErrorCode::INTERNAL_ERROR, "the client's answer is no JSON object")),
        });
        let source = self.inputs.open.remove(&input);
        self.update_clocks();
        match (source, answer) {
            (None, _) => {}
            (Some(InputSource::Request { id, is_sampling, .. }), answer) => {
                let version = self.version().filter(|_| is_sampling);
                let answer = answer
                    .and_then(|json| version.map_or(Ok(()), |v| check_sampling(&json, v)).map(|()| json));
                self.respond(&id, answer);
            }
            // A round has no way to carry an error, so the call ends here.
            (Some(InputSource::Round { call, .. }), Err(error)) => {
                let error = Error::new(ErrorKind::Cancelled, "the input that the server needs was refused")
                    .with_source(error);
                self.finish(call, Err(error));
            }
            (Some(InputSource::Round { call: id, key }), Ok(answer)) => {
                let Some(call) = self.calls.get_mut(id) else { return };
                call.round.answers.insert(key, answer);
                call.round.unanswered -= 1;
                if call.round.unanswered == 0 {
                    self.send_again(id);
                }
            }
        }
    }

    pub(super) fn on_request_cancelled(&mut self, cancelled: Option<RequestId>) {
        self.withdraw_where(
            |source| matches!(source, InputSource::Request { id, .. } if Some(id) == cancelled.as_ref()),
        );
    }

    /// Withdraws inputs by the call whose round they are of. A session's requests have none.
    pub(super) fn withdraw_inputs(&mut self, matches: impl Fn(Option<CallId>) -> bool) {
        self.withdraw_where(|source| {
            matches(if let InputSource::Round { call, .. } = source { Some(*call) } else { None })
        });
    }

    fn withdraw_where(&mut self, matches: impl Fn(&InputSource) -> bool) {
        let withdrawn: Vec<InputId> =
            self.inputs.open.iter().filter(|(_, a)| matches(a)).map(|(&id, _)| id).collect();
        for id in withdrawn {
            self.inputs.open.remove(&id);
            // A request that nobody has read is removed without an event, which keeps the queue bounded.
            let unread =
                self.events.iter().position(|event| matches!(event, Event::InputRequested(i, _) if *i == id));
            match unread {
                Some(at) => drop(self.events.remove(at)),
                None => self.events.push_back(Event::InputWithdrawn(id)),
            }
        }
        self.update_clocks();
    }
}

/// Leaving the wait for input out of a call's timeout.
impl Engine {
    /// Stops the clock of each call that may be waiting for input, and lets the others run.
    pub(super) fn update_clocks(&mut self) {
        if self.inputs.is_empty() {
            return;
        }
        while let Some((&id, _)) = self.inputs.stopped.first_key_value() {
            self.restart_clock(id);
        }
        let owners: Option<Vec<CallId>> = self.inputs.open.values().map(InputSource::call).collect();
        for id in owners.unwrap_or_else(|| self.calls.ids()) {
            let Some(call) = self.calls.get(id).filter(|call| !call.options.input_timeout.is_zero()) else {
                continue;
            };
            if call.deadline > self.now && !self.inputs.stopped.contains_key(&id) {
                self.inputs.stopped.insert(id, (self.now, call.deadline));
                self.calls.set_deadline(id, call.deadline + call.options.input_timeout);
            }
        }
    }

    /// Moves the call's start and deadline by the time for which its clock was stopped.
    pub(super) fn restart_clock(&mut self, id: CallId) {
        let Some((since, deadline)) = self.inputs.stopped.remove(&id) else { return };
        let Some(call) = self.calls.get_mut(id) else { return };
        let paused = (self.now - since).min(call.options.input_timeout);
        call.options.input_timeout -= paused;
        call.started += paused;
        self.calls.set_deadline(id, deadline + paused);
    }
}

/// Refuses an answer that the server's revision cannot read.
fn check_sampling(answer: &Json, version: &Version) -> Result<(), RpcError> {
    let is_list =
        answer.to_object().is_some_and(|members| members.get("content").and_then(Json::to_array).is_some());
    let fits = match SamplingResult::from_json(answer).unwrap_or_default().content() {
        [Content::Text(_) | Content::Image(_)] if !is_list => true,
        [Content::Audio(_)] if !is_list => version.has(Feature::Audio),
        _ => version.has(Feature::SamplingTools),
    };
    let message = || format!("the model's answer has blocks that revision {version} cannot carry");
    fits.then_some(()).ok_or_else(|| RpcError::new(ErrorCode::INTERNAL_ERROR, message()))
}
