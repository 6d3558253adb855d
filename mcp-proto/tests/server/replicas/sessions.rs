use mcp_proto::model::{InputRequest, Notification};

use super::*;

fn subscribe(uri: &str) -> Value {
    request("resources/subscribe", json!({ "uri": uri }))
}

fn news(number: u64) -> Notification {
    Notification::Custom(format!("notifications/{number}"), mcp_proto::Object::new())
}

#[test]
fn the_handshake_the_call_and_the_answers_each_take_another_replica() {
    let mut cluster = Cluster::new(3);
    let session = cluster.open_session(0, "");
    assert_eq!(cluster.requests(), ["write"]);
    let mut call = cluster.send(1, Http::post(call("twice")).on(&session));
    assert_eq!(cluster.requests(), ["read"]);
    let answered = cluster.send(2, Http::post(answer(&call.last(), accept("a"))).on(&session));
    assert_eq!((answered.status, cluster.requests()), (Some(202), vec!["read", "publish", "publish"]));
    cluster.read(&mut call);
    cluster.send(1, Http::post(answer(&call.last(), accept("b"))).on(&session));
    cluster.read(&mut call);
    assert_eq!((text_of(&call.last()), cluster.requests()), ("a b", vec!["read"]));
}

#[test]
fn questions_of_two_replicas_on_one_session_get_their_own_answers() {
    let mut cluster = Cluster::new(2);
    let session = cluster.open_session(0, "");
    let mut calls = [0, 1].map(|replica| cluster.send(replica, Http::post(call("both")).on(&session)));
    for (replica, call) in calls.iter().enumerate() {
        for question in call.messages() {
            cluster
                .send(1 - replica, Http::post(answer(&question, accept(&replica.to_string()))).on(&session));
        }
    }
    calls.iter_mut().for_each(|call| cluster.read(call));
    assert_eq!(calls.map(|call| text_of(&call.last()).to_owned()), ["0 0", "1 1"]);
}

#[test]
fn a_session_outlives_every_replica_with_all_that_it_has_set() {
    let mut cluster = Cluster::new(2);
    let session = cluster.open_session(0, "");
    cluster.requests();
    cluster.send(1, Http::post(subscribe("test://a")).on(&session));
    assert_eq!(cluster.requests(), ["read", "write", "publish"]);
    cluster.send(0, Http::post(request("logging/setLevel", json!({ "level": "debug" }))).on(&session));
    for old in [0, 1] {
        cluster.start(Health::Up);
        cluster.on(old).service.drain();
        cluster.on(old).service.abort().unwrap();
        cluster.kill(old);
    }
    assert_eq!(methods(&cluster.send(2, Http::post(call("log")).on(&session))), ["message"; 2]);
    assert_eq!(
        cluster.send(3, Http::post(call("twice")).on(&session)).last()["method"],
        "elicitation/create"
    );
    let mut stream = cluster.send(3, get(&session));
    cluster.advance(seconds(3));
    cluster.read(&mut stream);
    // Nobody is left to say what the client has missed.
    assert_eq!(methods(&stream), ["tools/list_changed", "resources/list_changed", "resources/updated"]);
    cluster.notifiers[2].notify(Notification::resource_updated("test://a"));
    cluster.read(&mut stream);
    assert_eq!(methods(&stream)[2..], ["resources/updated"; 2]);
}

#[test]
fn a_session_is_unknown_to_other_callers_on_every_replica() {
    let mut cluster = Cluster::with(2, with_tokens);
    let session = cluster.open_session(0, "ann");
    let mut asking = cluster.send(0, Http::post(call("twice")).on(&session).by("ann"));
    let (question, event) = (asking.last(), asking.event_ids()[0].to_owned());
    for replica in [0, 1] {
        for http in [
            Http::post(call("whoami")),
            Http::post(answer(&question, accept("forged"))),
            Http::post(cancel(1)),
            Http::new("GET", "/mcp").with("last-event-id", &event),
            Http::new("DELETE", "/mcp"),
        ] {
            assert_eq!(cluster.send(replica, http.on(&session).by("bob")).refusal("unknown").0, 404);
        }
    }
    // Nor does a session of his own lead to her call.
    let own = cluster.open_session(1, "bob");
    cluster.send(1, Http::post(answer(&question, accept("forged"))).on(&own).by("bob"));
    assert_eq!(cluster.send(1, get(&own).with("last-event-id", &event).by("bob")).status, Some(410));
    cluster.read(&mut asking);
    assert!(asking.is_open() && asking.last() == question);
    assert_eq!(text_of(&cluster.send(1, Http::post(call("whoami")).on(&session).by("ann")).last()), "ann");
}

