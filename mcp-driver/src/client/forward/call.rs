//! One request, to its server and back.
//!
//! A handler that asks its caller for input ends, and runs again with the answers. What it needs then is in its memo:
//!
//! - A stateless server's call has ended too. The memo has that server's own state, and the request is sent again.
//! - An older server's call stays open while it waits for the answer. The memo has the call's number in [`Waiting`].

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{self, Wake, Waker};
use std::time::Duration;

use mcp_proto::client::{CallId, InputId};
use mcp_proto::server::{Context, Failure};

use super::backend::Backend;
use crate::model::{Feature, InputRequest, InputRequired, Notification};
use crate::shared::inbox::Message;
use crate::sync::lock;
use crate::{Call, Client, Error, ErrorCode, Instant, Json, Object, Request, RpcError};

/// How long a caller may take over its answers, in all. A server's own default limit is the same.
const INPUT_TIME: Duration = Duration::from_secs(600);
/// The pause before a round that asks for nothing, with which a busy server puts a call off, and as many as fill 10 minutes.
const EMPTY_ROUND_PAUSE: Duration = Duration::from_millis(250);
const EMPTY_ROUNDS: usize = 2400;

/// The open calls whose callers have been asked something. The client's limit on calls bounds them.
#[derive(Default)]
pub(super) struct Waiting(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    calls: BTreeMap<u64, (OpenCall, Instant)>,
    last_number: u64,
}

/// Dropping it cancels the call.
struct OpenCall {
    client: Client,
    id: CallId,
    _cancels: Call<Object>,
    /// The question that the caller was asked, and its key.
    question: Option<(String, InputId, InputRequest)>,
    asked: usize,
}

/// Passes on the request of `cx` with these parameters, and gives its result.
pub(super) async fn forward(backend: &Backend, cx: &Context, params: Object) -> Result<Object, Failure> {
    check_unambiguous(&params)?;
    backend.meet(cx);
    let is_of_shared_tasks =
        cx.request().method().starts_with("tasks/") && backend.is_shared_session().await?;
    if is_of_shared_tasks {
        backend.tasks.check(cx, &params)?;
    }
    let result = send_or_resume(backend, cx, params.clone()).await?;
    backend.tasks.note(cx, &params, &result);
    match is_of_shared_tasks && cx.request().method() == "tasks/list" {
        true => Ok(backend.tasks.only_callers(cx, result)),
        false => Ok(result),
    }
}

/// Guards have judged the last member of a name. Another parser may take the first, or one in other case.
fn check_unambiguous(params: &Object) -> Result<(), Failure> {
    let mut names = BTreeSet::new();
    match params.iter().all(|(name, _)| names.insert(name.to_uppercase().to_lowercase())) {
        true => Ok(()),
        false => Err(Failure::invalid_params("params has two members of the same name")),
    }
}

/// Sends the request, or goes on with it after the caller's answers.
async fn send_or_resume(backend: &Backend, cx: &Context, params: Object) -> Result<Object, Failure> {
    let memo = cx.memo().and_then(Json::to_object).unwrap_or_default();
    let has_ended = || Failure::invalid_params("the call that this answers has ended; start it again");
    if !backend.may_resume(cx) {
        return Err(has_ended());
    }
    if let Some(number) = memo.get("call") {
        let mut call = backend.waiting.take(number.decode()?).ok_or_else(has_ended)?;
        return match call.pass_on_answer(cx) {
            true => follow(backend, cx, call).await,
            false => Err(backend.waiting.ask(backend, cx, call)),
        };
    }
    backend.lower_log_level(cx.request().log_level()).await;
    let mut params = with_round(params, cx, &memo)?;
    for _ in 0..EMPTY_ROUNDS {
        let result = follow(backend, cx, OpenCall::start(backend, cx, params.clone())?).await?;
        if result.get("resultType").and_then(Json::to_str).as_deref() != Some("input_required") {
            return Ok(result);
        }
        let round = InputRequired::from(result);
        if let Some(questions) = round.requests().filter(|questions| !questions.is_empty()) {
            return Err(ask_round(backend, cx, questions, round.state())?);
        }
        params.remove("inputResponses");
        params.insert(
            "requestState",
            round.state().ok_or_else(|| backend.fault("asks for input and names none"))?,
        );
        backend.client().shared().runtime().sleep_until(backend.now() + EMPTY_ROUND_PAUSE).await;
    }
    Err(backend.fault("puts the call off again and again"))
}

