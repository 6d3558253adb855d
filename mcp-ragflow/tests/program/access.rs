//! Whose key is used, and who is let in.

use serde_json::json;

use crate::mock::{ANN, BEN, World};
use crate::program::{CHATS, DATASETS, Program, RETRIEVAL, body, column, event, self_host};

#[tokio::test]
async fn self_host_mode_ignores_a_callers_key() {
    let (_mock, program, _) = self_host(World::of(1)).await;
    for path in ["/mcp", "/mcp/", "/sse"] {
        let lines = program.connect(path, BEN).await.lines(DATASETS, json!({})).await;
        assert_eq!(column(&lines, "id"), ["ann0"]);
    }
}

#[tokio::test]
async fn host_mode_answers_401_without_a_key_even_if_one_is_configured() {
    let mock = World::of(1).start();
    let program = Program::start(&mock, "--mode=host --api-key=key-ann").await;
    for line in ["POST /mcp", "GET /sse", "POST /messages/?session_id=0"] {
        for headers in
            [&[][..], &[("authorization", "Bearer ")], &[("authorization", "Basic a"), ("api_key", "")]]
        {
            let response = program.send(line, headers).await;
            assert_eq!(response.status(), 401, "{line} {headers:?}");
            assert_eq!(body(response).await, r#"{"error":"Missing or invalid authorization header"}"#);
        }
    }
    assert_eq!(body(program.send("GET /healthz", &[]).await).await, r#"{"status":"ok"}"#);
}

#[tokio::test]
async fn mended_every_key_header_works_in_its_order() {
    let mock = World::of(1).start();
    let program = Program::start(&mock, "--mode=host").await;
    let headers = [("Authorization", "bEARER 0"), ("api_key", "1"), ("X-API-Key", "2"), ("Api-Key", "3")];
    for first in 0..headers.len() {
        let endpoint = mcp_transport_tokio::Endpoint::new(&format!("{}/mcp", program.origin));
        let endpoint =
            headers[first..].iter().fold(endpoint, |it, (name, value)| it.with_header(name, value));
        let client = mcp_transport_tokio::Client::connect(endpoint).await.unwrap();
        client.call_tool(CHATS, json!({})).await.unwrap();
        assert_eq!(mock.take()[0].key, first.to_string());
    }
}

#[tokio::test]
async fn mended_nothing_of_one_key_reaches_another() {
    let mock = World::of(2).start();
    let program = Program::start(&mock, "--mode=host").await;
    for path in ["/mcp", "/sse"] {
        let (ann, ben) = (program.connect(path, ANN).await, program.connect(path, BEN).await);
        for (caller, name) in [(&ann, "ann"), (&ben, "ben"), (&ann, "ann")] {
            let shared = caller.search(json!({ "dataset_ids": ["ann0"] })).await;
            assert_eq!(shared["chunks"][0]["document_metadata"]["meta_fields"]["reader"], name);
            assert_eq!(caller.descriptions().await[0].contains("ann1"), name == "ann");
        }
        ann.search(json!({ "dataset_ids": ["ann1"] })).await;
        let why =
            ben.call(RETRIEVAL, json!({ "question": "why", "dataset_ids": ["ann1"] })).await.unwrap_err();
        assert!(why.ends_with("You don't own the dataset ann1."), "{why}");
    }
}

#[tokio::test]
async fn mended_a_stream_takes_only_its_own_key_and_never_echoes_it() {
    let mock = World::of(1).start();
    let program = Program::start(&mock, "--mode=host").await;
    let mut stream = program.send("GET /sse", &[("api_key", ANN)]).await;
    let endpoint = event(&mut stream, "endpoint").await;
    let post = format!("POST {}", endpoint.split_once("data: ").unwrap().1.trim());
    assert!(post.starts_with("POST /messages/?session_id="), "{post}");
    assert_eq!(program.send(&post, &[("api_key", BEN)]).await.status(), 404);
    assert_eq!(program.send(&post, &[("api_key", ANN)]).await.status(), 202);
    let reply = event(&mut stream, "serverInfo").await;
    assert!(reply.contains(r#""name":"ragflow-mcp-server""#) && reply.contains(r#""listChanged":false"#));
    assert!(!reply.contains(ANN) && !program.into_log().await.contains(ANN), "{reply}");
}

#[tokio::test]
async fn mended_a_bad_key_is_named_as_the_cause_and_tools_are_still_listed() {
    for is_old in [false, true] {
        let mock = World { is_old, ..World::of(1) }.start();
        let program = Program::start(&mock, "--mode=host").await;
        let caller = program.connect("/mcp", "key-wrong").await;
        let why =
            caller.call(RETRIEVAL, json!({ "question": "why", "dataset_ids": ["ann0"] })).await.unwrap_err();
        for text in [&why, &caller.descriptions().await[0]] {
            assert!(text.contains("RAGFlow rejected the API key") && !text.contains("key-wrong"), "{text}");
        }
        assert!(!program.into_log().await.contains("key-wrong"));
    }
}

#[tokio::test]
async fn mended_foreign_origins_and_hosts_are_refused_until_allowed() {
    let mock = World::of(1).start();
    let allowing = "--api-key=k --allowed-origin=https://app.example --allowed-host=mcp.example";
    for (flags, status) in [("--api-key=k", 403), (allowing, 200)] {
        let program = Program::start(&mock, flags).await;
        for line in ["POST /mcp", "GET /sse"] {
            assert_eq!(program.send(line, &[("origin", "https://app.example")]).await.status(), status);
            assert_eq!(program.send(line, &[("host", "mcp.example")]).await.status(), status);
            assert_eq!(program.send(line, &[("origin", "https://other.example")]).await.status(), 403);
        }
    }
}
