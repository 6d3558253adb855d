//! The requests that a replica cannot hand to a session until the store, or another replica, has answered.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::future::poll_fn;

use super::{Admitted, Answer, Dispatcher, NO_SESSION_ID, Posted, UNKNOWN_SESSION, unanswered};
use crate::codec::jsonrpc::{Message, Packet, RequestId};
use crate::codec::{header, sse};
use crate::server::machine::{StreamId, status};
use crate::server::service::BoxFuture;
use crate::server::service::budget::Reservation;
use crate::server::service::caller::Caller;
use crate::server::service::http::{EVENT_STREAM, EventStream, Mode, admission};
use crate::server::service::replica::{Relayed, Replica};
use crate::server::service::session::{Reader, ReplyForm, SharedSession};
use crate::server::{Failure, HttpResponse, Replies, Request};
use crate::{Bytes, ErrorCode, Json};

/// The rest of a dispatch, to run once its wait is over.
pub(crate) type Continuation = Box<dyn FnOnce(Dispatcher<'_>) -> Answer + Send>;
pub(crate) type Waiting = BoxFuture<Continuation>;

fn then(continuation: impl FnOnce(Dispatcher<'_>) -> Answer + Send + 'static) -> Continuation {
    Box::new(continuation)
}

fn whole(response: HttpResponse) -> Continuation {
    then(|_| Answer::Whole(response))
}

/// A failure of `work` refuses the request that has this id.
fn wait(
    caller: &Arc<Caller>,
    id: Option<RequestId>,
    work: impl Future<Output = Result<Continuation, Failure>> + Send + 'static,
) -> Answer {
    let caller = Arc::clone(caller);
    Answer::Waiting(Box::pin(async move {
        work.await.unwrap_or_else(|failure| {
            let refusal = HttpResponse::refusal_of(id.as_ref(), failure);
            then(move |Dispatcher { service, .. }| {
                service.watch_http_refusal(
                    &refusal,
                    &caller.headers,
                    caller.principal.as_ref(),
                    &caller.address,
                );
                Answer::Whole(refusal)
            })
        })
    }))
}

impl Dispatcher<'_> {
    /// The replica, if the request has to wait for its start. That is the timer's work, which a one-shot driver lacks.
    pub(super) fn starting_replica(&self) -> Option<Replica> {
        self.service.starting_replica().filter(|_| self.mode == Mode::Full)
    }

    /// Gives the session's id only once every replica can find it.
    pub(super) fn share(
        replica: Replica,
        caller: &Arc<Caller>,
        id: Option<RequestId>,
        (reader, form): (Reader, Replies),
    ) -> Answer {
        wait(caller, id, async move {
            replica.share_session(&reader.session).await?;
            Ok(then(move |dispatcher| {
                let key = reader.session.key.get().unwrap_or_default();
                dispatcher.reply_headers.push(header::SESSION_ID, format!("{key:032x}"));
                Answer::Undecided(reader, form, None)
            }))
        })
    }

    pub(super) fn post_shared(
        replica: Replica,
        caller: &Arc<Caller>,
        posted: Posted,
        form: Replies,
    ) -> Answer {
        let (id, sender) = (posted.id().cloned(), Arc::clone(caller));
        wait(caller, id.clone(), async move {
            let session = find(&replica, &sender).await?;
            let relayed: Vec<Relayed> =
                posted.messages().filter_map(|message| session.to_relay(message)).collect();
            for message in relayed {
                replica.relay(&session, message).await?;
            }
            Ok(then(move |mut dispatcher| {
                let (changes, cancellable) = (posted.changes(), posted.cancellable().cloned());
                if changes.is_empty() {
                    return Answer::Undecided(
                        dispatcher.submit(session, &sender, posted, form),
                        form,
                        cancellable,
                    );
                }
                // The response has to wait until the change is stored, so nothing may go out before it.
                let reader = dispatcher.submit(session, &sender, posted, Replies::Json);
                wait(&sender, id, respond_once_saved(replica, reader, changes, (form, cancellable)))
            }))
        })
    }

    pub(super) fn get_shared(replica: Replica, caller: &Arc<Caller>) -> Result<Answer, HttpResponse> {
        super::check_has_sessions(caller)?;
        admission::require_stream(&caller.headers)?;
        let sender = Arc::clone(caller);
        Ok(wait(caller, None, async move {
            let session = find(&replica, &sender).await?;
            let gone = || {
                Failure::refusal(410, ErrorCode::INVALID_REQUEST, "nothing is kept after this Last-Event-ID")
            };
            let last = sender.headers.get(header::LAST_EVENT_ID).filter(|id| !id.is_empty());
            let last = last.map(|id| parse_event_id(id).ok_or_else(gone)).transpose()?;
            let (service, is_own) =
                (replica.service.clone(), |tag: &str| session.tag().as_deref() == Some(tag));
            match last {
                Some((stream_id, number, tag))
                    if is_own(tag) && (stream_id != StreamId::MAIN || session.holds_main_stream()) =>
                {
                    let reader =
                        Reader::attach(service, session, stream_id, Some(number)).ok_or_else(gone)?;
                    Ok(then(|it| Answer::Stream(EventStream::open(reader, None, it.now))))
                }
                Some((stream_id, number, tag)) if stream_id != StreamId::MAIN => {
                    let remote =
                        replica.resume(&session, tag, (stream_id, number)).await?.ok_or_else(gone)?;
                    // It has no events of its own, and keeps the session alive.
                    let reader = Reader::open(service, session, true);
                    Ok(then(|it| Answer::Stream(EventStream::open(reader, None, it.now).relaying(remote))))
                }
                _ => {
                    if !session.holds_main_stream() {
                        replica
                            .take_main_stream(&session, last.map(|(_, number, tag)| (tag, number)))
                            .await?;
                    }
                    let reader = Reader::attach(service, session, StreamId::MAIN, None).ok_or_else(gone)?;
                    Ok(then(|it| Answer::Stream(EventStream::new(reader, it.now))))
                }
            }
        }))
    }

    pub(super) fn delete_shared(replica: Replica, caller: &Arc<Caller>) -> Result<Answer, HttpResponse> {
        super::check_has_sessions(caller)?;
        let sender = Arc::clone(caller);
        Ok(wait(caller, None, async move {
            replica.end_session(&*find(&replica, &sender).await?).await?;
            Ok(whole(HttpResponse::new(200)))
        }))
    }

    /// The id of an HTTP+SSE session on a replica ends with the replica's name. Gives the answer if that is another's,
    /// and otherwise takes the name off.
    pub(super) fn relay_legacy(
        &self,
        caller: &Arc<Caller>,
        id: &mut Option<&str>,
        body: &Bytes,
    ) -> Result<Option<Answer>, HttpResponse> {
        let (Some(replica), Some((key, name))) =
            (self.service.replica(), id.and_then(|id| id.split_at_checked(32)))
        else {
            return Ok(None);
        };
        if name == replica.name() {
            *id = Some(key);
        }
        let is_elsewhere =
            name != replica.name() && name.len() == 16 && u64::from_str_radix(name, 16).is_ok();
        let Some(key) = u128::from_str_radix(key, 16).ok().filter(|_| is_elsewhere) else { return Ok(None) };
        self.decode(caller, body.clone())?;
        let (sender, name, body) = (Arc::clone(caller), String::from(name), body.clone());
        Ok(Some(wait(caller, None, async move {
            replica.relay_legacy((key, &name), &sender, &body).await?;
            Ok(whole(HttpResponse::new(202)))
        })))
    }
}

pub(super) fn after_start(
    replica: Replica,
    request: Admitted,
    body: Bytes,
    reservation: Reservation,
) -> Answer {
    Answer::Waiting(Box::pin(async move {
        replica.started().await;
        then(|dispatcher| dispatcher.dispatch(request, body, reservation))
    }))
}

impl Posted {
    fn messages(&self) -> impl Iterator<Item = &Message> {
        let (single, batch) = match self {
            Self::Request(_) => (None, &[][..]),
            Self::Other(Packet::Single(message)) => (Some(message), &[][..]),
            Self::Other(Packet::Batch(messages)) => (None, &messages[..]),
        };
        single.into_iter().chain(batch.iter().flatten())
    }

    /// The requests that would change the session's record.
    fn changes(&self) -> Vec<Request> {
        let lone = if let Self::Request(request) = self { Some(request) } else { None };
        let batched = self.messages().filter_map(|message| match message {
            Message::Request(id, call) if Request::changes_session(call.method()) => {
                Some(Request::new(id.clone(), call.clone()))
            }
            _ => None,
        });
        lone.filter(|request| Request::changes_session(request.method()))
            .cloned()
            .into_iter()
            .chain(batched)
            .collect()
    }
}

async fn respond_once_saved(
    replica: Replica,
    reader: Reader,
    mut changes: Vec<Request>,
    (form, cancellable): (Replies, Option<RequestId>),
) -> Result<Continuation, Failure> {
    let ReplyForm::Whole(Some(response)) = poll_fn(|task| reader.poll_form(task.waker(), false)).await else {
        return Ok(whole(unanswered(cancellable, form)));
    };
    let json = Json::parse(response.text.clone()).unwrap_or_default();
    let (is_batch, responses) = json.to_array().map_or_else(|| (false, Vec::from([json])), |all| (true, all));
    let successes = responses.iter().filter_map(Json::to_object).filter(|response| response.has("result"));
    let succeeded: Vec<RequestId> = successes.filter_map(|response| response.read("id")).collect();
    changes.retain(|request| succeeded.contains(&request.id));
    if !changes.is_empty() {
        replica.save_changes(&reader.session, &changes).await.map_err(|failure| {
            match failure.as_rpc_error() {
                // The rest of a batch has run, so its status must not say that it was refused.
                _ if is_batch => Failure::refusal(500, ErrorCode::INTERNAL_ERROR, failure.message()),
                Some(error) if !failure.is_refusal() => {
                    Failure::refusal(status::OK, error.code(), error.message())
                }
                _ => failure,
            }
        })?;
    }
    if form != Replies::Sse || response.status != status::OK {
        return Ok(whole(HttpResponse::of(response)));
    }
    let mut event = Vec::new();
    sse::write_event(&mut event, Some("message"), None, &response.text);
    Ok(whole(HttpResponse::new(status::OK).with_body(EVENT_STREAM, event)))
}

/// Finds the caller's session. It refuses with the same statuses as a server without replicas.
async fn find(replica: &Replica, caller: &Caller) -> Result<Arc<SharedSession>, Failure> {
    let refusal = |status, why| Failure::refusal(status, ErrorCode::INVALID_REQUEST, why);
    let id = caller.headers.get(header::SESSION_ID).ok_or_else(|| refusal(400, NO_SESSION_ID))?;
    let session = match super::session_key(id) {
        Some(key) => replica.find_session(key, caller).await?,
        None => None,
    };
    session.ok_or_else(|| refusal(404, UNKNOWN_SESSION))
}

/// The stream, the event's number, and the tag of the copy that has them.
fn parse_event_id(id: &str) -> Option<(StreamId, u64, &str)> {
    let mut parts = id.splitn(3, '-');
    Some((StreamId(parts.next()?.parse().ok()?), parts.next()?.parse().ok()?, parts.next()?))
}
