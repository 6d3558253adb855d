//! Whole and streamed replies of OpenAI's two APIs.

use mcp_llm::{Api, Assembler, Options, Reply, ToolCall, Toolbox};
use mcp_proto::model::Tool;
use mcp_proto::{Error, ErrorKind};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::value;

pub fn assemble(api: Api, events: impl IntoIterator<Item = Value>) -> Result<Reply, Error> {
    let mut assembler = Assembler::new(api);
    for event in events {
        assembler.push(&event.to_string())?;
    }
    assembler.finish()
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

fn end(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

fn calls_of(fragments: impl IntoIterator<Item = Value>) -> Vec<ToolCall> {
    let deltas = fragments.into_iter().map(|fragment| delta(json!({"tool_calls": [fragment]})));
    assemble(Api::Chat, deltas.chain([end("stop")])).unwrap().calls().to_vec()
}

pub fn messages(reply: &Reply) -> Value {
    reply.messages().iter().map(value).collect()
}

proptest! {
    #[test]
    fn fragments_cut_and_interleaved_anywhere_give_the_same_calls(
        fragments in prop::collection::vec((0..3usize, "\\PC{0,5}"), 0..20),
    ) {
        let text = |call| fragments.iter().filter(|(index, _)| *index == call).map(|(_, text)| &**text).collect::<String>();
        let expected: Vec<_> = (0..3).map(|n| ToolCall::new(format!("c{n}"), format!("f{n}"), text(n))).collect();

        let starts = (0..3).map(|n| json!({"index": n, "id": format!("c{n}"), "function": {"name": format!("f{n}")}}));
        let rest = fragments.iter().map(|(n, text)| json!({"index": n, "function": {"arguments": text}}));
        prop_assert_eq!(&calls_of(starts.chain(rest)), &expected);

        let starts = (0..3).map(|n| json!({"type": "response.output_item.added", "output_index": n, "item":
            {"type": "function_call", "id": format!("i{n}"), "call_id": format!("c{n}"), "name": format!("f{n}"), "arguments": ""}}));
        let rest = fragments.iter().map(|(n, text)|
            json!({"type": "response.function_call_arguments.delta", "item_id": format!("i{n}"), "delta": text}));
        let done = json!({"type": "response.completed", "response": {"output": []}});
        let reply = assemble(Api::Responses, starts.chain(rest).chain([done])).unwrap();
        prop_assert_eq!(reply.calls(), expected);
    }
}

#[test]
fn calls_are_told_apart_however_an_endpoint_numbers_them() {
    let fragment = |index: Value, id: &str, name: &str, arguments: Value| json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}});
    let two = [ToolCall::new("a", "f", "{}"), ToolCall::new("b", "f", r#"{"n":1}"#)];
    for index in [json!(null), json!(0)] {
        let fragments = [
            fragment(index.clone(), "a", "f", json!("{")),
            fragment(index.clone(), "", "", json!("}")),
            fragment(index, "b", "f", json!({"n": 1})),
        ];
        assert_eq!(calls_of(fragments), two);
    }
    let one = [ToolCall::new("a", "get_time", "{}")];
    for (first, id, second) in
        [("get_time", "a", "get_time"), ("get_", "", "time"), ("get_time", "other", "")]
    {
        assert_eq!(
            calls_of([
                fragment(json!(0), "a", first, json!("{")),
                fragment(json!(0), id, second, json!("}"))
            ]),
            one
        );
    }
    let unnumbered = calls_of([json!({"function": {"name": "f"}}), json!({"function": {"name": "f"}})]);
    assert_eq!(unnumbered, [ToolCall::new("call_0", "f", ""), ToolCall::new("call_1", "f", "")]);
}

#[test]
fn a_chat_stream_gives_the_message_that_the_whole_reply_has() {
    let call = json!({"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"},
        "extra_content": {"google": {"thought_signature": "s"}}});
    let message = json!({"role": "assistant", "content": "Hello", "reasoning_content": "Hm, well", "tool_calls": [call]});
    let usage = json!({"total_tokens": 3});
    let streamed = assemble(
        Api::Chat,
        [
            json!({"choices": [], "prompt_filter_results": []}),
            delta(json!({"role": "assistant", "content": null, "reasoning_content": "Hm,", "channel": "x"})),
            delta(json!({"content": "Hel", "reasoning_content": " well"})),
            json!({"choices": [{"index": 1, "delta": {"content": "other choice"}}]}),
            delta(json!({"content": "lo", "tool_calls": [call]})),
            end("tool_calls"),
            json!({"choices": [], "usage": usage}),
        ],
    )
    .unwrap();
    assert_eq!((messages(&streamed), value(streamed.usage().unwrap())), (json!([message]), usage.clone()));
    let body = json!({"choices": [{"message": message, "finish_reason": "tool_calls"}], "usage": usage});
    assert_eq!(Reply::parse(Api::Chat, &body.to_string()).unwrap(), streamed);
}

