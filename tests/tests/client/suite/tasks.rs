//! Tasks, between this driver's client and its server.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use mcp_tests::fixture;
use mcp_tests::scripted::PATIENCE;

use super::super::{answer, wait};
use super::driver::model::{Progress, Task, TaskStatus, ToolOutcome, Version};
use super::driver::server::{Failure, MemoryTaskStore, Principal, Router, Server, ServerOptions, Tasks};
use super::driver::{Client, Config, Endpoint, ErrorCode, ErrorKind, Json, Object, Request, json};

/// A server on which the header `X-User` names the caller.
fn serve(router: Router) -> (String, impl Sized) {
    let options = ServerOptions::new()
        .with_authentication(|head| Ok(Principal::new(head.headers().get("x-user").unwrap_or_default())));
    let listener = wait(Server::new("tasks", "1", router).with_options(options).bind("127.0.0.1:0")).unwrap();
    (listener.url(), listener)
}

fn connect(url: &str, user: &str, config: Config) -> Client {
    let fields = Object::new().with("name", "Ada").with("confirm", true);
    let builder = Client::builder()
        .config(config)
        .on_elicitation(move |form, _| answer(Ok(form.accept(fields.clone()))));
    wait(builder.connect(Endpoint::new(url).with_header("X-User", user))).unwrap()
}

fn begin(client: &Client, tool: &str) -> Task {
    match wait(client.send(Request::call_tool(tool, ()).detached())).unwrap() {
        ToolOutcome::Task(task) => task,
        other => panic!("{other:?}"),
    }
}

/// Tools that run until they are told to stop, which they report.
fn router(tasks: Tasks) -> (Router, Receiver<()>) {
    let (stopped, stops) = mpsc::channel();
    let router = Router::new()
        .with_tasks(tasks.with_poll_interval(Duration::ZERO))
        .tool("endless", "", move |(), cx| {
            cx.require_task()?;
            cx.progress(Progress::new(1.0).with_message("begun"));
            while !cx.is_cancelled() {
                std::thread::sleep(Duration::from_millis(5));
            }
            Ok(stopped.send(())?)
        })
        .tool("ask", "", async |(), cx| {
            cx.require_task()?;
            let form = super::driver::model::ElicitRequest::form("Name?", json!({ "type": "object" }));
            Ok(Json::from(cx.elicit("name", form)?))
        })
        .tool("panic", "", |(), cx| -> Result<(), Failure> {
            cx.require_task().map(|()| panic!("on purpose"))
        })
        .tool("large", "", |(), cx| cx.require_task().map(|()| "x".repeat(100_000)));
    (router, stops)
}

#[test]
fn a_plain_call_follows_its_task_and_works_without_the_extension() {
    let (url, _server) = serve(fixture::router());
    let old = Config::new().with_protocol_version(Version::V2025_11_25);
    for config in [Config::new(), Config::new().with_tasks(false), old] {
        let client = connect(&url, "a", config);
        let text = |tool, arguments| wait(client.call_tool(tool, arguments)).unwrap().text().into_owned();
        assert_eq!(text("slow_compute", json!({ "seconds": 0 })), "Computed for 0 s");
        assert_eq!(text("confirm_delete", json!({ "filename": "f" })), "Deleted f: true");
        assert_eq!(text("multi_input", json!({})), "Ada and Ada");
        let error = wait(client.call_tool("protocol_error_job", ())).unwrap_err();
        assert_eq!(error.rpc().unwrap().message(), "the job broke down");
    }
    let client = connect(&url, "a", Config::new());
    assert_eq!(wait(client.call_tool("test_tool_with_task", ())).unwrap().text(), "Hello, Ada!");
    assert!(wait(client.call_tool("failing_job", ())).unwrap().is_error());
}

#[test]
fn a_task_belongs_to_its_caller_on_every_replica() {
    let store = MemoryTaskStore::new();
    let [(first, _a), (second, _b)] =
        [(); 2].map(|()| serve(router(Tasks::new().with_store(store.clone())).0));
    let task = begin(&connect(&first, "a", Config::new()), "ask");

    let stranger = connect(&second, "b", Config::new());
    let refusals = [
        wait(stranger.send(Request::get_task(task.id()))).map(drop),
        wait(stranger.send(Request::update_task(task.id(), Object::new()))),
        wait(stranger.send(Request::cancel_task(task.id()))),
    ];
    assert!(
        refusals.into_iter().all(|it| it.unwrap_err().rpc().unwrap().code() == ErrorCode::INVALID_PARAMS)
    );

    let result = wait(connect(&second, "a", Config::new()).send(Request::await_task(task.id()))).unwrap();
    assert!(result.text().contains("Ada"), "{result:?}");
}

#[test]
fn cancelling_the_call_stops_the_handler() {
    let (router, stops) = router(Tasks::new());
    let (url, _server) = serve(router);
    let client = connect(&url, "a", Config::new());
    let mut call = client.start(Request::call_tool("endless", ()).with_progress()).unwrap();
    assert_eq!(wait(call.progress()).unwrap().message(), Some("begun"));
    drop(call);
    stops.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn a_task_expires() {
    let (url, _server) =
        serve(router(Tasks::new().with_ttl(Duration::from_millis(50)).with_running_limit(1)).0);
    let client = connect(&url, "a", Config::new());
    let error = wait(client.call_tool("endless", ())).unwrap_err();
    assert!(error.to_string().contains("has expired"), "{error}");
    // Its place is free again once the handler has been stopped.
    let start = std::time::Instant::now();
    while wait(client.send(Request::call_tool("ask", ()).detached())).is_err() {
        assert!(start.elapsed() < PATIENCE);
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn limits_and_panics_fail_one_task_and_name_the_cause() {
    let store = MemoryTaskStore::new().with_caller_limit(2).with_size_limit(50_000);
    let (url, _server) = serve(router(Tasks::new().with_store(store)).0);
    let client = connect(&url, "a", Config::new());
    for (tool, words) in [("panic", "panicked"), ("large", "50000 bytes"), ("ask", "2 tasks for one caller")]
    {
        let error = wait(client.call_tool(tool, ())).unwrap_err();
        assert!(error.kind() == ErrorKind::Rpc && error.to_string().contains(words), "{error}");
    }
    assert!(!wait(connect(&url, "b", Config::new()).call_tool("ask", ())).unwrap().is_error());

    let (url, _server) = serve(router(Tasks::new().with_running_limit(1)).0);
    let client = connect(&url, "a", Config::new());
    let task = begin(&client, "endless");
    assert!(wait(client.call_tool("ask", ())).unwrap_err().to_string().contains("1 running tasks"));
    wait(client.send(Request::cancel_task(task.id()))).unwrap();
    assert_eq!(wait(client.send(Request::get_task(task.id()))).unwrap().status(), &TaskStatus::Cancelled);
}

/// No poll is due before the call's timeout.
#[test]
fn a_client_that_listens_need_not_poll() {
    let router = router(Tasks::new()).0.with_tasks(Tasks::new().with_poll_interval(PATIENCE * 2));
    let (url, _server) = serve(router);
    let client = connect(&url, "a", Config::new().with_task_notifications(true).with_timeout(PATIENCE));
    assert!(wait(client.call_tool("ask", ())).unwrap().text().contains("Ada"));
    assert_eq!(wait(client.call_tool("large", ())).unwrap().text().len(), 100_000);
    assert!(wait(client.call_tool("panic", ())).unwrap_err().to_string().contains("panicked"));
}
