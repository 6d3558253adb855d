//! Sessions of Streamable HTTP that work on any replica.
//!
//! The record holds what the client has said of itself and has subscribed to. Each request reads it, which brings the
//! replica's *copy* of the session up to date, or makes one. The request is then served by the copy as by any session.
//!
//! Each copy has a tag, which is part of the ids of its questions and events. The record names the copy that *holds*
//! the main stream: that of the handshake, and then that of the latest `GET`. Only the holder takes change
//! notifications, and the others pass on to it what they have for that stream.

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::Ordering;
use core::time::Duration;

use super::requests::damaged;
use super::{EVERYONE, Replica, kind, message, owner_hash};
use crate::server::machine::{Output, Session, StreamId};
use crate::server::service::caller::Caller;
use crate::server::service::session::{SessionCopy, SessionKind, SessionState, SharedSession, Sharing};
use crate::server::{Failure, Request};
use crate::{ErrorCode, Json, Object};

/// How often a change is tried again because another came between.
const MAX_RETRIES: usize = 32;
/// How many times within the session timeout an open stream renews its record.
const RENEWALS: u32 = 10;
const ENDED: &str = "the session has ended or expired on another replica";

impl Replica {
    /// Stores a session that has just had its handshake. One that cannot be stored ends.
    pub(crate) async fn share_session(&self, session: &SharedSession) -> Result<(), Failure> {
        let (tag, now) = (self.new_tag(), self.now());
        let record = session.with(|state| {
            let record = state.machine.write_record(Object::new().with("holder", &*tag));
            state.machine.tag = Some(tag.into());
            state.apply_record(0, record.clone(), now);
            record
        });
        let written = self.write(&record_key_of(session), 0, &record, self.session_ttl()).await;
        written.map(drop).inspect_err(|_| session.close(&self.service, "the session could not be stored"))
    }

    /// Brings this replica's copy of a session up to date, and gives it.
    pub(crate) async fn find_session(
        &self,
        key: u128,
        caller: &Caller,
    ) -> Result<Option<Arc<SharedSession>>, Failure> {
        let (registry, stored) = (&self.service.0.registry, record_key(key, caller.id()));
        let stored = self.read(&stored, self.session_ttl()).await?;
        let is_ours = |session: &Arc<SharedSession>| {
            session.kind == SessionKind::Http && session.owner.as_deref() == caller.id()
        };
        if let Some((version, record)) = stored.clone().filter(|_| registry.get(key).is_none()) {
            let copy = SharedSession::new(SessionKind::Http, caller.id(), Session::default(), self.now());
            let (tag, now) = (self.new_tag(), self.now());
            let apply_record = |state: &mut SessionState| {
                state.machine.tag = Some(tag.into());
                state.apply_record(version, record, now)
            };
            copy.with(apply_record).ok_or_else(damaged)?;
            copy.key.get_or_init(|| key);
            registry.insert(&copy, self.service.limits())?;
            // Another request may have been quicker.
            if registry.get(key).is_some_and(|kept| Arc::ptr_eq(&kept, &copy)) {
                self.service.watch_session_start(&copy, caller);
            }
        }
        let Some(session) = registry.get(key).filter(is_ours) else { return Ok(None) };
        Ok(self.update_copy(&session, stored)?.then_some(session))
    }

    /// Says whether the session still exists.
    fn update_copy(&self, session: &SharedSession, stored: Option<(u64, Object)>) -> Result<bool, Failure> {
        let Some((version, record)) = stored else {
            session.close(&self.service, ENDED);
            return Ok(false);
        };
        let now = self.now();
        session
            .update(&self.service, |state| state.apply_record(version, record, now))
            .ok_or_else(damaged)?;
        Ok(true)
    }

