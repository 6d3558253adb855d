//! What a client brings to one replica and only another can deal with: the answer to a question, a cancellation, the
//! resumption of a call's stream, and each message of HTTP+SSE.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::future::poll_fn;
use core::task::{self, Poll, Waker, ready};
use core::time::Duration;

use super::sessions::{session_message, session_message_for_key};
use super::{EVERYONE, Replica, kind};
use crate::codec::jsonrpc::{Message, RequestId};
use crate::model::names::method;
use crate::server::machine::{StreamId, status};
use crate::server::service::BoxFuture;
use crate::server::service::budget::Reservation;
use crate::server::service::caller::Caller;
use crate::server::service::session::{Reader, SessionKind, SharedSession, Sharing};
use crate::server::sync::Mutex;
use crate::server::{Failure, Principal};
use crate::{Bytes, ErrorCode, Json, Object};

/// How long a replica waits for a stream's next events before it says that there are none yet.
const READ_WAIT: Duration = Duration::from_secs(5);

/// A client's message on its way to another replica.
pub(crate) struct Relayed {
    /// The tag of the copy that has asked. `None` for a cancellation, whose call may be anywhere.
    to: Option<String>,
    text: Bytes,
}

/// The events of a call on another replica. They are fetched only as fast as the client reads them.
pub(crate) struct RemoteStream(Mutex<Option<NextEvents>>);

type NextEvents = BoxFuture<Option<(Bytes, Position)>>;

/// Where a remote stream goes on.
struct Position {
    replica: Replica,
    tag: String,
    request: Object,
    after: u64,
}

impl SharedSession {
    /// The message, if it is about a question or a call that this copy does not have.
    pub(crate) fn to_relay(&self, message: &Message) -> Option<Relayed> {
        let to = match message {
            Message::Response(Some(id), _) => {
                let id = id.as_json().to_str()?;
                let tag = id.split_once('-')?.0;
                Some(Some(String::from(tag)).filter(|tag| self.tag().as_ref() != Some(tag))?)
            }
            Message::Notification(notification) if notification.method() == method::CANCELLED => {
                let id: RequestId = notification.params().read("requestId")?;
                if self.with(|state| state.machine.has_call(&id)) {
                    return None;
                }
                None
            }
            _ => return None,
        };
        Some(Relayed { to, text: message.encode() })
    }

    /// Lets other replicas pass this HTTP+SSE session the messages that come to them.
    pub(crate) fn accept_relayed(&self, opener: &Caller) {
        let opener = Arc::new(same_caller(opener, opener.principal.clone(), Reservation::default()));
        self.with(|state| state.sharing = Some(Box::new(Sharing::Stream(opener))));
    }
}

impl Replica {
    pub(crate) async fn relay(&self, session: &SharedSession, it: Relayed) -> Result<(), Failure> {
        let message = session_message(kind::POST, session).with("text", &*String::from_utf8_lossy(&it.text));
        let Some(to) = it.to else { return self.publish(EVERYONE, message).await };
        match self.ask(&to, message, Duration::ZERO).await? {
            // An answer to no open question is ignored.
            Some(reply) if reply.read("status") == Some(u64::from(status::NOT_FOUND)) => Ok(()),
            Some(reply) => outcome_of(&reply),
            None if super::replica_of(&to).is_none() => Ok(()),
            None => Err(Failure::refusal(
                504,
                ErrorCode::INTERNAL_ERROR,
                "the replica that asked does not answer",
            )),
        }
    }

    /// Passes a message of HTTP+SSE to the replica that has the stream.
    pub(crate) async fn relay_legacy(
        &self,
        (key, replica): (u128, &str),
        caller: &Caller,
        body: &[u8],
    ) -> Result<(), Failure> {
        self.require_listening()?;
        let scopes = caller.principal.as_ref().map(|principal| Json::of(&principal.scopes));
        let message = session_message_for_key(kind::POST, key, caller.id())
            .with("text", &*String::from_utf8_lossy(body))
            .with("scopes", scopes.unwrap_or_default())
            .with("isLegacy", true);
        // From here on the message may have arrived, so no status may say that it was refused.
        let why = "the replica that has this session's stream does not answer";
        let reply = self.ask(replica, message, Duration::ZERO).await.ok().flatten();
        outcome_of(&reply.ok_or_else(|| Failure::refusal(504, ErrorCode::INTERNAL_ERROR, why))?)
    }

    /// Gives the reply, which has the HTTP status of a refusal.
    pub(super) fn handle_post(&self, message: &Object) -> Object {
        match self.receive_post(message) {
            Ok(()) => Object::new(),
            Err((status, why)) => Object::new().with("status", u64::from(status)).with("why", why),
        }
    }

