//! Whatever events a model's API sends, one a line, the reply agrees with what was shown and can be sent back.

#![no_main]

use std::collections::BTreeSet;

use mcp_openai::{Api, Assembler, Reply};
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

fn check(reply: &Reply) {
    let ids: BTreeSet<&str> = reply.calls().iter().map(|call| call.id()).collect();
    assert!(ids.len() == reply.calls().len() && !ids.contains(""), "results cannot be told apart: {ids:?}");
    for message in reply.messages() {
        assert!(message.as_text().parse::<Json>().unwrap().to_object().is_some());
    }
}

libfuzzer_sys::fuzz_target!(|events: &[u8]| {
    let events = String::from_utf8_lossy(events);
    if let Some((reply, _)) = assemble(Api::Responses, &events) {
        check(&reply);
    }
    let Some((reply, shown)) = assemble(Api::Chat, &events) else { return };
    check(&reply);
    assert_eq!(reply.text(), shown);

    // The message for the conversation holds the same calls.
    let Ok(message) = reply.messages()[0].decode::<serde_json::Value>() else { return };
    let Ok(again) = Reply::parse(Api::Chat, &json!({"choices": [{"message": message}]}).to_string()) else {
        return;
    };
    let calls =
        |reply: &Reply| json!(reply.calls().iter().map(|it| [it.id(), it.name()]).collect::<Vec<_>>());
    assert_eq!((again.text(), calls(&again)), (reply.text(), calls(&reply)));
});
