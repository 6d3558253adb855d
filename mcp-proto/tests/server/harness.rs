//! A driver without IO, and the router that most tests use.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::task::{self, Poll, Waker};
use std::time::Duration;

use mcp_proto::codec::http1::RequestHead;
use mcp_proto::codec::{Frame, Headers, sse};
use mcp_proto::model::{ElicitRequest, Implementation, LogLevel, LogMessage, Progress, Resource};
use mcp_proto::server::service::*;
use mcp_proto::server::*;
use mcp_proto::{Bytes, Error, Instant, json};
use serde_json::Value;

pub const STATELESS: &str = "2026-07-28";
pub const SESSIONS: &str = "2025-11-25";

thread_local!(pub static UNIX_TIME: Cell<Duration> = const { Cell::new(Duration::from_secs(1 << 30)) });

pub fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn task() -> task::Context<'static> {
    task::Context::from_waker(Waker::noop())
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Text {
    pub text: String,
}

/// What tests see of the tool `gate`, which reports progress and then waits to be let through.
#[derive(Default)]
pub struct Gate {
    pub is_open: AtomicBool,
    pub passed: AtomicUsize,
}

pub fn form(message: &str) -> ElicitRequest {
    ElicitRequest::form(message, json!({ "type": "object", "properties": { "value": { "type": "string" } } }))
}

pub fn accept(value: &str) -> Value {
    json!({ "action": "accept", "content": { "value": value } })
}

pub fn ask(cx: &Context, key: &str) -> Result<String, Failure> {
    Ok(cx.elicit(key, form(key))?.content().ok_or("declined")?.get("value").ok_or("empty")?.decode()?)
}

pub fn router(gate: Arc<Gate>) -> Router {
    Router::new()
        .with_state(gate)
        .tool("echo", "", |Text { text }, _| Ok(text))
        .tool("never", "", |(), _| pending::<Result<(), Failure>>())
        .tool("panic", "", |(), _| -> Result<(), Failure> { panic!("a secret") })
        .tool("whoami", "", |(), cx| Ok(cx.principal().map_or("nobody", Principal::id).to_owned()))
        .tool("log", "", |(), cx| {
            cx.log(LogMessage::new(LogLevel::Debug, "mild"));
            cx.log(LogMessage::new(LogLevel::Error, "severe"));
            Ok(())
        })
        .tool("gate", "", async |(), cx| {
            let gate = cx.state::<Arc<Gate>>()?;
            cx.progress(Progress::new(1.0).with_message("waiting"));
            poll_fn(|_| if gate.is_open.load(SeqCst) { Poll::Ready(()) } else { Poll::Pending }).await;
            cx.progress(Progress::new(2.0));
            Ok(gate.passed.fetch_add(1, SeqCst) + 1)
        })
        .tool("twice", "", |(), cx| {
            cx.progress(Progress::new(1.0));
            let first = ask(&cx, "first")?;
            Ok(format!("{first} {}", ask(&cx, "second")?))
        })
        .tool("both", "", |(), cx| {
            let (first, second) = (ask(&cx, "first"), ask(&cx, "second"));
            Ok(format!("{} {}", first?, second?))
        })
        .resource(Resource::new("test://a", "a"), |_| Ok("A"))
}

pub fn service(router: Router, options: ServerOptions) -> Result<Service, Error> {
    static SEED: AtomicUsize = AtomicUsize::new(0);
    let mut seed = [0; 32];
    seed[..size_of::<usize>()].copy_from_slice(&SEED.fetch_add(1, SeqCst).to_le_bytes());
    Service::new(
        Implementation::new("test", "1"),
        router,
        options,
        Environment::new(seed, || UNIX_TIME.get()),
    )
}

/// Takes any bearer token for its caller's name.
pub fn with_tokens() -> ServerOptions {
    ServerOptions::new().with_authentication(|head| match head.bearer_token() {
        Some(token) => Ok(Principal::new(token)),
        None => {
            Err(HttpResponse::json(401, json!({ "error": "who?" })).with_header("WWW-Authenticate", "Bearer"))
        }
    })
}

pub fn resource() -> ProtectedResource {
    ProtectedResource::new("https://example.com/mcp", "https://id.example.com")
}

/// Takes any bearer token for the scopes of one caller, with commas between them.
pub fn with_scopes(resource: ProtectedResource) -> ServerOptions {
    ServerOptions::new()
        .with_oauth(resource, |token, _| Ok(Principal::new("ann").with_scopes(token.split(','))))
}

