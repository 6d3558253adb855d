//! The subcommands, and the printing that only they share.

pub mod bridge;
pub mod call;
pub mod check;
mod content;
pub mod demo;
pub mod formats;
pub mod info;
pub mod login;
pub mod prompts;
pub mod request;
pub mod resources;
pub mod servers;
pub mod skills;
pub mod tools;
pub mod watch;

use crate::failure::Failure;

pub type Outcome = Result<(), Failure>;