    fn receive_post(&self, message: &Object) -> Result<(), (u16, &'static str)> {
        let (service, unknown) =
            (&self.service, (404, "the session is unknown or has expired; start a new one"));
        let kind = if message.has("isLegacy") { SessionKind::Legacy } else { SessionKind::Http };
        let session = self.session_of(message).filter(|session| session.kind == kind).ok_or(unknown)?;
        if kind == SessionKind::Legacy && session.with(|state| state.is_backlogged(service)) {
            return Err((429, "the event stream's backlog is at its limit; read it first"));
        }
        let text = Bytes::from(message.read::<String>("text").unwrap_or_default());
        let (size, mut reservation) = (text.len(), Reservation::default());
        if service.0.budget.poll_reserve(&mut reservation, size, size, Waker::noop()).is_pending() {
            return Err((429, "the replica that has the session is at its body budget; try again later"));
        }
        let packet =
            service.limits().decode(text).map_err(|_| (400, "the message is past a replica's limits"))?;
        let opener = session.with(|state| match state.sharing.as_deref() {
            Some(Sharing::Stream(opener)) => Some(Arc::clone(opener)),
            _ => None,
        });
        // No token goes through the store. So the call has the credentials that opened the stream, which are the same
        // principal's, and the scopes of those that it came with.
        let opener = opener.unwrap_or_default();
        let scopes: Vec<String> = message.read("scopes").unwrap_or_default();
        let principal = opener.principal.clone().map(|principal| principal.with_scopes(scopes));
        let sender = Arc::new(same_caller(&opener, principal, reservation));
        let mut jobs = service.receive(&session, self.now(), &sender, |machine| {
            let stream_id = machine.open_stream();
            machine.handle_packet(&service.0.identity, service.limits(), stream_id, packet, true);
        });
        while let Some(job) = jobs.pop() {
            service.0.relayed_jobs.with(|jobs| jobs.push(job));
        }
        Ok(())
    }

    /// Resumes a stream of the copy that has this tag. `None` if nothing is kept after that event.
    pub(crate) async fn resume(
        &self,
        session: &SharedSession,
        tag: &str,
        (stream_id, after): (StreamId, u64),
    ) -> Result<Option<RemoteStream>, Failure> {
        let request = session_message(kind::READ_STREAM, session).with("to", tag).with("stream", stream_id.0);
        let position = Position { replica: self.clone(), tag: tag.into(), request, after };
        let first = position.read(true).await?;
        Ok(first.map(|first| RemoteStream(Mutex::new(Some(Box::pin(core::future::ready(Some(first))))))))
    }

    pub(super) fn handle_read(&self, message: Object) {
        let (is_first, reader) = (message.read("isFirst") == Some(true), self.reader_for(&message));
        self.spawn(|replica| async move {
            let Some(reader) = reader else { return replica.reply(&message, Object::new()) };
            // The first reply decides the response's status, and so does not wait.
            let events = poll_fn(|task| match reader.poll_events(task.waker()) {
                Poll::Pending if is_first => Poll::Ready(Some(Bytes::new())),
                polled => polled,
            });
            let events = replica.within(READ_WAIT, events).await.unwrap_or(Some(Bytes::new()));
            let members = events.map(|events| {
                Object::new().with("events", &*String::from_utf8_lossy(&events)).with("after", reader.sent())
            });
            drop(reader);
            replica.reply(&message, members.unwrap_or_default());
        });
    }

    fn reader_for(&self, message: &Object) -> Option<Reader> {
        let to = message.read::<String>("to")?;
        let session = self.session_of(message).filter(|session| session.tag().as_ref() == Some(&to))?;
        let (stream_id, after) = (StreamId(message.read("stream")?), message.read("after")?);
        // A replica whose client has resumed elsewhere since must not take the stream back.
        let may_read =
            message.read("isFirst")? || session.with(|state| state.outbox.is_unread_after(stream_id, after));
        may_read.then(|| Reader::attach(self.service.clone(), session, stream_id, Some(after)))?
    }
}

impl Position {
    /// The next events, of which there may be none yet, or `None` at the stream's end.
    async fn read(mut self, is_first: bool) -> Result<Option<(Bytes, Self)>, Failure> {
        let request = self.request.clone().with("after", self.after).with("isFirst", is_first);
        let delay = if is_first { Duration::ZERO } else { READ_WAIT + Duration::from_secs(1) };
        let reply = self.replica.ask(&self.tag, request, delay).await?.unwrap_or_default();
        let Some((events, after)) = reply.read::<String>("events").zip(reply.read("after")) else {
            return Ok(None);
        };
        self.after = after;
        Ok(Some((self.replica.service.0.budget.count(events.into()), self)))
    }
}

impl RemoteStream {
    /// A failure ends the stream. The client resumes it again, and is then told why.
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<Option<Bytes>> {
        while let Some(mut next) = self.0.with(Option::take) {
            let polled = next.as_mut().poll(&mut task::Context::from_waker(waker));
            if polled.is_pending() {
                self.0 = Mutex::new(Some(next));
            }
            let Some((events, position)) = ready!(polled) else { break };
            self.0 = Mutex::new(Some(Box::pin(async { position.read(false).await.ok().flatten() })));
            if !events.is_empty() {
                return Poll::Ready(Some(events));
            }
        }
        Poll::Ready(None)
    }
}

impl fmt::Debug for RemoteStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteStream").finish_non_exhaustive()
    }
}

fn same_caller(like: &Caller, principal: Option<Principal>, reservation: Reservation) -> Caller {
    Caller { principal, headers: like.headers.clone(), address: like.address.clone(), reservation }
}

fn outcome_of(reply: &Object) -> Result<(), Failure> {
    let Some(status) = reply.read::<u64>("status") else { return Ok(()) };
    let why: String = reply.read("why").unwrap_or_default();
    Err(Failure::refusal(status.try_into().unwrap_or(500), ErrorCode::INVALID_REQUEST, why))
}
