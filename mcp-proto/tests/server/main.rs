//! The server's core, driven by hand on a virtual clock.

#![cfg(feature = "schemars")]
#![allow(clippy::unwrap_used)]

mod admission;
mod builders;
mod compose;
mod connection;
#[cfg(feature = "dpop")]
mod dpop;
mod filters;
mod harness;
mod http1;
mod legacy;
mod limits;
mod live;
mod middleware;
mod one_shot;
mod pipe;
#[cfg(feature = "replicas")]
mod replicas;
mod revisions;
mod rounds;
mod router;
mod sessions;
#[cfg(feature = "skills")]
mod skills;
mod stateless;
#[cfg(feature = "tasks")]
mod task_listeners;
#[cfg(feature = "tasks")]
mod tasks;
mod typed;
