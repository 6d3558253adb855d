//! What a client can make a server hold. The soak tries the limits on connections, which are the drivers'.

use std::future::pending;
use std::task::Poll;
use std::time::Duration;

use mcp_proto::model::{Notification, Resource, Tool};
use mcp_proto::server::service::{EventStream, HttpExchange, HttpStep, Job, Peer, Service, StreamStep};
use mcp_proto::server::{Context, Failure, Limits, Notifier, Router, ServerOptions};
use mcp_proto::{Bytes, Instant, Object};
use mcp_simulation::workloads::{INITIALIZE, exchange, service, task};

use crate::{MIB, capped, nested};

const META: &str = r#""_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}"#;

struct Scene {
    service: Service,
    notifier: Notifier,
    now: Instant,
    jobs: Vec<Job>,
    session: String,
}

struct Response {
    status: u16,
    text: String,
    events: Option<EventStream>,
}

fn call(tool: &str, arguments: &str) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}}}}}"#
    )
}

impl Scene {
    /// A server, and a session on it.
    fn new(limits: Limits) -> Self {
        let notifier = Notifier::new();
        let router = Router::new()
            .tool_with(Tool::new("quick"), |(), _| Ok("done"))
            .tool_with(Tool::new("hang"), async |(), _| pending::<Result<String, Failure>>().await)
            .tool_with(Tool::new("ask"), |arguments: Object, cx: Context| {
                let rounds: usize = arguments.get("rounds").ok_or("no rounds")?.decode()?;
                (0..rounds).try_for_each(|round| cx.roots(&round.to_string()).map(drop)).map(|()| "done")
            })
            .resource(Resource::new("r://", "r"), |_| Ok(""))
            .with_notifier(notifier.clone());
        let service = service(router, ServerOptions::new().with_limits(limits));
        let mut scene =
            Self { service, notifier, now: Instant::ZERO, jobs: Vec::new(), session: String::new() };
        scene.post(INITIALIZE);
        scene
    }

    fn start(&self, method: &str, headers: &[(&str, &str)]) -> HttpExchange {
        exchange(&self.service, self.now, method, &[headers, &[("mcp-session-id", &self.session)]].concat())
    }

    fn post(&mut self, body: &str) -> Response {
        self.send("POST", &[], body)
    }

    fn send(&mut self, method: &str, headers: &[(&str, &str)], body: &str) -> Response {
        let mut exchange = self.start(method, headers);
        exchange.handle_body(self.now, Bytes::copy_from_slice(body.as_bytes()));
        exchange.handle_body_end(self.now);
        self.finish(exchange)
    }

    fn finish(&mut self, mut exchange: HttpExchange) -> Response {
        let mut now = self.now;
        loop {
            match exchange.poll(now, &mut task()) {
                Poll::Ready(HttpStep::Run(mut job)) => {
                    if mcp_simulation::workloads::advance(&mut job) {
                        self.jobs.push(job);
                    }
                }
                Poll::Ready(HttpStep::Respond(response)) => {
                    let (head, body) = response.into_parts();
                    head.headers().get("mcp-session-id").into_iter().for_each(|id| self.session = id.into());
                    return Response {
                        status: head.status(),
                        text: String::from_utf8_lossy(&body).into(),
                        events: None,
                    };
                }
                Poll::Ready(HttpStep::Stream(_, events)) => {
                    return Response { status: 200, text: String::new(), events: Some(events) };
                }
                Poll::Ready(HttpStep::ReadBody) | Poll::Pending => now = exchange.deadline(),
            }
        }
    }

    fn wait(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        self.service.timer().handle_timeout(self.now);
    }