/// Puts the server's own state, and the answers to its questions, in place of the caller's.
fn with_round(mut params: Object, cx: &Context, memo: &Object) -> Result<Object, Failure> {
    // Without a memo, a state is that of middleware which has asked something itself.
    let has_state = params.remove("requestState").is_some();
    let Some(keys) = memo.get("keys").and_then(|keys| keys.decode::<Vec<String>>().ok()) else {
        if has_state {
            params.remove("inputResponses");
        }
        return Ok(params);
    };
    let mut answers = Object::new();
    for (key, answer) in keys.iter().filter_map(|key| Some((key, cx.answer(key)?))) {
        // A stateless server cannot be told of an error.
        let answer = answer.map_err(|error| Failure::new(format!("the client gave no {key:?}: {error}")))?;
        answers.insert(key.clone(), answer);
    }
    params.insert("inputResponses", answers);
    Ok(memo.get("state").into_iter().fold(params, |params, state| params.with("requestState", state.clone())))
}

fn ask_round(
    backend: &Backend,
    cx: &Context,
    requests: &Object,
    state: Option<&str>,
) -> Result<Failure, Failure> {
    let read = |(key, question): (&str, &Json)| Some((key.to_owned(), question.decode().ok()?));
    let questions: Option<Vec<(String, InputRequest)>> = requests.iter().map(read).collect();
    let keys: Vec<Json> = requests.iter().map(|(key, _)| key.into()).collect();
    let memo = state
        .into_iter()
        .fold(Object::new().with("backend", backend.id).with("keys", keys), |memo, state| {
            memo.with("state", state)
        });
    Ok(cx.ask(questions.ok_or_else(|| backend.fault("asks a question that has no method"))?, memo))
}

/// Passes on what the server sends for the call, up to its result or a question.
async fn follow(backend: &Backend, cx: &Context, mut call: OpenCall) -> Result<Object, Failure> {
    loop {
        match call.next_message().await {
            Some(Message::Progress(progress)) => cx.progress(progress),
            Some(Message::Notification(Notification::Log(message))) => cx.log(message),
            Some(Message::Notification(Notification::Custom(method, params))) => cx.notify(&method, params),
            Some(Message::Notification(_)) => {}
            Some(Message::Question(input, question)) => match cx.check_question(&question) {
                Ok(()) => {
                    call.asked += 1;
                    call.question = Some((format!("question-{}", call.asked), input, question));
                    return Err(backend.waiting.ask(backend, cx, call));
                }
                // A session can also be asked during a request that cannot end in a question, such as `tasks/result`.
                Err(why) => match cx.session().filter(|_| !can_ask(cx)) {
                    Some(session) => {
                        let answer = session.ask(question).await;
                        call.client.shared().feed(|machine, now| machine.answer(now, input, answer));
                    }
                    None => call.client.shared().update(|state| state.refuse(input, &why.message())),
                },
            },
            Some(Message::Finished(outcome)) => {
                return outcome.map(without_envelope).map_err(|error| failure_for(backend, cx, &error));
            }
            None => return Err(backend.fault("has lost the call")),
        }
    }
}

/// Whether the request may end in a question (2026-07-28, Multi Round-Trip Requests, "Supported Requests").
pub(super) fn can_ask(cx: &Context) -> bool {
    matches!(cx.request().method(), "tools/call" | "prompts/get" | "resources/read")
}

impl OpenCall {
    fn start(backend: &Backend, cx: &Context, params: Object) -> Result<Self, Failure> {
        let client = backend.client();
        let request = Request::forwarded(cx.request(), params);
        let mut request = request.with_input_timeout(INPUT_TIME).with_trace_context(cx.trace_context());
        client.shared().tracer().begin(&mut request);
        let started = client
            .shared()
            .update(|state| state.start_call(request).inspect(|&id| state.open_inbox(id, can_ask(cx))));
        let id = started.map_err(|error| backend.failure(&error))?;
        Ok(Self {
            client: client.clone(),
            id,
            _cancels: Call::new(client.clone(), id),
            question: None,
            asked: 0,
        })
    }

