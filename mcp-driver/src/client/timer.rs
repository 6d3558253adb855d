//! The task that tells a client when its time is up.

use std::future::poll_fn;
use std::mem;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::shared::SharedClient;
use crate::{BoxFuture, Error, Instant};

/// Some runtimes cannot sleep until a far moment.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// Without its timer a client could hang, so dropping this ends the client.
struct Timer {
    client: SharedClient,
    sleep: Option<(Instant, BoxFuture)>,
}

pub(super) fn start(client: &SharedClient) -> Result<(), Error> {
    let mut timer = Timer { client: client.clone(), sleep: None };
    client.runtime().spawn(Box::pin(poll_fn(move |cx| timer.poll(cx))))
}

impl Timer {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while let Some(at) = self.handle_timeout(cx) {
            self.sleep.take_if(|(until, _)| *until != at);
            let (_, sleep) = self.sleep.get_or_insert_with(|| (at, self.client.runtime().sleep_until(at)));
            ready!(sleep.as_mut().poll(cx));
            self.sleep = None;
        }
        Poll::Ready(())
    }

    /// Handles what is due, and says when to come back unless woken. `None` means that the client has closed.
    fn handle_timeout(&self, cx: &Context<'_>) -> Option<Instant> {
        let _old_waker = self.client.update(|state| {
            state.machine.handle_timeout(state.now);
            state.timer.0.take()
        });
        let mut waker = Some(cx.waker().clone());
        self.client.read(|state| {
            if state.is_closed() {
                return None;
            }
            let latest = state.now + LONGEST_SLEEP;
            state.timer.1 = state.machine.poll_timeout().map_or(latest, |at| at.min(latest));
            mem::swap(&mut state.timer.0, &mut waker);
            Some(state.timer.1)
        })
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.client.feed(|machine, now| {
            machine.close(now, Some(Duration::ZERO));
            machine.handle_timeout(now + Duration::MAX);
        });
    }
}
