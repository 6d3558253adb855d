//! Messages between replicas. What is published is a JSON array of objects, each with its `kind` and its sender.
//!
//! The bus may lose any message. So a sender either waits for a reply, or tells every replica when it has failed to
//! publish one.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;
use core::future::poll_fn;
use core::mem;
use core::task::{Poll, Waker};
use core::time::Duration;

use super::requests::unavailable;
use super::{EVERYONE, Replica, replica_of};
use crate::server::Failure;
use crate::{Instant, Json, Object};

/// Small messages are published together, up to about this many bytes.
const BATCH_SIZE: usize = 256 << 10;
/// How long after the bus has come back the other replicas may still be connecting.
const RECONNECTION_TIME: Duration = Duration::from_secs(3);

/// A kind that this release does not know is ignored.
pub(crate) mod kind {
    pub(crate) const REPLY: &str = "reply";
    /// The sender could not publish something.
    pub(crate) const LOST: &str = "lost";
    pub(crate) const NEW_KEY: &str = "newKey";
    pub(crate) const NOTIFICATION: &str = "notification";
    pub(crate) const SESSION_CHANGED: &str = "sessionChanged";
    pub(crate) const SESSION_ENDED: &str = "sessionEnded";
    /// Output for a session's main stream.
    pub(crate) const OUTPUT: &str = "output";
    /// A client's message, which came to the wrong replica.
    pub(crate) const POST: &str = "post";
    pub(crate) const READ_STREAM: &str = "readStream";
    pub(crate) const IS_RUNNING: &str = "isRunning";
    pub(crate) const STOP_RUN: &str = "stopRun";
}

pub(crate) fn message(kind: &'static str) -> Object {
    Object::new().with("kind", kind)
}

/// What a replica has to send and to receive, and what it knows of its connection to the bus.
#[derive(Default)]
pub(super) struct BusState {
    /// `None` until the bus has first reported.
    is_listening: Option<bool>,
    listening_since: Instant,
    /// The bus's latest report of whether it is listening, and whether that was its first, until the timer handles it.
    report: Option<(bool, bool)>,
    /// The bytes that have arrived and wait for the timer, and whether some found no room.
    incoming: usize,
    has_missed: bool,
    /// By channel.
    outgoing: VecDeque<(String, VecDeque<Json>)>,
    outgoing_size: usize,
    is_sending: bool,
    /// Whether a message could not be published, and the other replicas have yet to be told so.
    has_lost: bool,
    serial: u64,
    /// The replies that are waited for, by the number of the message that asked.
    awaited: BTreeMap<u64, (Option<Object>, Option<Waker>)>,
}

/// A message that waits for its reply.
struct Awaited<'a>(&'a Replica, u64);

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        let _dropped_after_unlocking = self.0.state.bus.with(|bus| bus.awaited.remove(&self.1));
    }
}

impl Replica {
    /// Publishes a message now.
    pub(super) async fn publish(&self, channel: &str, message: Object) -> Result<(), Failure> {
        let batch = Json::from(Vec::from([self.with_sender(message)]));
        self.request(|stores| stores.send(channel, batch.as_bytes())).await
    }

    /// Queues a message, which is published after the earlier ones for its channel. `to` is [`EVERYONE`] or a tag.
    pub(crate) fn publish_soon(&self, to: &str, message: Object) {
        let (channel, message) = (replica_of(to).unwrap_or(EVERYONE), self.with_sender(message));
        let is_first = self.state.bus.with(|bus| {
            if bus.outgoing_size > self.service.limits().body_budget {
                bus.has_lost = true;
                return false;
            }
            bus.outgoing_size += message.as_bytes().len();
            match bus.outgoing.iter_mut().find(|(known, _)| known == channel) {
                Some((_, messages)) => messages.push_back(message),
                None => bus.outgoing.push_back((channel.into(), [message].into())),
            }
            !mem::replace(&mut bus.is_sending, true)
        });
        if is_first {
            self.spawn(|replica| async move {
                while let Some((channel, batch)) = replica.state.bus.with(BusState::next_batch) {
                    let batch = Json::from(batch);
                    if replica.request(|stores| stores.send(&channel, batch.as_bytes())).await.is_err() {
                        replica.note_lost_message();
                    }
                }
                replica.service.0.calls.waiters.wake_all();
            });
        }
    }

    /// Gives the reply of the replica that has made `tag`, or `None` if none comes. That replica may take `delay`.
    pub(crate) async fn ask(
        &self,
        tag: &str,
        message: Object,
        delay: Duration,
    ) -> Result<Option<Object>, Failure> {
        let Some(channel) = replica_of(tag) else { return Ok(None) };
        self.require_listening()?;
        let awaited = self.state.bus.with(|bus| {
            bus.serial += 1;
            bus.awaited.insert(bus.serial, (None, None));
            Awaited(self, bus.serial)
        });
        self.publish(channel, message.with("ask", awaited.1)).await?;
        let reply = poll_fn(|task| {
            let mut waker = Some(task.waker().clone());
            self.state.bus.with(|bus| {
                let Some((reply, waiting)) = bus.awaited.get_mut(&awaited.1) else { return Poll::Pending };
                mem::swap(waiting, &mut waker);
                reply.take().map_or(Poll::Pending, Poll::Ready)
            })
        });
        let timeout = self.service.limits().store_timeout.saturating_mul(2).saturating_add(delay);
        match self.within(timeout, reply).await {
            // The reply may be missing because this replica was not connected.
            None if !self.is_steady() => Err(unavailable("the replicas are connecting to it")),
            reply => Ok(reply),
        }
    }

