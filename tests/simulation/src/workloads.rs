//! Work of a chosen size, on machines that are joined without faults. Its cost has to grow with its size.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{self, Poll, Waker};
use std::time::Duration;

use mcp_proto::client::{Client, Config, Event, Request};
use mcp_proto::codec::http1::RequestHead;
use mcp_proto::model::{CallToolResult, Implementation, ListToolsResult, Progress, Tool};
use mcp_proto::server::service::{Environment, HttpExchange, HttpStep, Job, Peer, Service, StreamStep};
use mcp_proto::server::{Context, Router, ServerOptions};
use mcp_proto::{Bytes, Instant, Object};

/// A name, the work, and a size that is within the default limits.
pub type Workload = (&'static str, fn(usize), usize);

pub const WORKLOADS: [Workload; 5] = [
    ("message size", message, 1_000_000),
    ("events", events, 2000),
    ("tools in a list", tools, 2000),
    ("calls in flight", calls, 1000),
    ("sessions", sessions, 1000),
];

const NOW: Instant = Instant::ZERO;

pub const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"roots":{}},"clientInfo":{}}}"#;

pub fn task() -> task::Context<'static> {
    task::Context::from_waker(Waker::noop())
}

pub fn service(router: Router, options: ServerOptions) -> Service {
    Service::new(
        Implementation::new("server", "1"),
        router,
        options,
        Environment::new([0; 32], || Duration::ZERO),
    )
    .unwrap()
}

/// Starts an HTTP request with the headers that every one needs, and these.
pub fn exchange(service: &Service, now: Instant, method: &str, headers: &[(&str, &str)]) -> HttpExchange {
    let usual = [("host", "localhost"), ("content-type", "application/json")];
    let headers = usual.iter().chain(headers).map(|(name, value)| (*name, value.as_bytes()));
    service.http(now, RequestHead::new(method, "/mcp", headers), Peer::local())
}

/// Sends the requests over a byte stream, in pieces of a kibibyte, and gives the client's events.
fn converse<T>(router: Router, requests: impl IntoIterator<Item = Request<T>>) -> Vec<Event> {
    let (mut pipe, mut output) = service(router, ServerOptions::new()).stream(NOW, Peer::local()).unwrap();
    let (mut client, mut jobs, mut events) = (Client::over_stream(Config::new()), Vec::new(), Vec::new());
    let pieces = |mut bytes: Bytes| {
        std::iter::from_fn(move || (!bytes.is_empty()).then(|| bytes.split_to(bytes.len().min(1024))))
    };
    for request in requests {
        client.call(NOW, request).unwrap();
    }
    while !client.is_idle() {
        for piece in std::iter::from_fn(|| client.poll_transmit()).flat_map(pieces) {
            pipe.handle_input(piece);
            while let Poll::Ready(StreamStep::Run(job)) = pipe.poll(NOW, &mut task()) {
                jobs.push(job);
            }
        }
        // The newest first, which is the worst order for a queue.
        jobs.reverse();
        jobs.retain_mut(advance);
        while let Poll::Ready(Some(lines)) = output.poll_transmit(&mut task()) {
            pieces(lines).for_each(|piece| client.handle_input(NOW, piece));
            events.extend(std::iter::from_fn(|| client.poll_event()));
        }
    }
    events
}

fn result<T: From<Object>>(mut events: Vec<Event>) -> T {
    let Some(Event::Finished(_, result)) = events.pop() else { panic!("the call did not finish") };
    result.unwrap().into()
}

fn message(bytes: usize) {
    let router = Router::new().tool_with(Tool::new("t"), |all: Object, _| {
        Ok(all.get("text").ok_or("no text")?.decode::<String>()?)
    });
    let request = Request::call_tool("t", Object::new().with("text", "x".repeat(bytes)));
    assert_eq!(result::<CallToolResult>(converse(router, [request])).text().len(), bytes);
}

fn events(events: usize) {
    let router = Router::new().tool_with(Tool::new("t"), move |(), cx: Context| {
        (0..events).for_each(|step| cx.progress(Progress::new(step as f64)));
        Ok("")
    });
    assert_eq!(converse(router, [Request::call_tool("t", ()).with_progress()]).len(), events + 1);
}

fn tools(tools: usize) {
    let add = |router: Router, number| router.tool_with(Tool::new(format!("t{number}")), |(), _| Ok(""));
    let router = (0..tools).fold(Router::new(), add).with_page_size(100);
    assert_eq!(result::<ListToolsResult>(converse(router, [Request::list_tools()])).tools().len(), tools);
}

fn calls(calls: usize) {
    let router =
        Router::new().tool_with(Tool::new("t"), |(), _| {
            let mut has_waited = false;
            poll_fn(move |_| {
                if std::mem::replace(&mut has_waited, true) { Poll::Ready(Ok("")) } else { Poll::Pending }
            })
        });
    let events = converse(router, (0..calls).map(|_| Request::call_tool("t", ())));
    assert_eq!(events.iter().filter(|event| matches!(event, Event::Finished(_, Ok(_)))).count(), calls);
}

fn sessions(sessions: usize) {
    let service = service(Router::new(), ServerOptions::new());
    for _ in 0..sessions {
        let mut exchange = exchange(&service, NOW, "POST", &[]);
        exchange.handle_body(NOW, INITIALIZE);
        exchange.handle_body_end(NOW);
        let Poll::Ready(HttpStep::Respond(response)) = exchange.poll(NOW, &mut task()) else {
            panic!("no response")
        };
        assert_eq!(response.into_parts().0.status(), 200);
    }
    service.timer().handle_timeout(NOW + Duration::from_secs(1800));
}

/// Polls a job and those that follow it, and says whether one of them waits.
pub fn advance(job: &mut Job) -> bool {
    loop {
        match Pin::new(&mut *job).poll(&mut task()) {
            Poll::Ready(Some(next)) => *job = next,
            polled => return polled.is_pending(),
        }
    }
}
