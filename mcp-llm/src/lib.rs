//! MCP tools, calls and results to and from the formats of OpenAI, Claude and Gemini, with no IO and no need
//! for `std`.
//!
//! One turn of an agent has four steps:
//!
//! 1. A [`Toolbox`] turns the tools of any number of servers into the [`Offer`] of a request.
//! 2. A [`Reply`] holds what the model answered, read whole or put together by an [`Assembler`].
//! 3. [`Offer::route`] gives each call's server, tool and arguments.
//! 4. [`Outputs`] turns the results into the messages of the next request.
//!
//! ```
//! use mcp_llm::model::{CallToolResult, Tool};
//! use mcp_llm::{Api, Options, Outputs, Reply, Selection, Toolbox, json};
//!
//! let search = Tool::new("search").with_input_schema(json!({
//!     "type": "object",
//!     "properties": { "query": { "type": "string" }, "limit": { "type": "integer" } },
//!     "required": ["query"],
//! }));
//! let mut toolbox = Toolbox::new(Options::new().with_api(Api::Chat).with_strict(true));
//! toolbox.add("docs", [search]);
//! let offer = toolbox.offer(&Selection::new())?;
//! let request = json!({ "model": "gpt-5", "messages": [], "tools": offer.definitions() });
//!
//! // In strict mode the model writes every parameter, and null for one that it leaves out.
//! let reply = Reply::parse(Api::Chat, r#"{"choices": [{"message": {"tool_calls": [{"id": "call_1",
//!     "function": {"name": "docs__search", "arguments": "{\"limit\": null, \"query\": \"rust\"}"}}]}}]}"#)?;
//!
//! let mut outputs = Outputs::new(Api::Chat);
//! for call in reply.calls() {
//!     let route = offer.route(call)?;
//!     assert_eq!((route.server(), route.tool()), ("docs", "search"));
//!     assert_eq!(route.arguments().as_text(), r#"{"query":"rust"}"#);
//!     outputs.push(call, &Ok(CallToolResult::new(["3 pages"])));
//! }
//! assert_eq!(outputs.finish()[0].as_text(), r#"{"role":"tool","tool_call_id":"call_1","content":"3 pages"}"#);
//! # Ok::<(), mcp_proto::Error>(())
//! ```
//!
//! Values for requests are [`Json`], which serializes with serde_json. It keeps the order of
//! properties, which a `serde_json::Value` sorts unless that crate's `preserve_order` is on.

#![no_std]

extern crate alloc;

mod aliases;
mod api;
mod function;
mod lists;
mod name;
mod options;
mod outputs;
mod reply;
mod report;
mod rules;
mod schema;
mod strict;
mod toolbox;
mod value;
mod words;

pub use api::Api;
pub use function::Function;
pub use mcp_proto::{Error, ErrorKind, Json, json, model};
pub use options::Options;
pub use outputs::Outputs;
pub use reply::{Assembler, Reply, ToolCall};
pub use report::{Change, ChangeKind};
pub use toolbox::{Offer, Route, Selection, Toolbox};

// Chips without atomics have another `Arc`, so this name never appears in a public signature.
#[cfg(target_has_atomic = "ptr")]
use alloc::sync::Arc as Shared;

#[cfg(not(target_has_atomic = "ptr"))]
use portable_atomic_util::Arc as Shared;
