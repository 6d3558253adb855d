//! The checks of an HTTP client.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::server::Server;
use super::{Checks, Duty, Outcome, Report, config, require, wait};
use crate::http::{HttpRequest, Network};
use crate::model::CallToolResult;
use crate::{Client, Delivery, Endpoint, Error, ErrorKind, HttpClient, Request, ResponseSink, Runtime, json};

type Check = fn(&Trial) -> Outcome;

const CHECKS: [(Duty, Check); 9] = [
    (Duty::PassOnUnchanged, passes_on_unchanged),
    (Duty::SendOnce, sends_once),
    (Duty::FollowNoRedirect, follows_no_redirect),
    (Duty::HangUpOnAbort, hangs_up_on_abort),
    (Duty::ReportWhatWasSent, reports_what_was_sent),
    (Duty::ReportEveryStatus, reports_every_status),
    (Duty::StreamTheBody, streams_the_body),
    (Duty::RunSideBySide, runs_side_by_side),
    (Duty::ReportTheEnd, reports_the_end),
];

/// Checks an [`HttpClient`] on plain HTTP/1.1. It is cloned and configured on this thread, as for a client.
pub fn check_http_client(runtime: impl Runtime + Clone, http: impl HttpClient + Clone) -> Result<(), Report> {
    let mut checks = Checks::default();
    let trial = |adjust: &dyn Fn(Endpoint) -> Endpoint| Trial::new(runtime.clone(), http.clone(), adjust);
    for (duty, check) in CHECKS {
        let trial = trial(&|endpoint| endpoint.with_header("X-Test", "kept"));
        checks.start(duty, move || check(&trial?));
    }

    // With each of these settings, nothing may reach the server directly.
    let proxy = Server::start();
    let proxy_url = proxy.as_ref().map(Server::url).unwrap_or_default();
    for (setting, trial) in [
        ("resolver", trial(&|it| it.with_resolver(|_, _| Err(io::Error::other("off limits"))))),
        ("proxy", trial(&|it| it.with_proxy(&proxy_url))),
        ("Unix socket", trial(&|it| it.with_unix_socket("no-such-socket"))),
    ] {
        checks.start(Duty::HonourNetworkSettings, move || {
            let Ok(trial) = trial else { return Ok(()) };
            let _fails = wait(trial.client.send(Request::connect()));
            require(trial.server.seen().connections == 0, format!("it went around the endpoint's {setting}"))
        });
    }
    checks.finish()
}

/// A client on the plug-in, with a server of its own.
struct Trial {
    client: Client,
    server: Server,
    /// The calls that the plug-in was asked to send. The client itself may send one again.
    calls_started: Arc<AtomicUsize>,
}

#[derive(Clone)]
struct Counting<H>(H, Arc<AtomicUsize>);

impl Trial {
    fn new(
        runtime: impl Runtime,
        http: impl HttpClient + Clone,
        adjust: &dyn Fn(Endpoint) -> Endpoint,
    ) -> Result<Self, crate::Cause> {
        let (server, calls_started) = (Server::start()?, Arc::new(AtomicUsize::new(0)));
        let builder = Client::builder().config(config()).http_client(Counting(http, calls_started.clone()));
        let client = builder.build(runtime, adjust(Endpoint::new(&server.url())))?;
        Ok(Self { client, server, calls_started })
    }

    /// Calls through `run_inline`, where `Client::start` goes through `start`.
    fn call(&self, tool: &str, arguments: impl serde::Serialize) -> Result<CallToolResult, Error> {
        wait(self.client.send(Request::connect()))?;
        wait(self.client.start_inline(Request::call_tool(tool, arguments))?)
    }

    fn failure_of(&self, tool: &str, arguments: impl serde::Serialize) -> Result<Error, String> {
        self.call(tool, arguments)
            .err()
            .ok_or_else(|| format!("a call that the server answers with {tool:?} succeeded"))
    }
}

impl<H: HttpClient> HttpClient for Counting<H> {
    fn start(&self, request: HttpRequest, response: ResponseSink) {
        self.count(&request);
        self.0.start(request, response);
    }

