//! The Model Context Protocol as state machines that do no IO.

#![no_std]
#![allow(dead_code, unused_imports)]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod base;
pub mod codec;
pub mod model;

pub use base::{Delivery, Error, ErrorCode, ErrorKind, Instant, Json, Object, RpcError};
pub use bytes::Bytes;
pub use serde_json::json;
