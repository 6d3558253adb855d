//! What the tests that span crates share.

pub mod conformance;
pub mod fixture;
pub mod issuer;
pub mod scripted;

/// The README's code has to compile.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
