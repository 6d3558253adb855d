//! `notifications/tasks`: who hears of a task, when, and for how long.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::Poll;
use std::time::Duration;

use mcp_proto::json;
use mcp_proto::model::{Notification, Progress};
use mcp_proto::server::service::{Peer, StreamStep};
use mcp_proto::server::*;
use serde_json::Value;

use crate::harness::*;
use crate::tasks::with_extension;

const INTERVAL: Duration = Duration::from_millis(500);

fn with_tools(router: Router, tasks: Tasks) -> Router {
    let router = router.with_tasks(tasks).tool("erase", "", |(), cx| {
        cx.prefer_task()?;
        ask(&cx, "sure")
    });
    router.tool("count", "", async |(), cx| {
        cx.prefer_task()?;
        for step in 0..10 {
            cx.progress(Progress::new(step.into()).with_message(format!("step {step}")));
            cx.sleep_until(cx.received_at() + seconds(step as u64 + 1)).await;
        }
        Ok("counted")
    })
}

fn server(options: ServerOptions) -> Harness {
    Harness::build(options, |router| with_tools(router, Tasks::new()))
}

fn begin(server: &mut Harness, tool: &str, caller: &str) -> String {
    let created = server.send(with_extension(Http::stateless(call(tool))).by(caller)).last();
    created["result"]["taskId"].as_str().unwrap().into()
}

fn about(method: &str, id: &str) -> Http {
    let params = json!({ "taskId": id, "inputResponses": { "sure": accept("erased") } });
    with_extension(Http::stateless(request(method, params))).with("mcp-name", id)
}

fn listen(filter: Value) -> Http {
    with_extension(Http::stateless(request("subscriptions/listen", json!({ "notifications": filter }))))
}

/// This member of each task that was reported.
fn heard(server: &mut Harness, stream: &mut Received, member: &str) -> Vec<String> {
    server.read(stream);
    let tasks = stream.messages().into_iter().filter(|message| message["method"] == "notifications/tasks");
    tasks.map(|task| task["params"][member].as_str().unwrap().into()).collect()
}

#[test]
fn a_listener_hears_how_a_task_stands_and_then_each_change_at_once() {
    let mut server = server(ServerOptions::new());
    let id = begin(&mut server, "erase", "ann");
    let mut stream = server.send(listen(json!({ "taskIds": [id, "unknown", id] })));
    assert_eq!(stream.messages()[0]["params"]["notifications"], json!({ "taskIds": [id] }));
    server.advance(seconds(5));
    assert_eq!(heard(&mut server, &mut stream, "status"), ["input_required"]);
    assert!(server.service.is_idle(), "a listener is no call in flight");

    server.send(about("tasks/update", &id));
    assert_eq!(heard(&mut server, &mut stream, "status").last().unwrap(), "completed");
    let mut polled = server.send(about("tasks/get", &id)).last()["result"].take();
    polled.as_object_mut().unwrap().remove("resultType");
    polled["_meta"] = json!({ "io.modelcontextprotocol/subscriptionId": 1 });
    assert_eq!(stream.last()["params"], polled);
    assert!(server.jobs.is_empty() && stream.is_open());
}

#[test]
fn status_messages_and_another_replicas_changes_come_at_the_poll_interval() {
    let store = MemoryTaskStore::new();
    let [mut first, mut second] =
        [(); 2].map(|()| Harness::of(with_tools(Router::new(), Tasks::new().with_store(store.clone()))));
    let id = begin(&mut first, "count", "ann");
    let mut stream = first.send(listen(json!({ "taskIds": [id] })));
    (0..5).for_each(|_| first.advance(INTERVAL));
    assert_eq!(heard(&mut first, &mut stream, "statusMessage"), ["step 0", "step 1", "step 2"]);

    second.send(about("tasks/cancel", &id));
    assert_eq!(heard(&mut first, &mut stream, "status").last().unwrap(), "working");
    first.advance(INTERVAL);
    assert_eq!(heard(&mut first, &mut stream, "status").last().unwrap(), "cancelled");
    assert!(first.jobs.is_empty());
}

