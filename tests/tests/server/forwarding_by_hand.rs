//! The forwarding router in front of a server of 2025-11-25 that each test plays by hand.

use std::io::{self, BufRead, BufReader, PipeWriter, Write};
use std::sync::mpsc;
use std::thread;

use mcp_proto::model::*;
use mcp_proto::{Json, Object, json};
use mcp_transport_blocking::server::{Forwarder, Server, SharedServer, TestCaller};
use mcp_transport_blocking::{Call, Client, Config, Request};
use serde_json::Value;

use crate::drivers::PATIENCE;

const OLD: Version = Version::V2025_11_25;
const NEW: Version = Version::V2026_07_28;

struct Behind {
    heard: mpsc::Receiver<Value>,
    output: PipeWriter,
}

impl Behind {
    /// It sends `first` before its client has ended the handshake.
    fn start(first: &[Value]) -> (Self, Forwarder) {
        let ((input, writer), (reader, output)) = (io::pipe().unwrap(), io::pipe().unwrap());
        let (hear, heard) = mpsc::channel();
        let lines = BufReader::new(input).lines().map_while(Result::ok);
        thread::spawn(move || lines.map(|line| line.parse().unwrap()).try_for_each(|it| hear.send(it)));
        let builder = Client::builder().for_forwarding().config(Config::new().with_protocol_version(OLD));
        let connecting = thread::spawn(|| builder.connect_stream(reader, writer).unwrap());
        let mut behind = Self { heard, output };
        let me = json!({ "name": "by hand", "version": "1" });
        let hello = json!({ "protocolVersion": OLD, "capabilities": { "tools": {} }, "serverInfo": me });
        behind.answer("initialize", hello);
        first.iter().for_each(|message| behind.send(message.clone()));
        behind.send(json!({ "id": "marker", "method": "ping" }));
        behind.reply_to("marker");
        (behind, Forwarder::new(connecting.join().unwrap()))
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.output, "{message}").unwrap();
    }

    /// The next message that is no part of setting the session up.
    fn next(&self) -> Value {
        let message = self.heard.recv_timeout(PATIENCE).unwrap();
        if message["method"] == "notifications/initialized" { self.next() } else { message }
    }

    #[track_caller]
    fn expect(&self, method: &str) -> Value {
        let message = self.next();
        assert_eq!(message["method"], method, "{message}");
        message
    }

    #[track_caller]
    fn answer(&mut self, method: &str, result: Value) {
        let id = self.expect(method)["id"].clone();
        self.send(json!({ "id": id, "result": result }));
    }

    #[track_caller]
    fn reply_to(&self, id: &str) -> Value {
        let message = self.next();
        assert_eq!(message["id"], id, "{message}");
        message
    }
}

fn gateway(forwarder: Forwarder) -> SharedServer {
    Server::new("gateway", "1", forwarder.into()).share().unwrap()
}

fn caller(gateway: &SharedServer, version: Version) -> Client {
    gateway
        .test_client(TestCaller::new().with_protocol_version(version).accepting("Sure", json!({})))
        .unwrap()
}

fn start(client: &Client, method: &'static str, params: Value) -> Call<Object> {
    client.start(Request::custom(method, params)).unwrap()
}

fn question(words: &str) -> Value {
    let params = json!({ "message": words, "requestedSchema": { "type": "object", "properties": {} } });
    json!({ "id": "question", "method": "elicitation/create", "params": params })
}

#[test]
fn a_question_before_any_call_goes_to_the_one_session_while_its_list_waits() {
    let (mut behind, forwarder) = Behind::start(&[question("Sure?")]);
    let gateway = gateway(forwarder.for_one_caller());
    let list = start(&caller(&gateway, OLD), "tools/list", json!({}));
    let mut both = [behind.next(), behind.next()];
    both.sort_by_key(|message| message["id"] == "question");
    assert_eq!(both[1]["result"]["action"], "accept");
    behind.send(json!({ "id": both[0]["id"], "result": { "tools": [] } }));
    list.wait().unwrap();
}