#[test]
fn a_missing_or_unknown_id_gets_the_usual_status() {
    let mut cluster = Cluster::new(1);
    assert_eq!(cluster.send(0, Http::post(call("echo"))).refusal("missing").0, 400);
    assert_eq!(cluster.send(0, Http::post(call("echo")).on("../x")).refusal("unknown").0, 404);
    assert!(cluster.requests().is_empty());
    let reply = cluster.send(0, Http::post(call("echo")).on(&"0".repeat(32)));
    assert_eq!((reply.refusal("unknown").0, &reply.last()["id"]), (404, &json!(1)));
    let session = cluster.open_session(0, "");
    for id in ["x", "1-1", "1-1-é", "1-1-", "0-x-y"] {
        assert_eq!(cluster.send(0, get(&session).with("last-event-id", id)).status, Some(410), "{id}");
    }
    let stray = json!({ "jsonrpc": "2.0", "id": "no-question", "result": {} });
    assert_eq!(cluster.send(0, Http::post(stray).on(&session)).status, Some(202));
}

#[test]
fn a_cancellation_finds_its_call() {
    let mut cluster = Cluster::new(3);
    let session = cluster.open_session(0, "");
    let mut call = cluster.send(1, Http::post(call("gate")).on(&session));
    cluster.requests();
    assert_eq!(cluster.send(2, Http::post(cancel(1)).on(&session)).status, Some(202));
    assert_eq!(cluster.requests(), ["read", "publish"]);
    cluster.read(&mut call);
    assert!(!call.is_open() && cluster.on(1).service.is_idle());
}

#[test]
fn ending_a_session_ends_it_everywhere() {
    let mut cluster = Cluster::new(3);
    let session = cluster.open_session(0, "");
    let mut open = [cluster.send(0, get(&session)), cluster.send(1, Http::post(call("gate")).on(&session))];
    cluster.requests();
    assert_eq!(cluster.send(2, Http::new("DELETE", "/mcp").on(&session)).status, Some(200));
    assert_eq!(cluster.requests(), ["read", "delete", "publish"]);
    for open in &mut open {
        cluster.read(open);
        assert!(!open.is_open());
    }
    assert_eq!(cluster.send(0, Http::post(call("echo")).on(&session)).status, Some(404));
}

#[test]
fn a_session_lives_while_any_replica_has_a_request_or_a_stream() {
    let mut cluster = Cluster::with(2, || limited(Limits::new().with_session_timeout(seconds(100))));
    let [used, streaming, idle] = [(); 3].map(|()| cluster.open_session(0, ""));
    let _stream = cluster.send(1, get(&streaming));
    for _ in 0..3 {
        cluster.advance(seconds(70));
        cluster.send(1, Http::post(call("echo")).on(&used));
    }
    let statuses = [used, streaming, idle].map(|id| cluster.send(0, Http::post(call("echo")).on(&id)).status);
    assert_eq!(statuses, [Some(200), Some(200), Some(404)]);
}

#[test]
fn a_calls_stream_resumes_on_other_replicas() {
    let mut cluster = Cluster::new(3);
    let session = cluster.open_session(0, "");
    let first = cluster.send(0, Http::post(call("gate")).on(&session)).event_ids()[0].to_owned();
    let mut second = cluster.send(1, get(&session).with("last-event-id", &first));
    for _ in 0..20 {
        cluster.advance(seconds(1));
        cluster.read(&mut second);
    }
    assert!(second.is_open() && methods(&second) == ["progress"]);
    let mut third = cluster.send(2, get(&session).with("last-event-id", second.event_ids()[0]));
    cluster.on(0).open_gate();
    cluster.read(&mut second);
    cluster.read(&mut third);
    assert!(!second.is_open() && !third.is_open());
    assert_eq!((second.messages().len(), third.messages().len(), text_of(&third.last())), (1, 2, "1"));
}

