//! Whatever clients send, the server says only valid things, answers no id that it was not asked, serves no
//! foreign origin or other caller's session or task, and keeps nothing once they have gone, however
//! the task store behaves.
//!
//! The input is a script.

#![no_main]

use std::task::Poll;
use std::time::Duration;

use mcp_fuzz::served::{self, Fetch, task};
use mcp_fuzz::store::{HEALTH, Health};
use mcp_fuzz::{assert_valid, cut, number};
use mcp_proto::codec::http1::RequestHead;
use mcp_proto::codec::jsonrpc::Message;
use mcp_proto::model::{Capabilities, Implementation, Notification};
use mcp_proto::server::service::{Job, Peer, Service, StreamInput, StreamOutput, StreamStep};
use mcp_proto::server::{Connection, Event, Identity, Notifier};
use mcp_proto::{Bytes, Instant, Object};

struct Scene {
    service: Service,
    notifier: Notifier,
    now: Instant,
    jobs: Vec<Job>,
    pipe: (StreamInput, StreamOutput),
    /// The machine that firmware uses, fed like the pipe.
    bare: Connection,
    fetches: Vec<Fetch>,
    headers: Vec<(String, Vec<u8>)>,
    /// Only the first caller's session is ever named.
    is_stranger: bool,
    session: Option<String>,
    endpoint: String,
    /// The first caller's latest task. It stands in for `$` in a script.
    task: String,
}

impl Scene {
    fn step(&mut self, letter: u8, operand: Vec<u8>) {
        let operand = operand.split(|&byte| byte == b'$').collect::<Vec<_>>().join(self.task.as_bytes());
        match letter {
            b'<' => {
                cut(&operand).iter().for_each(|piece| self.bare.handle_input(self.now, piece));
                self.pipe.0.handle_input(operand);
            }
            b'h' => {
                let text = String::from_utf8_lossy(&operand);
                let (name, value) = text.split_once(':').unwrap_or((&text, ""));
                self.headers.retain(|(other, _)| other != name);
                self.headers.extend((!value.is_empty()).then(|| (name.into(), value.into())));
            }
            b'P' => self.fetch("POST", "/mcp", operand),
            b'G' => self.fetch("GET", "/mcp", operand),
            b'D' => self.fetch("DELETE", "/mcp", operand),
            b'L' => self.fetch("GET", "/sse", operand),
            b'M' => self.fetch("POST", &self.endpoint.clone(), operand),
            b's' => HEALTH.set(
                [Health::Good, Health::Stalled, Health::LosesRequests, Health::LosesReplies]
                    [number(&operand) % 4],
            ),
            b'u' => self.is_stranger ^= true,
            b'x' => drop(self.fetches.pop()),
            b'n' => self.notifier.notify(Notification::tools_changed()),
            b'q' => self.service.drain(),
            b't' => {
                self.now += Duration::from_secs(number(&operand) as u64);
                served::UNIX_TIME.set((self.now - Instant::ZERO).as_secs());
                self.service.timer().handle_timeout(self.now);
            }
            _ => {}
        }
        self.drain();
    }

