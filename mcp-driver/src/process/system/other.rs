//! Other systems, such as WASI, cannot start a process. A program that only might start one still compiles there.

use std::io;

pub(super) fn command(_: &crate::Command) -> io::Result<std::process::Command> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(super) struct Tree;

impl Tree {
    pub(super) fn new(_: u32) -> Self {
        Self
    }

    pub(super) fn terminate(&self) {}
}
