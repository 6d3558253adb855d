//! Normalizing the JSON that RAGFlow wrote keeps its meaning, and puts it on one line.

#![no_main]

// The program has no library.
#[path = "../../mcp-ragflow/src/backend/normalize.rs"]
mod normalize;

use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let normalized = normalize::normalize(bytes);
    if let Ok(value) = serde_json::from_slice::<Value>(bytes) {
        assert_eq!(serde_json::from_slice::<Value>(&normalized).unwrap(), value);
        assert!(!normalized.contains(&b'\n') && !normalized.contains(&b'\r'));
    }
});
