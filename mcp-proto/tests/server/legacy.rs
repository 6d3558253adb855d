//! The HTTP+SSE transport of 2024-11-05.

use mcp_proto::json;
use mcp_proto::model::Notification;
use mcp_proto::server::*;

use crate::harness::*;

fn endpoint(stream: &Received) -> &str {
    stream.text.strip_prefix("event: endpoint\ndata: ").unwrap().lines().next().unwrap()
}

fn open(server: &mut Harness) -> (Received, String) {
    let stream = server.send(Http::new("GET", "/sse").by("ann"));
    let target = format!("/{}", endpoint(&stream));
    assert_eq!(server.send(Http::post(initialize("2024-11-05")).at(&target).by("ann")).status, Some(202));
    (stream, target)
}

#[test]
fn replies_come_on_the_stream_of_their_own_session() {
    let mut server = Harness::new(with_tokens());
    let ((mut stream, target), (mut other, _)) = (open(&mut server), open(&mut server));
    assert_eq!(server.send(Http::post(call("whoami")).at(&target).by("bob")).status, Some(404));
    assert_eq!(
        server.send(Http::post(call("whoami")).on(&target[target.len() - 32..]).by("ann")).status,
        Some(404)
    );
    assert_eq!(
        server.send(Http::post(call("whoami")).at("/messages").by("ann")).refusal("session_id").0,
        400
    );
    assert_eq!(server.send(Http::post("{").at(&target).by("ann")).refusal("JSON"), (400, -32700));
    assert_eq!(server.send(Http::post(call("whoami")).at(&target).by("ann")).status, Some(202));
    server.read(&mut stream);
    server.read(&mut other);
    assert_eq!((stream.messages().len(), text_of(&stream.last()), other.messages().len()), (2, "ann", 1));
    assert!(stream.event_ids().is_empty());
}

#[test]
fn the_endpoint_is_right_behind_any_prefix() {
    for (options, path, expected) in [
        (ServerOptions::new(), "/sse", "messages/"),
        (ServerOptions::new(), "/sse/", "../messages/"),
        (ServerOptions::new().with_legacy_paths("/old/events", "/old/in"), "/old/events", "../old/in"),
        (ServerOptions::new().with_legacy_paths("/events", "/"), "/events", "./"),
        (ServerOptions::new().with_public_prefix("/team/"), "/sse", "/team/messages/"),
    ] {
        let stream = Harness::new(options).send(Http::new("GET", path));
        assert_eq!(endpoint(&stream).split_once("?session_id=").unwrap().0, expected);
    }
}

#[test]
fn the_session_and_its_calls_end_with_the_stream() {
    let mut server = Harness::new(ServerOptions::new());
    let (stream, target) = open(&mut server);
    server.send(Http::post(call("never")).at(&target));
    drop(stream);
    assert_eq!(server.send(Http::post(call("echo")).at(&target)).status, Some(404));
    assert!(server.service.is_idle());
}

#[test]
fn a_client_that_does_not_read_cannot_pile_up_replies() {
    let mut server = Harness::new(limited(Limits::new().with_backlog(1000)));
    let (mut stream, target) = open(&mut server);
    let ping = Http::post(request("ping", json!({}))).at(&target);
    let accepted = (0..100).take_while(|_| server.send(ping.clone()).status == Some(202)).count();
    assert_eq!(server.send(ping.clone()).refusal("backlog").0, 429);
    server.read(&mut stream);
    assert_eq!((stream.messages().len(), server.send(ping).status), (1 + accepted, Some(202)));
}

#[test]
fn draining_ends_the_stream_after_its_last_call() {
    let mut server = Harness::new(ServerOptions::new());
    let (mut stream, target) = open(&mut server);
    server.send(Http::post(call("gate")).at(&target));
    server.service.drain();
    server.read(&mut stream);
    assert!(stream.is_open());
    server.open_gate();
    server.read(&mut stream);
    assert_eq!((text_of(&stream.last()), stream.is_open()), ("1", false));
}

#[test]
fn a_subscription_is_acknowledged_even_past_the_backlog() {
    let notifier = Notifier::new();
    // The rule runs after the backlog was checked, and before the request does.
    let flooding = notifier.clone();
    let resource = resource().with_scope_rule(move |_| {
        (0..100).for_each(|_| flooding.notify(Notification::tools_changed()));
        Vec::new()
    });
    let options = with_scopes(resource).with_limits(Limits::new().with_backlog(1000));
    let mut server = Harness::build(options, |router| router.with_notifier(notifier));
    let (mut stream, target) = open(&mut server);
    let listen = with_meta(request("subscriptions/listen", json!({ "notifications": {} })));
    server.send(Http::post(listen).at(&target).by("ann"));
    server.read(&mut stream);
    assert_eq!(stream.last()["method"], "notifications/subscriptions/acknowledged");
}
