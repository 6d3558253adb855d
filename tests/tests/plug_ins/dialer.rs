//! A client that dials its own channels.

use std::sync::mpsc;

use mcp_driver::{Channel, Client, Delivery, ErrorKind, Request, errors, json};
use mcp_tests::scripted::PATIENCE;
use mcp_transport_blocking::plug_ins::{ThreadRuntime, block_on};
use serde_json::Value;

fn next_request(channel: &Channel) -> Value {
    serde_json::from_slice(&block_on(channel.next_message()).unwrap()).unwrap()
}

fn answer(channel: &Channel, method: &str, result: Value) {
    let request = next_request(channel);
    assert_eq!(request["method"], method);
    channel.handle_message(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }).to_string());
}

fn greet(channel: &Channel) {
    answer(channel, "server/discover", json!({ "supportedVersions": ["2026-07-28"], "capabilities": {} }));
}

#[test]
fn it_dials_again_after_each_loss_and_ignores_the_old_channel() {
    let (dialed, channels) = mpsc::channel();
    let dial = move |channel| {
        dialed.send(channel).unwrap();
        std::future::pending()
    };
    let client = Client::builder().build_dialer(ThreadRuntime::new(), dial).unwrap();
    let mut lost: Vec<Channel> = Vec::new();
    // More often than a process would be started again, and also in the middle of a handshake.
    for round in 0..20 {
        let call = client.start(Request::call_tool("work", ())).unwrap();
        let channel = channels.recv_timeout(PATIENCE).unwrap();
        if round % 2 == 0 {
            greet(&channel);
        }
        for old in &lost {
            old.handle_disconnect(errors::ended());
            assert!(!old.is_open() && block_on(old.next_message()).is_none());
        }
        next_request(&channel);
        channel.handle_disconnect(errors::ended());
        let error = block_on(call).unwrap_err();
        let delivery = if round % 2 == 0 { Delivery::MaybeRan } else { Delivery::NotSent };
        assert_eq!((error.kind(), error.delivery()), (ErrorKind::Disconnected, delivery));
        lost.push(channel);
    }
    let call = client.start(Request::call_tool("work", ())).unwrap();
    let channel = channels.recv_timeout(PATIENCE).unwrap();
    greet(&channel);
    answer(&channel, "tools/call", json!({ "content": [{ "type": "text", "text": "done" }] }));
    assert_eq!(block_on(call).unwrap().text(), "done");

    // A transport that never ends by itself is dropped.
    block_on(client.close_within(std::time::Duration::from_millis(50)));
    assert!(!channel.is_open());
}

#[test]
fn a_dial_that_fails_or_panics_fails_the_call_with_its_cause() {
    let refused = |_| async { Err(errors::connect("server.test", 1, "refused")) };
    let client = Client::builder().build_dialer(ThreadRuntime::new(), refused).unwrap();
    let error = block_on(client.list_tools()).unwrap_err();
    assert_eq!((error.kind(), error.delivery()), (ErrorKind::Connect, Delivery::NotSent));

    let client =
        Client::builder().build_dialer(ThreadRuntime::new(), |_| async { panic!("on purpose") }).unwrap();
    assert!(block_on(client.list_tools()).unwrap_err().to_string().contains("panicked"));
}

#[test]
fn dropping_a_channel_ends_it() {
    let (client, channel) = Client::builder().build_channel(ThreadRuntime::new()).unwrap();
    let call = client.start(Request::connect()).unwrap();
    drop(channel);
    assert_eq!(block_on(call).unwrap_err().kind(), ErrorKind::Disconnected);
}
