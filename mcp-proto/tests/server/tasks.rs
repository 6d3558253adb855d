//! The tasks extension: who may use a task, and what a store keeps of it.

use mcp_proto::json;
use mcp_proto::server::*;
use serde_json::Value;

use crate::harness::*;

#[test]
fn a_stored_task_keeps_the_members_of_later_releases() {
    let stored = json!({
        "format": 1, "task": { "taskId": "a" }, "version": 3, "createdAtMs": 0,
        "call": {}, "answers": {}, "rounds": 0, "later": { "a": [1] },
    });
    let bytes = StoredTask::from_bytes(stored.to_string().as_bytes()).unwrap().to_bytes();
    let again: Value = serde_json::from_slice(&bytes).unwrap();
    assert_eq!((&again["later"], &again["version"]), (&stored["later"], &stored["version"]));
}
