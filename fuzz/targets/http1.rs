//! We and hyper find the same requests in the same bytes. Either may refuse what the other takes, but they
//! never split a connection at different places, which is how requests are smuggled.

#![no_main]

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use hyper::body::{Body, Incoming};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper::server::conn::http1;
use mcp_proto::Bytes;
use mcp_proto::codec::http1::{Decoder, Head, Part, RequestHead, ResponseHead};

#[derive(Debug, PartialEq)]
struct Reading<H> {
    messages: Vec<(H, Vec<u8>)>,
    wants_more: bool,
}

fn ours<H: Head>(pieces: Vec<Bytes>) -> Reading<H> {
    let (mut decoder, mut messages, mut open) = (Decoder::<H>::new(1024), Vec::new(), None);
    for mut piece in pieces {
        loop {
            match decoder.next(&mut piece) {
                Ok(Some(Part::Head(head))) => assert!(open.replace((head, Vec::new())).is_none()),
                Ok(Some(Part::Data(data))) => open.as_mut().unwrap().1.extend(data),
                Ok(Some(Part::End)) => messages.push(open.take().unwrap()),
                Ok(None) => break,
                Err(_) => return Reading { messages, wants_more: false },
            }
        }
    }
    Reading { messages, wants_more: true }
}

fn hypers(bytes: &[u8]) -> Reading<hyper::http::request::Parts> {
    let messages = RefCell::new(Vec::new());
    let service = hyper::service::service_fn(|request: hyper::Request<Incoming>| async {
        let ((head, mut incoming), mut body) = (request.into_parts(), Vec::new());
        while let Some(frame) = poll_fn(|task| Pin::new(&mut incoming).poll_frame(task)).await {
            body.extend(frame?.into_data().unwrap_or_default());
        }
        messages.borrow_mut().push((head, body));
        Ok::<_, hyper::Error>(hyper::Response::new(String::new()))
    });
    let mut connection =
        pin!(http1::Builder::new().auto_date_header(false).serve_connection(Socket(bytes), service));
    // It takes at most a few polls for each chunk.
    let wants_more = (0..bytes.len() / 2 + 4)
        .all(|_| connection.as_mut().poll(&mut mcp_fuzz::served::task()).is_pending());
    Reading { messages: messages.take(), wants_more }
}

/// Gives its bytes and then stays open.
struct Socket<'a>(&'a [u8]);

impl Read for Socket<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        mut buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let (now, later) = self.0.split_at(self.0.len().min(buffer.remaining()));
        buffer.put_slice(now);
        self.0 = later;
        if now.is_empty() { Poll::Pending } else { Poll::Ready(Ok(())) }
    }
}

impl Write for Socket<'_> {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let whole = || vec![Bytes::copy_from_slice(bytes)];
    assert_eq!(ours::<ResponseHead>(whole()), ours(mcp_fuzz::cut(bytes)));
    let ours_whole = ours::<RequestHead>(whole());
    assert_eq!(ours_whole, ours(mcp_fuzz::cut(bytes)));

    let (ours, hypers) = (ours_whole, hypers(bytes));
    for ((our_head, our_body), (head, body)) in ours.messages.iter().zip(&hypers.messages) {
        assert_eq!((our_head.method(), our_body), (head.method.as_str(), body));
        let session = head.headers.get("mcp-session-id").map(|id| id.as_bytes().trim_ascii());
        assert_eq!(our_head.headers().get("mcp-session-id"), session.and_then(|id| str::from_utf8(id).ok()));
    }
    assert!(!ours.wants_more || hypers.messages.len() <= ours.messages.len(), "{ours:?} {hypers:?}");
    assert!(!hypers.wants_more || ours.messages.len() <= hypers.messages.len(), "{ours:?} {hypers:?}");
});
