//! Turning calls into messages. A request is written only when the transport can take it, so one that
//! ends while it waits is never sent.

use alloc::vec::Vec;

use super::call::{Call, Owner};
use super::{Engine, Phase, WireId};
use crate::base::ObjectWriter;
use crate::client::action::Action;
use crate::client::trace_wire;
use crate::codec::jsonrpc::{RequestId, encode};
use crate::model::names::meta;
use crate::{Error, ErrorKind, Json, Object, RpcError};

/// How many of the engine's own calls may be in flight beyond the limit on the application's.
const OWN_CALLS: usize = 8;

impl Engine {
    pub(in crate::client) fn has_outgoing(&self) -> bool {
        self.has_notices() || self.next_request().is_some()
    }

    pub(in crate::client) fn has_notices(&self) -> bool {
        !self.notices.is_empty()
    }

    pub(in crate::client) fn poll_notice(&mut self) -> Option<Vec<u8>> {
        let body = self.notices.pop_front()?;
        trace_wire!(self, "-> {}", self.secrets.mask_bytes(&body));
        Some(body)
    }

    /// The next request with its wire id. Its call counts as sent from now on.
    pub(in crate::client) fn poll_request(&mut self) -> Option<(WireId, Vec<u8>)> {
        let id = self.next_request()?;
        let is_in_new_session = self.calls.predates_session(self.calls.get(id)?.wire);
        let (wire, is_stateless) = (self.calls.mark_sent(id), self.is_stateless());
        let call = self.calls.get_mut(id)?;
        (call.wire, call.was_stateless) = (wire, is_stateless);
        if is_in_new_session {
            call.restart_list();
        }
        let body = self.encode_request(wire, self.calls.get(id)?)?;
        trace_wire!(self, "-> {}", self.secrets.mask_bytes(&body));
        Some((wire, body))
    }

    fn next_request(&self) -> Option<crate::client::CallId> {
        let (owner, id) = self.calls.next_queued()?;
        let has_room = self.calls.wires().len() < self.config.limits.calls.saturating_add(OWN_CALLS);
        (owner.is_handshake() || (has_room && matches!(self.phase, Phase::Ready))).then_some(id)
    }

    pub(super) fn is_sent_stateless(&self, call: &Call) -> bool {
        call.owner == Owner::Probe || (call.owner != Owner::Initialize && self.is_stateless())
    }

    /// A stateless request carries the revision and the client's capabilities (2026-07-28 basic, "`_meta`").
    fn encode_request(&self, wire: WireId, call: &Call) -> Option<Vec<u8>> {
        let Action::Send(method, params) = &call.action else { return None };
        let is_stateless = self.is_sent_stateless(call);
        let has_meta = is_stateless || call.options.progress || !call.options.meta.is_empty();
        let write_meta = |members: &mut ObjectWriter<'_>| {
            if let Some(caller) = call.options.caller.as_ref().filter(|_| is_stateless) {
                members.extend(&self.stateless_meta, |name| !caller.has(name));
                members.extend(caller, |_| true);
            } else if is_stateless {
                members.extend(&self.stateless_meta, |_| true);
                if call.options.meta.get(meta::LOG_LEVEL).is_none() {
                    members.member(meta::LOG_LEVEL, &self.subscriptions.log_level);
                }
            }
            members.member(meta::PROGRESS_TOKEN, &call.options.progress.then_some(wire));
            members.extend(&call.options.meta, |name| {
                !matches!(
                    name,
                    meta::VERSION | meta::CLIENT_INFO | meta::CLIENT_CAPABILITIES | meta::PROGRESS_TOKEN
                )
            });
        };
        let size: usize = params.iter().map(|(_, value)| value.as_bytes().len()).sum();
        Some(encode::message(size + 256, |message| {
            message.member("id", &wire);
            message.member("method", &**method);
            message.object("params", |members| {
                members.extend(params, |_| true);
                call.round.write_members(members);
                if has_meta {
                    members.object("_meta", write_meta);
                }
            });
        }))
    }

    pub(super) fn notify(&mut self, method: &str, params: &Object) {
        let queued = self.queue_notice(|message| encode::invocation(message, method, params));
        queued.unwrap_or_else(|error| self.warn(error));
    }

    pub(super) fn respond(&mut self, id: &RequestId, outcome: Result<Json, RpcError>) {
        let queued = self.queue_notice(|message| {
            message.member("id", id);
            message.member("result", &outcome.as_ref().ok());
            message.member("error", &outcome.as_ref().err());
        });
        queued.unwrap_or_else(|error| self.warn(error));
    }

    pub(super) fn queue_notice(&mut self, members: impl FnOnce(&mut ObjectWriter<'_>)) -> Result<(), Error> {
        // Each call may need a cancellation and each input an answer. More means that nobody reads.
        let limit = self.config.limits.calls.saturating_add(self.config.limits.inputs);
        if self.notices.len() >= limit {
            let message =
                alloc::format!("the limit of {limit} messages that the server has not taken is reached");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        self.notices.push_back(encode::message(0, members));
        Ok(())
    }
}
