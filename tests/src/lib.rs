//! What the tests that span crates share.

pub mod conformance;
pub mod deployment;
pub mod fixture;
pub mod issuer;
mod manual;
pub mod scripted;
