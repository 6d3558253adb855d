//! Holds the allocations of a call at their level. The counter is the process's, so this is one test.

#![allow(clippy::unwrap_used)]

use std::alloc::System;

use mcp_proto::client::{self, Client, Config, Endpoint, ExchangeEnd, HttpAction, Request};
use mcp_proto::model::{CallToolResult, Capabilities, Implementation};
use mcp_proto::server::{self, Connection, Identity, Limits};
use mcp_proto::{Bytes, Instant, Object};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const NOW: Instant = Instant::ZERO;

#[derive(serde::Serialize, serde::Deserialize)]
struct Echo<T> {
    text: T,
}

fn counted<T>(total: &mut usize, work: impl FnOnce() -> T) -> T {
    let count = || ALLOCATOR.stats().allocations + ALLOCATOR.stats().reallocations;
    let (before, output) = (count(), work());
    *total += count() - before;
    output
}

fn serve(connection: &mut Connection, message: Bytes) -> Bytes {
    connection.handle_message(NOW, message);
    if let Some(server::Event::Request(request)) = connection.poll_event() {
        connection.respond(
            NOW,
            &request,
            request.arguments().map(|Echo::<String> { text }| CallToolResult::new([text])),
        );
    }
    connection.poll_message().unwrap()
}

/// The allocations of the client and of the server for one call.
fn call(client: &mut Client, connection: &mut Connection) -> [usize; 2] {
    let [mut of_client, mut of_server] = [0, 0];
    counted(&mut of_client, || client.call(NOW, Request::call_tool("echo", Echo { text: "word" })).unwrap());
    while let Some(HttpAction::Start(id, request)) = counted(&mut of_client, || client.poll_http()) {
        let reply = counted(&mut of_server, || serve(connection, request.into_parts().1));
        counted(&mut of_client, || {
            client.handle_head(NOW, id, 200, [("content-type", &b"application/json"[..])]);
            client.handle_body(NOW, id, reply);
            client.handle_end(NOW, id, ExchangeEnd::Complete);
        });
    }
    let Some(client::Event::Finished(_, result)) = client.poll_event() else { panic!("the call is pending") };
    assert_eq!(counted(&mut of_client, || CallToolResult::from(result.unwrap())).text(), "word");
    [of_client, of_server]
}

#[test]
fn a_stateless_call_allocates_no_more_than_it_did() {
    let mut client = Client::over_http(Config::new(), &Endpoint::new("http://server.test/mcp")).unwrap();
    let identity =
        Identity::new(Implementation::new("echo", "1"), Capabilities::default().with_tools(Object::new()));
    let mut connection = Connection::new(identity, Limits::default());
    // The first calls pay for the handshake and for the tables, and the harness may allocate meanwhile.
    let [of_client, of_server] = (0..20).map(|_| call(&mut client, &mut connection)).min().unwrap();
    assert!(of_client <= 18 && of_server <= 8, "client {of_client}, server {of_server}");
}
