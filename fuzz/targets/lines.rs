//! However a stream is cut, it gives the same lines, and a long one harms no other.

#![no_main]

use mcp_proto::Bytes;
use mcp_proto::codec::{Frame, Lines};

const LIMIT: usize = 48;

fn frames(pieces: Vec<Bytes>) -> Vec<Frame> {
    let (mut lines, mut frames) = (Lines::new(LIMIT), Vec::new());
    for mut piece in pieces {
        frames.extend(std::iter::from_fn(|| lines.next(&mut piece)));
    }
    frames.extend(lines.finish());
    frames
}

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let whole = frames(vec![Bytes::copy_from_slice(stream)]);
    assert_eq!(frames(mcp_fuzz::cut(stream)), whole);

    let mut found = whole.into_iter();
    for line in stream.split(|&byte| byte == b'\n') {
        if line.len() > LIMIT {
            assert!(matches!(found.next(), Some(Frame::TooLarge(_))));
            let Some(Frame::Skipped(envelope)) = found.next() else { panic!("a long line never ends") };
            // What is seen of a valid message is true.
            if let Ok(serde_json::Value::Object(members)) = serde_json::from_slice(line) {
                assert!(!envelope.has_method() || members.contains_key("method"));
                assert!(envelope.id().is_none() || members.contains_key("id"));
            }
        } else if !line.trim_ascii().is_empty() {
            assert_eq!(found.next(), Some(Frame::Whole(Bytes::copy_from_slice(line))));
        }
    }
    assert_eq!(found.next(), None);
});
