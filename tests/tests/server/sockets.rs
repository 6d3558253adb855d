//! What only a driver can get right: HTTP/1.1, hang-ups, slow peers and shutdown.

use std::future::pending;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use mcp_proto::json;
use mcp_proto::model::Progress;
use mcp_proto::server::{Failure, HttpResponse, Limits, Replies, Router, ServerOptions};

use crate::drivers::{Driver, PATIENCE, Running, on_both_drivers};
use crate::raw::{Raw, call, call_parts, head, post};

on_both_drivers! {
    a_connection_serves_many_requests_in_any_framing,
    the_body_is_asked_for_only_when_it_is_wanted,
    a_refusal_reaches_a_client_that_keeps_sending,
    broken_http_is_refused_and_harms_nobody,
    the_host_is_that_of_an_absolute_target,
    a_route_may_close_its_connection,
    an_http_1_0_client_gets_a_stream_that_ends_with_the_connection,
    a_blocking_handler_streams_progress_and_holds_up_nobody,
    a_quiet_call_gets_heartbeats,
    hanging_up_cancels_a_stateless_call,
    a_sessions_call_outlives_its_connection,
    slow_senders_are_cut_off,
    slow_readers_are_cut_off,
    a_stalled_reader_is_let_go_after_one_timeout,
    shutdown_lets_calls_finish,
    shutdown_keeps_its_deadline,
    dropping_the_listener_stops_the_server,
    connections_are_limited,
    stdio_survives_bad_lines_and_answers_before_it_exits,
    stdio_ends_when_its_output_is_closed,
}

const SHORT: Duration = Duration::from_millis(300);

/// A server, and the means to watch and to release its handlers.
struct Stage {
    server: Running,
    /// Hears `started` and `stopped` from the handlers that wait to be cancelled.
    news: mpsc::Receiver<&'static str>,
    gate: Arc<Barrier>,
}

struct OnDrop(mpsc::Sender<&'static str>);

impl OnDrop {
    fn new(news: &mpsc::Sender<&'static str>) -> Self {
        news.send("started").unwrap();
        Self(news.clone())
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        _ = self.0.send("stopped");
    }
}

impl Stage {
    fn new(driver: Driver, options: ServerOptions) -> Self {
        let ((sender, news), gate) = (mpsc::channel(), Arc::new(Barrier::new(2)));
        type News = mpsc::Sender<&'static str>;
        let router = Router::new()
            .with_state(sender)
            .with_state(Arc::clone(&gate))
            .tool("quick", "", |(), _| Ok("quickly"))
            .tool("large", "", |(), _| Ok("x".repeat(24 << 20)))
            .tool("panic", "", |(), _| -> Result<(), Failure> { panic!("on purpose") })
            .tool("gate", "", |(), cx| {
                cx.progress(Progress::new(1.0));
                cx.state::<Arc<Barrier>>()?.wait();
                Ok("let through")
            })
            .tool("async", "", async |(), cx| {
                let _watch = OnDrop::new(cx.state::<News>()?);
                pending::<Result<(), Failure>>().await
            })
            .tool("plain", "", |(), cx| {
                let _watch = OnDrop::new(cx.state::<News>()?);
                while !cx.is_cancelled() {
                    thread::sleep(Duration::from_millis(1));
                }
                Ok(())
            })
            .tool("flood", "", |(), cx| {
                let _watch = OnDrop::new(cx.state::<News>()?);
                for step in (0..).take_while(|_| !cx.is_cancelled()) {
                    cx.progress(Progress::new(step.into()).with_message("x".repeat(64 << 10)));
                    thread::sleep(Duration::from_millis(1));
                }
                Ok(())
            });
        Self { server: driver.serve(router, options), news, gate }
    }

    fn send(&self, bytes: impl AsRef<[u8]>) -> Raw {
        Raw::send(self.server.address(), bytes)
    }

    fn expect(&self, news: &str) {
        assert_eq!(self.news.recv_timeout(PATIENCE).unwrap(), news);
    }

    fn assert_serves(&self) {
        assert_quick(self.send(call("quick")).response());
    }

    /// The header that names a new session.
    fn open_session(&self) -> String {
        let params = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "", "version": "" } });
        let request = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params });
        let head = self.send(post("", &request.to_string())).head();
        format!("Mcp-Session-Id: {}\r\n", head.headers().get("mcp-session-id").unwrap())
    }
}

#[track_caller]
fn assert_quick((status, body): (u16, String)) {
    assert!(status == 200 && body.contains("quickly"), "{status} {body}");
}

fn get(path: &str, headers: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n")
}

