//! A response that is being read, and the headers that are taken from it.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use bytes::Bytes;

use crate::Instant;
use crate::codec::{BoundedBuffer, Frame, header, is_media_type, media_type, sse};

const RETRY_AFTER_LIMIT: Duration = Duration::from_secs(600);

pub(super) struct Response {
    pub(super) status: u16,
    /// The values of `WWW-Authenticate`, as one list.
    pub(super) challenge: Option<String>,
    pub(super) retry_after: Option<Duration>,
    pub(super) since: Instant,
    /// Whether it brought a message.
    pub(super) received_message: bool,
    pub(super) body: Body,
    /// Whether it is labelled as an event stream, and its first byte may yet show that it is JSON.
    pub(super) is_unconfirmed: bool,
    #[cfg(feature = "gzip")]
    pub(super) gunzip: Option<crate::codec::gzip::Gunzip>,
}

pub(super) enum Body {
    Events(Box<sse::Parser>),
    Whole(BoundedBuffer),
}

/// The headers that matter to us.
#[derive(Default)]
pub(super) struct Head<'a> {
    pub(super) is_event_stream: bool,
    pub(super) challenge: Option<String>,
    pub(super) length: Option<usize>,
    pub(super) retry_after: Option<Duration>,
    pub(super) encoding: Option<&'a [u8]>,
    pub(super) location: Option<&'a [u8]>,
    pub(super) session: Option<&'a [u8]>,
    pub(super) cookies: Vec<&'a [u8]>,
    pub(super) date: Option<&'a [u8]>,
    #[cfg(feature = "auth")]
    pub(super) nonce: Option<&'a [u8]>,
}

impl<'a> Head<'a> {
    pub(super) fn read(headers: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Self {
        let mut head = Self::default();
        for (name, value) in headers {
            let (is, value) = (|wanted| name.eq_ignore_ascii_case(wanted), value.trim_ascii());
            if is(header::CONTENT_TYPE) {
                head.is_event_stream = is_media_type(value, media_type::EVENT_STREAM);
            } else if is("content-length") {
                head.length = core::str::from_utf8(value).ok().and_then(|digits| digits.parse().ok());
            } else if is("content-encoding") && !value.is_empty() && !value.eq_ignore_ascii_case(b"identity")
            {
                head.encoding = Some(value);
            } else if is("retry-after") {
                // The other form is a date, which a monotonic clock cannot place.
                let seconds = core::str::from_utf8(value).ok().and_then(|digits| digits.parse().ok());
                head.retry_after = seconds.map(|seconds| Duration::from_secs(seconds).min(RETRY_AFTER_LIMIT));
            } else if is("set-cookie") {
                head.cookies.push(value);
            } else if is("date") {
                head.date = Some(value);
            } else if is("location") {
                head.location = Some(value);
            } else if is(header::SESSION_ID) && !value.is_empty() {
                head.session = Some(value);
            } else if is("www-authenticate") {
                head.challenge.get_or_insert_default().extend([&*String::from_utf8_lossy(value), ","]);
            }
            #[cfg(feature = "auth")]
            if is(crate::codec::dpop::NONCE_HEADER) {
                head.nonce = Some(value);
            }
        }
        head
    }
}

impl Body {
    /// What was buffered, unless it was too much.
    pub(super) fn into_bytes(self) -> Bytes {
        let Self::Whole(mut whole) = self else { return Bytes::new() };
        if let Frame::Whole(body) = whole.finish() { body } else { Bytes::new() }
    }
}

impl Response {
    pub(super) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }
}