    async fn next_message(&self) -> Option<Message> {
        poll_fn(|task| {
            let mut waker = Some(task.waker().clone());
            self.client.shared().read(|state| state.poll_inbox(self.id, &mut waker))
        })
        .await
    }

    /// Says whether the caller has answered.
    fn pass_on_answer(&mut self, cx: &Context) -> bool {
        let Some((key, input, _)) = &self.question else { return true };
        let Some(answer) = cx.answer(key) else { return false };
        self.client.shared().feed(|machine, now| machine.answer(now, *input, answer));
        self.question = None;
        true
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.client.shared().update(|state| {
            if let Some((_, input, _)) = self.question.take() {
                state.refuse(input, "the caller gave no answer");
            }
            state.close_inbox(self.id);
        });
    }
}

impl Waiting {
    /// Keeps the call, and gives the failure that puts its question to the caller.
    fn ask(&self, backend: &Backend, cx: &Context, call: OpenCall) -> Failure {
        let now = backend.now();
        self.drop_expired(now);
        let questions =
            call.question.iter().map(|(key, _, question)| (key.clone(), question.clone())).collect();
        let number = {
            let mut table = lock(&self.0);
            table.last_number += 1;
            let number = table.last_number;
            table.calls.insert(number, (call, now + INPUT_TIME));
            number
        };
        // On a session the caller's call goes on while it is asked, so its end can cancel ours at once.
        if cx.request().protocol_version().has(Feature::Sessions) {
            let waker = Waker::from(Arc::new(OnEnd(Arc::downgrade(&self.0), number)));
            if pin!(cx.cancelled()).poll(&mut task::Context::from_waker(&waker)).is_ready() {
                waker.wake();
            }
        }
        cx.ask(questions, Object::new().with("backend", backend.id).with("call", number))
    }

    fn take(&self, number: u64) -> Option<OpenCall> {
        lock(&self.0).calls.remove(&number).map(|(call, _)| call)
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.0).calls.is_empty()
    }

    /// A stateless caller that gives up tells nobody.
    pub(super) fn drop_expired(&self, now: Instant) {
        loop {
            let expired =
                lock(&self.0).calls.first_entry().filter(|it| it.get().1 <= now).map(|it| it.remove());
            if expired.is_none() {
                return;
            }
        }
    }
}

/// Drops a waiting call when it is woken.
struct OnEnd(Weak<Mutex<Table>>, u64);

impl Wake for OnEnd {
    fn wake(self: Arc<Self>) {
        let _dropped_after_unlocking = self.0.upgrade().and_then(|table| lock(&table).calls.remove(&self.1));
    }
}

/// Takes out what belongs to the server's revision and name. The gateway's server adds its own.
fn without_envelope(mut result: Object) -> Object {
    if result.get("resultType").and_then(Json::to_str).as_deref() == Some("complete") {
        result.remove("resultType");
    }
    let Some(mut meta) = result.get("_meta").and_then(Json::to_object) else { return result };
    meta.remove("io.modelcontextprotocol/serverInfo");
    result.remove("_meta");
    if meta.is_empty() { result } else { result.with("_meta", meta) }
}

/// A JSON-RPC error, as a tool's error would pass for the server's.
pub(super) fn gateway_failure(why: impl Display) -> Failure {
    RpcError::new(ErrorCode::INTERNAL_ERROR, why.to_string()).into()
}

/// An unknown resource has another code in each kind of revision (2026-07-28, Resources, "Error Handling").
fn failure_for(backend: &Backend, cx: &Context, error: &Error) -> Failure {
    let names_resource =
        |rpc: &RpcError| rpc.data().and_then(Json::to_object).is_some_and(|it| it.get("uri").is_some());
    let is_for_session =
        cx.request().method() == "resources/read" && cx.request().protocol_version().has(Feature::Sessions);
    match error.rpc() {
        Some(rpc) if is_for_session && rpc.code() == ErrorCode::INVALID_PARAMS && names_resource(rpc) => {
            let older = RpcError::new(ErrorCode::RESOURCE_NOT_FOUND, rpc.message());
            rpc.data().cloned().into_iter().fold(older, RpcError::with_data).into()
        }
        _ => backend.failure(error),
    }
}
