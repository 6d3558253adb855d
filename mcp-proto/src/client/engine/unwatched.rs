//! Stands in for `watch.rs` where there is no `tracing`, and compiles to nothing.

use core::fmt::Display;

use super::Engine;
use super::call::{Call, Owner};
use crate::client::CallId;
use crate::client::action::Action;
use crate::client::request::Options;
use crate::{Error, Object};

impl Engine {
    #[cfg(feature = "http")]
    pub(in crate::client) fn watch_address(&mut self, _: &crate::codec::Url, _: bool) {}

    pub(super) fn watch_new_call(&mut self, _: Owner, _: &mut Action, _: &mut Options) {}

    #[cfg(feature = "http")]
    pub(super) fn add_trace_headers(&self, _: &Call, _: &mut crate::codec::Headers) {}

    pub(super) fn watch_end(&mut self, _: &mut Call, _: &Result<Object, Error>) {}

    pub(super) fn watch_refusal(&mut self, _: &Error) {}

    pub(in crate::client) fn watch_retry(&mut self, _: Option<CallId>, _: &dyn Display) {}

    pub(in crate::client) fn watch_reconnect(&mut self, _: Option<CallId>, _: &dyn Display) {}

    pub(super) fn watch_connecting(&mut self) {}

    #[cfg(feature = "http")]
    pub(in crate::client) fn watch_session_id(&mut self, _: Option<&[u8]>) {}

    pub(super) fn watch_connected(&mut self) {}

    pub(super) fn watch_failed_handshake(&mut self, _: &Error) {}

    pub(super) fn watch_disconnected(&mut self, _: &Error) {}
}
