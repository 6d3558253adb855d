//! Streamable HTTP before 2026-07-28: sessions, resumption, batches, and doing without.

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;

use mcp_proto::json;
use mcp_proto::model::Notification;
use mcp_proto::server::*;

use crate::harness::*;

fn get(session: &str) -> Http {
    Http::new("GET", "/mcp").on(session)
}

fn resume(session: &str, last_event_id: &str) -> Http {
    get(session).with("last-event-id", last_event_id)
}

fn ping(session: &str) -> Http {
    Http::post(request("ping", json!({}))).on(session)
}

#[test]
fn a_session_serves_requests_before_initialized_and_until_it_is_deleted() {
    let mut server = Harness::new(ServerOptions::new());
    let session = server.open_session(SESSIONS);
    let reply = server.send(Http::post(call("echo")).on(&session));
    assert_eq!(reply.last()["result"], json!({ "content": [{ "type": "text", "text": "hi" }] }));
    let initialized = server
        .send(Http::post(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).on(&session));
    assert_eq!((initialized.status, &*initialized.text), (Some(202), ""));
    // 404 would tell the client that its session is gone.
    assert_eq!(
        server.send(Http::post(request("no/such", json!({}))).on(&session)).refusal(""),
        (200, -32601)
    );
    assert_eq!(server.send(ping(&session).with("mcp-protocol-version", "1999-01-01")).status, Some(400));
    assert_eq!(server.send(Http::post(call("echo"))).refusal("Mcp-Session-Id").0, 400);

    let (mut running, mut stream) =
        (server.send(Http::post(call("never")).on(&session)), server.send(get(&session)));
    assert_eq!(server.send(Http::new("DELETE", "/mcp").on(&session)).status, Some(200));
    server.read(&mut running);
    server.read(&mut stream);
    assert!(
        running.refusal("ended the session").1 == -32603 && !stream.is_open() && server.service.is_idle()
    );
    for http in [ping(&session), get(&session), ping("nonsense")] {
        assert_eq!(server.send(http).refusal("session is unknown").0, 404);
    }
}

#[test]
fn an_unknown_revision_is_offered_the_last_with_sessions() {
    let mut server = Harness::new(ServerOptions::new());
    for (wanted, agreed) in [("2024-11-05", "2024-11-05"), ("2025-01-01", SESSIONS), (STATELESS, SESSIONS)] {
        let reply = server.send(Http::post(initialize(wanted)).with("mcp-protocol-version", wanted));
        assert_eq!(reply.last()["result"]["protocolVersion"], agreed);
    }
}

#[test]
fn session_ids_differ_throughout_and_belong_to_their_caller() {
    let mut server = Harness::new(with_tokens());
    let ids: Vec<_> = (0..64).map(|_| server.open_session_by(SESSIONS, "ann")).collect();
    for place in 0..32 {
        assert!(ids.iter().map(|id| id.as_bytes()[place]).collect::<HashSet<_>>().len() > 8);
    }
    assert_ne!(Harness::new(with_tokens()).open_session(SESSIONS), ids[0]);
    for http in [ping(&ids[0]), get(&ids[0]), Http::new("DELETE", "/mcp").on(&ids[0])] {
        assert_eq!(server.send(http.clone().by("bob")).status, Some(404));
        assert_eq!(server.send(http.by("ann")).status, Some(200));
    }
}

#[test]
fn equal_ids_and_tokens_never_cross() {
    let mut server = Harness::new(ServerOptions::new());
    let [one, two] = [(); 2].map(|()| server.open_session(SESSIONS));
    let [mut cancelled, mut first, mut second] =
        [&one, &two, &two].map(|it| server.send(Http::post(call("gate")).on(it)));
    server.send(Http::post(cancel(1)).on(&one));
    server.open_gate();
    for reply in [&mut cancelled, &mut first, &mut second] {
        server.read(reply);
    }
    assert_eq!((cancelled.messages().len(), cancelled.is_open()), (1, false));
    assert_eq!(
        [first, second].map(|it| (it.messages().len(), text_of(&it.last()).to_owned())),
        [(3, "1".into()), (3, "2".into())]
    );
}

#[test]
fn only_a_valid_initialize_costs_a_session_and_sessions_have_a_cap() {
    let mut server = Harness::new(limited(Limits::new().with_sessions(2)));
    let mut bloated = initialize(SESSIONS);
    bloated["params"]["clientInfo"]["name"] = "x".repeat(64 << 10).into();
    for message in
        [request("initialize", json!({})), request("initialize", json!({ "protocolVersion": 1 })), bloated]
    {
        let reply = server.send(Http::post(message));
        assert_eq!((reply.refusal("clientInfo").1, reply.headers.get("mcp-session-id")), (-32602, None));
    }
    let (session, _legacy) = (server.open_session(SESSIONS), server.send(Http::new("GET", "/sse")));
    for http in [Http::post(initialize(SESSIONS)), Http::new("GET", "/sse")] {
        assert_eq!(server.send(http).refusal("2 sessions").0, 429);
    }
    assert_eq!(server.send(ping(&session)).status, Some(200));
    server.send(Http::new("DELETE", "/mcp").on(&session));
    server.open_session(SESSIONS);
}

