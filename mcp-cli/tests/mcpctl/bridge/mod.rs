//! `mcpctl bridge` as its users run it.

mod access;
mod backend;
mod callers;
mod config;
mod messages;
#[cfg(target_os = "linux")]
mod processes;
mod support;
