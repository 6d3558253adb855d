//! Plays the server and the driver for one client.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use mcp_proto::client::{
    CallId, Client, Command, Config, Endpoint, Event, ExchangeEnd, ExchangeId, HttpAction, ProcessAction,
    Request,
};
use mcp_proto::codec::Headers;
use mcp_proto::model::{CallToolResult, Version};
use mcp_proto::{Error, ErrorKind, Instant, Object, json};
use serde_json::Value;

pub const URL: &str = "http://server.test/mcp";
pub const JSON: (&str, &str) = ("Content-Type", "application/json");
pub const SSE: (&str, &str) = ("Content-Type", "text/event-stream");

pub fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub struct Scene {
    pub client: Client,
    pub now: Instant,
    pub aborted: Vec<ExchangeId>,
    pub duties: Vec<ProcessAction>,
    /// All but the ends of calls.
    pub events: Vec<Event>,
    sent: VecDeque<Sent>,
    finished: BTreeMap<CallId, Result<Object, Error>>,
}

/// An HTTP request, or a line.
#[derive(Clone, Debug, Default)]
pub struct Sent {
    pub exchange: Option<ExchangeId>,
    pub verb: &'static str,
    pub url: String,
    pub headers: Headers,
    pub text: String,
    pub message: Value,
}

impl Sent {
    pub fn id(&self) -> ExchangeId {
        self.exchange.unwrap()
    }

    pub fn params(&self) -> &Value {
        &self.message["params"]
    }

    pub fn result(&self, result: Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.message["id"], "result": result })
    }

    pub fn error(&self, code: i64, message: &str) -> Value {
        error(self.message["id"].clone(), code, message)
    }
}

pub fn error(id: Value, code: i64, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}

pub fn event(message: &Value) -> String {
    format!("data: {message}\n\n")
}

