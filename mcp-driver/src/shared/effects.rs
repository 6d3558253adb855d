//! What is decided under the client's lock, and done after it.

use std::task::Waker;

use super::SharedClient;
use super::transport::NewExchange;

/// Effects, in order. A plain call has no more than fit in `first`, and so allocates nothing here.
#[derive(Default)]
pub(super) struct Effects {
    first: [Option<Effect>; 2],
    rest: Vec<Effect>,
}

enum Effect {
    Wake(Waker),
    StartExchange(NewExchange),
    Run(Box<dyn FnOnce(&SharedClient) + Send>),
}

impl Effects {
    /// Wakes whoever waits in `slot`, and empties it.
    pub(super) fn wake(&mut self, slot: &mut Option<Waker>) {
        if let Some(waker) = slot.take() {
            self.push(Effect::Wake(waker));
        }
    }

    pub(super) fn start_exchange(&mut self, exchange: NewExchange) {
        self.push(Effect::StartExchange(exchange));
    }

    pub(super) fn run_later(&mut self, work: impl FnOnce(&SharedClient) + Send + 'static) {
        self.push(Effect::Run(Box::new(work)));
    }

    /// For values of the application or of a plug-in, whose destructors may do anything.
    pub(super) fn drop_later(&mut self, value: impl Send + 'static) {
        self.run_later(move |_| drop(value));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.first[0].is_none()
    }

    pub(super) fn run(self, client: &SharedClient) {
        for effect in self.first.into_iter().flatten().chain(self.rest) {
            match effect {
                Effect::Wake(waker) => waker.wake(),
                Effect::StartExchange(exchange) => exchange.start(client),
                Effect::Run(work) => work(client),
            }
        }
    }

    fn push(&mut self, effect: Effect) {
        match self.first.iter_mut().find(|slot| slot.is_none()) {
            Some(slot) => *slot = Some(effect),
            None => self.rest.push(effect),
        }
    }
}