#[test]
fn a_responses_stream_gives_the_items_that_the_whole_reply_has() {
    let output = json!([
        {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "e"},
        {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]},
        {"type": "function_call", "id": "i", "call_id": "c", "name": "f", "arguments": "{}"},
    ]);
    let mut assembler = Assembler::new(Api::Responses);
    let mut push = |event: Value| assembler.push(&event.to_string()).unwrap().to_owned();
    assert_eq!(push(json!({"type": "response.created", "response": {"output": [], "error": null}})), "");
    assert_eq!(push(json!({"type": "response.output_text.delta", "output_index": 1, "delta": "Hi"})), "Hi");
    push(json!({"type": "response.function_call_arguments.done", "output_index": 2, "arguments": "{}"}));
    for index in 0..3 {
        push(json!({"type": "response.output_item.done", "output_index": index, "item": output[index]}));
    }
    push(json!({"type": "response.completed", "response": {"status": "completed"}}));
    let streamed = assembler.finish().unwrap();
    assert_eq!(
        (messages(&streamed), streamed.calls()),
        (output.clone(), &[ToolCall::new("c", "f", "{}")][..])
    );
    let body = json!({"object": "response", "status": "completed", "output": output});
    assert_eq!(Reply::parse(Api::Responses, &body.to_string()).unwrap(), streamed);
}

#[test]
fn refusals_are_not_text() {
    let chat =
        assemble(Api::Chat, [delta(json!({"refusal": "N"})), delta(json!({"refusal": "o"})), end("stop")]);
    let item = json!({"type": "message", "content": [{"type": "refusal", "refusal": "No"}]});
    for reply in [chat.unwrap(), assemble(Api::Responses, [json!({"output": [item]})]).unwrap()] {
        assert_eq!((reply.text(), reply.refusal()), ("", Some("No")));
    }
}

#[test]
fn a_call_that_the_token_limit_cut_is_not_run() {
    let mut toolbox = Toolbox::new(Options::new());
    toolbox.add("", [Tool::new("f")]);
    let chat =
        [delta(json!({"tool_calls": [{"index": 0, "id": "c", "function": {"name": "f"}}]})), end("length")];
    let responses = json!({"type": "response.incomplete", "response": {"status": "incomplete",
        "incomplete_details": {"reason": "max_output_tokens"},
        "output": [{"type": "function_call", "call_id": "c", "name": "f", "arguments": ""}]}});
    for (reply, reason) in
        [(assemble(Api::Chat, chat), "length"), (assemble(Api::Responses, [responses]), "max_output_tokens")]
    {
        let reply = reply.unwrap();
        assert_eq!(reply.cut_short_by(), Some(reason));
        assert!(
            toolbox.route(&reply.calls()[0]).unwrap_err().to_string().contains("ended before the arguments")
        );
    }
}

