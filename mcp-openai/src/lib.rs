//! MCP tools, calls and results to and from OpenAI's formats.

#![no_std]
