//! The crate through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod corpus;
mod generate;
mod outputs;
mod plain;
mod replies;
mod round_trip;
mod strict;
mod support;
mod toolbox;
