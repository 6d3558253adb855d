//! A message means what serde_json reads in it, and survives being written and read again.

#![no_main]

use mcp_proto::codec::jsonrpc::{Decoder, Message, Packet};
use mcp_proto::model::{
    CallToolResult, GetPromptResult, ListToolsResult, ReadResourceResult, SamplingRequest,
};
use mcp_proto::{Bytes, ErrorKind, Json, Object};
use serde_json::Value;

/// A model type loses nothing more when it is read a second time.
fn check_model<T: From<Object> + Into<Json>>(members: &Object) {
    let once: Json = T::from(members.clone()).into();
    let twice: Json = T::from(once.to_object().unwrap()).into();
    assert_eq!(once.decode::<Value>().ok(), twice.decode::<Value>().ok());
}

fn check(message: &Message) {
    let written = message.encode();
    assert_eq!(mcp_fuzz::assert_valid(&written)[0].encode(), written);
    if let Message::Response(_, Ok(result)) = message {
        check_model::<CallToolResult>(result);
        check_model::<GetPromptResult>(result);
        check_model::<ListToolsResult>(result);
        check_model::<ReadResourceResult>(result);
        check_model::<SamplingRequest>(result);
    }
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let (lenient, frame) = (Decoder::new().with_depth(16).with_batch(4), Bytes::copy_from_slice(text));
    let packet = lenient.decode(frame.clone());
    match &packet {
        Ok(Packet::Single(message)) => check(message),
        Ok(Packet::Batch(messages)) => messages.iter().flatten().for_each(check),
        Err(malformed) => assert!(malformed.error().to_string().len() < 2048),
    }

    // The memory limit only ever refuses: it walks any text, and changes no message that it lets through.
    match (lenient.clone().with_memory_allowance(0).decode(frame.clone()), &packet) {
        (Ok(Packet::Single(message)), Ok(Packet::Single(same))) => assert_eq!(message, *same),
        (Err(malformed), Ok(_)) => assert_eq!(malformed.error().kind(), ErrorKind::Limit),
        (limited, _) => assert!(limited.is_err() || packet.is_ok()),
    }

    let Ok(Packet::Single(message)) = lenient.strict().decode(frame) else { return };
    assert!(matches!(packet, Ok(Packet::Single(same)) if same == message));
    // A proxy that reads the request with another parser sees the same call.
    if let (Message::Request(id, request), Ok(value)) = (message, serde_json::from_slice::<Value>(text)) {
        assert_eq!(value["id"], id.as_json().decode::<Value>().unwrap());
        assert_eq!(value["method"], request.method());
        let name = request.params().get("name").map(|name| name.decode::<Value>().unwrap());
        assert_eq!(value["params"].get("name"), name.as_ref());
    }
});
