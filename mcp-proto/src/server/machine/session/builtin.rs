//! Which requests a session takes, and the methods that it answers itself.

use alloc::boxed::Box;
use alloc::format;

use super::Session;
use crate::model::names::method;
use crate::model::{LogLevel, Version};
#[cfg(feature = "router-alloc")]
use crate::server::machine::HandlerResult;
use crate::server::machine::client::Client;
use crate::server::machine::request::is_session_version;
use crate::server::{Failure, Identity, Limits, Request};
use crate::{Json, Object};

impl Session {
    /// Fills in what the session knows of the request's client, and gives the result if the session has one
    /// itself. `None` means that a handler must answer.
    pub(super) fn admit(
        &mut self,
        identity: &Identity,
        limits: &Limits,
        request: &mut Request,
        can_stream: bool,
    ) -> Result<Option<Object>, Failure> {
        if self.is_draining {
            return Err(Failure::shutting_down());
        }
        let has_handler = identity.has_handler(request.method());
        match (&self.client, request.method()) {
            // Nothing from earlier requests may count for it (2026-07-28, Overview, "Statelessness").
            _ if request.is_stateless => request.read_client_from_meta()?,
            (_, method::INITIALIZE) => return self.initialize(identity, limits, request).map(Some),
            // A ping may come before `initialize` (2025-11-25, Lifecycle, "Initialization").
            (_, method::PING) if !has_handler => return Ok(Some(Object::new())),
            (None, method::PING) if has_handler => {}
            (None, _) => request.read_client_from_meta()?,
            (Some(client), _) => {
                request.client = Client::clone(client);
                request.can_ask = can_stream && !self.is_per_request;
            }
        }
        match (request.method(), request.is_stateless) {
            (method::DISCOVER, true) if !has_handler => {
                Ok(Some(identity.handshake_result(request.protocol_version(), true)))
            }
            (method::SET_LOG_LEVEL, false) if !has_handler => self.set_log_level(request).map(Some),
            (method::SUBSCRIBE | method::UNSUBSCRIBE, false) if !has_handler || self.is_per_request => {
                self.subscribe(identity, limits, request).map(Some)
            }
            // These belong to the other kind of revision.
            (name @ (method::DISCOVER | method::LISTEN), false)
            | (name @ (method::INITIALIZE | method::PING | method::SET_LOG_LEVEL), true)
            | (name @ (method::SUBSCRIBE | method::UNSUBSCRIBE), true) => {
                Err(Failure::method_not_found(name))
            }
            _ if self.calls.len() + self.listeners.len() >= limits.calls => {
                Err(Failure::at_limit("calls in flight", limits.calls))
            }
            // Middleware sees a malformed request too, and the router checks what it passes on.
            _ if identity.has_middleware => Ok(None),
            _ => request.check_params().map(|()| None),
        }
    }

    fn initialize(
        &mut self,
        identity: &Identity,
        limits: &Limits,
        request: &Request,
    ) -> Result<Object, Failure> {
        let params = request.params();
        let object = |name| params.get(name).filter(|json| json.as_bytes().starts_with(b"{"));
        let (Some(wanted), Some(capabilities), Some(info)) =
            (params.read("protocolVersion"), object("capabilities"), object("clientInfo"))
        else {
            return Err(Failure::invalid_params(
                "initialize needs protocolVersion, capabilities and clientInfo",
            ));
        };
        if capabilities.as_bytes().len() + info.as_bytes().len() > limits.client_state {
            let limit = limits.client_state;
            let message = format!("capabilities and clientInfo are past the limit of {limit} bytes");
            return Err(Failure::invalid_params(message));
        }
        // A serial line outlives its clients. What the last one left must not reach the next.
        while let Some(call) = self.calls.pop() {
            self.abandon(call, None);
        }
        self.uris.clear();
        #[cfg(all(feature = "router-alloc", feature = "tasks"))]
        self.stop_following(|_| true);
        self.listeners.clear();

        // An unknown revision gets our latest that has sessions (2025-11-25, Lifecycle, "Version
        // Negotiation").
        let version = Some(wanted).filter(is_session_version).unwrap_or(Version::V2025_11_25);
        let result = identity.handshake_result(&version, !self.is_per_request);
        // Copies, so that the session does not hold on to the buffer that the request came in.
        let (capabilities, info) = (Json::of(capabilities), Json::of(info));
        self.client =
            Some(Box::new(Client { version, capabilities, info, log_level: LogLevel::Info.severity() }));
        Ok(result)
    }

    pub(super) fn set_log_level(&mut self, request: &Request) -> Result<Object, Failure> {
        let level = request.params().read("level").as_ref().and_then(LogLevel::severity);
        let level = level.ok_or_else(|| Failure::invalid_params("params.level is no known level"))?;
        if let Some(client) = &mut self.client {
            client.log_level = Some(level);
        }
        Ok(Object::new())
    }

    /// Does what `admit` would have done at once, had the method no handler.
    #[cfg(feature = "router-alloc")]
    pub(super) fn finish_approved(
        &mut self,
        identity: &Identity,
        limits: &Limits,
        request: &Request,
        members: &Object,
    ) {
        let Some(stream_id) = self.calls.take(|call| call.id == request.call).map(|call| call.stream_id)
        else {
            return;
        };
        #[cfg(feature = "tasks")]
        let narrowed = identity.follows_tasks_of(request).then(|| request.with_tasks_of(members)).flatten();
        #[cfg(feature = "tasks")]
        let request = narrowed.as_ref().unwrap_or(request);
        let own = match request.method() {
            method::DISCOVER => Ok(identity.handshake_result(request.protocol_version(), true)),
            method::SET_LOG_LEVEL => self.set_log_level(request),
            method::SUBSCRIBE | method::UNSUBSCRIBE => self.subscribe(identity, limits, request),
            method::LISTEN if self.is_draining => Err(Failure::shutting_down()),
            method::LISTEN => match self.listen(identity, limits, stream_id, request) {
                Ok(()) => return,
                Err(failure) => Err(failure),
            },
            _ => Ok(Object::new()),
        };
        let outcome = own.map(|mut result| {
            for (name, value) in members.iter() {
                result.insert(alloc::string::String::from(name), value.clone());
            }
            result
        });
        if let HandlerResult::Respond(response) = request.conclude(identity, outcome) {
            self.note_approved(identity, request, &response);
            self.end_stream(stream_id, Some(response));
        }
    }
}
