//! A response that a task of the runtime fills.

use std::thread;

use mcp_driver::http::{ExchangeEnd, ResponseSink};

use crate::{Error, ErrorKind};

/// A runtime that shuts down drops its tasks in any order. Whichever goes first, the call must fail as closed, and not
/// as if the network had broken.
pub(super) struct TaskSink(Option<ResponseSink>);

impl TaskSink {
    pub(super) fn new(sink: ResponseSink) -> Self {
        Self(Some(sink))
    }

    pub(super) fn get(&self) -> Option<&ResponseSink> {
        self.0.as_ref()
    }

    /// `None` is the outcome of an exchange that the client aborted.
    pub(super) fn finish(mut self, outcome: Option<Result<(), ExchangeEnd>>) {
        if let (Some(sink), Some(outcome)) = (self.0.take(), outcome) {
            sink.end(outcome.err().unwrap_or(ExchangeEnd::Complete));
        }
    }
}

impl Drop for TaskSink {
    fn drop(&mut self) {
        if let Some(sink) = self.0.take().filter(|_| !thread::panicking()) {
            sink.end(ExchangeEnd::Broken(Error::new(ErrorKind::Closed, "the runtime has shut down")));
        }
    }
}
