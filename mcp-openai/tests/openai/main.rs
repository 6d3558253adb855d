//! The example.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod agent;