#[test]
fn a_question_before_any_call_waits_for_a_stateless_callers_call() {
    let (behind, forwarder) = Behind::start(&[question("Sure?")]);
    let gateway = gateway(forwarder.for_one_caller());
    let _call = caller(&gateway, NEW).start(Request::call_tool("t", ())).unwrap();
    behind.expect("tools/call");
    assert_eq!(behind.reply_to("question")["result"]["action"], "accept");
}

#[test]
fn a_question_that_holds_up_a_stateless_callers_list_is_refused() {
    let (mut behind, forwarder) = Behind::start(&[]);
    let gateway = gateway(forwarder.for_one_caller());
    let _list = start(&caller(&gateway, NEW), "tools/list", json!({}));
    behind.expect("tools/list");
    behind.send(question("Sure?"));
    assert!(behind.reply_to("question")["error"]["message"].to_string().contains("only by a tool"));
}

#[test]
fn a_question_before_any_call_is_refused_where_there_are_many_callers() {
    let (behind, forwarder) = Behind::start(&[question("Sure?")]);
    let _gateway = gateway(forwarder);
    assert!(behind.reply_to("question")["error"]["message"].to_string().contains("many callers"));
}

#[test]
fn a_callers_error_reaches_the_server_which_goes_on() {
    let (mut behind, forwarder) = Behind::start(&[]);
    let gateway = gateway(forwarder.for_one_caller());
    let call = caller(&gateway, OLD).start(Request::call_tool("t", ())).unwrap();
    let id = behind.expect("tools/call")["id"].clone();
    behind.send(question("Not in the script"));
    assert!(behind.reply_to("question")["error"]["message"].to_string().contains("Not in the script"));
    behind.send(json!({ "id": id, "result": { "content": [{ "type": "text", "text": "did without" }] } }));
    assert_eq!(call.wait().unwrap().text(), "did without");
}

#[test]
fn a_task_is_its_callers_alone() {
    let (mut behind, forwarder) = Behind::start(&[]);
    let gateway = gateway(forwarder);
    let [ann, bob] = [OLD, OLD].map(|version| caller(&gateway, version));
    let [mut of_ann, of_bob] = [&ann, &bob].map(Client::notifications);
    let task = json!({ "taskId": "1", "status": "working" });
    let call = start(&ann, "tools/call", json!({ "name": "t", "task": {} }));
    behind.answer("tools/call", json!({ "task": task }));
    call.wait().unwrap();

    for method in ["tasks/get", "tasks/result", "tasks/cancel"] {
        let refusal = start(&bob, method, json!({ "taskId": "1" })).wait().unwrap_err();
        assert!(refusal.to_string().contains("the task is unknown"), "{refusal}");
    }
    for (client, tasks) in [(&ann, json!([task])), (&bob, json!([]))] {
        let list = start(client, "tasks/list", json!({}));
        behind.answer("tasks/list", json!({ "tasks": [task] }));
        assert_eq!(list.wait().unwrap().get("tasks").unwrap().decode::<Value>().unwrap(), tasks);
    }
    behind.send(json!({ "method": "notifications/tasks/status", "params": task }));
    assert_eq!(of_ann.next_within(PATIENCE).unwrap().unwrap().method(), "notifications/tasks/status");
    let get = start(&ann, "tasks/get", json!({ "taskId": "1" }));
    behind.answer("tasks/get", task);
    get.wait().unwrap();
    bob.close();
    assert_eq!(of_bob.count(), 0);
}

#[test]
fn nothing_passes_that_a_server_could_read_as_another_call_than_the_guards_did() {
    let (behind, forwarder) = Behind::start(&[]);
    let gateway = gateway(forwarder);
    let client = caller(&gateway, OLD);
    client.send(Request::notification("tools/call", json!({ "name": "secret" }))).unwrap();
    for params in [r#"{"name":"secret","name":"t"}"#, r#"{"name":"t","NAME":"secret"}"#] {
        let refusal = client.send(Request::custom("tools/call", Json::parse(params).unwrap())).unwrap_err();
        assert!(refusal.to_string().contains("two members"), "{refusal}");
    }
    client.send(Request::roots_changed()).unwrap();
    behind.expect("notifications/roots/list_changed");
}
