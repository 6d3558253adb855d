//! What every layer uses: JSON payloads, time and errors.

mod convert;
mod cursor;
mod error;
mod json;
mod object;
mod remedy;
mod rpc_error;
pub(crate) mod sanitize;
mod skip;
pub(crate) mod strings;
mod text;
mod time;

pub(crate) use convert::{FromJson, ObjectWriter, ToJson};
pub(crate) use cursor::Cursor;
pub use error::{Delivery, Error, ErrorKind};
pub use json::Json;
pub(crate) use json::syntax_error;
pub use object::Object;
pub use remedy::Remedy;
pub use rpc_error::{ErrorCode, RpcError};
pub(crate) use skip::Fault;
pub(crate) use text::{Text, excerpt, start_of};
pub use time::Instant;

// Chips without atomics have another `Arc`, so this name never appears in a public signature. That one does
// not coerce: make a `Shared<dyn Trait>` from a `Box`.
#[cfg(target_has_atomic = "ptr")]
pub(crate) use alloc::sync::Arc as Shared;
#[cfg(not(target_has_atomic = "ptr"))]
pub(crate) use portable_atomic_util::Arc as Shared;