#[test]
fn only_a_caller_who_could_poll_hears() {
    let mut server = self::server(with_tokens());
    let id = begin(&mut server, "erase", "ann");
    let mut stream = server.send(listen(json!({ "taskIds": [id] })).by("bob"));
    server.send(about("tasks/update", &id).by("ann"));
    assert!(heard(&mut server, &mut stream, "status").is_empty());
    assert_eq!(stream.last()["params"]["notifications"], json!({ "taskIds": [] }));

    let polling =
        |request: &Invocation| Vec::from_iter((request.method() == "tasks/get").then(|| "poll".into()));
    let mut server =
        self::server(with_scopes(resource().with_tool_scopes("erase", ["write"]).with_scope_rule(polling)));
    let id = begin(&mut server, "erase", "write");
    for (held, lacking) in [("write", "poll"), ("poll", "write")] {
        let reply = server.send(listen(json!({ "taskIds": [id] })).by(held));
        assert_eq!(reply.refusal(&format!("scope {lacking}")).0, 403);
    }
    let mut stream = server.send(listen(json!({ "taskIds": [id] })).by("write,poll"));
    assert_eq!(heard(&mut server, &mut stream, "status"), ["input_required"]);
}

#[test]
fn middleware_guards_the_listen_and_each_look_at_the_task() {
    for guarded in ["subscriptions/listen", "tasks/get"] {
        let allowed = Arc::new(AtomicUsize::new(0));
        let guard = move |cx: Context, next: Next| async move {
            let is_allowed =
                cx.request().method() != guarded || cx.state::<Arc<AtomicUsize>>()?.load(SeqCst) > 0;
            if is_allowed { next.run(cx).await } else { Err(Failure::refused("not now")) }
        };
        let router = Router::new().with_state(Arc::clone(&allowed)).with_middleware(guard);
        let mut server = Harness::of(with_tools(router, Tasks::new()));
        let id = begin(&mut server, "erase", "ann");
        server.send(listen(json!({ "taskIds": [id] }))).refusal("not now");

        allowed.store(1, SeqCst);
        let mut stream = server.send(listen(json!({ "taskIds": [id] })));
        allowed.store(0, SeqCst);
        server.send(about("tasks/cancel", &id));
        assert_eq!(
            heard(&mut server, &mut stream, "status").len(),
            if guarded == "tasks/get" { 1 } else { 2 }
        );
        allowed.store(1, SeqCst);
        server.advance(seconds(1));
        assert_eq!(heard(&mut server, &mut stream, "status"), ["input_required", "cancelled"]);
    }
}

#[test]
fn a_plain_handler_of_ones_own_is_asked_and_other_filters_stay() {
    let notifier = Notifier::new();
    let mut server = Harness::build(ServerOptions::new(), |router| {
        let task = json!({ "taskId": "own", "status": "failed" });
        let router = router.with_extension("io.modelcontextprotocol/tasks", Default::default());
        router
            .with_notifier(notifier.clone())
            .method("tasks/get", move |(), _| Ok(mcp_proto::Json::from(task.clone()).to_object().unwrap()))
    });
    let mut stream = server.send(listen(json!({ "taskIds": ["own"], "toolsListChanged": true })));
    notifier.notify(Notification::tools_changed());
    assert_eq!(heard(&mut server, &mut stream, "status"), ["failed"]);
    assert_eq!(stream.last()["method"], "notifications/tools/list_changed");
}

