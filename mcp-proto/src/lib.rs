//! The Model Context Protocol as state machines that do no IO.

#![no_std]
#![allow(dead_code)]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod base;
pub mod client;
pub mod codec;
#[cfg(feature = "config")]
pub mod config;
#[cfg(feature = "driver")]
#[doc(hidden)]
pub mod driver;
pub mod model;
pub mod server;

#[cfg(feature = "http")]
pub mod tool_session;

pub use base::{Delivery, Error, ErrorCode, ErrorKind, Instant, Json, Object, RpcError};
pub use bytes::Bytes;
pub use serde_json::json;
