//! The events: refusals, and the start and end of sessions.

use alloc::string::{String, ToString};

use tracing::Level;

use super::Origin;
use crate::base::FromJson;
use crate::codec::Headers;
use crate::model::names::method;
use crate::server::machine::Counter;
use crate::server::service::caller::Caller;
use crate::server::service::handler_run::HandlerRun;
use crate::server::service::peer::ClientAddress;
use crate::server::service::session::{SessionKind, SharedSession};
use crate::server::service::{Peer, Service};
use crate::server::{Failure, HttpResponse, Principal, Request};
use crate::watch::span::words_of;
use crate::watch::{is_wanted, redact};
use crate::{ErrorCode, Json, RpcError};

/// Why something was turned away.
struct Refusal<'a> {
    reason: &'a str,
    request: Option<&'a Request>,
    status: Option<u16>,
    code: Option<ErrorCode>,
}

impl Service {
    /// Counts and reports a request that a driver turns away itself with this HTTP status, such as one whose
    /// head is malformed. The service reports its own refusals.
    pub fn report_refusal(&self, peer: &Peer, status: u16, reason: &str) {
        self.watch_http_refusal(
            &HttpResponse::text(status, reason),
            &Headers::new(),
            peer.principal.as_ref(),
            &peer.address,
        );
    }

    /// An HTTP request is turned away before it reaches a session.
    pub(crate) fn watch_http_refusal(
        &self,
        response: &HttpResponse,
        headers: &Headers,
        principal: Option<&Principal>,
        address: &ClientAddress,
    ) {
        self.0.identity.watch.count(Counter::Refusals);
        if !is_wanted(Level::WARN) {
            return;
        }
        let principal = principal.map(Principal::id);
        let origin = Origin { service: self, session: None, headers, principal, address };
        let (head, body) = response.clone().into_parts();
        let status = Some(head.status());
        let error = Json::parse(body.clone()).ok().and_then(|json| json.to_object()?.remove("error"));
        // An authentication hook answers in whatever form it likes.
        let words = match &error {
            Some(error) => match RpcError::from_json(error) {
                Some(error) => return origin.report_rpc_refusal(None, &error, status),
                None => error.to_str().unwrap_or_else(|| error.as_text().into()),
            },
            None if body.is_empty() => "the authentication hook gave no reason".into(),
            None => String::from_utf8_lossy(&body),
        };
        origin.report_refusal(Refusal { reason: &words, request: None, status, code: None });
    }

    /// The session has entered the registry.
    pub(crate) fn watch_session_start(&self, session: &SharedSession, caller: &Caller) {
        let origin = Origin::new(self, Some(session), caller);
        origin.watch().count(Counter::Sessions);
        origin.watch().count(Counter::OpenSessions);
        if is_wanted(Level::INFO) {
            let reason = match session.kind {
                SessionKind::Http => "the client sent initialize",
                SessionKind::Legacy => "the client opened an HTTP+SSE stream",
                _ => "a stream was opened",
            };
            origin.report_session("session started", reason);
        }
    }

    /// The session has left the registry. `why` is what its calls are told.
    pub(crate) fn watch_session_end(&self, session: &SharedSession, why: &str) {
        // A subscription's stream is in the registry too.
        if session.kind == SessionKind::Request {
            return;
        }
        self.0.identity.watch.counters.as_ref().inspect(|counters| counters.subtract(Counter::OpenSessions));
        if is_wanted(Level::INFO) {
            // A driver hangs up on a stream that we have ended, too.
            let reason = match session.with(|state| state.closes_at) {
                Some(_) => "the input ended",
                None if self.0.calls.is_closed() => "the server shut down",
                None => why,
            };
            Origin::new(self, Some(session), &Caller::default()).report_session("session ended", reason);
        }
    }
}

impl HandlerRun {
    /// A mounted router has failed or refused to give its part of a list.
    pub(crate) fn report_left_out(&self, list: &str, failure: &Failure) {
        tracing::debug!(
            target: "mcp::server",
            reason = redact::text(&failure.message(), &Origin::of(self).secrets()),
            mcp.method.name = list,
            "a mounted router is left out"
        );
    }
}

impl Origin<'_> {
    pub(super) fn report_rpc_refusal(
        &self,
        request: Option<&Request>,
        error: &RpcError,
        status: Option<u16>,
    ) {
        let code = Some(error.code());
        let reason = words_of(error.message(), code, &self.watch().tracing);
        self.report_refusal(Refusal { reason, request, status, code });
    }

    /// The refusal of a tool call that the model gets as a tool's error.
    pub(super) fn report_tool_refusal(&self, request: &Request, reason: &str) {
        self.report_refusal(Refusal { reason, request: Some(request), status: None, code: None });
    }

    fn report_refusal(&self, Refusal { reason, request, status, code }: Refusal<'_>) {
        let secrets = self.secrets();
        let tool = request.filter(|request| request.method() == method::CALL_TOOL);
        macro_rules! refused {
            ($level:expr) => {
                tracing::event!(
                    target: "mcp::server",
                    $level,
                    reason = redact::text(reason, &secrets),
                    http.response.status_code = status.map(i64::from),
                    rpc.response.status_code = code.map(|code| code.get().to_string()),
                    mcp.method.name = request.map(|request| redact::name(request.method(), &secrets)),
                    gen_ai.tool.name = tool.map(|request| redact::name(&request.name(), &secrets)),
                    mcp.session.id = self.session_name(),
                    client.address = self.address.ip(),
                    "refused"
                )
            };
        }
        // These two are how a client finds out what a server has.
        if status == Some(405) || code == Some(ErrorCode::METHOD_NOT_FOUND) {
            refused!(Level::INFO);
        } else {
            refused!(Level::WARN);
        }
    }

    fn report_session(&self, message: &str, reason: &str) {
        let (session, address) = (self.session_name(), self.address.ip());
        tracing::info!(target: "mcp::server", reason, mcp.session.id = session, client.address = address, "{message}");
    }
}

impl ClientAddress {
    pub(super) fn ip(&self) -> Option<String> {
        Some(self.0.as_ref()?.ip().to_canonical().to_string())
    }
}
