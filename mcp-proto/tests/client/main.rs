//! The client machine against scripted servers, on a virtual clock.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod codecs;
mod cookies;
mod deadlines;
mod detection;
mod http;
mod input;
mod json;
mod legacy_sse;
mod limits;
mod listening;
mod model;
mod oauth;
mod paging;
mod process;
mod resending;
mod scene;
mod schema;
mod secrets;
#[cfg(feature = "skills")]
mod skills;
mod stateless;
#[cfg(feature = "tasks")]
mod task_listens;
mod tasks;
#[cfg(feature = "config")]
mod tracker;
