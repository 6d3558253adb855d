//! What a client tells `tracing`. All of this runs the subscriber, so a driver does it with no lock held.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::sync::Arc;
use core::fmt;
use core::panic::AssertUnwindSafe;

use tracing::Span;

use super::action::Action;
use crate::base::secrets::Secrets;
use crate::model::Version;
use crate::model::names::method;
use crate::watch::span::Recorder;
use crate::watch::{TraceContext, Tracing};
use crate::{Error, ErrorKind, Object};

/// Something that a client has to tell `tracing`. Emit it, or drop it, with no lock held.
#[must_use = "nothing is reported until it is emitted"]
pub struct Report(pub(super) Box<ReportKind>);

pub(super) enum ReportKind {
    Event { message: &'static str, reason: String, session: Option<String>, call: Option<Arc<CallSpan>> },
    End(Arc<CallSpan>, CallEnd),
}

/// How a call ended.
pub(super) struct CallEnd {
    pub(super) result: Result<Object, Error>,
    /// The method of an action whose message depends on the revision.
    pub(super) method: Option<&'static str>,
    pub(super) wire: Option<u64>,
    pub(super) version: Option<Version>,
    pub(super) session: Option<String>,
    pub(super) secrets: Secrets,
}

/// A call's span. The engine passes its last reference on in a [`Report`], and so never closes it.
pub(super) struct CallSpan {
    pub(super) span: AssertUnwindSafe<Span>,
    pub(super) tracing: Tracing,
    /// As the application gave it. The engine's changes as the call goes on.
    pub(super) action: Action,
}

/// A request's part in a trace.
#[derive(Clone, Default)]
pub(super) struct Trace {
    pub(super) span: Option<Arc<CallSpan>>,
    pub(super) context: Option<Arc<TraceContext>>,
}

impl Report {
    /// Hands it to the subscriber.
    pub fn emit(self) {
        match *self.0 {
            ReportKind::Event { message, reason, session, call } => {
                let parent = call.as_ref().and_then(|call| call.span.id());
                tracing::info!(target: "mcp::client", parent: parent, reason, mcp.session.id = session, "{message}");
            }
            ReportKind::End(call, call_end) => call.end(call_end),
        }
    }
}

impl CallSpan {
    /// The request is recorded only now, as masking it takes the client's secrets.
    fn end(&self, CallEnd { result, method, wire, version, session, secrets }: CallEnd) {
        let span = &self.span.0;
        let record = Recorder { span, tracing: &self.tracing, secrets: &secrets };
        match &self.action {
            Action::Send(method, params) | Action::Notify(method, params) => {
                record.names(method, params);
                record.params(method, params);
            }
            _ => _ = span.record("mcp.method.name", method),
        }
        span.record("jsonrpc.request.id", wire.map(|wire| wire.to_string()));
        span.record("mcp.protocol.version", version.as_ref().map(Version::as_str));
        span.record("mcp.session.id", session);
        match result {
            Ok(result) if self.action.name() == method::CALL_TOOL => record.tool_result(&result),
            Ok(_) => {}
            Err(error) => match error.rpc() {
                Some(rpc) => record.rpc_error(rpc),
                None => record.failure(&error_type(&error), Some(&error.to_string())),
            },
        }
    }
}

fn error_type(error: &Error) -> String {
    match (error.status(), error.kind()) {
        (Some(status), _) => status.to_string(),
        (None, ErrorKind::SessionLost) => "session_lost".into(),
        (None, kind) => format!("{kind:?}").to_ascii_lowercase(),
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report").finish_non_exhaustive()
    }
}
