//! Whatever events a model's API sends, one a line, the reply agrees with what was shown and can be sent back.

#![no_main]

use std::collections::BTreeSet;

use mcp_llm::{Api, Assembler, Reply};
use mcp_proto::{Json, json};

fn assemble(api: Api, events: &str) -> Option<(Reply, String)> {
    let (mut assembler, mut shown, mut has_failed) =
        (Assembler::new(api).with_max_size(2048), String::new(), false);
    for event in events.lines() {
        match assembler.push(event) {
            Ok(_) if has_failed => panic!("an error was not final"),
            Ok(text) => shown += text,
            Err(_) => has_failed = true,
        }
    }
    let reply = assembler.finish().ok()?;
    assert!(!has_failed);
    Some((reply, shown))
}

fn check_ids(reply: &Reply) {
    let ids: BTreeSet<&str> = reply.calls().iter().map(|call| call.id()).collect();
    assert!(ids.len() == reply.calls().len() && !ids.contains(""), "results cannot be told apart: {ids:?}");
}

fn check(api: Api, reply: &Reply) {
    check_ids(reply);
    for message in reply.messages() {
        let message = message.as_text().parse::<Json>().unwrap().to_object().unwrap();
        let calls = message.get("tool_calls").filter(|_| api == Api::Chat).and_then(Json::to_array);
        let functions =
            calls.into_iter().flatten().map(|call| call.to_object()?.get("function")?.to_object());
        let is_call = message.get("type").and_then(Json::to_str).as_deref() == Some("function_call");
        for function in functions.map(Option::unwrap).chain(is_call.then_some(message)) {
            let arguments: Json = function.get("arguments").and_then(Json::to_str).unwrap().parse().unwrap();
            assert!(arguments.as_text().starts_with('{'), "{arguments} would fail every later turn");
        }
    }
}

/// The message that goes back holds the same calls, each with an object, and nothing that the API refuses.
fn check_message(api: Api, reply: &Reply) {
    let Some(message) = reply.messages().first() else { return assert!(reply.calls().is_empty()) };
    let Ok(message) = message.decode::<serde_json::Value>() else { return };
    let (blocks, body) = match api {
        Api::Anthropic => {
            (&message["content"], json!({"content": message["content"], "stop_reason": "tool_use"}))
        }
        _ => (&message["parts"], json!({"candidates": [{"content": message, "finishReason": "STOP"}]})),
    };
    assert!(!blocks.as_array().unwrap().is_empty());
    for block in blocks.as_array().unwrap().iter().filter(|_| api == Api::Anthropic) {
        assert!(block["type"] != "text" || !block["text"].as_str().unwrap().trim().is_empty(), "{block}");
    }
    let Ok(again) = Reply::parse(api, &body.to_string()) else { return };
    assert_eq!(calls(&again), calls(reply));
    assert!(again.calls().iter().all(|call| call.arguments().starts_with('{')), "{message}");
}

fn calls(reply: &Reply) -> Vec<[&str; 2]> {
    reply.calls().iter().map(|call| [call.id(), call.name()]).collect()
}

libfuzzer_sys::fuzz_target!(|events: &[u8]| {
    let events = String::from_utf8_lossy(events);
    for api in [Api::Anthropic, Api::Gemini] {
        if let Some((reply, shown)) = assemble(api, &events) {
            assert_eq!(reply.text(), shown);
            check_ids(&reply);
            check_message(api, &reply);
        }
    }
    if let Some((reply, _)) = assemble(Api::Responses, &events) {
        check(Api::Responses, &reply);
    }
    let Some((reply, shown)) = assemble(Api::Chat, &events) else { return };
    check(Api::Chat, &reply);
    assert_eq!(reply.text(), shown);

    // The message for the conversation holds the same calls.
    let Ok(message) = reply.messages()[0].decode::<serde_json::Value>() else { return };
    let Ok(again) = Reply::parse(Api::Chat, &json!({"choices": [{"message": message}]}).to_string()) else {
        return;
    };
    assert_eq!((again.text(), calls(&again)), (reply.text(), calls(&reply)));
});
