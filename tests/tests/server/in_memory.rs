//! The test client of both drivers, and middleware on their timers and threads.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use mcp_proto::model::*;
use mcp_proto::server::*;
use mcp_proto::{Error, json};
use mcp_transport_blocking::server::TestCaller;
use mcp_transport_blocking::{self as blocking, Config};
use mcp_transport_tokio as on_tokio;

use crate::drivers::{Driver, PATIENCE, RUNTIME, on_both_drivers};

/// The texts of these calls, one after another, on each driver.
fn call_on_both(router: fn() -> Router, caller: &TestCaller, tools: &[&str]) -> Vec<String> {
    let text = |result: Result<CallToolResult, Error>| {
        result.map_or_else(|it| it.to_string(), |it| it.text().into())
    };
    let client = blocking::server::test_client(router(), caller.clone()).unwrap();
    let on_threads: Vec<_> = tools.iter().map(|tool| text(client.call_tool(tool, ()))).collect();
    let client = RUNTIME.block_on(on_tokio::server::test_client(router(), caller.clone())).unwrap();
    let on_tasks: Vec<_> =
        tools.iter().map(|tool| text(RUNTIME.block_on(client.call_tool(tool, ())))).collect();
    assert_eq!(on_threads, on_tasks);
    on_threads
}

fn asking() -> Router {
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    struct Count {
        count: u8,
    }
    let count = |cx: &Context, what| {
        cx.elicit_form::<Count>(what, format!("How many {what}?")).map(|answer| match answer {
            FormAnswer::Accepted(Count { count }) => count.to_string(),
            other => format!("{other:?}"),
        })
    };
    Router::new()
        .tool("who", "", |(), cx| {
            Ok(format!(
                "{} {}",
                cx.principal().map_or("nobody", Principal::id),
                cx.request().protocol_version()
            ))
        })
        .tool("pets", "", move |(), cx| {
            let (cats, dogs) = (count(&cx, "cats"), count(&cx, "dogs"));
            Ok(format!("{} {}", cats?, dogs?))
        })
        .tool("model", "", |(), cx| Ok(cx.sample("model", SamplingRequest::new([], 1))?.content().to_vec()))
        .tool("roots", "", |(), cx| Ok(cx.roots("roots")?.roots()[0].uri().to_owned()))
}

#[test]
fn it_speaks_any_revision_as_any_principal_with_scripted_answers() {
    for version in Version::KNOWN {
        let caller = TestCaller::new()
            .with_config(Config::new().with_timeout(PATIENCE))
            .with_protocol_version(version.clone())
            .with_principal(Principal::new("ann"))
            .sampling(SamplingResult::new("m", ["sampled"]))
            .with_roots([Root::new("file:///a")]);
        let texts = call_on_both(asking, &caller, &["who", "model", "roots", "model"]);
        assert_eq!(texts[..3], [&format!("ann {version}"), "sampled", "file:///a"]);
        assert!(texts[3].contains("the test has no answer to the request for sampling"), "{texts:?}");
    }
    assert_eq!(call_on_both(asking, &TestCaller::new(), &["who"]), ["nobody 2026-07-28"]);
}

