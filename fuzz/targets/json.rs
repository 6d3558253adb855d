//! The core's own reading and writing of JSON agrees with serde_json's.

#![no_main]

use mcp_proto::{Bytes, Json};
use serde_json::Value;
use serde_json::value::RawValue;

/// The tree that taking the text apart gives.
fn tree(json: &Json) -> Value {
    if let Some(members) = json.to_object() {
        return members.iter().map(|(name, value)| (name, tree(value))).collect();
    }
    if let Some(items) = json.to_array() {
        return items.iter().map(tree).collect();
    }
    // A member that a later one replaces may hold a number that no `Value` can.
    json.to_str().map_or_else(|| json.decode().unwrap_or_default(), Value::from)
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let ours = Json::parse(Bytes::copy_from_slice(text));
    let unmarked = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let theirs = serde_json::from_slice::<&RawValue>(unmarked);
    assert_eq!(ours.as_ref().map(|json| json.as_bytes().len()).ok(), theirs.map(|raw| raw.get().len()).ok());

    if let (Ok(json), Ok(value)) = (ours, serde_json::from_slice::<Value>(unmarked)) {
        assert_eq!(tree(&json), value);
    }
    let string = String::from_utf8_lossy(text);
    assert_eq!(Json::from(&*string).as_text(), serde_json::to_string(&string).unwrap());
});
