//! Datasets whose embedding models differ.

use serde_json::json;

use crate::mock::{Act, World};
use crate::program::{RETRIEVAL, column, self_host};

fn mixed() -> World {
    World { models: vec!["a", "b", "a"], ..World::default() }
}

#[tokio::test]
async fn mended_every_page_is_as_if_the_models_were_one() {
    let (_mock, _program, merged) = self_host(mixed()).await;
    let (_mock, _program, plain) = self_host(World::of(3)).await;
    for (page, size) in [(1, 10), (2, 10), (20, 7), (3, 100), (5, 100), (u64::MAX, 100)] {
        let arguments = json!({ "page": page, "page_size": size });
        let (merged, plain) = (merged.search(arguments.clone()).await, plain.search(arguments).await);
        assert_eq!(merged["chunks"], plain["chunks"], "page {page} of size {size}");
        assert!(plain["query_info"].get("note").is_none());
    }
    let result = merged.search(json!({})).await;
    assert!(result["query_info"]["note"].as_str().unwrap().contains("merged"));
    let groups = json!([
        { "embedding_model": "a", "dataset_count": 2, "total_chunks": 64 },
        { "embedding_model": "b", "dataset_count": 1, "total_chunks": 64 },
    ]);
    assert_eq!(result["query_info"]["embedding_groups"], groups);
    assert_eq!(result["pagination"]["total_chunks"], 128);
}

#[tokio::test]
async fn named_datasets_are_merged_too() {
    let (_mock, _program, ann) = self_host(mixed()).await;
    let result = ann.search(json!({ "dataset_ids": ["ann2", "ann1"], "page_size": 3 })).await;
    assert_eq!(column(&result["chunks"], "document_id"), ["ann1-0", "ann2-0", "ann1-1"]);
}

#[tokio::test]
async fn each_group_searches_its_own_documents() {
    let (_mock, _program, ann) = self_host(mixed()).await;
    for documents in [vec!["ann1-4", "ann0-5", "ann2-6"], vec!["ann1-4"]] {
        let result = ann.search(json!({ "document_ids": documents })).await;
        assert_eq!(column(&result["chunks"], "document_id"), documents);
    }
    let why = ann.call(RETRIEVAL, json!({ "question": "why", "document_ids": ["ann1-4", "nope"] })).await;
    assert!(why.unwrap_err().ends_with("don't own the document nope"));
}

#[tokio::test]
async fn a_failed_group_is_reported_and_fails_the_search_only_with_all_others() {
    let (mock, _program, ann) = self_host(mixed()).await;
    let broken = || Act::Send(200, r#"{"code":100,"message":"the model is gone"}"#.into());
    mock.script(move |seen| if seen.body["dataset_ids"][0] == "ann0" { broken() } else { Act::Answer });
    let result = ann.search(json!({ "page_size": 2 })).await;
    assert_eq!(column(&result["chunks"], "document_id"), ["ann1-0", "ann1-1"]);
    assert!(result["query_info"]["embedding_groups"][0]["error"].as_str().unwrap().contains("is gone"));

    mock.script(move |seen| if seen.is_retrieval() { broken() } else { Act::Answer });
    assert!(ann.call(RETRIEVAL, json!({ "question": "why" })).await.unwrap_err().contains("is gone"));
}

#[tokio::test]
async fn spellings_of_one_model_are_searched_together_unless_ragflow_refuses() {
    let spellings = vec!["a@first@P", "a@second@Q", "0f3c=a@first@P"];
    let with_another = [spellings.clone(), vec!["b@first@P"]].concat();
    for (models, is_old, sizes) in [
        (&spellings, false, vec![]),
        (&with_another, false, vec![3, 1]),
        (&spellings, true, vec![1; 3]),
        (&with_another, true, vec![1; 4]),
    ] {
        let (_mock, _program, ann) =
            self_host(World { models: models.clone(), is_old, ..World::default() }).await;
        let result = ann.search(json!({ "page_size": 3 })).await;
        assert_eq!(column(&result["chunks"], "document_id"), ["ann0-0", "ann1-0", "ann2-0"]);
        let groups = result["query_info"]["embedding_groups"].as_array().into_iter().flatten();
        assert_eq!(groups.map(|it| it["dataset_count"].as_u64().unwrap()).collect::<Vec<_>>(), sizes);
    }
}

#[tokio::test]
async fn paging_brings_every_parent_once() {
    let (mock, _program, ann) = self_host(World { models: vec!["a", "b"], ..World::default() }).await;
    // Each window of 64 children folds into a few parents. One spans two windows, and one outscores earlier ones.
    let windows: [&[(&str, f64)]; 3] =
        [&[("a", 0.9), ("b", 0.8), ("c", 0.6)], &[("c", 0.58), ("d", 0.5)], &[("e", 0.95), ("f", 0.3)]];
    mock.script(move |seen| {
        let Some(page) = seen.body["page"].as_u64() else { return Act::Answer };
        let (rows, total) = match seen.body["dataset_ids"][0].as_str().unwrap() {
            "ann0" => (windows.get(page as usize - 1).copied().unwrap_or_default(), 64),
            _ => (&[("x", 0.7), ("y", 0.4)][..], 2),
        };
        let chunks: Vec<_> =
            rows.iter().map(|(id, score)| json!({ "id": id, "similarity": score })).collect();
        Act::Send(200, json!({ "code": 0, "data": { "chunks": chunks, "total": total } }).to_string())
    });
    for size in [1, 2, 3, 100] {
        let mut found = Vec::new();
        for page in 1..=8 / size + 1 {
            found.extend(column(
                &ann.search(json!({ "page": page, "page_size": size })).await["chunks"],
                "id",
            ));
        }
        assert_eq!(found.concat(), "abxcdeyf", "pages of {size}");
    }
}