#[test]
fn an_answer_goes_to_the_question_with_its_words_and_is_used_once() {
    for version in [Version::V2025_06_18, Version::V2026_07_28] {
        let caller = TestCaller::new()
            .with_protocol_version(version)
            .accepting("dogs", json!({ "count": 1 }))
            .accepting("cats", json!({ "count": 2 }))
            .declining("dogs")
            .cancelling("cats")
            .declining("cats");
        let texts = call_on_both(asking, &caller, &["pets"; 3]);
        assert_eq!(texts[..2], ["2 1", "Cancelled Declined"]);
        assert!(texts[2].contains(r#"the test has no answer to the question "How many dogs?""#), "{texts:?}");
    }
}

#[test]
fn a_mistake_in_the_router_is_its_error() {
    let twice = || asking().merge(asking());
    let on_threads = blocking::server::test_client(twice(), TestCaller::new()).unwrap_err();
    let on_tasks = RUNTIME.block_on(on_tokio::server::test_client(twice(), TestCaller::new())).unwrap_err();
    assert!([on_threads, on_tasks].iter().all(|error| error.to_string().contains("the tool \"who\" twice")));
}

/// Its handler blocks until the sender is dropped.
fn stuck() -> (Router, mpsc::Sender<()>) {
    let (release, released) = mpsc::channel();
    let released = Mutex::new(released);
    let router = Router::new().tool("stuck", "", move |(), _| Ok(released.lock().unwrap().recv().is_ok()));
    let router = router.tool("never", "", |(), _| std::future::pending::<Result<(), Failure>>());
    (router.with_middleware(Timeout::new(Duration::from_millis(20))), release)
}

const LATE: &str = "the call took longer than the server's limit of 20ms";

#[test]
fn a_timeout_ends_plain_and_async_handlers_on_a_stream() {
    let router = || {
        let (router, release) = stuck();
        // The handler is stuck for as long as the test's thread lives.
        thread_local!(static HELD: Mutex<Vec<mpsc::Sender<()>>> = Mutex::default());
        HELD.with(|held| held.lock().unwrap().push(release));
        router
    };
    assert_eq!(call_on_both(router, &TestCaller::new(), &["stuck", "never"]), [LATE; 2]);
}

on_both_drivers! {
    a_timeout_ends_plain_and_async_handlers_over_http,
    a_rate_limit_reaches_clients_of_both_kinds_in_words,
}

fn a_timeout_ends_plain_and_async_handlers_over_http(driver: Driver) {
    let (router, _release) = stuck();
    let server = driver.serve(router, ServerOptions::new());
    let client = blocking::Client::connect(format!("http://{}/mcp", server.address())).unwrap();
    assert_eq!(
        ["stuck", "never"].map(|tool| client.call_tool(tool, ()).unwrap().text().into_owned()),
        [LATE; 2]
    );
}

fn a_rate_limit_reaches_clients_of_both_kinds_in_words(driver: Driver) {
    for version in [Version::V2025_11_25, Version::V2026_07_28] {
        let server = driver.serve(
            asking().with_middleware(RateLimit::new(2, Duration::from_secs(7200))),
            ServerOptions::new(),
        );
        let builder = blocking::Client::builder().config(Config::new().with_protocol_version(version));
        let client = builder.connect(format!("http://{}/mcp", server.address())).unwrap();
        let [first, second, third] = [(); 3].map(|()| client.call_tool("who", ()));
        assert!(first.is_ok() && second.is_ok());
        let error = third.unwrap_err();
        assert!(error.to_string().contains("the rate limit is reached; try again in"), "{error}");
        assert!(error.rpc().is_some_and(|error| error.data().is_some()), "{error:?}");
    }
}

#[test]
fn middleware_may_use_tokio_around_a_plain_handler_and_on_a_task_of_its_own() {
    let (router, _release) = stuck();
    let own = async |cx: Context, next: Next| {
        tokio::task::yield_now().await;
        let rest = tokio::spawn(next.run(cx));
        tokio::time::timeout(Duration::from_millis(1), rest).await.map_err(|_| "tokio gave up")??
    };
    let quick = Router::new()
        .tool("quick", "", |(), _| Ok("done"))
        .with_middleware(async |cx: Context, next: Next| tokio::spawn(next.run(cx)).await?);
    let router = Router::new().merge(Router::new().merge(router).with_middleware(own)).merge(quick);
    RUNTIME.block_on(async {
        let client = on_tokio::server::test_client(router, TestCaller::new()).await.unwrap();
        assert_eq!(client.call_tool("quick", ()).await.unwrap().text(), "done");
        assert_eq!(client.call_tool("stuck", ()).await.unwrap().text(), "tokio gave up");
    });
}
