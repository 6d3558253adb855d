//! The bare machine, as firmware uses it.

use mcp_proto::model::{
    CallToolResult, Capabilities, Implementation, LogLevel, LogMessage, Notification, Progress,
};
use mcp_proto::server::*;
use mcp_proto::{Instant, Object, json};
use proptest::prelude::*;
use serde_json::Value;

use crate::harness::*;

fn connection() -> Connection {
    let capabilities = Capabilities::default().with_tools(Object::new().with("listChanged", true));
    Connection::new(
        Identity::new(Implementation::new("board", "1"), capabilities),
        Limits::new().with_message_size(512).with_calls(2),
    )
}

/// Answers every request with its revision, and gives what was sent.
fn settle(connection: &mut Connection) -> Vec<Value> {
    while let Some(event) = connection.poll_event() {
        if let Event::Request(request) = event {
            connection.respond(
                Instant::ZERO,
                &request,
                Ok(CallToolResult::new([request.protocol_version().as_str()])),
            );
        }
    }
    sent(connection)
}

fn sent(connection: &mut Connection) -> Vec<Value> {
    let lines = std::iter::from_fn(|| connection.poll_transmit());
    lines.map(|line| serde_json::from_slice(line.strip_suffix(b"\n").unwrap()).unwrap()).collect()
}

fn receive(connection: &mut Connection, message: &Value) -> Option<Request> {
    connection.handle_message(Instant::ZERO, message.to_string());
    std::iter::from_fn(|| connection.poll_event()).find_map(|event| match event {
        Event::Request(request) => Some(request),
        _ => None,
    })
}

fn script() -> Vec<u8> {
    let oversized =
        format!(r#"{{"jsonrpc":"2.0","method":"ping","params":{{"a":"{}"}},"id":"big"}}"#, "x".repeat(600));
    let lines = [
        call("early").to_string(),
        "Booting…".into(),
        String::new(),
        oversized,
        r#"{"jsonrpc":"2.0","id":5,"result":7}"#.into(),
        initialize("2025-06-18").to_string(),
        call("older").to_string() + "\r",
        with_meta(call("newer")).to_string(),
    ];
    (lines.join("\n") + "\n").into()
}

#[test]
fn a_bad_line_ends_nothing_and_both_eras_share_a_stream() {
    let mut connection = connection();
    connection.handle_input(Instant::ZERO, &script());
    let sent = settle(&mut connection);
    let errors: Vec<_> =
        sent[..3].iter().map(|it| (it["id"].clone(), it["error"]["code"].as_i64().unwrap())).collect();
    assert_eq!(errors, [(json!(1), -32602), (Value::Null, -32700), (json!("big"), -32600)]);
    assert!(sent[2]["error"]["message"].as_str().unwrap().contains("512 bytes"));
    assert_eq!(sent[4..].iter().map(text_of).collect::<Vec<_>>(), ["2025-06-18", STATELESS]);
    assert!(connection.is_idle());
}

proptest! {
    #[test]
    fn cutting_the_input_changes_nothing(size in 1..700_usize) {
        let (mut whole, mut cut) = (connection(), connection());
        whole.handle_input(Instant::ZERO, &script());
        script().chunks(size).for_each(|piece| cut.handle_input(Instant::ZERO, piece));
        prop_assert_eq!(settle(&mut whole), settle(&mut cut));
    }

    #[test]
    fn damaged_input_gets_only_json_rpc_and_leaves_nothing(damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..8)) {
        let (mut connection, mut input) = (connection(), script());
        for (place, byte) in damage {
            *place.get_mut(&mut input) = byte;
        }
        connection.handle_input(Instant::ZERO, &input);
        connection.handle_input(Instant::ZERO, b"\n");
        prop_assert!(settle(&mut connection).iter().all(|message| message["jsonrpc"] == "2.0"));
        prop_assert!(connection.is_idle() && receive(&mut connection, &with_meta(call("next"))).is_some());
    }
}

#[test]
fn a_call_finishes_once_and_a_cancelled_one_is_silent() {
    let mut connection = connection();
    let request = receive(&mut connection, &with_meta(call("a"))).unwrap();
    for progress in [1.0, 1.0, 0.5, f64::NAN, f64::INFINITY, 2.0] {
        connection.progress(Instant::ZERO, &request, Progress::new(progress));
    }
    connection.fail(Instant::ZERO, &request, Failure::new("first"));
    connection.fail(Instant::ZERO, &request, Failure::new("second"));
    connection.progress(Instant::ZERO, &request, Progress::new(3.0));
    assert_eq!(sent(&mut connection).len(), 3);

    let request = receive(&mut connection, &with_meta(call("b"))).unwrap();
    connection.handle_message(Instant::ZERO, cancel(1).to_string());
    assert!(matches!(connection.poll_event(), Some(Event::Cancelled(call)) if call == request.call_id()));
    connection.fail(Instant::ZERO, &request, Failure::new("late"));
    assert!(connection.poll_message().is_none() && connection.is_idle());
}

#[test]
fn calls_are_limited_and_a_new_client_starts_afresh() {
    let mut connection = connection();
    let requests = [(); 3].map(|()| receive(&mut connection, &with_meta(call("a"))));
    assert!(
        requests[2].is_none()
            && sent(&mut connection)[0]["error"]["message"].as_str().unwrap().contains("2 calls")
    );
    receive(&mut connection, &initialize(SESSIONS));
    connection.fail(Instant::ZERO, requests[0].as_ref().unwrap(), Failure::new("for the last client"));
    assert!(sent(&mut connection).len() == 1 && connection.is_idle());
}

