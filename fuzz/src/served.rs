//! A server with a little of everything, and a driver for its HTTP exchanges.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::future::pending;
use std::pin::Pin;
use std::task::{self, Poll, Waker};
use std::time::Duration;

use mcp_proto::codec::http1::{RequestHead, ResponseHead};
use mcp_proto::codec::{Frame, sse};
use mcp_proto::model::{ElicitRequest, Implementation, Progress, Prompt, Resource, ResourceTemplate, Tool};
use mcp_proto::server::service::{Environment, EventStream, HttpExchange, HttpStep, Job, Peer, Service};
use mcp_proto::server::{
    Context, Failure, Limits, MemoryTaskStore, Notifier, Principal, RateLimit, Router, ServerOptions, Tasks,
    Timeout,
};
use mcp_proto::{Bytes, Instant, Json, Object, json};

use crate::store::Store;

thread_local! {
    /// The seconds since 1970 that the server sees.
    pub static UNIX_TIME: Cell<u64> = const { Cell::new(0) };
}

/// Asks for two answers in two rounds, and gives back the first.
fn ask_twice((): (), cx: Context) -> Result<String, Failure> {
    let question = || ElicitRequest::form("?", Object::new());
    let first = cx.elicit("first", question())?;
    cx.elicit("second", question())?;
    Ok(Json::from(first).to_string())
}

pub fn service(notifier: Notifier) -> Service {
    let mirrored = json!({"type": "object", "properties": {"a": {"type": "string", "x-mcp-header": "A"}}});
    let store = MemoryTaskStore::new().with_task_limit(4).with_size_limit(4096);
    let router = Router::new()
        .tool_with(Tool::new("echo").with_input_schema(mirrored), |arguments: Json, _| {
            Ok(arguments.to_string())
        })
        .tool_with(Tool::new("ask"), ask_twice)
        .tool_with(Tool::new("hang"), async |(), cx: Context| {
            cx.progress(Progress::new(1.0));
            cx.release_connection();
            pending::<Result<String, Failure>>().await
        })
        .tool_with(Tool::new("task"), |(), cx| {
            cx.prefer_task()?;
            ask_twice((), cx)
        })
        .tool_with(Tool::new("endless"), async |(), cx: Context| {
            cx.prefer_task()?;
            pending::<Result<String, Failure>>().await
        })
        .list_tools(|added, _| Ok([added, vec![Tool::new("hidden")]].concat()))
        .other_tools(|name, _| {
            assert_ne!(name, "hidden", "a filtered tool ran");
            Ok(())
        })
        .with_tool_filter(|tool, _| tool.name() != "hidden")
        .with_tasks(
            Tasks::new().with_ttl(Duration::from_secs(600)).with_running_limit(2).with_store(Store(store)),
        )
        .resource_template(ResourceTemplate::new("n://{a}", "n"), |all: BTreeMap<String, i64>, _| {
            Ok(all["a"].to_string())
        })
        .prompt(Prompt::new("p"), |(), _| Ok("text"))
        .resource(Resource::new("r://one", "one"), |_| Ok("text"))
        .resource_template(ResourceTemplate::new("t://{a}/x/{+b}{?c}", "t"), |all: Json, _| {
            Ok(all.to_string())
        })
        .completion(|_, _| Ok(Vec::new()));
    let guarded = Router::new()
        .tool_with(Tool::new("hang"), |(), _| pending::<Result<String, Failure>>())
        .prompt(Prompt::new("p"), |(), _| Ok("text"))
        .with_middleware(RateLimit::new(2, Duration::from_secs(10)))
        .with_middleware(Timeout::new(Duration::from_secs(5)));
    let router = router.mount("m", guarded).with_page_size(2).with_notifier(notifier);
    let limits = Limits::default()
        .with_message_size(1024)
        .with_depth(8)
        .with_calls(4)
        .with_sessions(3)
        .with_backlog(2048);
    let (name, options) = (Implementation::new("fuzz", "1"), ServerOptions::new().with_limits(limits));
    Service::new(name, router, options, Environment::new([7; 32], || Duration::from_secs(UNIX_TIME.get())))
        .unwrap()
}

