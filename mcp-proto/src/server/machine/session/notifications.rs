//! Notifications about a call in flight: progress, log messages and those of extensions.

use alloc::vec::Vec;

use super::{Call, Output, Session, StreamId};
use crate::base::ObjectWriter;
use crate::codec::jsonrpc::encode;
use crate::model::names::method;
use crate::model::{LogMessage, Progress, Record};
use crate::server::machine::downgrade::Downgrade;
use crate::server::{CallId, Request};

impl Session {
    pub(crate) fn progress(&mut self, request: &Request, mut progress: Progress) {
        let Some(token) = request.progress_token() else { return };
        // Progress has to rise, also when a handler starts over with its client's answers (2026-07-28,
        // Progress, "Progress Flow").
        let rises = |call: &Call| progress.progress.is_finite() && progress.progress > call.progress;
        let Some(call) = self.calls.find(|call| call.id == request.call && rises(call)) else { return };
        call.progress = progress.progress;
        progress.total.take_if(|total| !total.is_finite());
        progress.downgrade(request.protocol_version());
        self.notify_about_call(request, method::PROGRESS, |params| {
            params.member("progressToken", &token);
            progress.write_members(params, &|_| true);
        });
    }

    /// A stateless request that names no level gets no messages (2026-07-28, Logging, "Per-request log
    /// level").
    pub(crate) fn log(&mut self, request: &Request, message: &LogMessage) {
        let client = self.client.as_deref().filter(|_| !request.is_stateless).unwrap_or(&request.client);
        if client.log_level.is_some_and(|mildest| message.level().severity() >= Some(mildest)) {
            self.notify_about_call(request, method::LOG, |params| message.write_members(params, &|_| true));
        }
    }

    /// Sends a notification that belongs to a call, unless the call is over.
    pub(crate) fn notify_about_call(
        &mut self,
        request: &Request,
        name: &str,
        params: impl FnOnce(&mut ObjectWriter<'_>),
    ) {
        if let Some(stream_id) = self.stream_of(request.call) {
            self.send_notification(stream_id, name, params);
        }
    }

    pub(crate) fn stream_of(&self, id: CallId) -> Option<StreamId> {
        Some(self.calls.iter().find(|call| call.id == id)?.stream_id)
    }

    pub(super) fn send_notification(
        &mut self,
        stream_id: StreamId,
        name: &str,
        params: impl FnOnce(&mut ObjectWriter<'_>),
    ) {
        self.output.push((stream_id, Output::Notification(encode_notification(name, params))));
    }
}

pub(super) fn encode_notification(name: &str, params: impl FnOnce(&mut ObjectWriter<'_>)) -> Vec<u8> {
    encode::message(0, |message| {
        message.member("method", name);
        message.object("params", params);
    })
}