pub fn limited(limits: Limits) -> ServerOptions {
    ServerOptions::new().with_limits(limits)
}

pub fn request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

pub fn call(tool: &str) -> Value {
    request(
        "tools/call",
        json!({ "name": tool, "arguments": { "text": "hi" }, "_meta": { "progressToken": "p" } }),
    )
}

pub fn cancel(id: u64) -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } })
}

pub fn answer(question: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": question["id"], "result": result })
}

pub fn initialize(version: &str) -> Value {
    let (capabilities, client) =
        (json!({ "elicitation": {}, "sampling": {} }), json!({ "name": "c", "version": "1" }));
    request(
        "initialize",
        json!({ "protocolVersion": version, "capabilities": capabilities, "clientInfo": client }),
    )
}

pub fn with_meta(mut message: Value) -> Value {
    let meta = &mut message["params"]["_meta"];
    meta["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
    meta["io.modelcontextprotocol/clientCapabilities"] = json!({ "elicitation": {} });
    message
}

pub fn text_of(response: &Value) -> &str {
    response["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {response}"))
}

#[derive(Clone)]
pub struct Http {
    method: &'static str,
    target: String,
    headers: Vec<(String, String)>,
    body: Bytes,
}

impl Http {
    pub fn new(method: &'static str, target: &str) -> Self {
        Self { method, target: target.into(), headers: Vec::new(), body: Bytes::new() }
            .with("host", "localhost:8000")
    }

    pub fn post(body: impl ToString) -> Self {
        Self::new("POST", "/mcp").with("content-type", "application/json").body(body.to_string())
    }

    pub fn stateless(message: Value) -> Self {
        let name = message["params"]["name"].as_str().or(message["params"]["uri"].as_str()).map(String::from);
        let method = message["method"].as_str().unwrap().to_owned();
        let http = Self::post(with_meta(message))
            .with("mcp-protocol-version", STATELESS)
            .with("mcp-method", &method);
        name.iter().fold(http, |http, name| http.with("mcp-name", name))
    }

    pub fn with(self, name: &str, value: &str) -> Self {
        self.without(name).also(name, value)
    }

    pub fn also(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.headers.retain(|(other, _)| other != name);
        self
    }

    pub fn on(self, session: &str) -> Self {
        self.with("mcp-session-id", session)
    }

    pub fn by(self, caller: &str) -> Self {
        self.with("authorization", &format!("bearer {caller}"))
    }

    pub fn at(self, target: &str) -> Self {
        Self { target: target.into(), ..self }
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub fn map_body(self, change: impl FnOnce(&str) -> String) -> Self {
        let body = change(str::from_utf8(&self.body).unwrap());
        self.body(body)
    }
}

/// A response as far as it has come. Dropping it hangs up.
#[derive(Default)]
pub struct Received {
    exchange: Option<HttpExchange>,
    events: Option<EventStream>,
    unsent: Option<Bytes>,
    pub was_body_read: bool,
    pub status: Option<u16>,
    pub headers: Headers,
    pub text: String,
}

impl Received {
    pub fn is_open(&self) -> bool {
        self.exchange.is_some() || self.events.is_some()
    }

    pub fn is_stream(&self) -> bool {
        self.headers.get("content-type") == Some("text/event-stream")
    }

    pub fn messages(&self) -> Vec<Value> {
        if !self.is_stream() {
            return vec![
                serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("no JSON: {:?}", self.text)),
            ];
        }
        let (mut parser, mut input) = (sse::Parser::new(usize::MAX), Bytes::from(self.text.clone()));
        let events = std::iter::from_fn(|| parser.next(&mut input)).filter(|event| event.name() == "message");
        let data = events.filter_map(|event| match event.into_data() {
            Frame::Whole(data) if !data.is_empty() => Some(serde_json::from_slice(&data).unwrap()),
            _ => None,
        });
        data.collect()
    }

    pub fn last(&self) -> Value {
        self.messages().pop().unwrap_or_else(|| panic!("no message in {:?}", self.text))
    }

    pub fn event_ids(&self) -> Vec<&str> {
        self.text.lines().filter_map(|line| line.strip_prefix("id: ")).collect()
    }