#[test]
fn failures_are_errors_and_final() {
    for (api, event) in [
        (Api::Chat, json!({"error": {"message": "overloaded"}})),
        (Api::Chat, json!({"error": "overloaded"})),
        (Api::Chat, json!({"object": "error", "type": "BadRequest", "message": "overloaded"})),
        (Api::Chat, json!({"code": 503, "message": "overloaded"})),
        (Api::Chat, json!([{"error": {"message": "overloaded"}}])),
        (Api::Chat, json!({"choices": [{"finish_reason": "error", "error": {"message": "overloaded"}}]})),
        (Api::Responses, json!({"type": "error", "message": "overloaded"})),
        (
            Api::Responses,
            json!({"type": "response.failed", "response": {"error": {"message": "overloaded"}}}),
        ),
    ] {
        assert_eq!(
            assemble(api, [event]).unwrap_err().to_string(),
            "the model's API reports an error: overloaded"
        );
    }
    assert_eq!(
        assemble(Api::Chat, [delta(json!({"content": "a"}))]).unwrap_err().kind(),
        ErrorKind::Disconnected
    );
    assert!(Reply::parse(Api::Responses, r#"{"choices": []}"#).is_err());

    let mut assembler = Assembler::new(Api::Chat);
    assert_eq!(assembler.push("<html>").unwrap_err().kind(), ErrorKind::Protocol);
    assert!(assembler.push("[DONE]").is_err() && assembler.finish().is_err());
}

#[test]
fn a_reply_cannot_grow_without_bound() {
    let mut assembler = Assembler::new(Api::Chat).with_max_size(1000);
    let chunk = delta(json!({"content": "x".repeat(100)})).to_string();
    assert_eq!((0..11).find_map(|_| assembler.push(&chunk).err()).unwrap().kind(), ErrorKind::Limit);
    let calls: Value = (0..5000).map(|index| json!({"index": index})).collect();
    assert!(
        assemble(Api::Chat, [delta(json!({"tool_calls": calls}))]).unwrap_err().to_string().contains("4096")
    );
}

#[test]
fn calls_of_the_responses_api_get_ids_of_their_own() {
    let output = ["c", "c", ""].map(|id| json!({"type": "function_call", "call_id": id, "name": "f"}));
    let completed =
        json!({"type": "response.completed", "response": {"status": "completed", "output": output}});
    let reply = assemble(Api::Responses, [completed]).unwrap();
    assert_eq!(reply.calls().iter().map(ToolCall::id).collect::<Vec<_>>(), ["c", "c_1", "call_2"]);
    assert_eq!(messages(&reply)[1]["call_id"], "c_1");
}

fn piece(id: &str, name: &str, arguments: &str) -> Value {
    json!({"index": 0, "id": id, "function": {"name": name, "arguments": arguments}})
}

#[test]
fn only_objects_go_back_as_arguments() {
    let whole = r#"{"a": 1}"#;
    for broken in [r#"{"text": "a long no"#, "null", "[1]", "{}{}", " "] {
        let calls = [piece("a", "f", whole), piece("b", "f", broken)];
        let chat = assemble(Api::Chat, [delta(json!({"tool_calls": calls})), end("stop")]).unwrap();
        let sent = |at: usize| messages(&chat)[0]["tool_calls"][at]["function"]["arguments"].clone();
        assert_eq!([sent(0), sent(1)], [whole, "{}"]);

        let output = [whole, broken].map(|it| json!({"type": "function_call", "name": "f", "arguments": it}));
        let responses = assemble(Api::Responses, [json!({"status": "completed", "output": output})]).unwrap();
        assert_eq!([0, 1].map(|at| messages(&responses)[at]["arguments"].clone()), [whole, "{}"]);
        assert_eq!([chat.calls()[1].arguments(), responses.calls()[1].arguments()], [broken; 2]);
    }
}

#[test]
fn only_a_normal_ending_runs_a_call_without_arguments() {
    let early = ["abort", "insufficient_system_resource", "model_length", "MAX_TOKENS", "error", "SAFETY"];
    let normal = ["stop", "STOP", "tool_calls", "eos", "end_turn"];
    for reason in early.into_iter().chain(normal).chain(["novel"]) {
        let calls = [piece("a", "f", ""), piece("b", "f", "{}"), piece("c", "f", "")];
        let reply =
            assemble(Api::Chat, [delta(json!({"tool_calls": calls})), end(reason), end("stop")]).unwrap();
        assert_eq!(reply.cut_short_by(), early.contains(&reason).then_some(reason));
        let is_cut = !normal.contains(&reason);
        assert_eq!(Vec::from_iter(reply.calls().iter().map(ToolCall::is_cut_short)), [is_cut, false, is_cut]);
    }
}

#[test]
fn any_sign_of_an_unfinished_response_counts() {
    let added = |status: Value| json!({"type": "response.output_item.added", "item": {"type": "function_call", "name": "f", "status": status}});
    let completed = |response| json!({"type": "response.completed", "response": response});
    for (status, ending) in [
        (json!(null), json!({"type": "response.incomplete"})),
        (json!(null), completed(json!({"incomplete_details": {"reason": "max_output_tokens"}}))),
        (json!("incomplete"), completed(json!({"status": "completed"}))),
        (json!("in_progress"), completed(json!({"status": "completed"}))),
    ] {
        assert!(assemble(Api::Responses, [added(status), ending]).unwrap().calls()[0].is_cut_short());
    }
    for kind in ["response.failed", "response.cancelled"] {
        assert_eq!(assemble(Api::Responses, [json!({"type": kind})]).unwrap_err().kind(), ErrorKind::Http);
    }
}

#[test]
fn calls_with_one_index_are_split_where_their_arguments_end() {
    let (one, two) = (r#"{"a":"}\"{"}"#, r#"{"a":{}}"#);
    let both = vec![("f", one), ("f", two)];
    for (pieces, expected) in [
        (vec![("", "f", one), ("", "f", two)], both.clone()),
        (vec![("a", "f", one), ("a", "f", two)], both.clone()),
        (vec![("", "f", ""), ("", "", one), ("", "f", ""), ("", "", two)], both),
        (vec![("", "f", "{}"), ("", "f", "{}"), ("", "g", "")], vec![("f", "{}"), ("f", "{}"), ("g", "")]),
        (vec![("", "f", r#"{"a":"#), ("", "f", "{}"), ("", "f", "}"), ("", "f", "")], vec![("f", two)]),
        // These may be one call, so they stay one that does not decode.
        (vec![("a", "f", "{}"), ("a", "f", two)], vec![("f", r#"{}{"a":{}}"#)]),
        (vec![("a", "f", two), ("a", "f", two)], vec![("f", r#"{"a":{}}{"a":{}}"#)]),
    ] {
        let calls = calls_of(pieces.iter().map(|(id, name, arguments)| piece(id, name, arguments)));
        assert_eq!(Vec::from_iter(calls.iter().map(|call| (call.name(), call.arguments()))), expected);
    }
}
