//! What the tests that span crates share.

pub mod fixture;
pub mod scripted;
