//! Runs the built program against a mock of RAGFlow's REST API.
//!
//! A test whose name starts with `mended_` covers a defect of RAGFlow's own server.

#![cfg(test)]

mod access;
mod failures;
mod filters;
mod listings;
mod merging;
mod mock;
mod program;
mod proxy;
mod retrieval;
mod startup;
mod watching;
