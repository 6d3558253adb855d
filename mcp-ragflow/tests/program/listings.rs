//! The list of tools, and the tools that list.

use serde_json::{Value, json};

use crate::mock::{Act, World};
use crate::program::{CHATS, DATASETS, RETRIEVAL, column, self_host};

#[tokio::test]
async fn the_tools_are_read_only_and_keep_the_originals_parameters() {
    let (_mock, _program, ann) = self_host(World::of(1)).await;
    let tools = ann.0.list_tools().await.unwrap();
    let names: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
    assert_eq!(names, [RETRIEVAL, DATASETS, CHATS, "ragflow_list_documents", "ragflow_list_chunks"]);
    assert!(tools.iter().all(|tool| tool.annotations().unwrap().read_only() == Some(true)));

    let schemas: Vec<Value> = tools.iter().map(|tool| tool.input_schema().decode().unwrap()).collect();
    assert_eq!(schemas[0]["required"], json!(["question"]));
    assert!(schemas[0]["properties"]["force_refresh"].get("writeOnly").is_none());
    for (tool, name, expected) in [
        (0, "dataset_ids", json!(["array", null, null, null])),
        (0, "document_ids", json!(["array", null, null, null])),
        (0, "page", json!(["integer", 1, 1, null])),
        (0, "page_size", json!(["integer", 10, 1, 100])),
        (0, "similarity_threshold", json!(["number", 0.2, 0, 1])),
        (0, "vector_similarity_weight", json!(["number", 0.3, 0, 1])),
        (0, "keyword", json!(["boolean", false, null, null])),
        (0, "top_k", json!(["integer", 1024, 1, 1024])),
        (0, "rerank_id", json!(["string", null, null, null])),
        (0, "force_refresh", json!(["boolean", false, null, null])),
        (1, "page_size", json!(["integer", 100, 1, 1000])),
        (2, "page_size", json!(["integer", 30, 1, 100])),
    ] {
        let schema = &schemas[tool]["properties"][name];
        assert_eq!(
            json!(["type", "default", "minimum", "maximum"].map(|it| &schema[it])),
            expected,
            "{name}"
        );
    }
}

#[tokio::test]
async fn descriptions_end_with_the_callers_listing_up_to_a_size() {
    let (mock, _program, ann) = self_host(World::of(201)).await;
    let descriptions = ann.descriptions().await;
    for description in &descriptions[..2] {
        assert!(description.contains("The newest 200 of the user's 201 datasets"), "{description}");
        assert!(description.ends_with(r#"{"id":"ann199","name":"ann199 知","description":null}"#));
    }
    assert!(descriptions[2].contains("30 of the user's 35 chat") && descriptions[2].contains("chat29"));

    let wordy = json!({ "code": 0, "data": vec![json!({ "id": "x", "description": "é".repeat(900) }); 99] });
    mock.script(move |_| Act::Send(200, wordy.to_string()));
    let description = &ann.descriptions().await[0];
    assert!(description.contains("The newest 36 of the user's datasets"), "{description}");
    assert!(description.len() < 17 << 10 && description.ends_with("é…\"}"));
}

#[tokio::test]
async fn mended_dataset_lines_have_names_and_pages_their_full_size() {
    let (_mock, _program, ann) = self_host(World::of(320)).await;
    for (page, size, range) in [(1, 1000, 0..320), (2, 150, 150..300), (3, 150, 300..320), (2, 7, 7..14)] {
        let lines = ann.lines(DATASETS, json!({ "page": page, "page_size": size })).await;
        assert_eq!(column(&lines, "name"), range.map(|n| format!("ann{n} 知")).collect::<Vec<_>>());
    }
    for page in [2, u64::MAX] {
        assert_eq!(ann.call(DATASETS, json!({ "page": page, "page_size": 1000 })).await.unwrap(), "");
    }
}

#[tokio::test]
async fn chats_come_one_a_line() {
    let (_mock, _program, ann) = self_host(World::of(1)).await;
    let line = |n| format!(r#"{{"id":"chat{n}","name":"ann","description":"a\nb"}}"#);
    let text = ann.call(CHATS, json!({ "page": 2, "page_size": 2 })).await.unwrap();
    assert_eq!(text, format!("{}\n{}", line(2), line(3)));
}

#[tokio::test]
async fn mended_an_unknown_tool_costs_no_request() {
    let (mock, _program, ann) = self_host(World::of(1)).await;
    assert_eq!(ann.call("nothing", json!({})).await.unwrap_err(), "Tool not found: nothing");
    assert!(mock.take().is_empty());
}

#[tokio::test]
async fn lists_documents_and_reads_chunks() {
    let (mock, _program, ann) = self_host(World::of(1)).await;
    let keywords = "a&page=9 +#知";
    let arguments = json!({ "dataset_id": "ann0", "keywords": keywords, "page": 2, "page_size": 2 });
    let result = ann.json("ragflow_list_documents", arguments).await;
    assert_eq!(column(&result["documents"], "id"), ["ann0-2", "ann0-3"]);
    assert!(result["documents"][0].get("parser_config").is_none());
    assert_eq!(
        result["pagination"],
        json!({ "page": 2, "page_size": 2, "total_documents": 150, "total_pages": 75 })
    );
    assert_eq!(mock.take()[0].all("keywords"), [keywords]);

    let result =
        ann.json("ragflow_list_chunks", json!({ "dataset_id": "ann0", "document_id": "ann0-2" })).await;
    assert_eq!(column(&result["chunks"], "content"), ["ann0-2"]);
    assert_eq!(result["pagination"]["total_pages"], 3);
}

#[tokio::test]
async fn an_id_cannot_change_the_path() {
    let (mock, _program, ann) = self_host(World::of(1)).await;
    for id in ["", "..", "a/b", "a?", "a#", "%2e"] {
        for (dataset, document) in [(id, "d"), ("ann0", id)] {
            let why = ann
                .call("ragflow_list_chunks", json!({ "dataset_id": dataset, "document_id": document }))
                .await;
            assert!(why.unwrap_err().contains("is not an id"));
        }
    }
    assert!(mock.take().is_empty());
}
