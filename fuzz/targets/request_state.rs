//! `requestState` counts only as it was issued, for its caller and arguments, and until it expires.
//!
//! The input is a script that changes those, and then sends the state back.

#![no_main]

use mcp_fuzz::served::{self, UNIX_TIME};
use mcp_proto::json;
use mcp_proto::server::Notifier;
use mcp_proto::server::service::Service;
use serde_json::Value;

const LIFETIME: u64 = 600;

thread_local! {
    static SERVICE: Service = served::service(Notifier::new());
}

fn call(caller: &str, argument: &str, state: Option<&str>, answers: Value) -> Value {
    let params = json!({"name": "ask", "arguments": {"a": argument}, "requestState": state, "inputResponses": answers});
    SERVICE.with(|service| served::post(service, caller, "tools/call", "ask", params))
}

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    UNIX_TIME.set(0);
    let issued = call("alice", "1", None, json!({"first": {"action": "decline"}}));
    let issued = issued["result"]["requestState"].as_str().unwrap();

    let (mut caller, mut argument, mut state) = (String::from("alice"), String::from("1"), Vec::from(issued));
    for (letter, operand) in mcp_fuzz::steps(script) {
        let text = String::from_utf8_lossy(&operand[..operand.len().min(32)]).into_owned();
        let at = mcp_fuzz::number(&operand).min(state.len());
        match letter {
            b'c' => caller = text,
            b'a' => argument = text,
            b't' => UNIX_TIME.set(mcp_fuzz::number(&operand) as u64),
            b's' => state = operand,
            b'+' => state.extend(operand),
            b'-' => state.truncate(at),
            b'=' if at < state.len() => state[at] = operand.last().copied().unwrap_or(b'A'),
            _ => {}
        }
    }

    // The latest answers cannot undo the first.
    let answers = json!({"first": {"action": "accept"}, "second": {"action": "accept"}});
    let response = call(&caller, &argument, Some(&String::from_utf8_lossy(&state)), answers);
    if (&*caller, &*argument, &*state) == ("alice", "1", issued.as_bytes()) && UNIX_TIME.get() <= LIFETIME {
        assert_eq!(response["result"]["content"][0]["text"], r#"{"action":"decline"}"#);
    } else {
        assert!(response.get("result").is_none(), "{response}");
    }
});