#[test]
fn what_was_on_a_dead_replica_gets_an_error_in_time() {
    let mut cluster = Cluster::new(2);
    let session = cluster.open_session(0, "");
    let call = cluster.send(0, Http::post(call("twice")).on(&session));
    let resume = get(&session).with("last-event-id", call.event_ids().last().unwrap());
    let mut resumed = cluster.send(1, resume.clone());
    cluster.kill(0);
    for (http, status) in [(Http::post(answer(&call.last(), accept("a"))).on(&session), 504), (resume, 410)] {
        let (reply, waited) = cluster.wait(1, http);
        assert!(reply.status == Some(status) && waited <= seconds(3), "{} after {waited:?}", reply.text);
        cluster.read(&mut resumed);
    }
    for _ in 0..9 {
        cluster.advance(seconds(1));
        cluster.read(&mut resumed);
    }
    assert!(!resumed.is_open());
}

#[test]
fn the_main_stream_moves_with_what_its_client_has_not_read() {
    let mut cluster = Cluster::new(3);
    let session = cluster.open_session(0, "");
    cluster.send(2, Http::post(call("echo")).on(&session));
    cluster.notifiers[2].notify(news(1));
    cluster.settle();
    cluster.requests();
    let mut first = cluster.send(1, get(&session));
    assert_eq!(cluster.requests(), ["read", "write", "publish", "publish", "publish"]);
    cluster.notifiers[0].notify(news(2));
    cluster.read(&mut first);
    assert_eq!(methods(&first), ["1", "2"]);
    let mut second = cluster.send(2, get(&session).with("last-event-id", first.event_ids()[1]));
    cluster.notifiers[1].notify(news(3));
    cluster.read(&mut second);
    cluster.read(&mut first);
    assert_eq!(methods(&second), ["2", "3"]);
    assert!(!first.is_open() && methods(&first).len() == 2);
    let again = cluster.send(2, get(&session).with("last-event-id", second.event_ids()[1]));
    assert_eq!(methods(&again), ["3"]);
}

#[test]
fn a_handle_reaches_its_client_through_the_replica_that_has_the_stream() {
    let mut cluster = Cluster::new(3);
    let session = cluster.open_session(0, "");
    let mut stream = cluster.send(0, get(&session));
    cluster.send(1, Http::post(call("remember")).on(&session));
    let handle = cluster.traces.lock().unwrap().sessions.pop().unwrap();
    handle.notify(news(1));
    let mut asking = Box::pin(handle.ask(InputRequest::Elicitation(form("?"))));
    assert!(asking.as_mut().poll(&mut task()).is_pending());
    cluster.read(&mut stream);
    assert_eq!(methods(&stream), ["1", "elicitation/create"]);
    cluster.send(2, Http::post(answer(&stream.last(), accept("yes"))).on(&session));
    assert!(matches!(asking.as_mut().poll(&mut task()), Poll::Ready(Ok(it)) if it.as_text().contains("yes")));
}

#[test]
fn subscriptions_that_cross_are_both_kept() {
    let mut cluster = Cluster::new(2);
    let session = cluster.open_session(0, "");
    let mut stream = cluster.send(0, get(&session));
    // The second replica has read the record when the first one changes it.
    let mut held = cluster.on(1).exchange(&Http::post("").on(&session));
    held.handle_body(cluster.now, subscribe("test://a").to_string());
    held.handle_body_end(cluster.now);
    cluster.store.data().hangs_after = Some(1);
    assert!(held.poll(cluster.now, &mut task()).is_pending());
    cluster.send(0, Http::post(subscribe("test://b")).on(&session));
    cluster.store.set_health(1, Health::Up);
    assert!(held.poll(cluster.now, &mut task()).is_ready());
    for uri in ["test://a", "test://b", "test://c"] {
        cluster.notifiers[1].notify(Notification::resource_updated(uri));
    }
    cluster.read(&mut stream);
    assert_eq!(methods(&stream), ["resources/updated"; 2]);
}

