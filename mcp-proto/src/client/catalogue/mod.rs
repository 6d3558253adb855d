//! Keeping a server's lists up to date, with as few requests as its hints and notifications allow.
//!
//! A [`Tracker`] sits beside one [`Client`](super::Client) and decides what to ask it, and when. Most programs
//! use it through their driver's `servers::Servers`.

mod difference;
mod freshness;
mod lists;
mod slot;
mod subscriber;
mod tracker;

pub use difference::Difference;
pub use freshness::Timing;
pub use lists::{List, Lists};
pub use tracker::{State, Step, Tracker, Wait};
