//! The values of `metadata_condition`, and the length of lists.

use serde_json::{Value, json};

use crate::mock::World;
use crate::program::{RETRIEVAL, self_host};

fn filter(operator: &str, value: Value) -> Value {
    json!({ "conditions": [{ "name": "year", "comparison_operator": operator, "value": value }] })
}

#[tokio::test]
async fn numbers_are_sent_so_that_both_the_index_and_the_check_in_memory_read_them() {
    let (mock, _program, ann) = self_host(World::of(1)).await;
    for (operator, value, sent) in [
        ("≠", json!(2024), json!("2024")),
        ("≥", json!(-0.5), json!("-0.5")),
        ("contains", json!(24), json!("24")),
        ("=", json!(true), json!("True")),
        ("=", json!("007"), json!("007")),
        ("in", json!([2024, "x"]), json!([2024, "x", "2024"])),
        ("not in", json!(2024), json!([2024, "2024"])),
        ("in", json!("a,b"), json!("a,b")),
        ("empty", json!(null), json!(null)),
    ] {
        ann.search(json!({ "dataset_ids": ["ann0"], "metadata_condition": filter(operator, value) })).await;
        assert_eq!(
            mock.take()[0].body["metadata_condition"]["conditions"],
            filter(operator, sent)["conditions"]
        );
    }
}

#[tokio::test]
async fn nested_values_and_endless_lists_are_refused() {
    let (mock, _program, ann) = self_host(World::of(1)).await;
    let endless = json!(vec!["abcdefgh"; 65_537]);
    for (name, value, cause) in [
        ("metadata_condition", filter("in", json!([{ "": 0 }])), "a string, a number or a list of those"),
        ("metadata_condition", filter("=", json!({ "a": 1 })), "a string, a number or a list of those"),
        ("metadata_condition", filter("in", endless.clone()), "maximum of 65536 items"),
        ("dataset_ids", endless.clone(), "maximum of 65536 items"),
        ("document_ids", endless.clone(), "maximum of 65536 items"),
        ("cross_languages", endless, "maximum of 65536 items"),
    ] {
        let why = ann.call(RETRIEVAL, json!({ "question": "why", name: value })).await.unwrap_err();
        assert!(why.contains(name) && why.contains(cause), "{why}");
    }
    assert!(mock.take().is_empty());
}
