use alloc::vec::Vec;
use core::fmt::{self, Write};

use super::{Framing, ResponseHead};
use crate::codec::{Headers, Url};

/// Appends a request's head, with `Host` and the length of the body that you send after it.
pub fn write_request_head(out: &mut Vec<u8>, method: &str, url: &Url, headers: &Headers, length: usize) {
    append(out, format_args!("{method} {} HTTP/1.1\r\n", url.target()));
    if headers.get("host").is_none() {
        append(out, format_args!("host: {}\r\n", url.authority()));
    }
    write_fields(out, headers, (length > 0 || method == "POST").then_some(Framing::Length(length as u64)));
    out.extend_from_slice(b"\r\n");
}

/// Appends a response's head. `keep_alive` says whether another request may follow.
pub fn write_response_head(out: &mut Vec<u8>, head: &ResponseHead, framing: Framing, keep_alive: bool) {
    append(out, format_args!("HTTP/1.1 {} {}\r\n", head.status, reason(head.status)));
    write_fields(out, &head.headers, Some(framing).filter(|_| !matches!(head.status, ..200 | 204 | 304)));
    if !keep_alive || framing == Framing::UntilClose {
        out.extend_from_slice(b"connection: close\r\n");
    }
    out.extend_from_slice(b"\r\n");
}

/// Appends some of a chunked body. Empty data adds nothing, as it would end the body.
pub fn write_chunk(out: &mut Vec<u8>, data: &[u8]) {
    if !data.is_empty() {
        append(out, format_args!("{:x}\r\n", data.len()));
        out.reserve(data.len() + 2);
        out.extend_from_slice(data);
        out.extend_from_slice(b"\r\n");
    }
}

/// Appends the end of a chunked body.
pub fn write_last_chunk(out: &mut Vec<u8>) {
    out.extend_from_slice(b"0\r\n\r\n");
}

fn write_fields(out: &mut Vec<u8>, headers: &Headers, framing: Option<Framing>) {
    // Only this codec writes the framing headers. A second one could make a reader end the body elsewhere.
    for (name, value) in
        headers.iter().filter(|(name, _)| !matches!(*name, "content-length" | "transfer-encoding"))
    {
        for part in [name.as_bytes(), b": ", value, b"\r\n"] {
            out.extend_from_slice(part);
        }
    }
    match framing {
        Some(Framing::Length(length)) => append(out, format_args!("content-length: {length}\r\n")),
        Some(Framing::Chunked) => out.extend_from_slice(b"transfer-encoding: chunked\r\n"),
        Some(Framing::UntilClose) | None => {}
    }
}

fn append(out: &mut Vec<u8>, text: fmt::Arguments<'_>) {
    struct Appender<'a>(&'a mut Vec<u8>);

    impl Write for Appender<'_> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.extend_from_slice(text.as_bytes());
            Ok(())
        }
    }

    let _infallible = Appender(out).write_fmt(text);
}

/// The phrase is optional, so only the statuses that this library sends have one.
fn reason(status: u16) -> &'static str {
    match status {
        100 => "Continue",
        200 => "OK",
        202 => "Accepted",
        204 => "No Content",
        400 => "Bad Request",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "Not Found",
        405 => "Method Not Allowed",
        406 => "Not Acceptable",
        408 => "Request Timeout",
        410 => "Gone",
        413 => "Content Too Large",
        414 => "URI Too Long",
        415 => "Unsupported Media Type",
        429 => "Too Many Requests",
        431 => "Request Header Fields Too Large",
        500 => "Internal Server Error",
        501 => "Not Implemented",
        503 => "Service Unavailable",
        _ => "",
    }
}
