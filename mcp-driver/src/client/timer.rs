//! The task that tells a client when its time is up.

use std::future::poll_fn;
use std::mem;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::shared::SharedClient;
use crate::{BoxFuture, Error, Instant, Runtime};

/// Some runtimes cannot sleep until a far moment.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// Without its timer a client could hang, so dropping this ends the client.
pub(super) struct Timer {
    client: SharedClient,
}

/// A runtime's sleep, kept from one poll to the next.
#[derive(Default)]
pub(super) struct Alarm(Option<(Instant, BoxFuture)>);

impl Alarm {
    /// Is ready at `at`, or sooner if that is far away.
    pub(super) fn poll(&mut self, runtime: &dyn Runtime, at: Instant, cx: &mut Context<'_>) -> Poll<()> {
        self.0.take_if(|(until, _)| *until != at);
        let sleep = || (at, runtime.sleep_until(at.min(runtime.now() + LONGEST_SLEEP)));
        ready!(self.0.get_or_insert_with(sleep).1.as_mut().poll(cx));
        self.0 = None;
        Poll::Ready(())
    }
}

impl Timer {
    pub(super) fn new(client: SharedClient) -> Self {
        Self { client }
    }

    /// Gives the timer a task of its own. Those of a set of servers share the set's instead.
    pub(super) fn start(self) -> Result<(), Error> {
        let (client, mut alarm) = (self.client.clone(), Alarm::default());
        client.runtime().spawn(Box::pin(poll_fn(move |cx| {
            while let Some(at) = self.handle_timeout(cx) {
                ready!(alarm.poll(self.client.runtime(), at, cx));
            }
            Poll::Ready(())
        })))
    }

    /// Handles what is due, and says when to come back unless woken. `None` means that the client has closed.
    pub(super) fn handle_timeout(&self, cx: &Context<'_>) -> Option<Instant> {
        let _old_waker = self.client.update(|state| {
            state.machine.handle_timeout(state.now);
            state.timer_waker.take()
        });
        let mut waker = Some(cx.waker().clone());
        self.client.read(|state| {
            if state.is_closed() {
                return None;
            }
            let latest = state.now + LONGEST_SLEEP;
            state.timer_due = state.machine.poll_timeout().map_or(latest, |at| at.min(latest));
            mem::swap(&mut state.timer_waker, &mut waker);
            Some(state.timer_due)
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