    /// The status and the JSON-RPC code, after a check that the message has these words.
    #[track_caller]
    pub fn refusal(&self, words: &str) -> (u16, i64) {
        let error = &self.last()["error"];
        assert!(error["message"].as_str().is_some_and(|message| message.contains(words)), "{}", self.text);
        (self.status.unwrap(), error["code"].as_i64().unwrap())
    }
}

pub struct Harness {
    pub service: Service,
    pub peer: Peer,
    pub now: Instant,
    pub jobs: Vec<Job>,
    pub gate: Arc<Gate>,
}

impl Harness {
    pub fn new(options: ServerOptions) -> Self {
        Self::build(options, |router| router)
    }

    pub fn of(router: Router) -> Self {
        Self::build(ServerOptions::new(), |_| router)
    }

    pub fn build(options: ServerOptions, change: impl FnOnce(Router) -> Router) -> Self {
        let gate = Arc::<Gate>::default();
        let service = service(change(router(Arc::clone(&gate))), options).unwrap();
        Self { service, peer: Peer::local(), now: Instant::ZERO, jobs: Vec::new(), gate }
    }

    pub fn exchange(&self, http: &Http) -> HttpExchange {
        let headers = http.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        self.service.http(self.now, RequestHead::new(http.method, &http.target, headers), self.peer.clone())
    }

    pub fn send(&mut self, http: Http) -> Received {
        let mut received =
            Received { exchange: Some(self.exchange(&http)), unsent: Some(http.body), ..Received::default() };
        self.read(&mut received);
        received
    }

    /// Like `send`, but the test runs the request's first job.
    pub fn send_and_hold_job(&self, http: Http) -> (Received, Job) {
        let mut exchange = self.exchange(&http);
        exchange.handle_body(self.now, http.body);
        exchange.handle_body_end(self.now);
        let Poll::Ready(HttpStep::Run(job)) = exchange.poll(self.now, &mut task()) else { panic!("no job") };
        (Received { exchange: Some(exchange), ..Received::default() }, job)
    }

    /// The response to a stateless request.
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(Http::stateless(request(method, params))).last()
    }

    pub fn open_session(&mut self, version: &str) -> String {
        self.open_session_by(version, "anyone")
    }

    pub fn open_session_by(&mut self, version: &str, caller: &str) -> String {
        self.send(Http::post(initialize(version)).by(caller)).headers.get("mcp-session-id").unwrap().into()
    }

    pub fn run_jobs(&mut self) {
        self.jobs.retain_mut(advance);
    }

    pub fn open_gate(&mut self) {
        self.gate.is_open.store(true, SeqCst);
        self.run_jobs();
    }

    pub fn advance(&mut self, time: Duration) {
        self.now += time;
        self.service.timer().handle_timeout(self.now);
        self.run_jobs();
    }

    /// Reads whatever is there now.
    pub fn read(&mut self, received: &mut Received) {
        while let Some(exchange) = &mut received.exchange {
            self.run_jobs();
            let head = match exchange.poll(self.now, &mut task()) {
                Poll::Pending => return,
                Poll::Ready(HttpStep::ReadBody) => {
                    received.was_body_read = true;
                    match received.unsent.take() {
                        Some(body) => exchange.handle_body(self.now, body),
                        None => exchange.handle_body_end(self.now),
                    }
                    continue;
                }
                Poll::Ready(HttpStep::Run(job)) => {
                    self.jobs.push(job);
                    continue;
                }
                Poll::Ready(HttpStep::Respond(response)) => {
                    let (head, body) = response.into_parts();
                    received.text = String::from_utf8(body.into()).unwrap();
                    head
                }
                Poll::Ready(HttpStep::Stream(head, events)) => {
                    received.events = Some(events);
                    head
                }
            };
            (received.exchange, received.status, received.headers) =
                (None, Some(head.status()), head.into_headers());
        }
        self.run_jobs();
        while let Some(Poll::Ready(next)) =
            received.events.as_mut().map(|it| it.poll_next(self.now, &mut task()))
        {
            match next {
                Some(bytes) => received.text += str::from_utf8(&bytes).unwrap(),
                None => received.events = None,
            }
        }
    }
}

/// Polls a job and those that follow it, and says whether one of them waits.
fn advance(job: &mut Job) -> bool {
    loop {
        match Pin::new(&mut *job).poll(&mut task()) {
            Poll::Ready(Some(next)) => *job = next,
            polled => return polled.is_pending(),
        }
    }
}
