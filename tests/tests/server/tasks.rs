//! Tasks on both drivers.

use std::future::poll_fn;
use std::sync::{Mutex, mpsc};
use std::task::Poll;

use mcp_proto::client::Request;
use mcp_proto::model::{ElicitRequest, Notification, Subscription, Tool, ToolOutcome};
use mcp_proto::server::{Failure, MemoryTaskStore, Router, ServerOptions, StoredTask, TaskStore, Tasks};
use mcp_proto::{Object, json};
use mcp_transport_blocking::Client;
use mcp_transport_blocking::server::Forwarder;

use crate::drivers::{Driver, PATIENCE, on_both_drivers};

on_both_drivers! {
    a_plain_task_holds_up_nobody_when_the_store_waits,
    a_gateway_reports_the_tasks_of_the_server_behind_it,
}

/// Yields once before each write, as a database would.
struct WaitingStore(MemoryTaskStore);

async fn yield_once() {
    let mut has_yielded = false;
    poll_fn(|task| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

impl TaskStore for WaitingStore {
    async fn create(&self, task: &StoredTask) -> Result<(), Failure> {
        yield_once().await;
        self.0.create(task).await
    }

    async fn load(&self, id: &str) -> Result<Option<StoredTask>, Failure> {
        self.0.load(id).await
    }

    async fn replace(&self, task: &StoredTask) -> Result<bool, Failure> {
        yield_once().await;
        self.0.replace(task).await
    }
}

/// The handler blocks once as a new task and once as a resumed one, each time until a ping is answered.
fn a_plain_task_holds_up_nobody_when_the_store_waits(driver: Driver) {
    let ((blocks, is_blocked), (release, released)) = (mpsc::channel(), mpsc::channel());
    let (released, tasks) =
        (Mutex::new(released), Tasks::new().with_store(WaitingStore(MemoryTaskStore::new())));
    let router = Router::new().with_tasks(tasks).tool_with(Tool::new("work"), move |(), cx| {
        cx.require_task()?;
        blocks.send(())?;
        released.lock().unwrap().recv_timeout(PATIENCE)?;
        cx.elicit("go", ElicitRequest::form("Go?", Object::new()))?;
        Ok("done")
    });
    let server = driver.serve(router, ServerOptions::new());
    let url = format!("http://{}/mcp", server.address());
    let builder = Client::builder().on_elicitation(|question, _| Ok(question.accept(Object::new())));
    let (worker, other) = (builder.connect(&*url).unwrap(), Client::connect(&*url).unwrap());
    let call = worker.start(Request::call_tool("work", ()).with_timeout(PATIENCE)).unwrap();
    let call = std::thread::spawn(move || call.wait());
    for _ in 0..2 {
        is_blocked.recv_timeout(PATIENCE).unwrap();
        other.send(Request::ping().with_timeout(PATIENCE / 2)).unwrap();
        release.send(()).unwrap();
    }
    assert_eq!(call.join().unwrap().unwrap().text(), "done");
}

fn a_gateway_reports_the_tasks_of_the_server_behind_it(driver: Driver) {
    let behind = driver.serve(mcp_tests::fixture::router(), ServerOptions::new());
    let backend = Client::builder().for_forwarding().connect(&*format!("http://{}/mcp", behind.address()));
    let gateway = driver.serve(Forwarder::new(backend.unwrap()).into(), ServerOptions::new());
    let builder = Client::builder().on_elicitation(|question, _| Ok(question.accept(Object::new())));
    let client = builder.connect(&*format!("http://{}/mcp", gateway.address())).unwrap();

    let request = Request::call_tool("confirm_delete", json!({ "filename": "f" })).detached();
    let ToolOutcome::Task(task) = client.send(request).unwrap() else { panic!("no task") };
    let mut notifications = client.notifications();
    client
        .send(Request::subscribe(Subscription::default().with_extra("taskIds", json!([task.id()]))))
        .unwrap();
    let mut await_status = |status: &str| loop {
        if let Notification::Custom(method, params) = notifications.next_within(PATIENCE).unwrap().unwrap()
            && params.get("status").unwrap().to_str().unwrap() == status
        {
            return assert_eq!(method, "notifications/tasks");
        }
    };
    await_status("input_required");
    client.send(Request::cancel_task(task.id())).unwrap();
    await_status("cancelled");
}
