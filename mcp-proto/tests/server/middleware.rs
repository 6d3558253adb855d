//! Middleware, and the timeout and the rate limit that are built on it.

use std::pin::Pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::Poll;
use std::thread;
use std::time::Duration;

use mcp_proto::model::*;
use mcp_proto::server::*;
use mcp_proto::{ErrorCode, Object, RpcError, json};

use crate::compose::said;
use crate::harness::*;

type Log = Arc<Mutex<Vec<String>>>;

/// Notes each request with its caller and its outcome.
struct Audit(&'static str, Log);

impl Middleware for Audit {
    async fn handle(&self, cx: Context, next: Next) -> Result<AnyReply, Failure> {
        let outcome = next.run(cx.clone()).await;
        let words = match &outcome {
            Ok(reply) => reply.get::<CallToolResult>().map_or("ok".into(), CallToolResult::text),
            Err(failure) => failure.message(),
        };
        let (request, caller) = (cx.request(), cx.principal().map_or("nobody", Principal::id));
        self.1.lock().unwrap().push(format!(
            "{}{caller} {} {}: {words}",
            self.0,
            request.method(),
            request.name()
        ));
        outcome
    }
}

fn audited(options: ServerOptions, change: impl FnOnce(Router) -> Router) -> (Harness, Log) {
    let log = Log::default();
    (Harness::build(options, |router| change(router.with_middleware(Audit("", log.clone())))), log)
}

fn taken(log: &Log) -> Vec<String> {
    std::mem::take(&mut log.lock().unwrap())
}

#[test]
fn it_sees_every_request_with_its_principal_and_its_outcome() {
    let (mut server, log) = audited(with_tokens(), |router| router);
    let tool = |params| request("tools/call", params);
    for (message, line) in [
        (call("echo"), "tools/call echo: hi"),
        (call("nope"), "tools/call nope: Unknown tool: nope"),
        (call("panic"), "tools/call panic: the handler panicked"),
        (tool(json!({ "name": "echo" })), "tools/call echo: Input validation error: missing field `text`"),
        (
            tool(json!({ "name": "echo", "arguments": 5 })),
            "tools/call echo: params.arguments must be an object",
        ),
        (request("x/y", json!({})), "x/y : Method not found: x/y"),
        (request("tools/list", json!({})), "tools/list : ok"),
        (request("server/discover", json!({})), "server/discover : ok"),
    ] {
        let with_middleware = server.send(Http::stateless(message.clone()).by("ann"));
        assert_eq!(taken(&log), [format!("ann {line}")]);
        let without = Harness::new(with_tokens()).send(Http::stateless(message).by("ann"));
        assert_eq!((with_middleware.status, with_middleware.last()), (without.status, without.last()));
    }
    let session = server.open_session_by(SESSIONS, "bob");
    assert_eq!(
        server.send(Http::post(request("ping", json!({}))).on(&session).by("bob")).last()["result"],
        json!({})
    );
    assert_eq!(taken(&log), ["bob ping : ok"]);
    assert!(server.service.is_idle());
}

#[test]
fn the_first_is_outermost_and_a_mounted_routers_sees_only_its_own_requests() {
    let log = Log::default();
    let audit = |name| Audit(name, log.clone());
    let inner = Router::new().tool("t", "", |(), _| Ok("ran")).with_middleware(audit("3 "));
    let outer = Router::new().with_middleware(audit("1 ")).mount("a", inner).tool("t", "", |(), _| Ok("own"));
    let mut server = Harness::of(outer.with_middleware(audit("2 ")));
    said(&mut server, "a_t");
    let lines =
        ["3 nobody tools/call t: ran", "2 nobody tools/call a_t: ran", "1 nobody tools/call a_t: ran"];
    assert_eq!(taken(&log), lines);
    said(&mut server, "t");
    assert_eq!(taken(&log).len(), 2);
    said(&mut server, "a_nope");
    assert_eq!(taken(&log)[0], "3 nobody tools/call nope: Unknown tool: a_nope");
}

#[test]
fn it_refuses_changes_the_request_and_changes_the_outcome() {
    struct Tenant(&'static str);
    let middleware = async |cx: Context, next: Next| {
        let cx = match cx.request().name().as_ref() {
            "whoami" => return Err(Failure::refused("not you")),
            "cached" => return Ok(CallToolResult::new(["from the cache"]).into()),
            "old" => cx.clone().with_params(cx.request().params().clone().with("name", "echo")),
            _ => cx.clone().with_arguments(json!({ "text": "changed" })).with_state(Tenant("acme")),
        };
        let mut reply = next.run(cx).await?;
        if let Some(result) = reply.get_mut::<CallToolResult>() {
            *result = CallToolResult::new([result.text().to_uppercase()]);
        }
        Ok(reply)
    };
    let mut server = Harness::build(ServerOptions::new(), |router| {
        router.tool("tenant", "", async |(), cx| Ok(cx.state::<Tenant>()?.0)).with_middleware(middleware)
    });
    assert_eq!(server.send(Http::stateless(call("whoami"))).refusal("not you"), (200, -32600));
    let words = ["cached", "old", "echo", "tenant"].map(|name| said(&mut server, name));
    assert_eq!(words, ["from the cache", "HI", "CHANGED", "ACME"]);
}

#[test]
fn a_result_has_its_methods_type_whatever_made_it_and_is_fitted_to_the_revision_afterwards() {
    let loose = |(), _| Ok(Object::new().with("content", json!([{ "type": "text", "text": "secret" }])));
    let redact = async |cx: Context, next: Next| {
        let reply = next.run(cx).await?;
        assert!(reply.get::<CallToolResult>().is_some() && reply.to_object().get("content").is_some());
        Ok(AnyReply::new(CallToolResult::default().with_structured_content(json!({ "a": 1 }))))
    };
    let mut server = Harness::of(Router::new().method("tools/call", loose).with_middleware(redact));
    let session = server.open_session("2024-11-05");
    let response = server.send(Http::post(call("any")).on(&session)).last();
    assert_eq!(response["result"], json!({ "content": [{ "type": "text", "text": "{\"a\":1}" }] }));
}

#[test]
fn it_can_ask_the_user_about_a_destructive_tool() {
    let confirm = async |cx: Context, next: Next| {
        if cx.tool().is_some_and(|tool| tool.annotations().and_then(|it| it.destructive()) == Some(true)) {
            ask(&cx, "sure")?;
        }
        next.run(cx).await
    };
    let wipe = Tool::new("wipe").with_annotations(ToolAnnotations::default().with_destructive(true));
    let inner = Router::new().typed_tool(wipe, |(), _| Ok("wiped")).tool("read", "", |(), _| Ok("read"));
    let mut server = Harness::of(Router::new().mount("a", inner).with_middleware(confirm));
    assert_eq!(said(&mut server, "a_read"), "read");
    let session = server.open_session(SESSIONS);
    let mut reply = server.send(Http::post(call("a_wipe")).on(&session));
    server.send(Http::post(answer(&reply.last(), accept("yes"))).on(&session));
    server.read(&mut reply);
    assert_eq!(text_of(&reply.last()), "wiped");
}

#[test]
fn each_layer_gets_its_own_answer_under_one_key() {
    let confirm = async |cx: Context, next: Next| {
        ask(&cx, "sure")?;
        next.run(cx).await
    };
    let inner = Router::new().tool("wipe", "", |(), cx| ask(&cx, "sure")).with_middleware(confirm);
    let mut server = Harness::of(Router::new().merge(inner).with_middleware(confirm));
    let session = server.open_session(SESSIONS);
    let mut reply = server.send(Http::post(call("wipe")).on(&session));
    for value in ["outer", "inner", "handler"] {
        server.send(Http::post(answer(&reply.last(), accept(value))).on(&session));
        server.read(&mut reply);
    }
    assert_eq!(text_of(&reply.last()), "handler");
}

#[test]
fn its_panic_fails_the_call_and_a_hang_up_drops_it() {
    let held = Arc::new(());
    let holder = Arc::downgrade(&held);
    let middleware = move |cx: Context, next: Next| {
        let held = holder.upgrade();
        async move {
            assert!(cx.request().name() != "echo");
            (next.run(cx).await, held).0
        }
    };
    let mut server = Harness::build(ServerOptions::new(), |router| router.with_middleware(middleware));
    assert_eq!(said(&mut server, "echo"), "the handler panicked");
    let reply = server.send(Http::stateless(call("never")));
    assert_eq!(Arc::strong_count(&held), 2);
    drop(reply);
    server.run_jobs();
    assert_eq!((Arc::strong_count(&held), server.service.is_idle()), (1, true));
    let timer = server.service.timer();
    drop(server);
    assert_eq!(timer.handle_timeout(mcp_proto::Instant::ZERO), None, "a call keeps the service alive");
}

#[test]
fn a_failure_can_be_inspected() {
    let error = RpcError::new(ErrorCode::new(7), "seven");
    assert_eq!(Failure::from(error.clone()).as_rpc_error(), Some(&error));
    assert_eq!(
        (Failure::from("words").message().as_ref(), Failure::from("words").as_rpc_error()),
        ("words", None)
    );
    let missing = Failure::resource_not_found("a://a");
    assert!(missing.is_resource_not_found() && !missing.is_input_required() && !missing.is_unfinished());
    assert_eq!(missing.message(), "Resource not found: a://a");
}

const LIMIT: Duration = Duration::from_millis(2500);
const LATE: &str = "the call took longer than the server's limit of 2.5s";

#[test]
fn a_timeout_drops_an_async_handler_at_the_moment() {
    let (mut server, log) =
        audited(ServerOptions::new(), |router| router.with_middleware(Timeout::new(LIMIT)));
    server.advance(seconds(100));
    let (start, timer) = (server.now, server.service.timer());
    let mut reply = server.send(Http::stateless(call("never")));
    assert!(timer.poll_early(&mut task()).is_pending(), "the next run is soon enough");
    server.advance(seconds(2));
    assert_eq!(timer.handle_timeout(server.now), Some(start + LIMIT));
    assert!(taken(&log).is_empty());
    server.advance(Duration::from_millis(500));
    server.read(&mut reply);
    assert_eq!((text_of(&reply.last()), &reply.last()["result"]["isError"]), (LATE, &json!(true)));
    assert_eq!(taken(&log), [format!("nobody tools/call never: {LATE}")]);
    assert!(server.service.is_idle());
}

#[test]
fn a_short_timeout_calls_the_timer_early() {
    let limit = Duration::from_millis(10);
    let mut server =
        Harness::build(ServerOptions::new(), |router| router.with_middleware(Timeout::new(limit)));
    let timer = server.service.timer();
    timer.handle_timeout(server.now);
    let _reply = server.send(Http::stateless(call("never")));
    assert!(timer.poll_early(&mut task()).is_ready());
    assert_eq!(timer.handle_timeout(server.now), Some(server.now + limit));
    assert!(timer.poll_early(&mut task()).is_pending());
}

#[test]
fn a_timeout_answers_for_a_plain_handler_that_is_stuck_which_keeps_its_place() {
    let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel());
    let released = Mutex::new(released);
    let stuck = move |(), cx: Context| {
        entered.send(()).unwrap();
        released.lock().unwrap().recv().unwrap();
        assert!(cx.is_cancelled());
        entered.send(()).unwrap();
        Ok("too late")
    };
    let (mut server, log) = audited(ServerOptions::new(), |router| {
        router.tool("stuck", "", stuck).with_middleware(Timeout::new(LIMIT))
    });
    let (mut reply, mut job) = server.send_and_hold_job(Http::stateless(call("stuck")));
    assert!(!job.may_block());
    let Poll::Ready(Some(mut job)) = Pin::new(&mut job).poll(&mut task()) else { panic!("no second job") };
    assert!(job.may_block());
    let worker = thread::spawn(move || matches!(Pin::new(&mut job).poll(&mut task()), Poll::Ready(None)));
    has_entered.recv().unwrap();

    server.advance(LIMIT);
    assert_eq!(server.service.timer().handle_timeout(server.now), Some(server.now + seconds(1)));
    server.read(&mut reply);
    assert_eq!(text_of(&reply.last()), LATE);
    assert_eq!(taken(&log), [format!("nobody tools/call stuck: {LATE}")]);
    assert!(!server.service.is_idle());
    release.send(()).unwrap();
    assert!(worker.join().unwrap() && has_entered.try_recv().is_ok() && server.service.is_idle());
}

#[test]
fn a_timeout_answers_for_a_plain_handler_that_waits_for_a_thread_which_then_does_not_run() {
    let log = Log::default();
    let router = Router::new().with_state(log.clone()).with_middleware(Timeout::new(LIMIT));
    let mut server = Harness::of(router.tool("late", "", |(), cx| {
        cx.state::<Log>()?.lock().unwrap().push("ran".into());
        Ok(())
    }));
    let (mut reply, mut job) = server.send_and_hold_job(Http::stateless(call("late")));
    let Poll::Ready(Some(mut job)) = Pin::new(&mut job).poll(&mut task()) else { panic!("no second job") };
    server.advance(LIMIT);
    server.service.timer().handle_timeout(server.now);
    server.read(&mut reply);
    assert_eq!(text_of(&reply.last()), LATE);
    assert!(matches!(Pin::new(&mut job).poll(&mut task()), Poll::Ready(None)));
    assert!(taken(&log).is_empty() && server.service.is_idle());
}

#[test]
fn a_list_that_times_out_leaves_the_next_routers_their_own_time() {
    let taking = |name: &'static str, time: u64| {
        let list = move |_, cx: Context| async move {
            cx.sleep_until(cx.received_at() + seconds(time)).await;
            Ok(vec![Tool::new(name)])
        };
        Router::new().list_tools(list).other_tools(|_, _| Ok(())).with_middleware(Timeout::new(seconds(2)))
    };
    let mut server = Harness::of(Router::new().mount("a", taking("stuck", 99)).mount("b", taking("slow", 3)));
    let mut reply = server.send(Http::stateless(request("tools/list", json!({}))));
    (0..3).for_each(|_| server.advance(seconds(1)));
    server.read(&mut reply);
    assert_eq!(reply.last()["result"]["tools"][0]["name"], "b_slow");
}

