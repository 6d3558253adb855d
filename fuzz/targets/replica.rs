//! A replica survives whatever its store holds and its bus brings.
//!
//! The input is a script of messages, records and requests. In each, `$S` stands for the id of a session, and `$T` for
//! the tag of this replica's copy.

#![no_main]

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_fuzz::served::{self, Fetch};
use mcp_proto::codec::http1::RequestHead;
use mcp_proto::model::{ElicitRequest, Implementation, Tool};
use mcp_proto::server::service::{Environment, Job, Service};
use mcp_proto::server::*;
use mcp_proto::{Error, Instant, Json, Object};

const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}},"clientInfo":{}}}"#;
const ASK: &str = r#"{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"ask"}}"#;

#[derive(Default)]
struct Data {
    records: BTreeMap<String, (u64, Vec<u8>)>,
    task: Vec<u8>,
    inbox: Option<Inbox>,
}

#[derive(Clone, Default)]
struct Store(Arc<Mutex<Data>>);

impl TaskStore for Store {
    async fn create(&self, _: &StoredTask) -> Result<(), Failure> {
        Ok(())
    }

    async fn load(&self, _: &str) -> Result<Option<StoredTask>, Failure> {
        Ok(Some(StoredTask::from_bytes(&self.0.lock().unwrap().task)?))
    }

    async fn replace(&self, task: &StoredTask) -> Result<bool, Failure> {
        self.0.lock().unwrap().task = task.to_bytes();
        Ok(true)
    }
}

impl RecordStore for Store {
    async fn read(&self, key: &str, _: Duration) -> Result<Option<(u64, Vec<u8>)>, Failure> {
        Ok(self.0.lock().unwrap().records.get(key).cloned())
    }

    async fn write(&self, key: &str, version: u64, bytes: &[u8], _: Duration) -> Result<bool, Failure> {
        self.0.lock().unwrap().records.insert(key.into(), (version, bytes.into()));
        Ok(true)
    }

    async fn delete(&self, key: &str) -> Result<(), Failure> {
        self.0.lock().unwrap().records.remove(key);
        Ok(())
    }
}

impl MessageBus for Store {
    async fn publish(&self, channel: &str, message: &[u8]) -> Result<(), Failure> {
        assert!(channel.len() <= 16 && channel.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9')));
        Json::parse(message.to_vec()).unwrap();
        Ok(())
    }

    fn subscribe(&self, inbox: Inbox) -> Result<(), Error> {
        inbox.set_listening(true);
        self.0.lock().unwrap().inbox = Some(inbox);
        Ok(())
    }
}

struct Replica {
    service: Service,
    now: Instant,
    jobs: Vec<Job>,
    fetches: Vec<Fetch>,
}

impl Replica {
    fn send(&mut self, method: &str, more: &[(&str, &str)], body: &str) -> usize {
        let headers = [("host", "localhost"), ("content-type", "application/json")];
        let headers = headers.iter().chain(more).map(|(name, value)| (*name, value.as_bytes()));
        let head = RequestHead::new(method, "/mcp", headers);
        self.fetches.push(Fetch::new(&self.service, self.now, head, "ann", String::from(body).into()));
        self.settle();
        self.fetches.len() - 1
    }

    fn settle(&mut self) {
        let timer = self.service.timer();
        for _ in 0..100 {
            timer.handle_timeout(self.now);
            self.jobs.extend(std::iter::from_fn(|| timer.take_job()));
            served::run(&mut self.jobs);
            self.fetches.iter_mut().for_each(|fetch| fetch.poll(self.now, &mut self.jobs));
            if timer.poll_early(&mut served::task()).is_pending() {
                return;
            }
        }
        panic!("the timer spins");
    }
}

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    let store = Store::default();
    let router = Router::new()
        .with_notifier(Notifier::new())
        .with_tasks(Tasks::new())
        .tool_with(Tool::new("ask"), |(), cx| {
            cx.elicit("a", ElicitRequest::form("?", Object::new())).map(drop)
        });
    let options = ServerOptions::new().with_shared_store(store.clone());
    let environment = Environment::new([7; 32], || Duration::from_secs(100));
    let service = Service::new(Implementation::new("fuzz", "1"), router, options, environment).unwrap();
    let mut replica = Replica { service, now: Instant::ZERO, jobs: Vec::new(), fetches: Vec::new() };
    replica.send("POST", &[], INITIALIZE);
    let session =
        replica.fetches[0].head.as_ref().unwrap().headers().get("mcp-session-id").unwrap().to_owned();
    let on_session = ("mcp-session-id", &*session);
    let asking = replica.send("POST", &[on_session], ASK);
    let question: serde_json::Value = serde_json::from_slice(&replica.fetches[asking].messages[0]).unwrap();
    let tag = question["id"].as_str().unwrap().split('-').next().unwrap();
    let inbox = store.0.lock().unwrap().inbox.clone().unwrap();

    for (letter, operand) in mcp_fuzz::steps(script).take(32) {
        let text = String::from_utf8_lossy(&operand).replace("$S", &session).replace("$T", tag);
        match letter {
            b'm' => inbox.deliver(text.into()),
            b'l' => inbox.set_listening(!text.is_empty()),
            b'r' => store.0.lock().unwrap().records.values_mut().for_each(|it| it.1 = text.clone().into()),
            b'p' => _ = replica.send("POST", &[on_session], &text),
            b'g' => _ = replica.send("GET", &[on_session, ("last-event-id", &*text)], ""),
            b'k' => {
                store.0.lock().unwrap().task = text.into();
                let meta = r#"{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}}"#;
                let get = format!(
                    r#"{{"jsonrpc":"2.0","id":1,"method":"tasks/get","params":{{"taskId":"{session}","_meta":{meta}}}}}"#
                );
                let headers = [
                    ("mcp-protocol-version", "2026-07-28"),
                    ("mcp-method", "tasks/get"),
                    ("mcp-name", &*session),
                ];
                replica.send("POST", &headers, &get);
            }
            _ => replica.now += Duration::from_secs(1),
        }
        replica.settle();
    }

    for _ in 0..12 {
        replica.now += Duration::from_secs(1);
        replica.settle();
    }
    assert!(replica.fetches.iter().all(|fetch| fetch.head.is_some()), "a request hangs");
    let timer = replica.service.timer();
    let _calls_may_be_left = replica.service.abort();
    drop(replica);
    assert!(timer.handle_timeout(Instant::ZERO).is_none(), "the service is never freed");
});
