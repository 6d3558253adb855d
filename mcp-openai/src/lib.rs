//! MCP tools, calls and results to and from OpenAI's formats, with no IO and no need for `std`.
//!
//! These are the types of [`mcp_llm`], which has the formats of Claude and Gemini too. A new program can depend on
//! that crate instead.

#![no_std]

pub use mcp_llm::*;
