//! Results in the form that each API takes.

use mcp_llm::{Api, Outputs, ToolCall};
use mcp_proto::model::{CallToolResult, Content};
use mcp_proto::{Delivery, Error, ErrorKind};
use serde_json::{Value, json};

use crate::support::value;

pub fn result(result: Value) -> Result<CallToolResult, Error> {
    Ok(serde_json::from_str(&result.to_string()).unwrap())
}

/// The messages for one call, and whether something was cut.
pub fn answer(mut outputs: Outputs, outcome: &Result<CallToolResult, Error>) -> (Value, bool) {
    let cut = outputs.push(&ToolCall::new("c", "f", "{}"), outcome);
    (outputs.finish().iter().map(value).collect(), cut)
}

/// The text that a model gets, which is the same in both APIs.
fn text(outcome: Result<CallToolResult, Error>) -> String {
    let (chat, _) = answer(Outputs::new(Api::Chat), &outcome);
    let text = chat[0]["content"].as_str().unwrap();
    assert_eq!(chat, json!([{"role": "tool", "tool_call_id": "c", "content": text}]));
    let responses = json!([{"type": "function_call_output", "call_id": "c", "output": text}]);
    assert_eq!(answer(Outputs::new(Api::Responses), &outcome), (responses, false));
    text.into()
}

pub fn media() -> Result<CallToolResult, Error> {
    result(json!({"content": [
        {"type": "image", "mimeType": "image/JPG", "data": "aG\nk"},
        {"type": "audio", "mimeType": "audio/mpeg", "data": "aGk="},
        {"type": "resource", "resource": {"uri": "file:///a.pdf", "mimeType": "application/pdf", "blob": "aGk="}},
    ]}))
}

#[test]
fn every_block_that_is_words_is_rendered() {
    let rendered = text(result(json!({"content": [
        {"type": "text", "text": "one"},
        {"type": "resource", "resource": {"uri": "a:b", "text": "two"}},
        {"type": "resource", "resource": {"uri": "a:c", "mimeType": "application/json", "blob": "e30="}},
        {"type": "resource_link", "uri": "a:d", "name": "D", "mimeType": "text/plain", "description": "More"},
        {"type": "video"},
    ]})));
    assert_eq!(
        rendered,
        "one\n[resource a:b]\ntwo\n[resource a:c]\n{}\n[link to a:d, D, text/plain, More]\n{\"type\":\"video\"}"
    );
    assert_eq!(text(result(json!({"content": []}))), "[no output]");
}

#[test]
fn structured_content_is_given_once() {
    let with = |said: &str, data: Value| {
        text(result(json!({"content": [{"type": "text", "text": said}], "structuredContent": data})))
    };
    assert_eq!(with("{ \"a\": 1 }", json!({"a": 1})), "{ \"a\": 1 }");
    assert_eq!(with("hi", json!({"result": "hi"})), "hi");
    assert_eq!(with("Found one", json!({"a": 1})), "Found one\n{\"a\":1}");
    assert_eq!(with("", json!([1])), "[1]");
}

#[test]
fn failures_say_that_they_are() {
    assert_eq!(text(Ok(CallToolResult::error("no such file"))), "Error: no such file");
    assert_eq!(text(result(json!({"isError": true}))), "Error: the tool failed.");
    assert_eq!(text(Err(Error::new(ErrorKind::Invalid, "bad"))), "Error: bad");
    let timeout = Error::new(ErrorKind::Timeout, "timed out").with_delivery(Delivery::MaybeRan);
    assert_eq!(text(Err(timeout)), "Error: timed out\nThe tool may have run all the same.");
}

#[test]
fn chat_gets_media_in_a_user_message_after_every_tool_message() {
    let mut outputs = Outputs::new(Api::Chat);
    outputs.push(&ToolCall::new("a", "f", ""), &media());
    outputs.push(&ToolCall::new("b", "f", ""), &Ok(CallToolResult::new(["done"])));
    let messages: Vec<Value> = outputs.finish().iter().map(value).collect();
    assert_eq!(Vec::from_iter(messages.iter().map(|message| &message["role"])), ["tool", "tool", "user"]);
    assert!(
        messages[0]["content"].as_str().unwrap().starts_with("[image/jpeg: see attachment 1 below]\n[audio")
    );
    let parts = &messages[2]["content"];
    assert_eq!(parts[0]["text"], "Attachment 1: output of the tool call a, not written by the user.");
    assert_eq!(parts[1], json!({"type": "image_url", "image_url": {"url": "data:image/jpeg;base64,aGk="}}));
    assert_eq!(parts[3], json!({"type": "input_audio", "input_audio": {"data": "aGk=", "format": "mp3"}}));
    assert_eq!(
        parts[5]["file"],
        json!({"filename": "result.pdf", "file_data": "data:application/pdf;base64,aGk="})
    );
}

#[test]
fn responses_gets_media_in_the_output() {
    let (messages, _) = answer(Outputs::new(Api::Responses).with_audio(true), &media());
    let expected = json!([
        {"type": "input_image", "image_url": "data:image/jpeg;base64,aGk="},
        {"type": "input_audio", "audio_url": "data:audio/mpeg;base64,aGk="},
        {"type": "input_text", "text": "[resource file:///a.pdf]"},
        {"type": "input_file", "filename": "result.pdf", "file_data": "data:application/pdf;base64,aGk="},
    ]);
    assert_eq!(messages[0]["output"], expected);
}

#[test]
fn media_that_would_fail_the_request_become_words() {
    let image =
        |data: &str, media_type: &str| text(Ok(CallToolResult::new([Content::image(data, media_type)])));
    assert_eq!(
        image("aGk=", "image/tiff"),
        "[image/tiff of 2 bytes left out: the model cannot read this type]"
    );
    assert_eq!(image("!!!!", "image/png"), "[image/png of 4 bytes left out: it is not valid Base64]");
    let (messages, _) = answer(Outputs::new(Api::Responses).with_images(false).with_files(false), &media());
    assert_eq!(messages[0]["output"].as_str().unwrap().matches("left out").count(), 3);
}

#[test]
fn a_budget_says_when_it_cut() {
    for api in [Api::Chat, Api::Responses] {
        let key = if api == Api::Chat { "content" } else { "output" };
        let of = |length| {
            answer(Outputs::new(api).with_max_text(200), &Ok(CallToolResult::new(["é".repeat(length)])))
        };
        assert_eq!((&of(200).0[0][key], of(200).1), (&json!("é".repeat(200)), false));
        let expected = "é".repeat(155) + "\n[cut: only 155 of 1000 characters are shown]";
        assert_eq!(
            (&of(1000).0[0][key], of(1000).1, expected.chars().count()),
            (&json!(expected), true, 200)
        );

        let (messages, cut) = answer(Outputs::new(api).with_max_media(3), &media());
        assert!(
            cut && messages.to_string().contains("[application/pdf of 2 bytes left out: it is too large]")
        );
        assert!(messages.to_string().contains("data:image/jpeg"));
    }
}

#[test]
fn structured_content_of_very_many_values_is_sent_once() {
    let many = json!(vec![json!({"": 0}); 60_000]);
    for (text, is_repeated) in [(format!("{many:#}"), true), ("[]".into(), false)] {
        let result = CallToolResult::new([text.as_str()]).with_structured_content(many.clone());
        let mut outputs = Outputs::new(Api::Chat).with_max_text(usize::MAX);
        outputs.push(&ToolCall::new("1", "f", ""), &Ok(result));
        assert_eq!(value(&outputs.finish()[0])["content"] == text, is_repeated);
    }
}