#[test]
fn a_session_expires_after_30_minutes_without_a_request_or_a_stream() {
    let mut server = Harness::new(ServerOptions::new());
    let [idle, used, listening] = [(); 3].map(|()| server.open_session(SESSIONS));
    drop(server.send(Http::post(call("never")).on(&idle)));
    let _stream = server.send(get(&listening));
    server.advance(seconds(1799));
    server.send(ping(&used));
    assert!(!server.service.is_idle());
    server.advance(seconds(1));
    assert_eq!([idle, used, listening].map(|it| server.send(ping(&it)).status.unwrap()), [404, 200, 200]);
    assert!(server.service.is_idle());
}

#[test]
fn a_call_goes_on_without_its_client_and_can_be_resumed_from_any_event() {
    for version in ["2025-03-26", SESSIONS] {
        let mut server = Harness::new(ServerOptions::new());
        let session = server.open_session(version);
        let (cut, _other) = (
            server.send(Http::post(call("gate")).on(&session)),
            server.send(Http::post(call("log")).on(&session)),
        );
        let ids: Vec<String> = cut.event_ids().into_iter().map(Into::into).collect();
        // Only the newer revision knows an event without data.
        assert_eq!(
            (ids.len(), cut.text.contains("retry: ")),
            if version == SESSIONS { (2, true) } else { (1, false) }
        );
        drop(cut);
        server.open_gate();
        for (missed, id) in (2..).zip(ids.iter().rev()) {
            let rest = server.send(resume(&session, id));
            assert_eq!((rest.messages().len(), text_of(&rest.last()), rest.is_open()), (missed, "1", false));
            assert_eq!(server.send(resume(&session, rest.event_ids().last().unwrap())).status, Some(410));
        }
        assert_eq!(server.gate.passed.load(SeqCst), 1);
        let stranger = server.open_session(version);
        assert_eq!(server.send(resume(&stranger, &ids[0])).status, Some(410));
        server.advance(seconds(300));
        for id in [&ids[0], "0-99", "nonsense"] {
            assert_eq!(server.send(resume(&session, id)).refusal("Last-Event-ID").0, 410);
        }
    }
}

#[test]
fn resuming_takes_a_stream_from_a_connection_that_only_seems_alive() {
    let mut server = Harness::new(ServerOptions::new());
    let session = server.open_session(SESSIONS);
    let mut stale = server.send(Http::post(call("gate")).on(&session));
    let mut fresh = server.send(resume(&session, stale.event_ids()[1]));
    server.read(&mut stale);
    assert!(!stale.is_open());
    drop(stale);
    server.open_gate();
    server.read(&mut fresh);
    assert_eq!((fresh.messages().len(), text_of(&fresh.last())), (2, "1"));
}

#[test]
fn finished_calls_leave_a_bounded_amount_behind() {
    for (limits, kept) in [(Limits::new(), 64), (Limits::new().with_backlog(1000), 11)] {
        let mut server = Harness::new(limited(limits).with_replies(Replies::Sse));
        let session = server.open_session(SESSIONS);
        let unread = server.send(Http::post(call("gate")).on(&session)).event_ids()[1].to_owned();
        server.open_gate();
        let starts: Vec<_> = (0..500)
            .map(|_| server.send(Http::post(call("echo")).on(&session)).event_ids()[0].to_owned())
            .collect();
        let resumable =
            starts.iter().filter(|id| server.send(resume(&session, id)).status == Some(200)).count();
        assert!((1..kept).contains(&resumable), "{resumable}");
        // A result that nobody has read outlasts those that were.
        assert_eq!(text_of(&server.send(resume(&session, &unread)).last()), "1");
    }
}

#[test]
fn changes_go_to_the_get_stream_and_wait_for_it() {
    let notifier = Notifier::new();
    let mut server = Harness::build(ServerOptions::new(), |router| router.with_notifier(notifier.clone()));
    let session = server.open_session(SESSIONS);
    let subscription = |method| Http::post(request(method, json!({ "uri": "test://a" }))).on(&session);
    let updated = |uri: &str| notifier.notify(Notification::resource_updated(uri));
    (0..1000).for_each(|_| notifier.notify(Notification::tools_changed()));
    let mut stream = server.send(get(&session));
    assert_eq!(stream.messages().len(), 256);

    server.send(subscription("resources/subscribe"));
    updated("test://a");
    updated("test://b");
    server.send(subscription("resources/unsubscribe"));
    updated("test://a");
    server.read(&mut stream);
    assert_eq!((stream.messages().len(), &stream.last()["params"]), (257, &json!({ "uri": "test://a" })));
    assert_eq!(server.send(resume(&session, stream.event_ids()[255])).messages().len(), 2);
}

#[test]
fn the_log_level_belongs_to_the_session() {
    let mut server = Harness::new(ServerOptions::new());
    let [verbose, other] = [(); 2].map(|()| server.open_session(SESSIONS));
    server.send(Http::post(request("logging/setLevel", json!({ "level": "debug" }))).on(&verbose));
    assert_eq!(
        [verbose, other].map(|it| server.send(Http::post(call("log")).on(&it)).messages().len()),
        [3, 2]
    );
}