    fn fetch(&mut self, method: &str, target: &str, body: Vec<u8>) {
        let session = self.session.iter().map(|id| ("mcp-session-id", id.as_bytes()));
        let headers = session.chain(self.headers.iter().map(|(name, value)| (&**name, &**value)));
        let head = RequestHead::new(method, target, headers);
        let is_foreign = head.headers().get("origin").is_some_and(|origin| origin.ends_with(".example"));
        let is_theft = self.is_stranger && self.session.is_some() && method != "POST" && target == "/mcp";
        let caller = if self.is_stranger { "mallory" } else { "alice" };
        let mut fetch = Fetch::new(&self.service, self.now, head, caller, Bytes::from(body.clone()));
        fetch.poll(self.now, &mut self.jobs);

        let status = fetch.head.as_ref().map(|head| head.status());
        assert!(status != Some(500) && (status >= Some(400) || !(is_foreign || is_theft)), "{status:?}");
        let id = fetch.head.as_ref().and_then(|head| head.headers().get("mcp-session-id"));
        self.session = id.filter(|_| !self.is_stranger).map(String::from).or(self.session.take());
        if let Some(endpoint) = &fetch.endpoint {
            self.endpoint = format!("/{}", String::from_utf8_lossy(endpoint));
        }
        // An id goes back as it came, on the exchange that it came by.
        let body = String::from_utf8_lossy(&body);
        for message in fetch.messages.iter().flat_map(|text| assert_valid(text)) {
            if let Message::Response(_, Ok(result)) = &message
                && let Some(task) = result.get("taskId").and_then(|id| id.to_str())
            {
                match self.is_stranger {
                    true => assert_ne!(task, self.task, "a task was shown to another caller"),
                    false => self.task = task.into(),
                }
            }
            if let Message::Notification(notification) = &message {
                let is_of_task = notification.method() == "notifications/tasks";
                let task = notification.params().get("taskId").and_then(|id| id.to_str());
                let is_theft = self.is_stranger && is_of_task && task.as_deref() == Some(&*self.task);
                assert!(!is_theft, "a task was reported to another caller");
            }
            if let (Message::Response(Some(id), _), "POST") = (message, method) {
                let id = id.as_json().as_text();
                assert!(body.contains(id) || id.contains(['\\', ' ']), "{id} was not asked");
            }
        }
        self.fetches.push(fetch);
    }

    fn drain(&mut self) {
        while let Poll::Ready(StreamStep::Run(job)) = self.pipe.0.poll(self.now, &mut task()) {
            self.jobs.push(job);
            served::run(&mut self.jobs);
        }
        while let Poll::Ready(Some(lines)) = self.pipe.1.poll_transmit(&mut task()) {
            lines.trim_ascii_end().split(|&byte| byte == b'\n').for_each(|line| drop(assert_valid(line)));
        }
        for fetch in &mut self.fetches {
            fetch.poll(self.now, &mut self.jobs);
            fetch.messages.drain(..).for_each(|text| drop(assert_valid(&text)));
        }
        self.fetches.retain(|fetch| !fetch.is_over());
        while let Some(event) = self.bare.poll_event() {
            if let Event::Request(request) = event {
                self.bare.respond(self.now, &request, Ok(request.params().clone()));
            }
        }
        while let Some(message) = self.bare.poll_message() {
            assert_valid(&message);
        }
    }
}

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    HEALTH.set(Health::Good);
    served::UNIX_TIME.set(0);
    let notifier = Notifier::new();
    let service = served::service(notifier.clone());
    let identity =
        Identity::new(Implementation::new("bare", "1"), Capabilities::default().with_tools(Object::new()));
    let mut scene = Scene {
        notifier,
        now: Instant::ZERO,
        jobs: Vec::new(),
        pipe: service.stream(Instant::ZERO, Peer::local()).unwrap(),
        bare: Connection::new(identity, service.limits().clone()),
        fetches: Vec::new(),
        headers: vec![
            ("host".into(), "localhost".into()),
            ("content-type".into(), "application/json".into()),
        ],
        is_stranger: false,
        session: None,
        endpoint: "/messages/".into(),
        task: String::new(),
        service,
    };
    mcp_fuzz::steps(script).for_each(|(letter, operand)| scene.step(letter, operand));
    assert!(scene.bare.is_idle());

    let Scene { service, mut jobs, now, pipe, fetches, .. } = scene;
    drop((pipe, fetches));
    HEALTH.set(Health::Good);
    served::run(&mut jobs);
    served::UNIX_TIME.set(served::UNIX_TIME.get() + 1800);
    let timer = service.timer();
    timer.handle_timeout(now + Duration::from_secs(1800));
    served::run(&mut jobs);
    assert!(jobs.is_empty() && service.is_idle(), "a call outlived its client");
    drop(service);
    assert_eq!(timer.handle_timeout(now), None, "something keeps the service alive");
});
