//! The HTTP headers that depend on the revision and on the call (2026-07-28
//! basic/transports/streamable-http, "Request Metadata").

use alloc::borrow::Cow;
use alloc::string::String;

use bytes::Bytes;

use super::call::Owner;
use super::{Engine, TransportKind, WireId};
use crate::Object;
use crate::client::CallId;
use crate::client::action::Action;
use crate::codec::{Headers, header, mcp_headers};
use crate::model::Version;
use crate::model::names::{meta, method};

const MAX_TOOLS_WITH_HEADERS: usize = 10_000;

impl Engine {
    pub(in crate::client) fn is_initialize(&self, wire: WireId) -> bool {
        self.owner_of(wire) == Some(Owner::Initialize)
    }

    pub(in crate::client) fn call_on_wire(&self, wire: WireId) -> Option<CallId> {
        self.calls.on_wire(wire)
    }

    /// The headers that the application set for this call, or for the one that it serves.
    pub(in crate::client) fn call_headers(&self, id: CallId) -> Option<&Headers> {
        let call = self.calls.get(id)?;
        match call.owner {
            Owner::Parent(parent) => self.call_headers(parent),
            _ => call.options.headers.as_deref(),
        }
    }

    /// Notes which of a listed tool's parameters go into headers, or says why it must not be used.
    pub(super) fn learn_header_parameters(&mut self, name: &str, tool: &Object) -> Result<(), String> {
        if self.transport != TransportKind::StreamableHttp || !self.is_stateless() {
            return Ok(());
        }
        self.header_parameters.remove(name);
        let parameters = tool
            .get("inputSchema")
            .map(mcp_headers::HeaderParameter::in_schema)
            .transpose()?
            .unwrap_or_default();
        if !parameters.is_empty() {
            if self.header_parameters.len() >= MAX_TOOLS_WITH_HEADERS {
                // A forgotten tool costs one refused call and a fresh list.
                self.header_parameters.pop_first();
            }
            self.header_parameters.insert(name.into(), parameters);
        }
        Ok(())
    }

    /// Adds the headers that repeat parts of the message with this wire id, or of a notice.
    pub(in crate::client) fn add_headers(&self, wire: Option<WireId>, headers: &mut Headers) {
        let call = wire.and_then(|wire| self.calls.get(self.calls.on_wire(wire)?));
        let version = match call.map(|call| call.owner) {
            Some(Owner::Probe) => self.stateless_meta.read::<Version>(meta::VERSION),
            _ => self.version().cloned(),
        };
        if let Some(version) = version {
            headers.push(header::VERSION, bytes_of(version.to_cow()));
        }
        if let Some(call) = call {
            self.add_trace_headers(call, headers);
        }
        let Some(call) = call.filter(|call| self.is_sent_stateless(call)) else { return };
        let Action::Send(method, params) = &call.action else { return };
        headers.push(header::METHOD, bytes_of(method.clone()));
        let Some(name) = mcp_headers::name_parameter(method).and_then(|key| params.get(key)?.to_str()) else {
            return;
        };
        headers.push(header::NAME, mcp_headers::encode_value(&name).into_owned());
        let arguments = params.get("arguments").filter(|_| method == method::CALL_TOOL);
        for parameter in self.header_parameters.get(&*name).into_iter().flatten() {
            if let Some(value) = arguments.and_then(|arguments| parameter.value(arguments)) {
                headers.push(parameter.header.clone(), mcp_headers::encode_value(&value).into_owned());
            }
        }
    }
}

fn bytes_of(text: Cow<'static, str>) -> Bytes {
    match text {
        Cow::Borrowed(text) => text.into(),
        Cow::Owned(text) => text.into(),
    }
}
