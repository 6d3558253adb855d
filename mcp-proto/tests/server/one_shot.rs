//! `Service::respond`, for a host with no timer and no spawner.

use std::pin::pin;
use std::task::Poll;

use mcp_proto::codec::http1::RequestHead;
use mcp_proto::json;
use mcp_proto::server::ServerOptions;
use mcp_proto::server::service::Peer;
use serde_json::Value;

use crate::harness::*;

fn head(method: &str) -> RequestHead {
    let accept = ("accept", &b"application/json, text/event-stream"[..]);
    RequestHead::new(
        method,
        "/mcp",
        [("host", &b"localhost"[..]), ("content-type", b"application/json"), accept],
    )
}

fn respond(server: &Harness, method: &str, body: Value) -> (u16, bool, Value) {
    let response = pin!(server.service.respond(server.now, head(method), Peer::local(), body.to_string()));
    let Poll::Ready(response) = response.poll(&mut task()) else { panic!("it waits for nothing") };
    let (head, body) = response.into_parts();
    (head.status(), head.headers().get("mcp-session-id").is_some(), serde_json::from_slice(&body).unwrap())
}

#[test]
fn it_starts_no_session_and_no_stream() {
    let server = Harness::new(ServerOptions::new());
    let (status, has_session, hello) = respond(&server, "POST", initialize(SESSIONS));
    assert_eq!((status, has_session, &hello["result"]["protocolVersion"]), (200, false, &json!(SESSIONS)));
    assert_eq!(text_of(&respond(&server, "POST", call("whoami")).2), "nobody");
    assert_eq!(respond(&server, "GET", Value::Null).0, 405);
}

#[test]
fn it_runs_a_handler_that_waits_and_leaves_its_progress_out() {
    let mut server = Harness::new(ServerOptions::new());
    let service = server.service.clone();
    let mut response =
        pin!(service.respond(server.now, head("POST"), Peer::local(), call("gate").to_string()));
    assert!(response.as_mut().poll(&mut task()).is_pending());
    server.open_gate();
    let Poll::Ready(response) = response.poll(&mut task()) else { panic!("the gate is open") };
    assert_eq!(text_of(&serde_json::from_slice(&response.into_parts().1).unwrap()), "1");
    assert!(service.is_idle());
}
