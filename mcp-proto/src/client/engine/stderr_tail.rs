use alloc::collections::VecDeque;
use alloc::format;
use alloc::string::String;

use crate::Error;

const SIZE: usize = 2048;

/// The end of a server process's stderr, and of the lines on its stdout that were no messages. It is added to
/// the error after a crash or a timeout.
#[derive(Default)]
pub(in crate::client) struct StderrTail(VecDeque<u8>);

impl StderrTail {
    pub(in crate::client) fn note(&mut self, output: &[u8]) {
        self.0.extend(&output[output.len().saturating_sub(SIZE)..]);
        self.0.drain(..self.0.len().saturating_sub(SIZE));
    }

    pub(in crate::client) fn explain(&mut self, error: Error) -> Error {
        match String::from_utf8_lossy(self.0.make_contiguous()).trim() {
            "" => error,
            tail => error.reworded(|what| format!("{what}. The server's last output:\n{tail}")),
        }
    }
}
