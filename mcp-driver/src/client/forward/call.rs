//! One request, to its server and back.
//!
//! A handler that asks its caller for input ends, and runs again with the answers. What it needs then is in its memo:
//!
//! - A stateless server's call has ended too. The memo has that server's own state, and the request is sent again.
//! - An older server's call stays open while it waits for the answer. The memo has its number among the waiting calls.

use std::collections::BTreeSet;
use std::time::Duration;

use mcp_proto::server::{Context, Failure};

use super::backend::Backend;
use super::open_call::{OpenCall, can_ask};
use crate::model::{Feature, InputRequest, InputRequired, Notification};
use crate::shared::inbox::Message;
use crate::{Error, ErrorCode, Json, Object, RpcError};

/// A busy server postpones a call with a round that asks for nothing. This is the pause before the next try.
const EMPTY_ROUND_PAUSE: Duration = Duration::from_millis(250);
/// As many as fill 10 minutes.
const MAX_EMPTY_ROUNDS: usize = 2400;

/// Passes on the request of `cx` with these parameters, and gives its result.
pub(super) async fn forward(backend: &Backend, cx: &Context, params: Object) -> Result<Object, Failure> {
    check_unambiguous(&params)?;
    backend.note_caller(cx);
    let is_of_shared_tasks = cx.request().method().starts_with("tasks/") && !backend.has_one_caller();
    if is_of_shared_tasks {
        backend.tasks.check(cx, &params, backend.has_sessions().await?)?;
    }
    let result = send_or_resume(backend, cx, params.clone()).await?;
    backend.tasks.note(cx, &params, &result);
    match is_of_shared_tasks && cx.request().method() == "tasks/list" {
        true => Ok(backend.tasks.only_callers(cx, result)),
        false => Ok(result),
    }
}

/// Refuses duplicate names. Our guards check the last such member, but the server's parser may take the first, or
/// one that differs only in case.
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
            true => relay_until_result(backend, cx, call).await,
            false => Err(ask_caller(backend, cx, call)),
        };
    }
    backend.lower_log_level(cx.request().log_level()).await;
    let mut params = with_round(params, cx, &memo)?;
    for _ in 0..MAX_EMPTY_ROUNDS {
        let call =
            OpenCall::start(backend.client(), cx, params.clone()).map_err(|error| backend.failure(&error))?;
        let result = relay_until_result(backend, cx, call).await?;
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
            round.state().ok_or_else(|| backend.server_fault("asks for input and names none"))?,
        );
        backend.client().shared().runtime().sleep_until(backend.now() + EMPTY_ROUND_PAUSE).await;
    }
    Err(backend.server_fault("puts the call off again and again"))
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
    if let Some(state) = memo.get("state") {
        params.insert("requestState", state.clone());
    }
    Ok(params)
}

/// Gives the failure that puts a stateless server's questions to the caller.
fn ask_round(
    backend: &Backend,
    cx: &Context,
    requests: &Object,
    state: Option<&str>,
) -> Result<Failure, Failure> {
    let read = |(key, question): (&str, &Json)| Some((key.to_owned(), question.decode().ok()?));
    let questions: Option<Vec<(String, InputRequest)>> = requests.iter().map(read).collect();
    let keys: Vec<Json> = requests.iter().map(|(key, _)| key.into()).collect();
    let mut memo = Object::new().with("backend", backend.id).with("keys", keys);
    if let Some(state) = state {
        memo.insert("state", state);
    }
    Ok(cx.end_round(
        questions.ok_or_else(|| backend.server_fault("asks a question that has no method"))?,
        memo,
    ))
}

/// Passes on what the server sends for the call, up to its result or a question.
async fn relay_until_result(backend: &Backend, cx: &Context, mut call: OpenCall) -> Result<Object, Failure> {
    loop {
        match call.next_message().await {
            Some(Message::Progress(progress)) => cx.progress(progress),
            Some(Message::Notification(Notification::Log(message))) => cx.log(message),
            Some(Message::Notification(Notification::Custom(method, params))) => cx.notify(&method, params),
            Some(Message::Notification(_)) => {}
            Some(Message::Question(input, question)) => match cx.check_question(&question) {
                Ok(()) => {
                    call.set_question(input, question);
                    return Err(ask_caller(backend, cx, call));
                }
                // A session can also be asked during a request that cannot end in a question, such as `tasks/result`.
                Err(why) => match cx.session().filter(|_| !can_ask(cx)) {
                    Some(session) => {
                        let answer = session.ask(question).await;
                        backend.client().shared().feed(|machine, now| machine.answer(now, input, answer));
                    }
                    None => backend.client().shared().update(|state| state.refuse(input, &why.message())),
                },
            },
            Some(Message::Finished(outcome)) => {
                return outcome.map(without_envelope).map_err(|error| failure_for(backend, cx, &error));
            }
            None => return Err(backend.server_fault("has lost the call")),
        }
    }
}

/// Keeps the call open, and gives the failure that puts its question to the caller.
fn ask_caller(backend: &Backend, cx: &Context, call: OpenCall) -> Failure {
    let questions = call.questions();
    let number = backend.waiting.insert(backend.now(), cx, call);
    cx.end_round(questions, Object::new().with("backend", backend.id).with("call", number))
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

/// An unknown resource has another code in each kind of revision (2026-07-28, Resources, "Error Handling").
fn failure_for(backend: &Backend, cx: &Context, error: &Error) -> Failure {
    let names_resource =
        |rpc: &RpcError| rpc.data().and_then(Json::to_object).is_some_and(|it| it.get("uri").is_some());
    let is_for_session =
        cx.request().method() == "resources/read" && cx.request().protocol_version().has(Feature::Sessions);
    match error.rpc() {
        Some(rpc) if is_for_session && rpc.code() == ErrorCode::INVALID_PARAMS && names_resource(rpc) => {
            let older = RpcError::new(ErrorCode::RESOURCE_NOT_FOUND, rpc.message());
            match rpc.data() {
                Some(data) => older.with_data(data.clone()).into(),
                None => older.into(),
            }
        }
        _ => backend.failure(error),
    }
}
