//! The log, the metrics, and the limits on calls.

use mcp_transport_tokio::Request;
use mcp_transport_tokio::watch::TraceContext;
use serde_json::json;

use crate::mock::{ANN, Act, BEN, World};
use crate::program::{DATASETS, Program, RETRIEVAL, body};

const TRACEPARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

#[tokio::test]
async fn refusals_and_rejected_keys_are_logged_and_calls_are_not() {
    let mock = World::of(1).start();
    let mut program = Program::start(&mock, "--mode=host").await;
    program.connect("/mcp", ANN).await.call(DATASETS, json!({})).await.unwrap();
    assert_eq!(program.send("POST /mcp", &[]).await.status(), 401);
    let line = program.logged("refused").await;
    assert!(line.contains("Missing or invalid authorization") && line.contains("127.0.0.1"), "{line}");
    program.connect("/mcp", "key-wrong").await.call(DATASETS, json!({})).await.unwrap_err();
    program.logged("RAGFlow rejected the API key").await;
    assert_eq!(program.send("GET /metrics", &[]).await.status(), 404);
    let log = program.into_log().await;
    assert!(!log.contains(DATASETS) && !log.contains("key-"), "{log}");
}

#[tokio::test]
async fn calls_are_logged_counted_and_traced_when_asked() {
    let mock = World::of(1).start();
    let mut program = Program::start(&mock, "--mode=host --log-calls --metrics").await;
    let caller = program.connect("/mcp", ANN).await;
    let request = Request::call_tool(RETRIEVAL, json!({ "question": "confidential" }));
    let context = TraceContext::from_iter([("traceparent", TRACEPARENT)]);
    assert!(!caller.0.send(request.with_trace_context(context)).await.unwrap().is_error());
    let line = program.logged("tools/call ragflow_retrieval").await;
    assert!(line.contains("4bf92f3577b34da6a3ce929d0e0e4736") && line.contains("time.busy"), "{line}");
    let seen = mock.take();
    assert!(
        seen.len() > 1 && seen.iter().all(|it| it.traceparent.as_deref() == Some(TRACEPARENT)),
        "{seen:?}"
    );

    caller.call("nothing", json!({})).await.unwrap_err();
    let metrics = body(program.send("GET /metrics", &[]).await).await;
    for line in ["mcp_calls_total 3", "mcp_errors_total 1", "# TYPE mcp_open_calls gauge", "mcp_open_calls 0"]
    {
        assert!(metrics.lines().any(|it| it == line), "{metrics}");
    }
    let log = program.into_log().await;
    assert!(!log.contains("confidential") && !log.contains(ANN), "{log}");
}

#[tokio::test]
async fn each_key_has_its_own_rate_limit() {
    let mock = World::of(1).start();
    let mut program = Program::start(&mock, "--mode=host --rate-limit=1").await;
    let (ann, ben) = (program.connect("/mcp", ANN).await, program.connect("/mcp", BEN).await);
    ann.call(DATASETS, json!({})).await.unwrap();
    ben.call(DATASETS, json!({})).await.unwrap();
    mock.take();
    assert!(ann.0.call_tool(DATASETS, ()).await.map_or(true, |result| result.is_error()));
    assert!(mock.take().is_empty());
    assert!(program.logged("refused").await.contains("rate limit"));
}

#[tokio::test]
async fn a_call_ends_at_its_time_limit() {
    let mock = World::of(1).start();
    let program = Program::start(&mock, "--api-key=key-ann --call-timeout=0.05").await;
    let caller = program.connect("/mcp", ANN).await;
    mock.script(|_| Act::AnswerAfter(Box::pin(std::future::pending())));
    assert!(caller.call(DATASETS, json!({})).await.unwrap_err().contains("limit of 50ms"));
}
