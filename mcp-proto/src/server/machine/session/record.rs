//! What the copies of one session on several replicas have in common.

use alloc::boxed::Box;
use alloc::format;

use super::Session;
use crate::codec::jsonrpc::RequestId;
use crate::model::LogLevel;
use crate::model::names::method;
use crate::server::machine::client::Client;
use crate::server::machine::request::is_session_version;
use crate::server::{Failure, Identity, Limits, Request};
use crate::{Json, Object};

impl Request {
    /// Whether it changes what a record holds.
    pub(crate) fn changes_session(method: &str) -> bool {
        matches!(method, method::SET_LOG_LEVEL | method::SUBSCRIBE | method::UNSUBSCRIBE)
    }
}

impl Session {
    /// Puts what the client has said of itself, and its subscriptions, into `record`.
    pub(crate) fn write_record(&self, record: Object) -> Object {
        let Some(client) = &self.client else { return record };
        record
            .with("protocolVersion", client.version.as_str())
            .with("capabilities", client.capabilities.clone())
            .with("clientInfo", client.info.clone())
            .with("logLevel", Json::of(&client.log_level.and_then(LogLevel::of_severity)))
            .with("uris", Json::of(&self.uris))
    }

    /// Changes nothing if the record lacks something.
    pub(crate) fn read_record(&mut self, record: &Object) -> Option<()> {
        let client = Client {
            version: record.read("protocolVersion").filter(is_session_version)?,
            capabilities: record.get("capabilities")?.clone(),
            info: record.get("clientInfo")?.clone(),
            log_level: record.read::<LogLevel>("logLevel")?.severity(),
        };
        (self.uris, self.client) = (record.read("uris")?, Some(Box::new(client)));
        Some(())
    }

    /// Makes the change that a request has made in another copy.
    pub(crate) fn apply_change(
        &mut self,
        identity: &Identity,
        limits: &Limits,
        request: &Request,
    ) -> Result<(), Failure> {
        match request.method() {
            method::SET_LOG_LEVEL => self.set_log_level(request).map(drop),
            method::SUBSCRIBE | method::UNSUBSCRIBE => self.subscribe(identity, limits, request).map(drop),
            _ => Ok(()),
        }
    }

    pub(crate) fn has_call(&self, id: &RequestId) -> bool {
        self.calls.iter().any(|call| call.wire_id == *id)
    }

    /// A question's id on the wire. The tag leads the answer to this copy, whichever replica it comes to.
    pub(super) fn question_id(&self, number: u64) -> RequestId {
        self.tag.as_ref().map_or_else(|| number.into(), |tag| format!("{tag}-{number}").into())
    }

    pub(super) fn question_number(&self, id: &RequestId) -> Option<u64> {
        let Some(tag) = &self.tag else { return id.to_u64() };
        id.as_json().to_str()?.strip_prefix(&**tag)?.strip_prefix('-')?.parse().ok()
    }
}
