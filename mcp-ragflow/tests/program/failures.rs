//! A backend that misbehaves.

use std::future::pending;

use serde_json::json;

use crate::mock::{ANN, Act, World};
use crate::program::{CHATS, Program, RETRIEVAL, self_host};

#[tokio::test]
async fn a_backend_that_is_down_is_named_and_used_once_it_is_up() {
    let (mock, socket) = World::of(1).reserve();
    let program = Program::start(&mock, "--api-key=key-ann").await;
    let ann = program.connect("/mcp", ANN).await;
    let why = ann.call(CHATS, json!({})).await.unwrap_err();
    assert!(why.starts_with("RAGFlow cannot be reached: tcp connect error"), "{why}");
    assert!(ann.descriptions().await[0].contains("could not be listed"));
    assert_eq!(program.send("GET /healthz", &[]).await.status(), 200);
    mock.listen(socket);
    ann.call(CHATS, json!({})).await.unwrap();
}

#[tokio::test]
async fn a_slow_backend_times_out() {
    let mock = World::of(1).start();
    let program = Program::start(&mock, "--api-key=key-ann --backend-timeout=2.5").await;
    let ann = program.connect("/mcp", ANN).await;
    mock.script(|_| Act::AnswerAfter(Box::pin(pending())));
    assert_eq!(ann.call(CHATS, json!({})).await.unwrap_err(), "RAGFlow timed out: no answer within 2.5 s");
    mock.script(|_| Act::Answer);
    ann.call(CHATS, json!({})).await.unwrap();
}

#[tokio::test]
async fn mended_each_bad_answer_is_named_in_plain_words_without_the_key() {
    let (mock, program, ann) = self_host(World::of(1)).await;
    let arguments = json!({ "question": "why", "dataset_ids": ["ann0"] });
    for (status, body, cause) in [
        (200, r#"{"code":102,"message":"No key-ann"}"#, "RAGFlow refused the request (code 102): No [key]"),
        (500, r#"{"code":100,"message":{"a":1}}"#, r#"(code 100): {"a":1}"#),
        (
            502,
            "<html><title>Oh, key-ann</title></html>",
            "HTTP 502 Bad Gateway with an HTML page (Oh, [key])",
        ),
        (200, "<!doctype html>", "HTTP 200 OK with an HTML page instead of JSON"),
        (503, "", "HTTP 503 Service Unavailable with an empty body"),
        (429, "slow\x1b\ndown, key-ann", "slow  down, [key]"),
        (302, "", "a redirect to /login"),
        (200, r#"{"code":0,"data":{"chunks":["#, "not its JSON"),
        (200, r#"{"code":0,"data":{}}"#, "unexpected shape: missing field `chunks`"),
        (200, r#"{"code":0,"data":"key-ann"}"#, "unexpected shape"),
        (200, r#"{"code":0,"data":[]}"#, "unexpected shape: `data` is no object"),
        (200, &" ".repeat(33 << 20), "past the limit of 32 MiB"),
    ] {
        let body = body.to_owned();
        mock.script(move |_| Act::Send(status, body.clone()));
        let why = ann.call(RETRIEVAL, arguments.clone()).await.unwrap_err();
        assert!(why.starts_with("RAGFlow") && why.contains(cause) && !why.contains(ANN), "{why}");
        mock.script(|_| Act::Answer);
        ann.call(RETRIEVAL, arguments.clone()).await.unwrap();
    }
    let log = program.into_log().await;
    assert!(log.contains("502 Bad Gateway") && !log.contains(ANN), "{log}");
}

#[tokio::test]
async fn a_dropped_connection_is_tried_once_more() {
    let (mock, _program, ann) = self_host(World::of(1)).await;
    let mut acts = [Act::HangUp, Act::Answer, Act::HangUp, Act::HangUp].into_iter();
    mock.script(move |_| acts.next().unwrap_or(Act::Answer));
    ann.call(CHATS, json!({})).await.unwrap();
    assert!(ann.call(CHATS, json!({})).await.unwrap_err().contains("gave no HTTP reply: connection closed"));
    ann.call(CHATS, json!({})).await.unwrap();
}

#[tokio::test]
async fn mended_a_failed_lookup_neither_fails_a_retrieval_nor_is_remembered() {
    let (mock, _program, ann) = self_host(World::of(3)).await;
    let faults: [fn() -> Act; 3] =
        [|| Act::Send(500, String::new()), || Act::HangUp, || Act::AnswerAfter(Box::pin(pending()))];
    for (fault, dataset) in faults.into_iter().zip(["ann0", "ann1", "ann2"]) {
        mock.script(move |seen| if seen.is_retrieval() { Act::Answer } else { fault() });
        let chunk = &ann.search(json!({ "dataset_ids": [dataset] })).await["chunks"][9];
        assert_eq!((&chunk["dataset_name"], &chunk["document_name"]), (&json!("Unknown"), &json!("9.pdf")));
        assert!(chunk.get("document_metadata").is_none());

        mock.script(|_| Act::Answer);
        let chunk = &ann.search(json!({ "dataset_ids": [dataset] })).await["chunks"][9];
        assert_eq!(chunk["dataset_name"], format!("{dataset} 知"));
        assert_eq!(chunk["document_metadata"]["size"], 9);
    }
}

#[tokio::test]
async fn a_listing_without_end_is_cut_off() {
    let (mock, _program, ann) = self_host(World::of(1)).await;
    let page = json!({ "code": 0, "data": vec![json!({ "id": "same" }); 100] }).to_string();
    mock.script(move |_| Act::Send(200, page.clone()));
    assert!(ann.call(RETRIEVAL, json!({ "question": "why" })).await.unwrap_err().contains("more than 10000"));
}