#[test]
fn a_batch_is_relayed_and_stored_message_by_message() {
    let mut cluster = Cluster::new(2);
    let session: String =
        cluster.send(0, Http::post(initialize("2025-03-26"))).headers.get("mcp-session-id").unwrap().into();
    let mut open = [cluster.send(0, get(&session)), cluster.send(0, Http::post(call("gate")).on(&session))];
    let numbered = |id: u64, mut message: Value| {
        message["id"] = id.into();
        message
    };
    let batch = json!([
        cancel(1),
        numbered(2, subscribe("test://a")),
        numbered(3, request("logging/setLevel", json!({})))
    ]);
    let reply = cluster.send(1, Http::post(batch).on(&session).with("accept", "text/event-stream"));
    assert!(
        reply.is_stream() && reply.last()[0]["result"].is_object() && reply.last()[1]["error"].is_object()
    );
    cluster.notifiers[1].notify(Notification::resource_updated("test://a"));
    open.iter_mut().for_each(|open| cluster.read(open));
    assert!(methods(&open[0]) == ["resources/updated"] && !open[1].is_open());
}

#[test]
fn http_with_sse_takes_its_messages_on_any_replica() {
    let mut cluster = Cluster::with(3, || {
        ServerOptions::new().with_authentication(|head| {
            let (name, scope) = head.bearer_token().unwrap().split_once(':').unwrap();
            Ok(Principal::new(name).with_scopes([scope]))
        })
    });
    let mut stream = cluster.send(0, Http::new("GET", "/sse").by("ann:write"));
    let endpoint = format!("/{}", stream.text.lines().find_map(|line| line.strip_prefix("data: ")).unwrap());
    let post = |message: Value, token: &str| Http::post(message).at(&endpoint).by(token);
    assert_eq!(cluster.send(1, post(initialize(SESSIONS), "ann:write")).status, Some(202));
    assert_eq!(cluster.requests(), ["publish"; 2]);
    cluster.send(2, post(call("twice"), "ann:write"));
    for replica in [1, 0] {
        cluster.read(&mut stream);
        assert_eq!(
            cluster.send(replica, post(answer(&stream.last(), accept("x")), "bob:write")).status,
            Some(404)
        );
        cluster.send(replica, post(answer(&stream.last(), accept("a")), "ann:write"));
    }
    cluster.read(&mut stream);
    assert_eq!(text_of(&stream.last()), "a a");
    for (token, can_write) in [("ann:read", "false"), ("ann:write", "true")] {
        cluster.send(1, post(call("can_write"), token));
        cluster.read(&mut stream);
        assert_eq!(text_of(&stream.last()), can_write);
    }
    assert!(!cluster.store.data().seen.contains("ann:"));
    assert_eq!(cluster.send(1, post(json!({}), "ann:read")).status, Some(400));
    drop(stream);
    assert_eq!(cluster.send(1, post(call("echo"), "ann:read")).refusal("unknown").0, 404);
    cluster.kill(0);
    assert_eq!(cluster.wait(1, post(call("echo"), "ann:read")).0.refusal("does not answer").0, 504);
}

#[test]
fn a_record_keeps_the_members_of_later_releases_and_one_of_another_format_is_named() {
    let mut cluster = Cluster::new(2);
    let session = cluster.open_session(0, "");
    let key = format!("session:{session}:");
    let edit = |cluster: &Cluster, from: &str, to: &str| {
        let mut data = cluster.store.data();
        let bytes = &mut data.records.get_mut(&key).unwrap().1;
        assert!(str::from_utf8(bytes).unwrap().contains(from));
        *bytes = str::from_utf8(bytes).unwrap().replace(from, to).into();
    };
    edit(&cluster, r#""format":1"#, r#""later":7,"format":1"#);
    cluster.send(1, Http::post(subscribe("test://a")).on(&session));
    edit(&cluster, r#""later":7,"format":1"#, r#""format":2"#);
    assert_eq!(cluster.send(0, Http::post(call("echo")).on(&session)).refusal("another format").0, 500);
}
