//! HTTP/1.1 for servers and clients that have a socket and no HTTP library.
//!
//! It frames messages and nothing more: no upgrades, and no transfer coding but `chunked`. Whatever two
//! readers could frame differently is refused, such as conflicting lengths and lines that end without a
//! carriage return.
//!
//! ```
//! use mcp_proto::Bytes;
//! use mcp_proto::codec::http1::{Decoder, Part, ResponseHead};
//!
//! let mut decoder = Decoder::<ResponseHead>::new(64 << 10);
//! let mut input = Bytes::from("HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi");
//! while let Some(part) = decoder.next(&mut input)? {
//!     match part {
//!         Part::Head(head) => assert_eq!(head.status(), 200),
//!         Part::Data(data) => assert_eq!(data, "hi"),
//!         Part::End => assert!(input.is_empty()),
//!     }
//! }
//! # Ok::<(), mcp_proto::Error>(())
//! ```

mod decode;
mod encode;
mod head;

pub use decode::{Decoder, Part};
pub use encode::{write_chunk, write_last_chunk, write_request_head, write_response_head};
#[cfg(feature = "router-alloc")]
pub(crate) use head::list;
pub use head::{Framing, Head, RequestHead, ResponseHead};

use crate::{Error, ErrorKind};

/// The error carries the status that a server answers it with.
fn refusal(status: u16, why: impl Into<alloc::string::String>) -> Error {
    let kind = if matches!(status, 414 | 431) { ErrorKind::Limit } else { ErrorKind::Protocol };
    Error::new(kind, why).with_status(status)
}
