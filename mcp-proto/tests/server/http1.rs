//! The HTTP/1.1 codec, in both directions.

use std::fmt::Debug;

use mcp_proto::codec::Headers;
use mcp_proto::codec::http1::*;
use mcp_proto::{Bytes, Error};
use proptest::prelude::*;

const LIMIT: usize = 1024;

type Messages<H> = Vec<(H, Vec<u8>)>;

/// The whole messages of a connection that comes in pieces of `size` bytes.
fn decode<H: Head>(wire: &[u8], size: usize) -> Result<Messages<H>, Error> {
    let (mut decoder, mut parts) = (Decoder::<H>::new(LIMIT), Vec::new());
    for piece in wire.chunks(size) {
        let mut input = Bytes::copy_from_slice(piece);
        while let Some(part) = decoder.next(&mut input)? {
            parts.push(part);
        }
        assert!(input.is_empty());
    }
    parts.extend(decoder.finish()?);
    let (mut messages, mut current) = (Vec::new(), None);
    for part in parts {
        match part {
            Part::Head(head) => current = Some((head, Vec::new())),
            Part::Data(data) => current.as_mut().unwrap().1.extend(data),
            Part::End => messages.push(current.take().unwrap()),
        }
    }
    Ok(messages)
}

fn bodies<H>(messages: &Messages<H>) -> Vec<&str> {
    messages.iter().map(|(_, body)| str::from_utf8(body).unwrap()).collect()
}

const REQUESTS: &str = "\r\nPOST /a?b HTTP/1.1\r\nHost: x\r\nContent-Length: 2, 2\r\nExpect: 100-Continue\r\n\r\nhi\
    POST /c HTTP/1.1\r\nTransfer-Encoding: Chunked\r\n\r\n1;ext=1\r\na\r\nA\r\n0123456789\r\n0\r\nTrailer: x\r\n\r\n\
    GET / HTTP/1.1\r\nConnection: keep-alive, Close\r\n\r\n\
    GET / HTTP/1.0\r\n\r\n";

const RESPONSES: &str = "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 202\r\nContent-Length: 0\r\n\r\n\
    HTTP/1.1 204 No Content\r\n\r\n\
    HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n\
    HTTP/1.0 500 Oops\r\n\r\nto the end";

#[test]
fn requests_follow_each_other_in_every_framing() {
    let requests = decode::<RequestHead>(REQUESTS.as_bytes(), usize::MAX).unwrap();
    assert_eq!(bodies(&requests), ["hi", "a0123456789", "", ""]);
    let first = &requests[0].0;
    assert_eq!(
        (first.method(), first.path(), first.query(), first.headers().get("HOST")),
        ("POST", "/a", Some("b"), Some("x"))
    );
    let traits: Vec<_> =
        requests.iter().map(|(head, _)| (head.keeps_alive(), head.expects_continue())).collect();
    assert_eq!(traits, [(true, true), (true, false), (false, false), (false, false)]);
    assert_eq!(requests[3].0.stream_framing(), Framing::UntilClose);
}

#[test]
fn responses_follow_each_other_in_every_framing() {
    let responses = decode::<ResponseHead>(RESPONSES.as_bytes(), usize::MAX).unwrap();
    assert_eq!(responses.iter().map(|(head, _)| head.status()).collect::<Vec<_>>(), [202, 204, 200, 500]);
    assert_eq!(bodies(&responses), ["", "", "hi", "to the end"]);
}

#[test]
fn what_two_readers_could_frame_differently_is_refused() {
    let chunked = |body: &str| format!("Transfer-Encoding: chunked\r\n\r\n{body}");
    for (rest, status) in [
        ("Content-Length: 1\r\nContent-Length: 2\r\n\r\n".into(), Some(400)),
        ("Content-Length: +1\r\n\r\n".into(), Some(400)),
        ("Content-Length:\r\n\r\n".into(), Some(400)),
        ("Content-Length: 99999999999999999999\r\n\r\n".into(), Some(400)),
        ("Content-Length : 1\r\n\r\n".into(), Some(400)),
        ("A: b\r\n c\r\n\r\n".into(), Some(400)),
        ("A: b\n\r\n".into(), Some(400)),
        (format!("Content-Length: 1\r\n{}", chunked("")), Some(400)),
        ("Transfer-Encoding: gzip, chunked\r\n\r\n".into(), Some(501)),
        ("Transfer-Encoding: gzip\r\n\r\n".into(), Some(400)),
        ("Transfer-Encoding: chunked, gzip\r\n\r\n".into(), Some(400)),
        (chunked("\r\n\r\n"), Some(400)),
        (chunked("1\na\r\n0\r\n\r\n"), Some(400)),
        (chunked("1\r\nab\r\n0\r\n\r\n"), Some(400)),
        (chunked("fffffffffffffffff\r\n"), Some(400)),
        (chunked(&format!("1;{}", "x".repeat(LIMIT))), Some(431)),
        (chunked(&format!("0\r\n{}", "a: b\r\n".repeat(LIMIT))), Some(431)),
        (format!("A: {}\r\n\r\n", "x".repeat(LIMIT)), Some(431)),
        ("a: b\r\n".repeat(101) + "\r\n", Some(431)),
        ("Content-Length: 2\r\n\r\nx".into(), None),
        (chunked("1\r\na\r\n"), None),
    ] {
        for size in [1, usize::MAX] {
            let error =
                decode::<RequestHead>(format!("POST / HTTP/1.1\r\n{rest}").as_bytes(), size).unwrap_err();
            assert_eq!(error.status(), status, "{rest:?}: {error}");
        }
    }
}

#[test]
fn what_is_written_reads_back() {
    let mut headers = Headers::new();
    headers.append("Content-Length", "99").unwrap();
    let mut wire = Vec::new();
    write_request_head(&mut wire, "POST", &"http://example.com:81/a b?c".parse().unwrap(), &headers, 2);
    assert_eq!(wire, b"POST /a%20b?c HTTP/1.1\r\nhost: example.com:81\r\ncontent-length: 2\r\n\r\n");

    wire.clear();
    write_response_head(&mut wire, &ResponseHead::new(200, headers), Framing::Chunked, false);
    ["a", "", "0123456789abcdefg"].iter().for_each(|data| write_chunk(&mut wire, data.as_bytes()));
    write_last_chunk(&mut wire);
    let responses = decode::<ResponseHead>(&wire, usize::MAX).unwrap();
    assert_eq!((bodies(&responses), responses[0].0.keeps_alive()), (vec!["a0123456789abcdefg"], false));
}

fn assert_cuts_change_nothing<H: Head + Debug + PartialEq>(
    wire: &str,
    damage: &[(prop::sample::Index, u8)],
    size: usize,
) {
    let mut wire = Vec::from(wire);
    damage.iter().for_each(|(place, byte)| *place.get_mut(&mut wire) = *byte);
    let read = |size| decode::<H>(&wire, size).map_err(|error| error.to_string());
    assert_eq!(read(size), read(usize::MAX));
}

proptest! {
    #[test]
    fn cutting_the_input_changes_nothing(size in 1..80_usize, damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..3)) {
        assert_cuts_change_nothing::<RequestHead>(REQUESTS, &damage, size);
        assert_cuts_change_nothing::<ResponseHead>(RESPONSES, &damage, size);
    }
}

#[test]
fn an_overlong_target_has_its_own_status() {
    for size in [1, usize::MAX] {
        let wire = format!("GET /{} HTTP/1.1\r\n\r\n", "x".repeat(LIMIT));
        assert_eq!(decode::<RequestHead>(wire.as_bytes(), size).unwrap_err().status(), Some(414));
    }
}