#[test]
fn only_2025_03_26_may_send_batches() {
    let mut server = Harness::new(ServerOptions::new());
    let mut second = call("echo");
    second["id"] = "two".into();
    let batch = json!([
        request("ping", json!({})),
        cancel(9),
        second,
        7,
        initialize(SESSIONS),
        with_meta(call("echo"))
    ]);
    let session = server.open_session("2025-03-26");
    let replies = server.send(Http::post(&batch).on(&session)).last();
    let replies = replies.as_array().unwrap();
    assert_eq!(
        (replies.len(), replies.iter().filter(|reply| reply["error"]["code"] == -32600).count()),
        (5, 3)
    );
    assert_eq!(text_of(replies.iter().find(|reply| reply["id"] == "two").unwrap()), "hi");
    assert_eq!(server.send(Http::post(json!([cancel(8), cancel(9)])).on(&session)).status, Some(202));
    assert_eq!(
        server.send(Http::post(json!(vec![cancel(1); 129])).on(&session)).refusal("128 messages").0,
        400
    );

    for version in ["2024-11-05", "2025-06-18"] {
        let session = server.open_session(version);
        assert_eq!(server.send(Http::post(&batch).on(&session)).refusal("batches"), (400, -32600));
    }
    assert_eq!(
        server.send(Http::post(&batch).with("mcp-protocol-version", STATELESS)).refusal("batches").0,
        400
    );
}

#[test]
fn without_sessions_any_replica_serves_an_older_client() {
    let replica =
        || Harness::build(ServerOptions::new().with_sessions(false), |it| it.with_notifier(Notifier::new()));
    let greeting = replica().send(Http::post(initialize(SESSIONS)));
    assert_eq!(greeting.headers.get("mcp-session-id"), None);
    assert_eq!(greeting.last()["result"]["capabilities"]["tools"], json!({}));
    assert_eq!(
        text_of(&replica().send(Http::post(call("echo")).with("mcp-protocol-version", SESSIONS)).last()),
        "hi"
    );
    assert_eq!(text_of(&replica().send(Http::post(json!([call("echo")]))).last()[0]), "hi");
    for method in ["GET", "DELETE"] {
        assert_eq!(replica().send(Http::new(method, "/mcp")).status, Some(405));
    }
}

#[test]
fn aborting_fails_a_sessions_calls_and_says_so() {
    let mut server = Harness::new(ServerOptions::new());
    let session = server.open_session(SESSIONS);
    let mut running = server.send(Http::post(call("gate")).on(&session));
    assert!(server.service.abort().unwrap_err().to_string().ends_with("calls in flight: 1"));
    server.read(&mut running);
    assert!(running.refusal("shut down").1 == -32603 && server.service.is_idle());

    let timer = server.service.timer();
    drop(server);
    assert_eq!(timer.handle_timeout(mcp_proto::Instant::ZERO), None);
}

#[test]
fn a_get_stream_that_was_replaced_cannot_be_resumed() {
    let notifier = Notifier::new();
    let mut server = Harness::build(ServerOptions::new(), |router| router.with_notifier(notifier.clone()));
    let session = server.open_session(SESSIONS);
    let [older, mut newer] = [(); 2].map(|()| server.send(get(&session)));
    notifier.notify(Notification::tools_changed());
    server.read(&mut newer);
    assert_eq!(server.send(resume(&session, older.event_ids()[0])).status, Some(410));
    server.read(&mut newer);
    assert!(newer.is_open());
    assert_eq!(server.send(resume(&session, newer.event_ids()[0])).messages(), [newer.last()]);
}

#[test]
fn a_cancelled_request_gets_an_empty_stream_or_an_error() {
    let mut server = Harness::new(ServerOptions::new());
    let session = server.open_session("2025-03-26");
    for body in [call("never"), json!([cancel(9), call("never")])] {
        let [stream, json] = ["*/*", "application/json"].map(|accept| {
            let mut reply = server.send(Http::post(&body).on(&session).with("accept", accept));
            server.send(Http::post(cancel(1)).on(&session));
            server.read(&mut reply);
            reply
        });
        assert_eq!(
            (stream.status, stream.is_stream(), stream.is_open(), &*stream.text),
            (Some(200), true, false, "")
        );
        assert_eq!((json.refusal("cancelled"), &json.last()["id"]), ((200, -32603), &json!(1)));
    }
}

#[test]
fn a_subscription_that_nothing_could_serve_is_refused() {
    let subscribe = || Http::post(request("resources/subscribe", json!({ "uri": "test://a" })));
    let mut without_notifier = Harness::new(ServerOptions::new());
    let session = without_notifier.open_session(SESSIONS);
    assert_eq!(without_notifier.send(subscribe().on(&session)).refusal("subscribe"), (200, -32601));
    let mut without_sessions =
        Harness::build(ServerOptions::new().with_sessions(false), |it| it.with_notifier(Notifier::new()));
    assert_eq!(without_sessions.send(subscribe()).refusal("subscribe"), (200, -32601));
}
