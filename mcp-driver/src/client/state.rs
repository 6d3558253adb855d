//! A client's state, and how what its machine asks for becomes effects.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use mcp_proto::client::{CallId, Client as Machine, Event, ExchangeId, InputId, Link};

use super::call::{Mailbox, Queue};
use super::connection::{ChannelState, Connector};
use super::effects::Effects;
use super::exchanges::{HttpPlugIns, OpenExchange};
use super::handlers::{Handlers, RunningHandler};
use crate::model::Notification;
use crate::sync::catch_panic;
use crate::{Instant, Limits};

pub(crate) struct State {
    pub(crate) machine: Machine,
    pub(crate) now: Instant,
    pub(crate) effects: Effects,
    pub(super) limits: Limits,
    /// Dropped once the client has closed, which frees what they hold.
    pub(super) plug_ins: Option<PlugIns>,
    pub(super) calls: BTreeMap<CallId, Mailbox>,
    pub(super) listeners: BTreeMap<u64, Queue<Notification>>,
    /// Those that were started, and have neither ended nor been aborted.
    pub(crate) exchanges: BTreeMap<ExchangeId, OpenExchange>,
    pub(crate) channel: ChannelState,
    pub(super) running_handlers: BTreeMap<InputId, RunningHandler>,
    #[cfg(feature = "auth")]
    pub(crate) auth: crate::auth::AuthState,
    /// The timer's task, and when it will wake by itself.
    pub(super) timer: (Option<Waker>, Instant),
    /// For a client of a set, the link as the timer's task last saw it. A change wakes that task.
    pub(super) link: Option<Link>,
    pub(super) awaiting_end: Vec<Waker>,
    #[cfg(feature = "server")]
    pub(super) inboxes: Option<Box<super::forward::inbox::Inboxes>>,
}

/// The application's and the driver's code.
pub(super) struct PlugIns {
    pub(super) handlers: Handlers,
    pub(super) http: Option<Arc<HttpPlugIns>>,
    /// Missing unless the client opens its own channels.
    pub(super) connector: Option<Connector>,
}

impl State {
    pub(super) fn new(machine: Machine, limits: Limits, plug_ins: PlugIns) -> Self {
        Self {
            machine,
            now: Instant::ZERO,
            effects: Effects::default(),
            limits,
            plug_ins: Some(plug_ins),
            calls: BTreeMap::new(),
            listeners: BTreeMap::new(),
            exchanges: BTreeMap::new(),
            channel: ChannelState::default(),
            running_handlers: BTreeMap::new(),
            #[cfg(feature = "auth")]
            auth: crate::auth::AuthState::default(),
            timer: (None, Instant::ZERO),
            link: None,
            awaiting_end: Vec::new(),
            #[cfg(feature = "server")]
            inboxes: None,
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.plug_ins.is_none()
    }

    /// Polls the machine until it has nothing left.
    pub(super) fn drain_machine(&mut self) {
        while self.pass_on_one() {}
        if self.channel.is_output_closed || self.machine.wants_write() {
            self.effects.wake(&mut self.channel.writer);
        }
        let has_other_link = self.link.is_some_and(|seen| seen != self.machine.link());
        if has_other_link || self.machine.poll_timeout().is_some_and(|next| next < self.timer.1) {
            self.effects.wake(&mut self.timer.0);
        }
        if self.machine.is_closed() && !self.is_closed() {
            self.finish_closing();
        }
    }

    fn pass_on_one(&mut self) -> bool {
        #[cfg(feature = "auth")]
        if let Some(action) = self.machine.poll_auth() {
            self.on_auth(action);
            return true;
        }
        self.pass_on_wire_log();
        if let Some(report) = self.machine.poll_report() {
            self.effects.run_later(|_| _ = catch_panic(|| report.emit()));
        } else if let Some(action) = self.machine.poll_http() {
            // Polling has made the request's lines, which must be logged before those of its response can be.
            self.pass_on_wire_log();
            self.on_http(action);
        } else if let Some(action) = self.machine.poll_process() {
            self.on_process(action);
        } else if let Some(event) = self.machine.poll_event() {
            self.on_event(event);
        } else {
            self.pass_on_wire_log();
            return false;
        }
        true
    }

    fn pass_on_wire_log(&mut self) {
        while let Some(line) = self.machine.poll_wire_log() {
            self.effects.run_later(move |_| tracing::trace!(target: "mcp::wire", "{line}"));
        }
    }

    fn on_event(&mut self, event: Event) {
        #[cfg(feature = "server")]
        let Some(event) = self.sort_into_inboxes(event) else { return };
        let limit = self.limits.events();
        match event {
            Event::Finished(id, result) => {
                if let Some(mailbox) = self.calls.get_mut(&id) {
                    mailbox.result = Some(result);
                    self.effects.wake(&mut mailbox.progress.reader);
                }
            }
            Event::Progress(id, progress) => {
                if let Some(mailbox) = self.calls.get_mut(&id) {
                    mailbox.progress.push(progress, limit);
                    self.effects.wake(&mut mailbox.progress.reader);
                }
            }
            Event::Notification(notification) => {
                for listener in self.listeners.values_mut() {
                    listener.push(notification.clone(), limit);
                    self.effects.wake(&mut listener.reader);
                }
            }
            Event::InputRequested(id, request) => self.start_handler(id, request),
            Event::InputWithdrawn(id) => self.withdraw_handler(id),
            Event::Warning(warning) => {
                self.effects.run_later(move |_| tracing::warn!(target: "mcp", "{warning}"))
            }
            _ => {}
        }
    }

    fn finish_closing(&mut self) {
        while let Some((_, exchange)) = self.exchanges.pop_first() {
            exchange.abort(&mut self.effects);
        }
        // What is to be freed goes first, so that it is gone when `close` returns.
        self.effects.drop_later(self.plug_ins.take());
        #[cfg(feature = "auth")]
        self.end_auth();
        self.end_channel();
        self.effects.wake(&mut self.timer.0);
        for listener in self.listeners.values_mut() {
            self.effects.wake(&mut listener.reader);
        }
    }
}