    /// Stores what these requests have changed in the copy.
    pub(crate) async fn save_changes(
        &self,
        session: &SharedSession,
        requests: &[Request],
    ) -> Result<(), Failure> {
        let (identity, limits) = (&self.service.0.identity, self.service.limits());
        let change = |record: Object| {
            let mut latest = Session::default();
            latest.read_record(&record).ok_or_else(damaged)?;
            requests.iter().try_for_each(|request| latest.apply_change(identity, limits, request))?;
            Ok(latest.write_record(record))
        };
        let (_, announcement) = self.change_record(session, change).await?;
        // The holder must have it before the client can cause what it has subscribed to.
        self.publish_or_note_loss(announcement).await;
        Ok(())
    }

    /// Makes this copy the holder of the main stream. The last one passes on what the client has not read, which is
    /// what follows `last_event_id` if that is one of its events.
    pub(crate) async fn take_main_stream(
        &self,
        session: &Arc<SharedSession>,
        last_event: Option<(&str, u64)>,
    ) -> Result<(), Failure> {
        let tag = session.tag().unwrap_or_default();
        let (before, mut announcement) =
            self.change_record(session, |record| Ok(record.with("holder", &*tag))).await?;
        let last_holder: String = before.read("holder").unwrap_or_default();
        if let Some((_, number)) = last_event.filter(|(of, _)| *of == last_holder) {
            announcement.insert("after", number);
        }
        let session = Arc::clone(session);
        self.spawn(|replica| async move {
            let handover = announcement.clone().with("to", &*last_holder);
            let reply = replica.ask(&last_holder, handover, Duration::ZERO).await;
            if reply.ok().flatten().and_then(|reply| reply.read("isWhole")) != Some(true) {
                replica.announce_every_change_to(&session);
            }
            replica.publish_soon(EVERYONE, announcement);
        });
        Ok(())
    }

    /// Gives the record as it was, and the message that tells of the change.
    async fn change_record(
        &self,
        session: &SharedSession,
        change: impl Fn(Object) -> Result<Object, Failure>,
    ) -> Result<(Object, Object), Failure> {
        let (key, ttl) = (record_key_of(session), self.session_ttl());
        let mut stored = session.with(|state| state.copy().map(|copy| (copy.version, copy.record.clone())));
        for _ in 0..MAX_RETRIES {
            let ended = || Failure::refusal(404, ErrorCode::INVALID_REQUEST, ENDED);
            let (version, before) = stored.ok_or_else(ended)?;
            let (version, record) = (version.saturating_add(1), change(before.clone())?);
            if self.write(&key, version, &record, ttl).await? {
                self.update_copy(session, Some((version, record.clone())))?;
                let announcement = session_message(kind::SESSION_CHANGED, session).with("version", version);
                return Ok((before, announcement.with("record", record)));
            }
            stored = self.read(&key, ttl).await?;
        }
        Err(Failure::at_limit("changes to one session at once", MAX_RETRIES))
    }

    pub(super) fn handle_session_change(&self, message: &Object) -> Object {
        let now = self.now();
        let is_whole = self.session_of(message).and_then(|session| {
            session.update(&self.service, |state| {
                state.copy()?;
                state.apply_record(message.read("version")?, message.read("record")?, now)?;
                let is_for_us = state.machine.tag.as_deref() == Some(&message.read::<String>("to")?);
                Some(
                    is_for_us && state.is_held_elsewhere() && state.outbox.rewind_main(message.read("after")),
                )
            })
        });
        Object::new().with("isWhole", is_whole == Some(true))
    }

    pub(crate) async fn end_session(&self, session: &SharedSession) -> Result<(), Failure> {
        let key = record_key_of(session);
        self.request(|stores| stores.delete_record(&key)).await?;
        session.close(&self.service, "the client ended the session");
        self.publish_or_note_loss(session_message(kind::SESSION_ENDED, session)).await;
        Ok(())
    }

    pub(super) fn handle_session_end(&self, message: &Object) -> Option<()> {
        self.session_of(message)?.close(&self.service, "the client ended the session");
        Some(())
    }

    async fn publish_or_note_loss(&self, announcement: Object) {
        if self.publish(EVERYONE, announcement).await.is_err() {
            self.note_lost_message();
        }
    }

