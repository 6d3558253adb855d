//! Results, progress and notifications, kept until the application reads them.

use std::collections::VecDeque;
use std::mem;
use std::task::{Poll, Waker};

use mcp_proto::client::CallId;

use super::State;
use crate::model::Progress;
use crate::{Error, Object, Request};

/// What has arrived for one call. The progress queue's reader is woken for the result too.
#[derive(Default)]
pub(crate) struct CallState {
    pub(crate) progress: Queue<Progress>,
    pub(crate) result: Option<Result<Object, Error>>,
}

/// Items for one reader. When it falls behind, the oldest are dropped.
pub(crate) struct Queue<T> {
    items: VecDeque<T>,
    pub(crate) reader: Option<Waker>,
}

impl State {
    pub(crate) fn start_call<T>(&mut self, request: Request<T>) -> Result<CallId, Error> {
        let id = self.machine.call(self.now, request)?;
        self.calls.insert(id, CallState::default());
        Ok(id)
    }

    /// Starts to collect notifications, and gives the key of their queue.
    pub(crate) fn add_notification_queue(&mut self) -> u64 {
        let key = self.notification_queues.last_key_value().map_or(0, |(last, _)| last + 1);
        self.notification_queues.insert(key, Queue::default());
        key
    }
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { items: VecDeque::new(), reader: None }
    }
}

impl<T> Queue<T> {
    pub(super) fn push(&mut self, item: T, limit: usize) {
        if self.items.len() >= limit {
            self.items.pop_front();
        }
        self.items.push_back(item);
    }

    /// Takes the next item, or swaps `waker` in as the reader.
    pub(crate) fn poll(&mut self, waker: &mut Option<Waker>, has_ended: bool) -> Poll<Option<T>> {
        if self.items.is_empty() && !has_ended {
            mem::swap(&mut self.reader, waker);
            return Poll::Pending;
        }
        Poll::Ready(self.items.pop_front())
    }
}