    fn run_inline(&self, request: HttpRequest, response: ResponseSink) {
        self.count(&request);
        self.0.run_inline(request, response);
    }

    fn configure(&mut self, network: &Network) -> Result<(), Error> {
        self.0.configure(network)
    }
}

impl<H> Counting<H> {
    fn count(&self, request: &HttpRequest) {
        if request.headers().get("mcp-method") == Some("tools/call") {
            self.1.fetch_add(1, Ordering::Relaxed);
        }
    }
}

fn passes_on_unchanged(trial: &Trial) -> Outcome {
    let text = "é".repeat(100_000);
    let result = trial.call("echo", json!({ "text": text }))?;
    let echoed = result.text();
    require(echoed.starts_with("kept identity "), "it drops a header, or changes Accept-Encoding")?;
    require(echoed.ends_with(&text), "it changes a body")
}

fn sends_once(trial: &Trial) -> Outcome {
    // Libraries tend to retry on a connection that they have used before, and after these statuses.
    for (tool, code) in [("drop", ""), ("status", "429"), ("status", "503")] {
        trial.call("echo", ())?;
        trial.failure_of(tool, json!({ "code": code }))?;
    }
    let (started, seen) = (trial.calls_started.load(Ordering::Relaxed), trial.server.seen().calls);
    require(seen <= started, format!("it was given {started} calls to send, and the server got {seen}"))
}

fn follows_no_redirect(trial: &Trial) -> Outcome {
    let elsewhere = Server::start()?;
    for code in ["301", "302", "303", "307", "308"] {
        let _refused = trial.call("status", json!({ "code": code, "location": elsewhere.url() }));
        require(elsewhere.seen().connections == 0, format!("it followed HTTP {code} to another origin"))?;
    }
    Ok(())
}

fn hangs_up_on_abort(trial: &Trial) -> Outcome {
    for (count, tool, when) in [(1, "silence", "before the response"), (2, "progress", "during the body")] {
        let mut call = trial.client.start(Request::call_tool(tool, ()).with_progress())?;
        require(trial.server.wait_until(|seen| seen.calls >= count), "the request never came")?;
        if tool == "progress" {
            wait(call.progress());
        }
        drop(call);
        let has_hung_up = trial.server.wait_until(|seen| seen.hang_ups >= count);
        require(has_hung_up, format!("the connection stayed open after an abort {when}"))?;
    }
    Ok(())
}

fn reports_what_was_sent(trial: &Trial) -> Outcome {
    let error = trial.failure_of("drop", ())?;
    let is_sent_once = trial.calls_started.load(Ordering::Relaxed) == 1;
    require(
        is_sent_once && error.delivery() == Delivery::MaybeRan,
        "it said NotSent of a request that the server read",
    )?;
    let error = trial.failure_of("cut", ())?;
    require(error.kind() != ErrorKind::Protocol, "it said Complete of a response that was cut short")
}

fn reports_every_status(trial: &Trial) -> Outcome {
    for code in [400, 403, 500] {
        let error = trial.failure_of("status", json!({ "code": code.to_string() }))?;
        require(error.status() == Some(code), format!("HTTP {code} became: {error}"))?;
    }
    Ok(())
}

fn streams_the_body(trial: &Trial) -> Outcome {
    let mut call = trial.client.start(Request::call_tool("progress", ()).with_progress())?;
    require(wait(call.progress()).is_some(), "an event did not arrive while its stream stayed open")
}

fn runs_side_by_side(trial: &Trial) -> Outcome {
    wait(trial.client.send(Request::connect()))?;
    let _open = trial.client.start(Request::call_tool("silence", ()).with_timeout(super::TIMEOUT * 3))?;
    require(trial.server.wait_until(|seen| seen.calls > 0), "the request never came")?;
    trial.call("echo", ()).map_err(|error| format!("a call beside an open one failed: {error}"))?;
    require(trial.server.seen().hang_ups == 0, "a call waited until the one before it had ended")
}

fn reports_the_end(trial: &Trial) -> Outcome {
    let error = trial.failure_of("drop", ())?;
    require(error.kind() != ErrorKind::Timeout, "a connection that closed was not reported")
}