pub fn task() -> task::Context<'static> {
    task::Context::from_waker(Waker::noop())
}

/// Polls each job once, and keeps those that wait.
pub fn run(jobs: &mut Vec<Job>) {
    jobs.retain_mut(advance);
}

/// One HTTP request, and what has come of it.
pub struct Fetch {
    state: State,
    pub head: Option<ResponseHead>,
    /// The body, or the data of each event.
    pub messages: Vec<Bytes>,
    /// Where an HTTP+SSE stream said to post.
    pub endpoint: Option<Bytes>,
}

enum State {
    Asking(Box<HttpExchange>, Bytes),
    Streaming(EventStream, Box<sse::Parser>),
    Over,
}

impl Fetch {
    pub fn new(service: &Service, now: Instant, head: RequestHead, caller: &str, body: Bytes) -> Self {
        let exchange = service.http(now, head, Peer::local().with_principal(Principal::new(caller)));
        Self { state: State::Asking(exchange.into(), body), head: None, messages: Vec::new(), endpoint: None }
    }

    pub fn is_over(&self) -> bool {
        matches!(self.state, State::Over)
    }

    /// Goes as far as it can.
    pub fn poll(&mut self, now: Instant, jobs: &mut Vec<Job>) {
        loop {
            run(jobs);
            match &mut self.state {
                State::Asking(exchange, body) => match exchange.poll(now, &mut task()) {
                    Poll::Ready(HttpStep::ReadBody) => {
                        exchange.handle_body(now, body.clone());
                        exchange.handle_body_end(now);
                    }
                    Poll::Ready(HttpStep::Run(job)) => jobs.push(job),
                    Poll::Ready(HttpStep::Respond(response)) => {
                        let (head, body) = response.into_parts();
                        self.messages.extend(Some(body).filter(|body| !body.is_empty()));
                        (self.head, self.state) = (Some(head), State::Over);
                    }
                    Poll::Ready(HttpStep::Stream(head, events)) => {
                        let parser = sse::Parser::new(usize::MAX).into();
                        (self.head, self.state) = (Some(head), State::Streaming(events, parser));
                    }
                    Poll::Pending => return assert!(exchange.deadline() > now, "an exchange spins"),
                },
                State::Streaming(events, parser) => match events.poll_next(now, &mut task()) {
                    Poll::Ready(Some(mut bytes)) => {
                        while let Some(event) = parser.next(&mut bytes) {
                            match (event.name() == "endpoint", event.into_data()) {
                                (true, Frame::Whole(data)) => self.endpoint = Some(data),
                                (false, Frame::Whole(data)) if !data.is_empty() => self.messages.push(data),
                                _ => {}
                            }
                        }
                    }
                    Poll::Ready(None) => self.state = State::Over,
                    Poll::Pending => return assert!(events.deadline() > now, "a stream spins"),
                },
                State::Over => return,
            }
        }
    }
}

/// Sends one stateless request about the tool or resource `name`, and gives the response.
pub fn post(
    service: &Service,
    caller: &str,
    method: &str,
    name: &str,
    mut params: serde_json::Value,
) -> serde_json::Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    });
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
    let headers = [
        ("host", "localhost"),
        ("content-type", "application/json"),
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", method),
        ("mcp-name", name),
    ];
    let head = RequestHead::new("POST", "/mcp", headers.map(|(name, value)| (name, value.as_bytes())));
    let mut fetch = Fetch::new(service, Instant::ZERO, head, caller, body.into());
    fetch.poll(Instant::ZERO, &mut Vec::new());
    serde_json::from_slice(&fetch.messages[0]).unwrap()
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