pub fn text(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

pub fn initialized(version: &str) -> Value {
    let capabilities = json!({ "tools": { "listChanged": true }, "logging": {} });
    json!({ "protocolVersion": version, "capabilities": capabilities, "serverInfo": { "name": "old", "version": "1" } })
}

pub fn discovered() -> Value {
    json!({ "resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } })
}

pub fn broken() -> Error {
    Error::new(ErrorKind::Disconnected, "it broke")
}

impl Scene {
    pub fn new(client: Client) -> Self {
        let (aborted, duties, events, sent, finished) = Default::default();
        Self { client, now: Instant::ZERO, aborted, duties, events, sent, finished }
    }

    pub fn at(endpoint: Endpoint, config: Config) -> Self {
        Self::new(Client::over_http(config, &endpoint).unwrap())
    }

    pub fn http(config: Config) -> Self {
        Self::at(Endpoint::new(URL), config)
    }

    pub fn process(config: Config) -> Self {
        Self::new(Client::over_process(config, &Command::new("server")))
    }

    pub fn stream(config: Config) -> Self {
        Self::new(Client::over_stream(config))
    }

    /// Connected to a stateless server.
    pub fn stateless(mut self) -> Self {
        let connect = self.call(Request::connect());
        self.answer("server/discover", discovered());
        self.result(connect);
        self
    }

    /// Connected to a server with the session `s1`, which has no GET stream.
    pub fn in_session(mut self) -> Self {
        if let Some(get) = self.open_session() {
            self.respond(&get, 405, &[], "");
        }
        self
    }

    /// Gives the GET that is still unanswered, on HTTP.
    pub fn open_session(&mut self) -> Option<Sent> {
        let connect = self.call(Request::connect());
        let probe = self.expect("server/discover");
        self.reply(&probe, probe.error(-32601, "Method not found"));
        let get = self.accept_initialize("s1");
        self.result(connect);
        get
    }

    pub fn accept_initialize(&mut self, session: &str) -> Option<Sent> {
        let initialize = self.expect("initialize");
        let reply = initialize.result(initialized("2025-11-25"));
        if initialize.exchange.is_none() {
            self.reply(&initialize, reply);
            self.expect("notifications/initialized");
            return None;
        }
        self.respond(&initialize, 200, &[JSON, ("Mcp-Session-Id", session)], reply.to_string());
        self.accept("notifications/initialized");
        Some(self.expect("GET"))
    }

    pub fn call<T>(&mut self, request: Request<T>) -> CallId {
        self.drive(|client, now| client.call(now, request)).unwrap()
    }

    /// Starts a tool call, and gives it with its request.
    pub fn call_tool(&mut self) -> (CallId, Sent) {
        (self.call(Request::call_tool("greet", ())), self.expect("tools/call"))
    }

    /// Puts something in, and collects all that comes out.
    pub fn drive<T>(&mut self, work: impl FnOnce(&mut Client, Instant) -> T) -> T {
        let output = work(&mut self.client, self.now);
        while let Some(action) = self.client.poll_http() {
            match action {
                HttpAction::Abort(id) => self.aborted.push(id),
                HttpAction::Start(id, request) => self.sent.push_back(Sent {
                    exchange: Some(id),
                    verb: request.method(),
                    url: request.url().as_str().into(),
                    headers: request.headers().clone(),
                    ..if request.is_for_oauth() { plain(request.body()) } else { message(request.body()) }
                }),
            }
        }
        while let Some(lines) = self.client.poll_transmit() {
            self.sent.extend(lines.split_inclusive(|&byte| byte == b'\n').map(message));
        }
        self.duties.extend(std::iter::from_fn(|| self.client.poll_process()));
        while let Some(event) = self.client.poll_event() {
            match event {
                Event::Finished(id, result) => {
                    assert!(self.finished.insert(id, result).is_none(), "finished twice")
                }
                other => self.events.push(other),
            }
        }
        output
    }

    /// Lets time pass, and wakes the client only when it asks.
    pub fn wait(&mut self, duration: Duration) {
        let end = self.now + duration;
        while let Some(at) = self.client.poll_timeout().filter(|&at| at <= end) {
            self.now = self.now.max(at);
            self.drive(Client::handle_timeout);
            assert!(
                self.client.poll_timeout().is_none_or(|next| next > self.now),
                "the timer does not move on"
            );
        }
        self.now = end;
    }

    /// Waits for the next request, and says how long that took.
    pub fn await_request(&mut self) -> Duration {
        let start = self.now;
        while self.sent.is_empty() {
            self.wait(self.client.poll_timeout().expect("nothing more will be sent") - self.now);
        }
        self.now - start
    }

    #[track_caller]
    pub fn next(&mut self) -> Sent {
        self.sent.pop_front().expect("nothing was sent")
    }

    /// The next thing sent, which must have this method or HTTP verb, or be a `response`.
    #[track_caller]
    pub fn expect(&mut self, what: &str) -> Sent {
        let sent = self.sent.pop_front().unwrap_or_else(|| panic!("no {what} was sent; {:?}", self.finished));
        let kind = sent.message["method"].as_str().unwrap_or(if sent.message.is_null() {
            sent.verb
        } else {
            "response"
        });
        assert_eq!(kind, what, "{}", sent.text);
        sent
    }

    #[track_caller]
    pub fn expect_silence(&self) {
        assert!(self.sent.is_empty(), "{:?}", self.sent);
    }

    /// Takes a notification or a response.
    #[track_caller]
    pub fn accept(&mut self, what: &str) -> Sent {
        let sent = self.expect(what);
        if sent.exchange.is_some() {
            self.respond(&sent, 202, &[], "");
        }
        sent
    }

    #[track_caller]
    pub fn answer(&mut self, method: &str, result: Value) -> Sent {
        let sent = self.expect(method);
        self.reply(&sent, sent.result(result));
        sent
    }

    /// Sends a message as the request's JSON response, or as a line.
    pub fn reply(&mut self, request: &Sent, message: impl ToString) {
        match request.exchange {
            Some(_) => self.respond(request, 200, &[JSON], message.to_string()),
            None => self.line(message),
        }
    }

    pub fn line(&mut self, line: impl ToString) {
        self.drive(|client, now| client.handle_input(now, line.to_string() + "\n"));
    }

    pub fn respond(&mut self, request: &Sent, status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) {
        self.head(request, status, headers);
        self.body(request, body);
        self.end(request, ExchangeEnd::Complete);
    }

    pub fn head(&mut self, request: &Sent, status: u16, headers: &[(&str, &str)]) {
        let headers = headers.iter().map(|(name, value)| (*name, value.as_bytes()));
        self.drive(|client, now| client.handle_head(now, request.id(), status, headers));
    }

    pub fn body(&mut self, request: &Sent, piece: impl AsRef<[u8]>) {
        self.drive(|client, now| client.handle_body(now, request.id(), piece.as_ref().to_vec()));
    }

    pub fn end(&mut self, request: &Sent, end: ExchangeEnd) {
        self.drive(|client, now| client.handle_end(now, request.id(), end));
    }

    pub fn exit(&mut self) {
        self.drive(|client, now| client.handle_disconnect(now, broken()));
    }

    #[cfg(feature = "config")]
    pub fn take_outcome(&mut self, call: CallId) -> Option<Result<Object, Error>> {
        self.finished.remove(&call)
    }

    #[cfg(feature = "config")]
    pub fn has_sent(&self) -> bool {
        !self.sent.is_empty()
    }

    pub fn is_pending(&self, call: CallId) -> bool {
        !self.finished.contains_key(&call)
    }

    #[track_caller]
    pub fn result(&self, call: CallId) -> Object {
        self.finished.get(&call).expect("the call is pending").clone().unwrap()
    }

    #[track_caller]
    pub fn text(&self, call: CallId) -> String {
        CallToolResult::from(self.result(call)).text().into()
    }

    /// The call's error, which must be of this kind and hold these words.
    #[track_caller]
    pub fn failure(&self, call: CallId, kind: ErrorKind, words: &str) -> Error {
        let error = self.finished.get(&call).expect("the call is pending").clone().unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
        error
    }

    pub fn version(&self) -> Version {
        self.client.server().unwrap().protocol_version().clone()
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning =
            |event: &Event| if let Event::Warning(error) = event { Some(error.to_string()) } else { None };
        self.events.iter().filter_map(warning).collect()
    }
}

fn plain(bytes: &[u8]) -> Sent {
    Sent { text: String::from_utf8(bytes.into()).unwrap(), ..Sent::default() }
}

fn message(bytes: &[u8]) -> Sent {
    let message = if bytes.is_empty() { Value::Null } else { serde_json::from_slice(bytes).unwrap() };
    Sent { message, ..plain(bytes) }
}
