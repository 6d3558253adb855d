//! No foreign code runs under the client's lock: each piece here calls back into the client, which would
//! otherwise deadlock.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::task::{Context, Wake, Waker};

use mcp_driver::http::{ExchangeEnd, HttpClient, HttpRequest, ResponseSink};
use mcp_driver::process::{Launcher, Process};
use mcp_driver::{BoxFuture, Channel, Client, Command, Error, Instant, Request, Runtime, json};
use mcp_tests::scripted::PATIENCE;
use mcp_transport_blocking::plug_ins::{ThreadRuntime, block_on};
use serde_json::Value;
use tracing::span::{Attributes, Id, Record};

/// As many as the default limit allows.
const PAGES: u64 = 1000;

/// Every kind of foreign code at once. It notes where it was called from.
#[derive(Clone, Default)]
struct Nosy {
    client: Arc<OnceLock<Client>>,
    places: Arc<Mutex<BTreeSet<String>>>,
    runtime: ThreadRuntime,
    held: Arc<Mutex<Vec<ResponseSink>>>,
}

impl Nosy {
    fn call_back(&self, place: &str) {
        if let Some(client) = self.client.get() {
            client.server();
            self.places.lock().unwrap().insert(place.into());
        }
    }

    /// Runs a test on a thread of its own, and gives the places that called back.
    fn run(test: fn(&Self)) -> BTreeSet<String> {
        let (nosy, (report, ended)) = (Self::default(), mpsc::channel());
        std::thread::spawn(move || {
            tracing::subscriber::with_default(nosy.clone(), || test(&nosy));
            report.send(nosy.places.lock().unwrap().clone())
        });
        ended.recv_timeout(PATIENCE).expect("it deadlocked or panicked")
    }
}

impl Runtime for Nosy {
    fn now(&self) -> Instant {
        self.call_back("now");
        self.runtime.now()
    }
    fn sleep_until(&self, at: Instant) -> BoxFuture {
        self.call_back("sleep_until");
        self.runtime.sleep_until(at)
    }
    fn spawn(&self, task: BoxFuture) -> Result<(), Error> {
        self.call_back("spawn");
        self.runtime.spawn(task)
    }
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) -> Result<(), Error> {
        self.runtime.spawn_blocking(work)
    }
}

/// It answers before it returns, but holds a call of a tool.
impl HttpClient for Nosy {
    fn start(&self, request: HttpRequest, response: ResponseSink) {
        self.call_back("start");
        let message: Value = serde_json::from_slice(request.body()).unwrap();
        let page = message["params"]["cursor"].as_str().map_or(1, |cursor| cursor.parse().unwrap());
        let result = match message["method"].as_str().unwrap() {
            "server/discover" => json!({ "supportedVersions": ["2026-07-28"], "capabilities": {} }),
            "tools/list" => {
                let next = (page < PAGES).then(|| (page + 1).to_string());
                json!({ "tools": [{ "name": format!("tool{page}") }], "nextCursor": next })
            }
            _ => {
                let nosy = self.clone();
                response.on_abort(move || nosy.call_back("on_abort"));
                return self.held.lock().unwrap().push(response);
            }
        };
        let headers = [("content-type", &b"application/json"[..])].into_iter();
        response.head(200, headers.inspect(|_| self.call_back("headers")));
        response.body(json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }).to_string());
        response.end(ExchangeEnd::Complete);
    }
}

struct NosyProcess(Nosy, Channel);

impl Launcher for Nosy {
    fn launch(&self, _: &Command, channel: Channel) -> Result<Box<dyn Process>, Error> {
        self.call_back("launch");
        channel.handle_input("this line causes a warning\n");
        channel.handle_stderr(b"and this one is logged\n");
        Ok(Box::new(NosyProcess(self.clone(), channel)))
    }
}

impl Process for NosyProcess {
    fn terminate(&self) {
        self.0.call_back("terminate");
    }
    fn kill(&self) {
        self.0.call_back("kill");
        self.1.handle_disconnect(mcp_driver::errors::ended());
    }
}

struct NosyWaker(Nosy);

impl Wake for NosyWaker {
    fn wake(self: Arc<Self>) {
        self.0.call_back("wake");
    }
}

impl Drop for NosyWaker {
    fn drop(&mut self) {
        self.0.call_back("drop of a waker");
    }
}

impl tracing::Subscriber for Nosy {
    fn enabled(&self, metadata: &tracing::Metadata<'_>) -> bool {
        self.call_back("enabled");
        metadata.is_event() || metadata.is_span()
    }
    fn event(&self, event: &tracing::Event<'_>) {
        self.call_back(event.metadata().target());
    }
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        self.call_back("new_span");
        Id::from_u64(1)
    }
    fn clone_span(&self, id: &Id) -> Id {
        self.call_back("clone_span");
        id.clone()
    }
    fn try_close(&self, _: Id) -> bool {
        self.call_back("try_close");
        true
    }
    fn record(&self, _: &Id, _: &Record<'_>) {
        self.call_back("record");
    }
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn plug_ins_wakers_and_logs_may_call_the_client() {
    // While there is only one subscriber, `tracing` lets whichever thread first meets a log statement decide for all
    // threads whether it is wanted.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let on_http = Nosy::run(|nosy| {
        let build =
            || Client::builder().http_client(nosy.clone()).build(nosy.clone(), "http://server.test").unwrap();
        let client = nosy.client.get_or_init(build);
        // Each page's exchange starts inside the one before, which must not overflow the stack.
        assert_eq!(block_on(client.list_tools()).unwrap().len() as u64, PAGES);
        let mut call = client.start(Request::call_tool("held", ())).unwrap();
        for _ in 0..2 {
            let waker = Waker::from(Arc::new(NosyWaker(nosy.clone())));
            assert!(std::pin::Pin::new(&mut call).poll(&mut Context::from_waker(&waker)).is_pending());
        }
        call.canceller().cancel();
        block_on(client.close());
    });
    let on_pipes = Nosy::run(|nosy| {
        let build =
            || Client::builder().launcher(nosy.clone()).build(nosy.clone(), Command::new("any")).unwrap();
        let client = nosy.client.get_or_init(build);
        let _connecting = client.start(Request::connect()).unwrap();
        block_on(client.close_within(std::time::Duration::from_millis(500)));
    });
    let places: Vec<_> = on_http.union(&on_pipes).collect();
    let expected = "now, sleep_until, spawn, start, headers, on_abort, wake, drop of a waker, launch, kill, mcp, mcp::wire, mcp::stderr, \
        mcp::client, new_span, record, try_close";
    for place in expected.split(", ") {
        assert!(places.iter().any(|seen| *seen == place), "{place} is not among {places:?}");
    }
}
