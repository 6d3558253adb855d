//! What a retrieval sends, gives and costs.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::json;
use tokio::sync::Barrier;

use crate::mock::{Act, World};
use crate::program::{RETRIEVAL, column, self_host};

#[tokio::test]
async fn gives_the_originals_shape_with_text_unescaped() {
    let (mock, _program, ann) = self_host(World::of(2)).await;
    let arguments = json!({ "question": "知?", "dataset_ids": ["ann0"], "page_size": 1.0, "unknown": 1 });
    let text = ann.call(RETRIEVAL, arguments).await.unwrap();
    assert!(text.contains("café 🚀") && !text.contains("\\u"), "{text}");
    let expected = json!({
        "chunks": [{
            "content": "café 🚀", "dataset_id": "ann0", "document_id": "ann0-0", "document_keyword": "0.pdf",
            "similarity": 1.0, "dataset_name": "ann0 知", "document_name": "0.pdf",
            "document_metadata": {
                "document_id": "ann0-0", "name": "0.pdf", "location": null, "type": null, "size": 0,
                "chunk_count": null, "create_date": null, "update_date": null, "token_count": null,
                "thumbnail": null, "dataset_id": "ann0", "meta_fields": { "reader": "ann" },
            },
        }],
        "pagination": { "page": 1, "page_size": 1, "total_chunks": 64, "total_pages": 64 },
        "query_info": {
            "question": "知?", "similarity_threshold": 0.2, "vector_weight": 0.3, "keyword_search": false,
            "dataset_count": 1,
        },
    });
    assert_eq!(serde_json::from_str::<serde_json::Value>(&text).unwrap(), expected);
    let sent = json!({
        "question": "知?", "dataset_ids": ["ann0"], "page": 1, "page_size": 1, "similarity_threshold": 0.2,
        "vector_similarity_weight": 0.3, "keyword": false, "top_k": 1024,
    });
    assert_eq!(mock.take()[0].body, sent);
}

#[tokio::test]
async fn passes_every_option_on() {
    let (mock, _program, ann) = self_host(World::of(1)).await;
    let condition = json!({ "name": "year", "comparison_operator": "≥", "value": "2020" });
    let options = json!({
        "question": "why", "dataset_ids": ["ann0"], "document_ids": ["ann0-3"], "page": 2, "page_size": 5,
        "similarity_threshold": 0.5, "vector_similarity_weight": 0.75, "keyword": true, "top_k": 9,
        "rerank_id": "r", "cross_languages": ["Chinese"], "use_kg": true, "toc_enhance": true, "highlight": true,
        "metadata_condition": { "logic": "or", "conditions": [condition] },
    });
    let mut arguments = options.clone();
    arguments["metadata_condition"]["conditions"][0]["comparison_operator"] = ">=".into();
    arguments["force_refresh"] = true.into();
    assert_eq!(ann.search(arguments).await["pagination"]["total_pages"], 13);
    assert_eq!(mock.take()[0].body, options);
}

#[tokio::test]
async fn bad_arguments_are_named_and_reach_no_backend() {
    let (mock, _program, ann) = self_host(World::of(1)).await;
    let misspelt = json!({ "conditions": [{ "name": "a", "comparison_operator": "like" }] });
    for (name, value, cause) in [
        ("question", json!(null), "null"),
        ("rerank_id", json!(null), "null"),
        ("dataset_ids", json!("ann0"), "invalid type"),
        ("page", json!(0), "minimum of 1"),
        ("page", json!(1.5), "not an integer"),
        ("page_size", json!(101), "101 is greater than the maximum of 100"),
        ("top_k", json!(1025), "maximum of 1024"),
        ("similarity_threshold", json!(-0.1), "minimum of 0"),
        ("vector_similarity_weight", json!(1.1), "maximum of 1"),
        ("metadata_condition", misspelt, "`like`"),
    ] {
        let mut arguments = json!({ "question": "why" });
        arguments[name] = value;
        let why = ann.call(RETRIEVAL, arguments).await.unwrap_err();
        assert!(why.starts_with(&format!("Input validation error: {name}")) && why.contains(cause), "{why}");
    }
    assert!(ann.call(RETRIEVAL, json!({})).await.unwrap_err().contains("missing field `question`"));
    assert!(mock.take().is_empty());
}

