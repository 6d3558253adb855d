//! The crate through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod anthropic;
mod corpus;
mod gemini;
mod generate;
mod offers;
mod outputs;
mod plain;
mod replies;
mod round_trip;
mod strict;
mod support;
mod toolbox;