    /// Passes what waits for the main stream on to its holder.
    pub(crate) fn forward_output(&self, session: &SharedSession) {
        let waiting = session.with(|state| {
            let texts = state.is_held_elsewhere().then(|| state.outbox.take_main_output())?;
            Some((state.copy().filter(|_| !texts.is_empty())?.holder.clone(), texts))
        });
        if let Some((holder, texts)) = waiting {
            let texts: Vec<Json> =
                texts.iter().map(|text| Json::from(&*String::from_utf8_lossy(text))).collect();
            self.publish_soon(
                &holder,
                session_message(kind::OUTPUT, session).with("to", &*holder).with("texts", texts),
            );
        }
    }

    pub(super) fn handle_output(&self, message: &Object) -> Option<()> {
        let to = message.read::<String>("to")?;
        let session = self.session_of(message).filter(|session| session.tag().as_ref() == Some(&to))?;
        let texts: Vec<String> = message.read("texts")?;
        session.update(&self.service, |state| {
            for text in texts {
                state.machine.output.push((StreamId::MAIN, Output::Notification(text.into())));
            }
        });
        Some(())
    }

    /// Has each copy with an open stream read its record again.
    pub(super) fn mark_sessions_stale(&self) {
        for session in self.service.0.registry.all() {
            session.with(|state| {
                if let Some(Sharing::Copy(copy)) = state.sharing.as_deref_mut() {
                    copy.read_at = None;
                }
            });
        }
    }

    /// An open stream keeps its session alive, with no request to read the record. They are read one after another, so
    /// that requests come first.
    pub(super) fn renew_sessions(&self) {
        let (now, interval) = (self.now(), self.session_ttl() / RENEWALS);
        let is_due = |state: &mut SessionState| {
            let is_old = |copy: &SessionCopy| copy.read_at.is_none_or(|at| now - at >= interval);
            state.copy().is_some_and(is_old) && state.outbox.has_reader()
        };
        let mut due = self.service.0.registry.all();
        due.retain(|session| session.with(is_due));
        if due.is_empty() || self.state.is_renewing_sessions.swap(true, Ordering::SeqCst) {
            return;
        }
        self.spawn(|replica| async move {
            for session in due {
                let stored = replica.read(&record_key_of(&session), replica.session_ttl()).await;
                match stored.and_then(|stored| replica.update_copy(&session, stored)) {
                    Err(failure) if super::is_outage(&failure) => break,
                    Err(failure) => session.close(&replica.service, &failure.message()),
                    Ok(_) => {}
                }
            }
            replica.state.is_renewing_sessions.store(false, Ordering::SeqCst);
        });
    }

    /// The session that a message is about, if it is here and is that caller's.
    pub(super) fn session_of(&self, message: &Object) -> Option<Arc<SharedSession>> {
        let key = u128::from_str_radix(&message.read::<String>("session")?, 16).ok()?;
        let (session, owner) = (self.service.0.registry.get(key)?, message.read::<String>("owner")?);
        (session.with(|state| state.sharing.is_some()) && owner_hash(session.owner.as_deref()) == owner)
            .then_some(session)
    }

    fn new_tag(&self) -> String {
        self.tag(self.service.0.registry.unique_key())
    }

    fn session_ttl(&self) -> Duration {
        self.service.limits().session_timeout
    }
}

pub(super) fn session_message(kind: &'static str, session: &SharedSession) -> Object {
    session_message_for_key(kind, session.key.get().unwrap_or_default(), session.owner.as_deref())
}

pub(super) fn session_message_for_key(kind: &'static str, key: u128, owner: Option<&str>) -> Object {
    message(kind).with("session", format!("{key:032x}")).with("owner", owner_hash(owner))
}

/// The owner is part of the key, so another caller can neither find a session nor keep it alive.
fn record_key(key: u128, owner: Option<&str>) -> String {
    format!("session:{key:032x}:{}", owner_hash(owner))
}

fn record_key_of(session: &SharedSession) -> String {
    record_key(session.key.get().unwrap_or_default(), session.owner.as_deref())
}
