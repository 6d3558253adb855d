//! `mcpctl` as its users run it.

#![allow(clippy::unwrap_used)]

mod arguments;
#[cfg(unix)]
mod bridge;
mod check;
mod commands;
mod config;
mod demo;
mod forms;
mod login;
mod results;
mod skills;
mod support;
#[cfg(unix)]
mod unix;
mod wire;
