//! Whatever a server says, the client sends only valid messages to its own origin, ends each call once and
//! in time, sends no call after its end, and closes.
//!
//! The input is a script. Its first byte picks the transport.

#![no_main]

use std::collections::BTreeMap;
use std::time::Duration;

use mcp_fuzz::{assert_valid, cut, number};
use mcp_proto::client::{
    CallId, Client, Command, Config, Endpoint, Event, ExchangeEnd, ExchangeId, HttpAction, InputId, Limits,
    Request, Transport,
};
use mcp_proto::codec::jsonrpc::Message;
use mcp_proto::model::{Capabilities, LogLevel, Subscription};
use mcp_proto::{Error, ErrorKind, Instant, Json, Object, json};

const TIMEOUT: Duration = Duration::from_secs(10);

struct Scene {
    client: Client,
    now: Instant,
    /// The deadline and the mark of each open call.
    calls: BTreeMap<CallId, (Instant, usize)>,
    marks: usize,
    /// The open exchanges. Steps act on the last.
    exchanges: Vec<ExchangeId>,
    inputs: Vec<InputId>,
}

fn client(transport: u8) -> Client {
    let limits =
        Limits::new().with_message_size(1024).with_depth(12).with_calls(4).with_inputs(2).with_pages(3);
    let offers = Capabilities::default().with_elicitation(Object::new()).with_sampling(Object::new());
    let config = Config::new().with_timeout(TIMEOUT).with_limits(limits).with_capabilities(offers);
    let config = config.with_task_notifications(transport & 4 != 0);
    let endpoint = Endpoint::new("https://example.com/mcp");
    match transport % 4 {
        0 => Client::over_stream(config),
        1 => Client::over_process(config, &Command::new("server")),
        2 => Client::over_http(config, &endpoint).unwrap(),
        _ => Client::over_http(config, &endpoint.with_transport(Transport::Sse)).unwrap(),
    }
}

impl Scene {
    fn call(&mut self, kind: usize) {
        let (client, now, mark) = (&mut self.client, self.now, self.marks);
        let call = match kind % 8 {
            0 => client.call(
                now,
                Request::call_tool("t", json!({"mark": mark}))
                    .with_progress()
                    .with_input_timeout(std::time::Duration::from_secs(20)),
            ),
            1 => client.call(now, Request::list_tools()),
            2 => client.call(now, Request::subscribe(Subscription::resource("r"))),
            3 => client.call(now, Request::unsubscribe(Subscription::resource("r"))),
            4 => client.call(now, Request::set_log_level(LogLevel::Debug)),
            5 => client.call(now, Request::ping()),
            6 => client.call(now, Request::roots_changed()),
            _ => client.call(now, Request::read_resource("r")),
        };
        self.marks += 1;
        self.calls.extend(call.map(|call| (call, (now + TIMEOUT, mark))));
    }

    fn step(&mut self, letter: u8, operand: &[u8]) {
        let (client, now) = (&mut self.client, self.now);
        let lost = || Error::new(ErrorKind::Disconnected, "lost");
        match (letter, self.exchanges.last().copied()) {
            (b'c', _) => self.call(number(operand)),
            (b'x', _) => self.calls.keys().take(1).for_each(|&call| client.cancel(now, call)),
            (b'a', _) => {
                let answer = Json::parse(operand.to_vec()).unwrap_or_default();
                self.inputs.pop().into_iter().for_each(|input| client.answer(now, input, Ok(answer.clone())));
            }
            (b't', _) => self.wait(Duration::from_millis(number(operand) as u64)),
            (b'q', _) => client.close(now, None),
            (b'<', None) => cut(operand).into_iter().for_each(|piece| client.handle_input(now, piece)),
            (b'b', None) => client.handle_disconnect(now, lost()),
            (b'<', Some(id)) => cut(operand).into_iter().for_each(|piece| client.handle_body(now, id, piece)),
            (b'h', Some(id)) => {
                let text = String::from_utf8_lossy(operand);
                let headers = text.split('|').filter_map(|header| header.split_once(':'));
                client.handle_head(
                    now,
                    id,
                    number(operand) as u16,
                    headers.map(|(name, it)| (name, it.as_bytes())),
                );
            }
            (b'r', Some(_)) => self.exchanges.rotate_left(1),
            (b'e' | b'b' | b'n', Some(id)) => {
                self.exchanges.pop();
                let end = match letter {
                    b'e' => ExchangeEnd::Complete,
                    b'b' => ExchangeEnd::Broken(lost()),
                    _ => ExchangeEnd::NotSent(lost()),
                };
                client.handle_end(now, id, end);
            }
            _ => {}
        }
        self.drain();
    }

    fn wait(&mut self, time: Duration) {
        let until = self.now + time;
        while let Some(at) = self.client.poll_timeout().filter(|&at| at <= until) {
            self.now = self.now.max(at);
            self.client.handle_timeout(self.now);
            self.drain();
            assert!(self.client.poll_timeout().is_none_or(|next| next > self.now), "the timer spins");
        }
        self.now = until;
        assert!(self.calls.values().all(|&(deadline, _)| deadline > until), "a call outlived its deadline");
    }

    fn check_sent(&self, text: &[u8]) {
        if let Some(Message::Request(_, request)) = assert_valid(text).pop()
            && let Some(arguments) = request.params().get("arguments")
        {
            let is_open = self.calls.values().any(|(_, mark)| *arguments == json!({"mark": mark}).into());
            assert!(is_open, "a call was sent after its end");
        }
    }

    fn drain(&mut self) {
        while let Some(event) = self.client.poll_event() {
            match event {
                Event::Finished(call, _) => {
                    assert!(self.calls.remove(&call).is_some(), "a call finished twice")
                }
                Event::Progress(call, _) => assert!(self.calls.contains_key(&call)),
                Event::InputRequested(input, _) => self.inputs.push(input),
                _ => {}
            }
        }
        while self.client.poll_process().is_some() {}
        while let Some(message) = self.client.poll_message() {
            self.check_sent(&message);
        }
        while let Some(action) = self.client.poll_http() {
            match action {
                HttpAction::Start(id, request) => {
                    assert_eq!(request.url().origin(), "https://example.com");
                    assert!(
                        request.headers().iter().all(|(_, it)| !it.contains(&b'\n') && !it.contains(&b'\r'))
                    );
                    assert!(request.headers().get("cookie").is_none_or(|cookies| cookies.len() < 8 << 10));
                    if request.method() == "POST" {
                        self.check_sent(request.body());
                    }
                    self.exchanges.push(id);
                }
                HttpAction::Abort(id) => self.exchanges.retain(|open| *open != id),
            }
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&transport, script)) = input.split_first() else { return };
    let mut scene = Scene {
        client: client(transport),
        now: Instant::ZERO,
        calls: BTreeMap::new(),
        marks: 0,
        exchanges: Vec::new(),
        inputs: Vec::new(),
    };
    mcp_fuzz::steps(script).for_each(|(letter, operand)| scene.step(letter, &operand));
    scene.wait(TIMEOUT);
    scene.step(b'q', b"");
    scene.wait(Duration::from_secs(5));
    assert!(scene.client.is_closed() && scene.exchanges.is_empty() && scene.client.poll_timeout().is_none());
});
