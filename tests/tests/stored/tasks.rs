//! A task in each state. Ann began them, with the scope `write`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_transport_blocking::model::ElicitRequest;
use mcp_transport_blocking::server::{
    Failure, Listener, Principal, ProtectedResource, Router, Server, ServerOptions, StoredTask, TaskStore,
    Tasks,
};
use mcp_transport_blocking::{Client, Endpoint, ErrorCode, Json, Object, Request, json};
use serde_json::Value;

const WAITING: &str = include_str!("task-input_required.json");
const FILES: [&str; 5] = [
    include_str!("task-working.json"),
    WAITING,
    include_str!("task-completed.json"),
    include_str!("task-failed.json"),
    include_str!("task-cancelled.json"),
];

/// Bytes by id, as a database holds them.
#[derive(Clone)]
struct Rows(Arc<Mutex<BTreeMap<String, Vec<u8>>>>);

impl TaskStore for Rows {
    async fn create(&self, task: &StoredTask) -> Result<(), Failure> {
        self.replace(task).await.map(drop)
    }

    async fn load(&self, id: &str) -> Result<Option<StoredTask>, Failure> {
        Ok(self.0.lock().unwrap().get(id).map(|bytes| StoredTask::from_bytes(bytes)).transpose()?)
    }

    async fn replace(&self, task: &StoredTask) -> Result<bool, Failure> {
        self.0.lock().unwrap().insert(task.id().into(), task.to_bytes());
        Ok(true)
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Letter {
    text: String,
}

fn parse(bytes: impl AsRef<[u8]>) -> Value {
    serde_json::from_slice(bytes.as_ref()).unwrap()
}

fn id(file: &str) -> String {
    parse(file)["task"]["taskId"].as_str().unwrap().into()
}

/// A token is the caller's name, a dot and one scope.
fn serve() -> Listener {
    let rows = Rows(Arc::new(Mutex::new(FILES.map(|file| (id(file), file.into())).into())));
    let tasks = Tasks::new().with_store(rows);
    let router = Router::new().with_tasks(tasks).tool("send", "", |Letter { text }, cx| {
        cx.require_task()?;
        let ask = |key| cx.elicit(key, ElicitRequest::form(key, json!({ "type": "object" })));
        let (from, to) = (ask("from")?, ask("to")?);
        Ok(Json::from(json!([text, from.content(), to.content()])))
    });
    let resource = ProtectedResource::new("https://example.com/mcp", "https://id.example.com");
    let options = ServerOptions::new().with_oauth(resource, |token, _| {
        let (name, scope) = token.split_once('.').unwrap();
        Ok(Principal::new(name).with_scopes([scope]))
    });
    Server::new("letters", "1", router).with_options(options).bind("127.0.0.1:0").unwrap()
}

fn connect(server: &Listener, token: &str) -> Client {
    let builder =
        Client::builder().on_elicitation(|form, _| Ok(form.accept(Object::new().with("name", "Ben"))));
    builder
        .connect(Endpoint::new(&server.url()).with_header("authorization", &format!("Bearer {token}")))
        .unwrap()
}

#[test]
fn no_member_is_lost() {
    for file in FILES {
        let (task, members) = (StoredTask::from_bytes(file.as_bytes()).unwrap(), parse(file));
        assert_eq!(parse(task.to_bytes()), members);
        assert_eq!(
            (task.owner(), Some(task.version())),
            (members["owner"].as_str(), members["version"].as_u64())
        );
        let end = members["createdAtMs"].as_u64().unwrap() + members["task"]["ttlMs"].as_u64().unwrap();
        assert_eq!(task.expires_at(), Duration::from_millis(end));
    }
}

#[test]
fn a_task_is_reported_to_its_owner_alone_and_keeps_its_scopes() {
    let server = serve();
    let [ann, reader, ben] = ["ann.write", "ann.read", "ben.write"].map(|token| connect(&server, token));
    for file in FILES {
        let get = |client: &Client| client.send(Request::get_task(&id(file)));
        let reported = parse(Json::from(get(&ann).unwrap()).as_bytes());
        for (name, value) in parse(file)["task"].as_object().unwrap() {
            assert_eq!(reported[name], *value, "{name}");
        }
        assert_eq!(get(&reader).unwrap_err().status(), Some(403));
        assert_eq!(get(&ben).unwrap_err().rpc().unwrap().code(), ErrorCode::INVALID_PARAMS);
    }
}

#[test]
fn a_waiting_task_resumes_with_its_arguments_and_earlier_answers() {
    let server = serve();
    let result = connect(&server, "ann.write").send(Request::await_task(&id(WAITING))).unwrap();
    assert_eq!(parse(&*result.text()), json!(["Grüße 世界", { "name": "Ann" }, { "name": "Ben" }]));
}
