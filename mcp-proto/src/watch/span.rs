//! The span of a call, on either side. Its fields are those of OpenTelemetry's semantic conventions for MCP,
//! and those that begin with `otel.` are what `tracing-opentelemetry` reads.

use alloc::format;
use alloc::string::{String, ToString};

use tracing::Span;

use super::{Tracing, redact};
use crate::base::secrets::Secrets;
use crate::model::names::method;
use crate::{ErrorCode, Json, Object, RpcError};

/// A span with room for every field. A macro, as the target must be a constant.
macro_rules! call_span {
    ($target:literal, $kind:literal, $name:expr) => {{
        use tracing::field::Empty;
        tracing::info_span!(
            target: $target,
            "call",
            otel.name = $name,
            otel.kind = $kind,
            otel.status_code = Empty,
            otel.status_description = Empty,
            mcp.method.name = Empty,
            mcp.protocol.version = Empty,
            mcp.session.id = Empty,
            mcp.resource.uri = Empty,
            gen_ai.operation.name = Empty,
            gen_ai.tool.name = Empty,
            gen_ai.tool.call.arguments = Empty,
            gen_ai.tool.call.result = Empty,
            gen_ai.prompt.name = Empty,
            jsonrpc.request.id = Empty,
            rpc.response.status_code = Empty,
            "error.type" = Empty,
            network.transport = Empty,
            network.protocol.name = Empty,
            server.address = Empty,
            server.port = Empty,
            client.address = Empty,
            client.port = Empty,
            trace_id = Empty,
            parent_span_id = Empty,
        )
    }};
}
pub(crate) use call_span;

/// `{method} {tool or prompt}`, or else the method alone.
pub(crate) fn name_of(method: &str, params: &Object) -> String {
    let (has_target, secrets) =
        (matches!(method, method::CALL_TOOL | method::GET_PROMPT), &Secrets::default());
    match params.get("name").filter(|_| has_target).and_then(Json::to_str) {
        Some(target) => format!("{method} {}", redact::name(&target, secrets)),
        None => redact::name(method, secrets),
    }
}

/// Writes to a span what its settings allow, without the secrets.
pub(crate) struct Recorder<'a> {
    pub(crate) span: &'a Span,
    pub(crate) tracing: &'a Tracing,
    pub(crate) secrets: &'a Secrets,
}

impl Recorder<'_> {
    pub(crate) fn name(&self, field: &str, name: &str) {
        self.span.record(field, redact::name(name, self.secrets));
    }

    pub(crate) fn names(&self, method: &str, params: &Object) {
        self.name("mcp.method.name", method);
        let target = || params.get("name").and_then(Json::to_str).unwrap_or_default();
        match method {
            method::CALL_TOOL => {
                self.span.record("gen_ai.operation.name", "execute_tool");
                self.name("gen_ai.tool.name", &target());
            }
            method::GET_PROMPT => self.name("gen_ai.prompt.name", &target()),
            _ => {}
        }
    }

    pub(crate) fn params(&self, method: &str, params: &Object) {
        match method {
            method::CALL_TOOL => {
                if let Some(arguments) = params.get("arguments").filter(|_| self.tracing.has_arguments) {
                    self.span.record("gen_ai.tool.call.arguments", redact::payload(arguments, self.secrets));
                }
            }
            method::READ_RESOURCE | method::SUBSCRIBE | method::UNSUBSCRIBE => {
                let uri = params.get("uri").and_then(Json::to_str);
                self.span.record("mcp.resource.uri", uri.map(|uri| redact::uri(&uri, self.secrets)));
            }
            _ => {}
        }
    }

    /// The words of a tool's error are its result, and so are left out with it.
    pub(crate) fn tool_result(&self, result: &Object) {
        let shown = self.tracing.has_results.then(|| redact::payload(&result.clone().into(), self.secrets));
        if is_tool_error(result) {
            self.failure("tool_error", shown.as_deref());
        } else if let Some(shown) = shown {
            self.span.record("gen_ai.tool.call.result", shown);
        }
    }

    pub(crate) fn rpc_error(&self, error: &RpcError) {
        let code = error.code().get().to_string();
        self.span.record("rpc.response.status_code", &code);
        self.failure(&code, Some(words_of(error.message(), Some(error.code()), self.tracing)));
    }

    pub(crate) fn failure(&self, kind: &str, description: Option<&str>) {
        self.span.record("error.type", kind).record("otel.status_code", "error");
        if let Some(description) = description {
            self.span.record("otel.status_description", redact::text(description, self.secrets));
        }
    }
}

pub(crate) fn is_tool_error(result: &Object) -> bool {
    result.get("isError").is_some_and(|flag| flag.as_bytes() == b"true")
}

/// What may be shown of an error's message. One about invalid parameters goes on to quote them.
pub(crate) fn words_of<'a>(message: &'a str, code: Option<ErrorCode>, tracing: &Tracing) -> &'a str {
    match message.find([':', '"', '\'', '`']) {
        Some(at) if code == Some(ErrorCode::INVALID_PARAMS) && !tracing.has_arguments => {
            message[..at].trim_end()
        }
        _ => message,
    }
}