#[test]
fn a_listen_is_held_to_its_form_and_its_limits() {
    let mut server = server(ServerOptions::new());
    let undeclared = request("subscriptions/listen", json!({ "notifications": { "taskIds": ["a"] } }));
    assert_eq!(server.send(Http::stateless(undeclared)).last()["error"]["code"], -32021);
    server.send(listen(json!({ "taskIds": [1] }))).refusal("must be strings");
    server.send(listen(json!({ "taskIds": ["a".repeat(65_536)] }))).refusal("65536 bytes");
    server.send(listen(json!({ "taskIds": ["a".repeat(16_384)] }))).refusal("16384 bytes");
    let ids: Vec<_> = (0..65).map(|_| begin(&mut server, "erase", "ann")).collect();
    let mut stream = server.send(listen(json!({ "taskIds": ids })));
    assert_eq!(stream.messages()[0]["params"]["notifications"]["taskIds"], json!(ids[..64]));
    assert_eq!(heard(&mut server, &mut stream, "taskId"), ids[..64]);

    let mut without_tasks = Harness::new(ServerOptions::new());
    assert_eq!(
        without_tasks.send(listen(json!({ "taskIds": ids }))).last()["params"]["notifications"],
        json!({})
    );
}

#[test]
fn all_listeners_together_follow_no_more_tasks_than_there_may_be_calls() {
    let mut server = server(ServerOptions::new().with_limits(Limits::default().with_calls(3)));
    let ids = [(); 2].map(|()| begin(&mut server, "erase", "ann"));
    let agreed = |stream: &Received| stream.messages()[0]["params"]["notifications"]["taskIds"].clone();
    let streams = [(); 3].map(|()| server.send(listen(json!({ "taskIds": ids }))));
    assert_eq!(streams.each_ref().map(agreed), [json!(ids), json!(ids[..1]), json!([])]);

    drop(streams);
    server.run_jobs();
    assert_eq!(agreed(&server.send(listen(json!({ "taskIds": ids })))), json!(ids));
}

#[test]
fn the_work_ends_with_the_listener_the_task_or_the_server() {
    let endings: [fn(&mut Harness, &mut Received); 3] = [
        |_, stream| *stream = Received::default(),
        |server, _| server.service.drain(),
        |server, _| {
            UNIX_TIME.set(UNIX_TIME.get() + seconds(3600));
            server.advance(INTERVAL);
        },
    ];
    for end in endings {
        let mut server = server(ServerOptions::new());
        let id = begin(&mut server, "erase", "ann");
        let mut stream = server.send(listen(json!({ "taskIds": [id] })));
        assert_eq!(server.jobs.len(), 1);
        end(&mut server, &mut stream);
        server.run_jobs();
        assert!(server.jobs.is_empty());
    }
}

#[test]
fn a_slow_reader_skips_states_and_never_the_last() {
    let mut server = server(limited(Limits::new().with_backlog(100)));
    let id = begin(&mut server, "count", "ann");
    let mut stream = server.send(listen(json!({ "taskIds": [id] })));
    (0..30).for_each(|_| server.advance(INTERVAL));
    assert!(heard(&mut server, &mut stream, "status").len() <= 2);
    for _ in 0..2 {
        server.advance(INTERVAL);
        server.read(&mut stream);
    }
    assert_eq!(stream.last()["params"]["result"]["content"][0]["text"], "counted");
}

#[test]
fn on_a_byte_stream_a_cancellation_or_a_new_client_ends_it() {
    for ending in [cancel(1), initialize(SESSIONS)] {
        let mut server = server(ServerOptions::new());
        let id = begin(&mut server, "erase", "ann");
        let mut message =
            with_meta(request("subscriptions/listen", json!({ "notifications": { "taskIds": [id] } })));
        message["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
            json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
        let (mut pipe, mut output) = server.service.stream(server.now, Peer::local()).unwrap();
        for (message, jobs) in [(message, 1), (ending, 0)] {
            pipe.handle_input(format!("{message}\n"));
            while let Poll::Ready(StreamStep::Run(job)) = pipe.poll(server.now, &mut task()) {
                server.jobs.push(job);
            }
            server.run_jobs();
            assert_eq!(server.jobs.len(), jobs);
        }
        let Poll::Ready(Some(lines)) = output.poll_transmit(&mut task()) else { panic!("no output") };
        assert!(str::from_utf8(&lines).unwrap().contains(r#""status":"input_required""#));
    }
}
