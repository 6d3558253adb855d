//! What every layer uses: JSON payloads, time, errors, the protocol's names and the masking of secrets.

mod error;
mod excerpt;
mod json;
mod json_serde;
pub(crate) mod names;
mod remedy;
mod rpc_error;
pub(crate) mod secrets;
mod time;

pub use error::{Delivery, Error, ErrorKind};
pub(crate) use excerpt::{excerpt, start_of};
pub(crate) use json::{Cursor, Fault, FromJson, ObjectWriter, Text, ToJson, sanitize, strings};
pub use json::{Json, Object};
pub(crate) use json_serde::syntax_error;
pub use remedy::Remedy;
pub use rpc_error::{ErrorCode, RpcError};
pub use time::Instant;

// Chips without atomics have another `Arc`, so this name never appears in a public signature. That one does
// not coerce: make a `Shared<dyn Trait>` from a `Box`.
#[cfg(target_has_atomic = "ptr")]
pub(crate) use alloc::sync::Arc as Shared;
#[cfg(not(target_has_atomic = "ptr"))]
pub(crate) use portable_atomic_util::Arc as Shared;
