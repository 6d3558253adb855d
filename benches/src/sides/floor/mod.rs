//! The least that the work can cost on hyper, ureq and serde_json. Its server also serves every client.

pub mod client;
pub mod server;

use std::borrow::Cow;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::work::Hits;

#[derive(Serialize, Deserialize)]
struct Reply<R> {
    jsonrpc: Cow<'static, str>,
    id: u64,
    result: R,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outcome<B> {
    result_type: Cow<'static, str>,
    content: [B; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<Hits>,
}

#[derive(Serialize, Deserialize)]
struct Text {
    r#type: Cow<'static, str>,
    text: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Image {
    r#type: Cow<'static, str>,
    data: String,
    mime_type: Cow<'static, str>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct List {
    result_type: Cow<'static, str>,
    tools: Vec<Tool>,
    ttl_ms: u64,
    cache_scope: Cow<'static, str>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tool {
    name: String,
    description: String,
    input_schema: Box<RawValue>,
}

/// Knows that every event is one line of data.
pub fn parse_events(pieces: &[Bytes]) -> usize {
    let (mut size, mut line) = (0, Vec::new());
    for piece in pieces {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', piece) {
            line.extend_from_slice(&piece[start..end]);
            size += line.strip_prefix(b"data: ").map_or(0, <[u8]>::len);
            line.clear();
            start = end + 1;
        }
        line.extend_from_slice(&piece[start..]);
    }
    size
}
