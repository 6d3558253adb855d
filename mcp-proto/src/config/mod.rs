//! The `mcpServers` files that editors and agents keep, read as people really save them.
//!
//! Reading runs nothing and opens no file. [`ConfigFile::parse`] finds the entries, and [`Entry::resolve`] fills
//! in one entry's variables, so a bad entry fails alone.
//!
//! ```
//! use mcp_proto::client::Target;
//! use mcp_proto::config::{ConfigFile, Variable, Variables};
//!
//! let file = ConfigFile::parse(r#"{"mcpServers": {
//!     // Comments and trailing commas are fine.
//!     "docs": {"url": "https://example.com/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}},
//! }}"#)?;
//! let variables = Variables::new(|variable| (variable == Variable::Env("TOKEN")).then(|| "secret".into()));
//! let server = file.entry("docs")?.resolve(&variables)?;
//! let Target::Http(endpoint) = server.target() else { unreachable!() };
//! assert_eq!(endpoint.headers().get("authorization"), Some("Bearer secret"));
//! # Ok::<(), mcp_proto::Error>(())
//! ```

mod command_line;
mod dialect;
mod entry;
mod fields;
mod file;
mod network;
#[cfg(feature = "auth")]
mod oauth;
mod ragflow;
mod reader;
mod target;
mod text;
mod variables;

pub use dialect::Dialect;
pub use entry::Entry;
pub use file::ConfigFile;
pub use ragflow::RagflowExport;
pub use variables::{Variable, Variables};

use alloc::string::String;

pub use crate::client::server_config::ServerConfig;
use crate::{Error, ErrorKind};

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, message)
}