fn impatient() -> ServerOptions {
    ServerOptions::new().with_limits(Limits::new().with_io_timeout(SHORT))
}

fn a_connection_serves_many_requests_in_any_framing(driver: Driver) {
    let stage =
        Stage::new(driver, ServerOptions::new().with_route("/healthz", |_| HttpResponse::text(200, "ok")));
    let (headers, body) = call_parts("quick");
    let chunks: String = body.chars().map(|letter| format!("1\r\n{letter}\r\n")).collect();
    let chunked = format!("{}Transfer-Encoding: chunked\r\n\r\n{chunks}0\r\n\r\n", head(&headers));
    let mut raw =
        stage.send([call("quick"), chunked, call("panic"), get("/healthz", ""), call("quick")].concat());
    assert_quick(raw.response());
    assert_quick(raw.response());
    assert!(raw.response().1.contains("panicked"));
    assert_eq!(raw.response(), (200, "ok".into()));
    assert_quick(raw.response());

    raw.write("HEAD /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    let mut last = String::new();
    raw.socket.read_to_string(&mut last).unwrap();
    assert!(
        last.contains("content-length: 2\r\n") && last.contains("date: ") && last.ends_with("\r\n\r\n"),
        "{last}"
    );
}

fn the_body_is_asked_for_only_when_it_is_wanted(driver: Driver) {
    let stage = Stage::new(driver, ServerOptions::new());
    let (headers, body) = call_parts("quick");
    let announce =
        |length| format!("{}Expect: 100-continue\r\nContent-Length: {length}\r\n\r\n", head(&headers));
    let status_line = |raw: &mut Raw| {
        let mut line = [0; 25];
        raw.socket.read_exact(&mut line).unwrap();
        String::from_utf8(line.into()).unwrap()
    };
    let mut raw = stage.send(announce(body.len()));
    assert_eq!(status_line(&mut raw), "HTTP/1.1 100 Continue\r\n\r\n");
    raw.write(&body);
    assert_quick(raw.response());
    assert!(status_line(&mut stage.send(announce((16 << 20) + 1))).starts_with("HTTP/1.1 413"));
}

fn a_refusal_reaches_a_client_that_keeps_sending(driver: Driver) {
    let stage = Stage::new(driver, ServerOptions::new().with_limits(Limits::new().with_message_size(1000)));
    let body = " ".repeat(8 << 20);
    let chunked = format!("{}Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{body}", head(""), body.len());
    for (request, status) in
        [(post("", &body), 413), (chunked, 413), (get("/mcp", &format!("A: {body}\r\n")), 431)]
    {
        assert_eq!(stage.send(request).head().status(), status);
    }
}

fn broken_http_is_refused_and_harms_nobody(driver: Driver) {
    let stage = Stage::new(driver, ServerOptions::new());
    for request in [
        "\u{16}\u{3}\u{1} not HTTP at all\r\n\r\n".into(),
        head("Content-Length: 1\r\nContent-Length: 2\r\n\r\n"),
        head("Transfer-Encoding: chunked\r\n\r\nzz\r\n"),
    ] {
        let mut raw = stage.send(request);
        assert_eq!(raw.head().status(), 400);
        raw.closed();
    }
    drop(stage.send(head("Content-Length: 100\r\n\r\n{")));
    stage.assert_serves();
}

fn the_host_is_that_of_an_absolute_target(driver: Driver) {
    let stage = Stage::new(driver, ServerOptions::new());
    let to = |host: &str| call("quick").replacen("/mcp", &format!("http://{host}/mcp"), 1);
    assert_quick(stage.send(to("localhost").replace("Host: localhost", "Host: other.test")).response());
    assert_eq!(stage.send(to("other.test")).head().status(), 403);
    assert_eq!(stage.send(to("localhost").replace("Host: localhost\r\n", "")).head().status(), 400);
}

fn a_route_may_close_its_connection(driver: Driver) {
    let last = |_: &_| HttpResponse::text(200, "bye").with_header("connection", "close");
    let limits = Limits::new().with_io_timeout(PATIENCE * 2);
    let stage = Stage::new(driver, ServerOptions::new().with_route("/last", last).with_limits(limits));
    let mut raw = stage.send("GET /last HTTP/1.1\r\nHost: localhost\r\n\r\n");
    assert_eq!(raw.response(), (200, "bye".into()));
    raw.closed();
}

fn an_http_1_0_client_gets_a_stream_that_ends_with_the_connection(driver: Driver) {
    let stage = Stage::new(driver, ServerOptions::new());
    let mut raw = stage.send(call("gate").replace("HTTP/1.1", "HTTP/1.0"));
    assert_eq!(raw.head().headers().get("transfer-encoding"), None);
    stage.gate.wait();
    assert!(raw.rest().contains("let through"));
}

fn a_blocking_handler_streams_progress_and_holds_up_nobody(driver: Driver) {
    let stage = Stage::new(driver, ServerOptions::new());
    let mut raw = stage.send(call("gate"));
    assert_eq!(raw.head().headers().get("x-accel-buffering"), Some("no"));
    raw.until("notifications/progress");
    stage.assert_serves();
    stage.gate.wait();
    assert!(raw.rest().contains("let through"));
    raw.write(call("quick"));
    assert_quick(raw.response());
}

fn a_quiet_call_gets_heartbeats(driver: Driver) {
    // The call outlasts the time limit on peers, which is not for handlers.
    let options = ServerOptions::new().with_limits(Limits::new().with_io_timeout(Duration::from_secs(2)));
    let stage = Stage::new(driver, options.with_heartbeat(Duration::from_secs(3)));
    let mut raw = stage.send(call("plain"));
    assert_eq!(raw.head().headers().get("content-type"), Some("text/event-stream"));
    raw.until(": keep-alive\n: keep-alive\n");
}

fn hanging_up_cancels_a_stateless_call(driver: Driver) {
    let stage = Stage::new(driver, ServerOptions::new());
    for tool in ["async", "plain"] {
        for (accept, waits_for_head) in [("application/json", false), ("text/event-stream", true)] {
            let (headers, body) = call_parts(tool);
            let mut raw = stage.send(post(&format!("{headers}Accept: {accept}\r\n"), &body));
            stage.expect("started");
            if waits_for_head {
                raw.head();
            }
            drop(raw);
            stage.expect("stopped");
        }
    }
}

fn a_sessions_call_outlives_its_connection(driver: Driver) {
    let stage = Stage::new(driver, ServerOptions::new());
    let session = stage.open_session();
    let params = json!({ "name": "gate", "_meta": { "progressToken": 1 } });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let mut raw = stage.send(post(&session, &request.to_string()));
    raw.head();
    let events = raw.until("notifications/progress");
    let last = events.lines().rev().find_map(|line| line.strip_prefix("id: ")).unwrap();
    drop(raw);

    let mut resumed = stage.send(get("/mcp", &format!("{session}Last-Event-ID: {last}\r\n")));
    assert_eq!(resumed.head().status(), 200);
    stage.gate.wait();
    let rest = resumed.rest();
    assert!(rest.contains("let through") && !rest.contains("progress"), "{rest}");
}

fn slow_senders_are_cut_off(driver: Driver) {
    let stage = Stage::new(driver, impatient());
    let silent = stage.send("");
    // Each byte comes well within the limit, and the request never does.
    for start in [head("A: "), head("Content-Length: 100000\r\n\r\n")] {
        let mut dripping = stage.send(start);
        let drips = PATIENCE.as_millis() / 20;
        assert!((0..drips).any(|_| {
            thread::sleep(Duration::from_millis(20));
            dripping.socket.write_all(b" ").is_err()
        }));
    }
    silent.closed();
}

fn slow_readers_are_cut_off(driver: Driver) {
    let stage = Stage::new(
        driver,
        ServerOptions::new().with_limits(Limits::new().with_io_timeout(Duration::from_secs(2))),
    );
    let _never_reads = stage.send(call("flood"));
    stage.expect("started");
    stage.assert_serves();
    stage.expect("stopped");
}

fn a_stalled_reader_is_let_go_after_one_timeout(driver: Driver) {
    let timeout = Duration::from_secs(3);
    let options = ServerOptions::new().with_limits(Limits::new().with_io_timeout(timeout));
    let stage = Stage::new(driver, options.with_replies(Replies::Json));
    let mut raw = stage.send(call("large"));
    raw.head();
    // A socket's own timeout starts afresh with each part of a write, which would make three of them.
    thread::sleep(timeout * 5 / 2);
    let mut received = Vec::new();
    _ = raw.socket.read_to_end(&mut received);
    assert!(received.len() < 20 << 20);
}

fn shutdown_lets_calls_finish(driver: Driver) {
    let stage = Stage::new(driver, ServerOptions::new());
    let mut streams =
        [get("/mcp", &stage.open_session()), get("/sse", ""), call("gate")].map(|it| stage.send(it));
    streams.iter_mut().for_each(|raw| assert_eq!(raw.head().status(), 200));
    let [mut session, mut legacy, mut running] = streams;
    let mut idle = stage.send(call("quick"));
    assert_quick(idle.response());

    let (address, Stage { server, gate, .. }) = (stage.server.address(), stage);
    let stopping = thread::spawn(|| server.shutdown(PATIENCE));
    idle.closed();
    session.rest();
    legacy.rest();
    assert!(!stopping.is_finished());
    gate.wait();
    assert!(running.rest().contains("let through"));
    stopping.join().unwrap().unwrap();
    assert!(TcpStream::connect(address).is_err());
}

fn shutdown_keeps_its_deadline(driver: Driver) {
    let stage = Stage::new(driver, ServerOptions::new());
    let calls = ["async", "plain"].map(|tool| stage.send(call(tool)));
    (0..2).for_each(|_| stage.expect("started"));
    assert!(stage.server.shutdown(SHORT).unwrap_err().to_string().contains("calls in flight: 2"));
    calls.into_iter().for_each(Raw::closed);
    (0..2).for_each(|_| assert_eq!(stage.news.recv_timeout(PATIENCE), Ok("stopped")));
}

fn dropping_the_listener_stops_the_server(driver: Driver) {
    let stage = Stage::new(driver, ServerOptions::new());
    let raw = stage.send(call("async"));
    stage.expect("started");
    drop(stage.server);
    raw.closed();
    assert_eq!(stage.news.recv_timeout(PATIENCE), Ok("stopped"));
    // The router holds the other end, so this shows that every thread and task has let go of it.
    assert_eq!(stage.news.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
}

fn connections_are_limited(driver: Driver) {
    let stage = Stage::new(driver, ServerOptions::new().with_limits(Limits::new().with_connections(1)));
    let mut first = stage.send(call("gate"));
    first.head();
    let mut second = stage.send(call("quick"));
    if driver == Driver::Blocking {
        let (status, body) = second.response();
        assert!(status == 503 && body.contains("limit of 1 connections"), "{body}");
        stage.gate.wait();
        first.rest();
        // A connection that only waits makes way for a new one.
        let served = (0..600).any(|_| {
            thread::sleep(Duration::from_millis(100));
            stage.send(call("quick")).head().status() == 200
        });
        assert!(served);
        first.closed();
    } else {
        second.socket.set_read_timeout(Some(SHORT)).unwrap();
        assert!(second.socket.peek(&mut [0]).is_err());
        second.socket.set_read_timeout(Some(PATIENCE)).unwrap();
        drop(first);
        stage.gate.wait();
        assert_quick(second.response());
    }
}

fn stdio_survives_bad_lines_and_answers_before_it_exits(driver: Driver) {
    let mut child =
        Command::new(driver.program()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    // More than may be in flight at once.
    let calls = format!("{}\n", call_parts("test_simple_text").1).repeat(3000);
    let lines = [b"garbage\n\xff\xfe\n".as_slice(), &vec![b'x'; 17 << 20], b"\n", calls.as_bytes()].concat();
    let writing = thread::spawn(move || input.write_all(&lines));
    let output = child.wait_with_output().unwrap();
    writing.join().unwrap().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert_eq!((text.matches("\"error\"").count(), text.matches("simple text").count()), (3, 3000));
    assert!(output.status.success());
}

fn stdio_ends_when_its_output_is_closed(driver: Driver) {
    let mut child =
        Command::new(driver.program()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    drop(child.stdout.take());
    writeln!(input, "{}", call_parts("test_simple_text").1).unwrap();
    let (sender, exited) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait().unwrap()));
    assert!(exited.recv_timeout(PATIENCE).unwrap().success());
}

#[cfg(unix)]
#[test]
fn idle_connections_give_up_their_descriptors() {
    use std::io::{BufRead, BufReader};

    for driver in [Driver::Tokio, Driver::Blocking] {
        let mut server = Command::new("sh")
            .args(["-c", r#"ulimit -n 48 && exec "$0" 127.0.0.1:0"#, driver.program()])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let address = url.trim_start_matches("http://").trim_end_matches("/mcp").parse().unwrap();
        let _idle: Vec<_> = (0..60).map(|_| Raw::send(address, "")).collect();
        let (sender, statuses) = mpsc::channel();
        thread::spawn(move || {
            // The blocking driver refuses a client at once until a connection has been idle for long enough.
            while Raw::send(address, call("test_simple_text")).head().status() == 503 {
                thread::sleep(Duration::from_millis(100));
            }
            sender.send(Raw::send(address, call("test_simple_text")).head().status())
        });
        // After 30 seconds the idle connections would end by themselves.
        let status = statuses.recv_timeout(Duration::from_secs(25));
        server.kill().and_then(|()| server.wait()).unwrap();
        assert_eq!(status, Ok(200), "{driver:?}");
    }
}