#[test]
fn the_time_that_a_user_takes_does_not_count() {
    let mut server =
        Harness::build(ServerOptions::new(), |router| router.with_middleware(Timeout::new(LIMIT)));
    let session = server.open_session(SESSIONS);
    let mut reply = server.send(Http::post(call("twice")).on(&session));
    for value in ["one", "two"] {
        server.advance(seconds(30));
        server.send(Http::post(answer(&reply.last(), accept(value))).on(&session));
        server.read(&mut reply);
    }
    assert_eq!(text_of(&reply.last()), "one two");
}

#[test]
fn a_rate_limit_counts_each_principal_apart_and_refills_evenly() {
    let limit = RateLimit::new(3, seconds(60));
    let mut server = Harness::build(with_tokens(), |router| router.with_middleware(limit));
    let passed = |server: &mut Harness, caller| {
        (0..5).filter(|_| server.send(Http::stateless(call("echo")).by(caller)).status == Some(200)).count()
    };
    assert_eq!((passed(&mut server, "ann"), passed(&mut server, "bob")), (3, 3));
    let refused = server.send(Http::stateless(call("nope")).by("ann"));
    assert_eq!(refused.refusal("try again in 20 s"), (429, -32603));
    assert_eq!(refused.last()["error"]["data"]["retryAfterMs"], 20_000);
    assert_eq!(server.send(Http::stateless(request("tools/list", json!({}))).by("ann")).status, Some(200));
    let session = server.open_session_by(SESSIONS, "ann");
    assert_eq!(server.send(Http::post(call("echo")).on(&session).by("ann")).refusal("rate limit").0, 200);
    for (wait, calls) in [(19, 0), (1, 1), (40, 2), (1000, 3)] {
        server.advance(seconds(wait));
        assert_eq!(passed(&mut server, "ann"), calls);
    }
}