#[test]
fn a_subscription_lasts_until_it_is_cancelled_or_closed() {
    let listen =
        with_meta(request("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } })));
    let mut connection = connection();
    receive(&mut connection, &listen);
    connection.notify(Instant::ZERO, Notification::tools_changed());
    receive(&mut connection, &cancel(1));
    connection.notify(Instant::ZERO, Notification::tools_changed());
    assert_eq!(sent(&mut connection).len(), 2);

    receive(&mut connection, &listen);
    connection.close(Instant::ZERO);
    let sent = sent(&mut connection);
    assert_eq!(sent[1]["result"]["_meta"]["io.modelcontextprotocol/subscriptionId"], 1);
    assert_eq!(
        (&sent[2]["method"], &sent[2]["params"]["requestId"]),
        (&json!("notifications/cancelled"), &json!(1))
    );
}

#[test]
fn input_needs_no_router_but_a_second_stateless_round_needs_a_key() {
    let ask = |connection: &mut Connection, request: &Request, key| {
        connection.fail(Instant::ZERO, request, request.elicit(key, form(key)).unwrap_err());
        sent(connection).remove(0)
    };
    let mut connection = connection();
    let mut message = with_meta(call("a"));
    let request = receive(&mut connection, &message).unwrap();
    assert_eq!(ask(&mut connection, &request, "first")["result"]["resultType"], "input_required");
    message["params"]["inputResponses"] = json!({ "first": accept("one") });
    let request = receive(&mut connection, &message).unwrap();
    assert!(text_of(&ask(&mut connection, &request, "second")).contains("signs its request state"));

    receive(&mut connection, &initialize(SESSIONS));
    sent(&mut connection);
    let request = receive(&mut connection, &call("a")).unwrap();
    let question = ask(&mut connection, &request, "first");
    let again = receive(&mut connection, &answer(&question, accept("one"))).unwrap();
    assert!(again.call_id() == request.call_id() && again.elicit("first", form("")).is_ok());
    ask(&mut connection, &again, "second");
    assert_eq!(connection.poll_timeout(), Some(Instant::ZERO + seconds(600)));
    connection.handle_timeout(Instant::ZERO + seconds(600));
    assert!(text_of(&sent(&mut connection)[1]).contains("time limit") && connection.poll_timeout().is_none());
}

#[test]
fn the_time_for_input_runs_from_the_question() {
    let (mut connection, later) = (connection(), Instant::ZERO + seconds(700));
    receive(&mut connection, &initialize(SESSIONS));
    let request = receive(&mut connection, &call("a")).unwrap();
    connection.fail(later, &request, request.elicit("key", form("")).unwrap_err());
    assert_eq!(connection.poll_timeout(), Some(later + seconds(600)));
    connection.handle_input_end(later);
    assert!(text_of(sent(&mut connection).last().unwrap()).contains("left without"));
}

#[test]
fn an_older_revision_in_meta_is_told_to_initialize() {
    let mut connection = connection();
    connection.handle_message(Instant::ZERO, with_meta(call("a")).to_string().replace(STATELESS, SESSIONS));
    let error = json!({ "code": -32602, "message": "revision 2025-11-25 needs initialize first" });
    assert_eq!(sent(&mut connection)[0]["error"], error);
}

#[test]
fn a_session_hears_only_what_the_server_declares() {
    let changes = || Object::new().with("listChanged", true);
    let silent = Capabilities::default().with_tools(Object::new());
    let talkative = silent.clone().with_prompts(changes()).with_logging(Object::new());
    let (log, prompts) = ("notifications/message", "notifications/prompts/list_changed");
    for (capabilities, expected) in [(silent, vec![]), (talkative, vec![log, log, prompts])] {
        let mut connection =
            Connection::new(Identity::new(Implementation::new("b", "1"), capabilities), Limits::new());
        receive(&mut connection, &initialize(SESSIONS));
        let (request, message) =
            (receive(&mut connection, &call("a")).unwrap(), LogMessage::new(LogLevel::Error, "a"));
        connection.log(Instant::ZERO, &request, message.clone());
        for notification in [
            Notification::Log(message),
            Notification::tools_changed(),
            Notification::prompts_changed(),
            Notification::resources_changed(),
        ] {
            connection.notify(Instant::ZERO, notification);
        }
        assert_eq!(
            sent(&mut connection)[1..].iter().map(|it| it["method"].clone()).collect::<Vec<_>>(),
            expected
        );
    }
}

#[test]
fn a_bad_notification_gets_no_response() {
    let oversized = format!(r#"{{"jsonrpc":"2.0","method":"a","params":{{"id":"{}"}}}}"#, "x".repeat(600));
    for (line, code) in [
        (r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":[1]}"#, None),
        (&oversized, None),
        (r#"{"jsonrpc":"2.0","method":"ping","id":null}"#, Some(-32600)),
        (r#"{"jsonrpc":"2.0","method":1,"params":"bar"}"#, Some(-32600)),
        (r#"{"jsonrpc":"2.0","method":"ping","params":{} "id":1}"#, Some(-32700)),
    ] {
        let mut connection = connection();
        connection.handle_input(Instant::ZERO, format!("{line}\n").as_bytes());
        assert_eq!(
            sent(&mut connection).pop().map(|it| it["error"]["code"].as_i64().unwrap()),
            code,
            "{line}"
        );
    }
}