    fn listen(&mut self) -> Response {
        let params = format!(r#"{{"notifications":{{"toolsListChanged":true}},{META}}}"#);
        let headers = [("mcp-protocol-version", "2026-07-28"), ("mcp-method", "subscriptions/listen")];
        self.send(
            "POST",
            &headers,
            &format!(r#"{{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen","params":{params}}}"#),
        )
    }
}

impl Response {
    /// The body, or what the stream has to say now.
    fn read(&mut self) -> String {
        while let Some(Poll::Ready(Some(bytes))) =
            self.events.as_mut().map(|it| it.poll_next(Instant::ZERO, &mut task()))
        {
            self.text += &String::from_utf8_lossy(&bytes);
        }
        std::mem::take(&mut self.text)
    }

    #[track_caller]
    fn assert(mut self, status: u16, words: &str) {
        let text = self.read();
        assert!(self.status == status && text.contains(words), "{}: {text}", self.status);
    }
}

#[test]
fn message_size() {
    capped(3 * MIB, || {
        let mut scene = Scene::new(Limits::default().with_message_size(MIB));
        for (size, status, words) in
            [(MIB, 200, "done"), (MIB + 1, 413, "1048576"), (256 * MIB, 413, "1048576")]
        {
            let (mut exchange, body) = (scene.start("POST", &[]), call("quick", "{}"));
            let padding = size - body.len();
            exchange.handle_body(scene.now, body);
            for at in (0..padding).step_by(1024) {
                exchange.handle_body(scene.now, Bytes::from_static(&[b' '; 1024][..1024.min(padding - at)]));
            }
            exchange.handle_body_end(scene.now);
            scene.finish(exchange).assert(status, words);
        }
        scene.send("POST", &[("content-length", "1000000000000")], "").assert(413, "1048576");
    });
}

#[test]
fn depth_and_batch() {
    capped(8 * MIB, || {
        let mut scene = Scene::new(Limits::default());
        for (levels, status, words) in
            [(128, 200, "done"), (129, 400, "128 levels"), (500_000, 400, "128 levels")]
        {
            scene.post(&call("quick", &format!(r#"{{"a":{}}}"#, nested(levels - 3)))).assert(status, words);
        }
        scene.post(&INITIALIZE.replace("2025-11-25", "2025-03-26"));
        for (size, status, words) in
            [(128, 200, "done"), (129, 400, "128 messages"), (12_800, 400, "128 messages")]
        {
            scene.post(&format!("[{}]", vec![call("quick", "{}"); size].join(","))).assert(status, words);
        }
    });
}

#[test]
fn head_size() {
    capped(16 * MIB, || {
        let mut scene = Scene::new(Limits::default());
        for (size, status, words) in
            [(65_000, 200, "done"), (65_536, 431, "65536 bytes"), (4 * MIB, 431, "65536 bytes")]
        {
            scene
                .send("POST", &[("x-padding", &"x".repeat(size))], &call("quick", "{}"))
                .assert(status, words);
        }
    });
}

#[test]
fn calls() {
    capped(4 * MIB, || {
        let mut scene = Scene::new(Limits::default());
        (0..1024).for_each(|_| scene.post(&call("hang", "{}")).assert(200, ""));
        // The limit is the server's, so another session does not get around it.
        scene.post(INITIALIZE);
        (0..10_000).for_each(|_| scene.post(&call("hang", "{}")).assert(429, "1024 calls"));
        scene.jobs.pop();
        scene.post(&call("quick", "{}")).assert(200, "done");
    });
}

#[test]
fn client_state() {
    capped(16 * MIB, || {
        let mut scene = Scene::new(Limits::default());
        for (size, words) in [(65_000, "serverInfo"), (65_536, "65536 bytes"), (2 * MIB, "65536 bytes")] {
            let info = format!(r#""clientInfo":{{"name":"{}"}}"#, "x".repeat(size));
            scene.post(&INITIALIZE.replace(r#""clientInfo":{}"#, &info)).assert(200, words);
        }
    });
    capped(MIB, || {
        let mut scene = Scene::new(Limits::default());
        for number in 0..2000 {
            let request = format!(
                r#"{{"jsonrpc":"2.0","id":1,"method":"resources/subscribe","params":{{"uri":"{number:01000}"}}}}"#
            );
            scene.post(&request).assert(200, if number < 64 { "result" } else { "65536 bytes" });
        }
    });
}

#[test]
fn input_rounds_and_their_timeout() {
    capped(MIB, || {
        let mut scene = Scene::new(Limits::default());
        for (rounds, words) in [(32, "done"), (1_000_000, "32 input rounds")] {
            let mut response = scene.post(&call("ask", &format!(r#"{{"rounds":{rounds}}}"#)));
            let mut text = response.read();
            while let Some((before, _)) = text.split_once(r#","method":"roots/list""#) {
                let id = before.rsplit(':').next().unwrap();
                scene
                    .post(&format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"roots":[]}}}}"#))
                    .assert(202, "");
                text = response.read();
            }
            assert!(text.contains(words), "{text}");
        }

        let mut response = scene.post(&call("ask", r#"{"rounds":1}"#));
        scene.wait(599);
        assert!(!response.read().contains("time limit"));
        scene.wait(1);
        response.assert(200, "time limit");
        assert!(scene.service.is_idle());
    });
}

#[test]
fn sessions_and_their_timeout() {
    capped(2 * MIB, || {
        let mut scene = Scene::new(Limits::default().with_sessions(500));
        (1..500).for_each(|_| scene.post(INITIALIZE).assert(200, "serverInfo"));
        (0..5000).for_each(|_| scene.post(INITIALIZE).assert(429, "500 sessions"));
        scene.wait(1799);
        scene.post(&call("quick", "{}")).assert(200, "done");
        scene.wait(1800);
        scene.post(&call("quick", "{}")).assert(404, "expired");
        (0..500).for_each(|_| scene.post(INITIALIZE).assert(200, "serverInfo"));
    });
}

#[test]
fn listeners() {
    capped(2 * MIB, || {
        let mut scene = Scene::new(Limits::default().with_listeners(500));
        for _ in 0..2 {
            let open: Vec<_> = (0..500).map(|_| scene.listen()).collect();
            (0..2500).for_each(|_| scene.listen().assert(429, "500 subscription streams"));
            open.into_iter().for_each(|response| response.assert(200, "acknowledged"));
        }
    });
}

#[test]
fn backlog() {
    capped(MIB, || {
        let mut scene = Scene::new(Limits::default().with_backlog(64 << 10));
        let mut response = scene.listen();
        for (sent, heard) in [(450, 450..=450), (45_000, 450..=600), (1, 1..=1)] {
            (0..sent).for_each(|_| scene.notifier.notify(Notification::tools_changed()));
            let count = response.read().matches("tools/list_changed").count();
            assert!(heard.contains(&count), "{count} of {sent} were heard");
        }

        // A byte stream drops no reply, and stops reading instead.
        let (mut pipe, _unread) = scene.service.stream(scene.now, Peer::local()).unwrap();
        let reads = (0..1_000_000).take_while(|_| {
            pipe.handle_input(Bytes::from_static(b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n"));
            pipe.poll(scene.now, &mut task()).is_ready()
        });
        assert!((1000..2000).contains(&reads.count()));
    });
}

#[test]
fn streams_kept_for_resumption() {
    capped(MIB, || {
        let mut scene = Scene::new(Limits::default());
        let abandon = |scene: &mut Scene| {
            let opening = scene.post(&call("hang", "{}")).read();
            scene.jobs.clear();
            String::from(opening.lines().find_map(|line| line.strip_prefix("id: ")).unwrap())
        };
        let resume = |scene: &mut Scene, id: &str| scene.send("GET", &[("last-event-id", id)], "");
        let oldest = abandon(&mut scene);
        let newest = (0..5000).map(|_| abandon(&mut scene)).last().unwrap();
        resume(&mut scene, &oldest).assert(410, "nothing is kept");
        scene.wait(299);
        resume(&mut scene, &newest).assert(200, "dropped the call");
        scene.wait(1);
        resume(&mut scene, &newest).assert(410, "nothing is kept");
    });
}

#[test]
fn io_and_exit_timeouts() {
    capped(MIB, || {
        let mut scene = Scene::new(Limits::default());
        // A byte a second never leaves the server waiting for long, and is too slow all the same.
        let mut exchange = scene.start("POST", &[]);
        for _ in 0..30 {
            assert!(matches!(exchange.poll(scene.now, &mut task()), Poll::Ready(HttpStep::ReadBody)));
            exchange.handle_body(scene.now, " ");
            scene.wait(1);
        }
        assert_eq!(exchange.deadline(), scene.now);
        scene.finish(exchange).assert(408, "30s");

        let (mut pipe, mut output) = scene.service.stream(scene.now, Peer::local()).unwrap();
        pipe.handle_input(format!("{INITIALIZE}\n{}\n", call("hang", "{}")));
        pipe.handle_input_end();
        while let Poll::Ready(StreamStep::Run(job)) = pipe.poll(scene.now, &mut task()) {
            scene.jobs.push(job);
        }
        for (seconds, has_ended) in [(4, false), (1, true)] {
            scene.wait(seconds);
            while let Poll::Ready(Some(_)) = output.poll_transmit(&mut task()) {}
            assert_eq!(output.poll_transmit(&mut task()).is_ready(), has_ended);
        }
    });
}