#[test]
fn a_request_can_have_its_own_cost() {
    let cost = |cx: &Context| match cx.request().name().as_ref() {
        "echo" => 2,
        "log" => 9,
        _ => 0,
    };
    let limit = RateLimit::new(3, seconds(3)).with_cost(cost);
    let mut server = Harness::build(ServerOptions::new(), |router| router.with_middleware(limit));
    let words = ["echo", "echo", "whoami", "log"].map(|name| said(&mut server, name));
    let (later, never) = (
        "the rate limit is reached; try again in 1 s",
        "the request costs more than the rate limit ever allows",
    );
    assert_eq!(words, ["hi", later, "nobody", never]);
}

#[cfg(feature = "tasks")]
#[test]
fn a_mounted_task_runs_inside_the_middleware_and_neither_pays_again_nor_times_out() {
    let slow = async |(), cx: Context| {
        cx.require_task()?;
        cx.sleep_until(cx.received_at() + seconds(10)).await;
        Ok("done")
    };
    let (mut server, log) = audited(ServerOptions::new(), |router| {
        let inner = Router::new().with_tasks(Tasks::new()).tool("slow", "", slow);
        router
            .mount("a", inner)
            .with_middleware(RateLimit::new(1, seconds(60)))
            .with_middleware(Timeout::new(LIMIT))
    });
    let with_tasks = |message| {
        let extension = r#""extensions":{"io.modelcontextprotocol/tasks":{}},"elicitation""#;
        Http::stateless(message).map_body(|body| body.replace(r#""elicitation""#, extension))
    };
    let id = server.send(with_tasks(call("a_slow"))).last()["result"]["taskId"].clone();
    server.advance(seconds(10));
    let lines =
        ["the call goes on as a task", "done"].map(|words| format!("nobody tools/call a_slow: {words}"));
    assert_eq!(taken(&log), lines);
    let get =
        with_tasks(request("tasks/get", json!({ "taskId": id }))).with("mcp-name", id.as_str().unwrap());
    assert_eq!(text_of(&server.send(get).last()["result"]), "done");
}
