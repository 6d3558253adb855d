//! Each limit on a request's shape, or on what is kept for a client, takes effect when it is lowered.

use mcp_proto::json;
use mcp_proto::server::Limits;

use crate::harness::*;

#[test]
fn a_request_may_be_only_so_deep_and_have_only_so_many_items() {
    let mut nested = call("whoami");
    nested["params"]["arguments"] =
        json!({ "a": [[[[[[[[[[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]]]]]]]]]] });
    for (limits, words) in [(Limits::new().with_depth(10), "10"), (Limits::new().with_items(25), "25")] {
        let mut server = Harness::new(limited(limits));
        assert_eq!(text_of(&server.send(Http::stateless(call("whoami"))).last()), "nobody");
        assert_eq!(server.send(Http::stateless(nested.clone())).refusal(words).0, 400);
    }
}

#[test]
fn a_batch_may_be_only_so_long() {
    let mut server = Harness::new(limited(Limits::new().with_batch(2)));
    let session = server.open_session("2025-03-26");
    let mut send = |count: u64| {
        let pings: Vec<_> =
            (0..count).map(|id| json!({ "jsonrpc": "2.0", "id": id, "method": "ping" })).collect();
        server.send(Http::post(json!(pings)).on(&session)).status
    };
    assert_eq!([send(2), send(3)], [Some(200), Some(400)]);
}

#[test]
fn a_client_may_say_only_so_much_of_itself() {
    let mut server = Harness::new(limited(Limits::new().with_client_state(300)));
    let mut hello = initialize(SESSIONS);
    assert!(server.send(Http::post(&hello)).last()["result"].is_object());
    hello["params"]["clientInfo"]["name"] = "a".repeat(300).into();
    server.send(Http::post(&hello)).refusal("300 bytes");
}

#[test]
fn a_finished_calls_stream_is_kept_only_so_long() {
    for (waited, status) in [(5, 200), (12, 410)] {
        let mut server = Harness::new(limited(Limits::new().with_resume_timeout(seconds(10))));
        let session = server.open_session(SESSIONS);
        let stream = server.send(Http::post(call("gate")).on(&session));
        let last_seen = stream.event_ids().last().unwrap().to_string();
        drop(stream);
        server.open_gate();
        (0..waited).for_each(|_| server.advance(seconds(1)));
        let resumed = server.send(Http::new("GET", "/mcp").on(&session).with("last-event-id", &last_seen));
        assert_eq!(resumed.status, Some(status), "{waited}");
    }
}

#[test]
fn a_driver_can_read_the_limits_that_it_enforces() {
    let server = Harness::new(limited(
        Limits::new().with_message_size(1).with_head_size(2).with_connection_threads(3),
    ));
    let limits = server.service.limits();
    assert_eq!([limits.message_size(), limits.head_size(), limits.connection_threads()], [1, 2, 3]);
}