    pub(crate) fn reply(&self, asked: &Object, members: Object) {
        let from = asked.read::<String>("from").filter(|from| replica_of(from).is_some());
        if let Some((from, number)) = from.zip(asked.read::<u64>("ask")) {
            self.publish_soon(&from, members.with("kind", kind::REPLY).with("reply", number));
        }
    }

    pub(super) fn require_listening(&self) -> Result<(), Failure> {
        match self.state.bus.with(|bus| bus.is_listening) {
            Some(true) => Ok(()),
            _ => Err(unavailable("this replica is not connected to it")),
        }
    }

    /// Whether the bus has worked for so long that a replica which does not answer is gone.
    fn is_steady(&self) -> bool {
        let now = self.now();
        let is_steady = |bus: &mut BusState| {
            bus.is_listening == Some(true) && now - bus.listening_since >= RECONNECTION_TIME
        };
        self.state.bus.with(is_steady)
    }

    pub(super) fn note_lost_message(&self) {
        self.state.bus.with(|bus| bus.has_lost = true);
    }

    pub(super) fn report_lost_messages(&self) {
        let (has_lost, has_missed) = self.state.bus.with(|bus| {
            let can_send = bus.is_listening == Some(true) && !bus.is_sending;
            (can_send && mem::take(&mut bus.has_lost), mem::take(&mut bus.has_missed))
        });
        if has_lost {
            self.publish_soon(EVERYONE, message(kind::LOST));
        }
        if has_missed {
            self.recover_from_missed_messages();
        }
    }

    /// The reports that come before the timer's next run are dealt with together.
    pub(super) fn set_listening(&self, is_listening: bool) {
        let is_waiting = self.state.bus.with(|bus| {
            let is_first = bus.is_listening.is_none() && bus.report.is_none();
            bus.report.replace((is_listening, is_first)).is_some()
        });
        if is_waiting {
            return;
        }
        self.spawn(|replica| async move {
            let now = replica.now();
            let report = replica.state.bus.with(|bus| {
                (bus.is_listening, bus.listening_since) = (bus.report.map(|report| report.0), now);
                bus.report.take()
            });
            // Before the start is over, there is no client that could have missed anything.
            let is_starting = replica.service.starting_replica().is_some();
            if report.is_some_and(|(is_listening, is_first)| is_listening && !(is_first && is_starting)) {
                replica.recover_from_missed_messages();
            }
            replica.end_start_if_ready();
        });
    }

    /// Whether messages wait to be published.
    pub(crate) fn is_sending(&self) -> bool {
        !self.state.background.is_closed() && self.state.bus.with(|bus| bus.is_sending)
    }

    pub(super) fn end_start_if_ready(&self) {
        if self.state.bus.with(|bus| bus.is_listening.is_some()) && self.has_tried_keys() {
            self.end_start();
        }
    }

    /// Does what any message that was missed could have asked for. Running tasks find out at their next renewal.
    fn recover_from_missed_messages(&self) {
        self.update_keys();
        self.mark_sessions_stale();
        self.announce_every_change();
    }

    /// Leaves a publication for the timer, where the application's code may run.
    pub(super) fn receive(&self, bytes: Vec<u8>) {
        let size = bytes.len();
        let has_room = self.state.bus.with(|bus| {
            let has_room = bus.incoming <= self.service.limits().body_budget;
            bus.has_missed |= !has_room;
            bus.incoming += if has_room { size } else { 0 };
            has_room
        });
        if has_room {
            self.spawn(|replica| async move {
                replica.state.bus.with(|bus| bus.incoming -= size);
                let batch = Json::parse(bytes).ok().and_then(|json| json.to_array()).unwrap_or_default();
                batch.iter().filter_map(Json::to_object).for_each(|message| _ = replica.handle(message));
            });
        }
    }

    /// Gives `None` for a message that means nothing here.
    fn handle(&self, message: Object) -> Option<()> {
        // A replica gets its own broadcasts too, and has acted on them already.
        if self.owns(&message.read::<String>("from")?) && !message.has("ask") && !message.has("reply") {
            return None;
        }
        match &*message.read::<String>("kind")? {
            kind::REPLY => {
                let number = message.read("reply")?;
                let waker = self.state.bus.with(|bus| {
                    let (reply, waker) = bus.awaited.get_mut(&number)?;
                    *reply = Some(message);
                    waker.take()
                });
                waker?.wake();
            }
            // At most one a second, however many replicas say so.
            kind::LOST => self.state.bus.with(|bus| bus.has_missed = true),
            kind::NEW_KEY => self.update_keys(),
            kind::NOTIFICATION => self.handle_notification(&message)?,
            kind::SESSION_CHANGED => self.reply(&message, self.handle_session_change(&message)),
            kind::SESSION_ENDED => self.handle_session_end(&message)?,
            kind::OUTPUT => self.handle_output(&message)?,
            kind::POST => self.reply(&message, self.handle_post(&message)),
            kind::READ_STREAM => self.handle_read(message),
            kind::IS_RUNNING | kind::STOP_RUN => self.handle_run_message(&message)?,
            _ => return None,
        }
        Some(())
    }

    fn with_sender(&self, message: Object) -> Json {
        message.with("from", self.name()).into()
    }
}

impl BusState {
    /// The channels take turns.
    fn next_batch(&mut self) -> Option<(String, Vec<Json>)> {
        self.is_sending = !self.outgoing.is_empty();
        let (channel, mut messages) = self.outgoing.pop_front()?;
        let (mut batch, mut size) = (Vec::new(), 0);
        while size < BATCH_SIZE
            && let Some(message) = messages.pop_front()
        {
            size += message.as_bytes().len();
            batch.push(message);
        }
        self.outgoing_size -= size;
        if !messages.is_empty() {
            self.outgoing.push_back((channel.clone(), messages));
        }
        Some((channel, batch))
    }
}