#[tokio::test]
async fn mended_reads_only_the_results_documents_in_concurrent_batches() {
    let (mock, _program, ann) = self_host(World::of(20)).await;
    // No lookup is answered until all three have been asked.
    let barrier = Arc::new(Barrier::new(3));
    mock.script(move |seen| match Arc::clone(&barrier) {
        _ if seen.is_retrieval() => Act::Answer,
        barrier => Act::AnswerAfter(Box::pin(async move { _ = barrier.wait().await })),
    });
    let result = ann.search(json!({ "dataset_ids": ["ann0", "ann1"], "page_size": 100 })).await;
    for chunk in result["chunks"].as_array().unwrap() {
        assert_eq!(chunk["document_metadata"]["document_id"], chunk["document_id"]);
        assert_ne!(chunk["dataset_name"], "Unknown");
    }
    let mut batches: Vec<_> = mock.take().iter().map(|seen| seen.all("ids").len()).collect();
    batches.sort_unstable();
    assert_eq!(batches, [0, 2, 50, 50]);
}

#[tokio::test]
async fn mended_asks_for_no_page_past_the_total() {
    let (mock, _program, ann) = self_host(World::of(200)).await;
    assert_eq!(ann.search(json!({ "page_size": 1 })).await["query_info"]["dataset_count"], 200);
    assert_eq!(mock.take().iter().filter(|seen| seen.path.ends_with("/datasets")).count(), 2);
}

#[tokio::test]
async fn mended_calls_share_backend_connections() {
    let (mock, _program, ann) = self_host(World::of(1)).await;
    for _ in 0..20 {
        ann.search(json!({ "dataset_ids": ["ann0"] })).await;
    }
    let peers: HashSet<_> = mock.take().iter().map(|seen| seen.peer).collect();
    assert!(peers.len() <= 4, "{peers:?}");
}

#[tokio::test]
async fn mended_the_cache_holds_many_datasets_until_a_refresh() {
    let (mock, _program, ann) = self_host(World::of(40)).await;
    let ids: Vec<_> = (0..40).map(|n| format!("ann{n}")).collect();
    let mut results = Vec::new();
    for (force_refresh, requests) in [(false, 42), (false, 1), (true, 42), (false, 1)] {
        results.push(
            ann.search(json!({ "dataset_ids": ids, "page_size": 40, "force_refresh": force_refresh })).await,
        );
        assert_eq!(mock.take().len(), requests);
    }
    assert!(results.iter().all(|result| *result == results[0]));
}

#[tokio::test]
async fn a_search_of_105_datasets_costs_five_requests() {
    let (mock, _program, ann) = self_host(World::of(105)).await;
    let result = ann.search(json!({ "dataset_ids": [], "page_size": 2 })).await;
    assert_eq!(column(&result["chunks"], "dataset_name"), ["ann0 知", "ann1 知"]);
    assert_eq!(mock.take().len(), 5);
}

#[tokio::test]
async fn says_when_there_is_no_dataset() {
    let (_mock, _program, ann) = self_host(World::of(0)).await;
    let why = ann.call(RETRIEVAL, json!({ "question": "why" })).await.unwrap_err();
    assert_eq!(why, "No accessible datasets found.");
}

#[tokio::test]
async fn an_older_backend_gives_the_same_results() {
    let (_mock, _program, new) = self_host(World::of(105)).await;
    let (_mock, _program, old) = self_host(World { is_old: true, ..World::of(105) }).await;
    for arguments in [json!({ "dataset_ids": ["ann3", "ann104"], "page": 2, "page_size": 6 }), json!({})] {
        assert_eq!(old.search(arguments.clone()).await, new.search(arguments).await);
    }
    for tool in [crate::program::CHATS, crate::program::DATASETS] {
        assert_eq!(old.lines(tool, json!({ "page": 2 })).await, new.lines(tool, json!({ "page": 2 })).await);
    }
}

#[tokio::test]
async fn odd_chunks_pass_through() {
    let (mock, _program, ann) = self_host(World::of(2)).await;
    let reply = r#"{"code":0,"data":{"chunks":[
        {"dataset_id":["ann0","ann1"],"document_id":"","similarity":NaN,"new":123456789012345678901234567890},
        {"kb_id":"ann1","document_id":"ann1-1"},
        {"dataset_id":"../chats?","document_id":"x"},
        {}]}}"#;
    mock.script(move |seen| if seen.is_retrieval() { Act::Send(200, reply.into()) } else { Act::Answer });
    let arguments = json!({ "question": "why", "dataset_ids": ["ann0"], "use_kg": true });
    let text = ann.call(RETRIEVAL, arguments.clone()).await.unwrap();
    assert!(text.contains(r#""similarity":null,"new":123456789012345678901234567890"#), "{text}");
    let result = ann.search(arguments).await;
    assert_eq!(
        column(&result["chunks"], "dataset_name"),
        ["ann0 知, ann1 知", "ann1 知", "Unknown", "Unknown"]
    );
    assert_eq!(result["chunks"][1]["document_metadata"]["name"], "1.pdf");
    assert_eq!(result["pagination"]["total_chunks"], 4);
    assert!(mock.take().iter().all(|seen| !seen.path.contains("chats")));
}
