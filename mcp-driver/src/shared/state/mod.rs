//! A client's state, and how what its machine asks for becomes effects.
//!
//! Each child module has the fields and the methods for one kind of request from the machine.

#[cfg(feature = "auth")]
mod auth;
mod calls;
mod connection;
mod exchanges;
pub(super) mod handlers;
#[cfg(feature = "server")]
pub(crate) mod inbox;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use mcp_proto::client::{CallId, Client as Machine, Event, ExchangeId, InputId, Link};

use self::calls::{CallState, Queue};
use self::connection::ChannelState;
use self::exchanges::OpenExchange;
use self::handlers::{Handlers, RunningHandler};
use super::effects::Effects;
use super::transport::{Connector, ExchangeStarter};
use crate::model::Notification;
use crate::sync::catch_panic;
use crate::{Instant, Limits};

pub(crate) struct State {
    pub(crate) machine: Machine,
    pub(crate) now: Instant,
    pub(super) effects: Effects,
    limits: Limits,
    /// Dropped once the client has closed, which frees what they hold.
    plug_ins: Option<PlugIns>,
    pub(crate) calls: BTreeMap<CallId, CallState>,
    /// One for each `Notifications` of the application.
    pub(crate) notification_queues: BTreeMap<u64, Queue<Notification>>,
    /// Those that were started, and have neither ended nor been aborted.
    pub(crate) exchanges: BTreeMap<ExchangeId, OpenExchange>,
    pub(crate) channel: ChannelState,
    running_handlers: BTreeMap<InputId, RunningHandler>,
    #[cfg(feature = "auth")]
    auth: auth::AuthState,
    pub(crate) timer_waker: Option<Waker>,
    /// When the timer's task will wake by itself. It is woken only for an earlier deadline.
    pub(crate) timer_due: Instant,
    /// For a client of a set, the link as the timer's task last saw it. A change wakes that task.
    pub(crate) link: Option<Link>,
    /// Woken when a channel ends or the client closes.
    pub(super) end_wakers: Vec<Waker>,
    #[cfg(feature = "server")]
    pub(crate) inboxes: Option<Box<inbox::Inboxes>>,
}

/// The application's and the driver's code.
pub(crate) struct PlugIns {
    pub(crate) handlers: Handlers,
    pub(crate) http: Option<Arc<dyn ExchangeStarter>>,
    /// Missing unless the client opens its own channels.
    pub(crate) connector: Option<Arc<dyn Connector>>,
}

impl State {
    pub(crate) fn new(machine: Machine, limits: Limits, plug_ins: PlugIns) -> Self {
        Self {
            machine,
            now: Instant::ZERO,
            effects: Effects::default(),
            limits,
            plug_ins: Some(plug_ins),
            calls: BTreeMap::new(),
            notification_queues: BTreeMap::new(),
            exchanges: BTreeMap::new(),
            channel: ChannelState::default(),
            running_handlers: BTreeMap::new(),
            #[cfg(feature = "auth")]
            auth: auth::AuthState::default(),
            timer_waker: None,
            timer_due: Instant::ZERO,
            link: None,
            end_wakers: Vec::new(),
            #[cfg(feature = "server")]
            inboxes: None,
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.plug_ins.is_none()
    }

    /// Polls the machine until it has nothing left.
    pub(super) fn drain_machine(&mut self) {
        while self.pass_on_one() {}
        if self.channel.is_output_closed || self.machine.wants_write() {
            self.effects.wake(&mut self.channel.writer);
        }
        let has_other_link = self.link.is_some_and(|seen| seen != self.machine.link());
        if has_other_link || self.machine.poll_timeout().is_some_and(|next| next < self.timer_due) {
            self.effects.wake(&mut self.timer_waker);
        }
        if self.machine.is_closed() && !self.is_closed() {
            self.finish_closing();
        }
    }

    /// Returns false if the machine had nothing left.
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
                if let Some(call) = self.calls.get_mut(&id) {
                    call.result = Some(result);
                    self.effects.wake(&mut call.progress.reader);
                }
            }
            Event::Progress(id, progress) => {
                if let Some(call) = self.calls.get_mut(&id) {
                    call.progress.push(progress, limit);
                    self.effects.wake(&mut call.progress.reader);
                }
            }
            Event::Notification(notification) => {
                for queue in self.notification_queues.values_mut() {
                    queue.push(notification.clone(), limit);
                    self.effects.wake(&mut queue.reader);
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
        self.effects.wake(&mut self.timer_waker);
        for queue in self.notification_queues.values_mut() {
            self.effects.wake(&mut queue.reader);
        }
    }
}
