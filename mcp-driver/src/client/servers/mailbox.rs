//! What the handles of a set share with its task.
//!
//! As in a client, nothing that is not ours runs under a lock: wakers are cloned before it, and woken and dropped
//! after it.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::mem;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use super::source::{FileRead, Plan};
use super::{Catalogue, List, closed};
use crate::sync::lock;
use crate::{Client, Error, ErrorKind};

pub(super) enum Command {
    /// For one server or for all.
    Refresh(Option<String>, Vec<List>, ReplySender),
    Insert(Arc<Plan>, ReplySender),
    Remove(String, ReplySender),
    Restart(String, ReplySender),
    Report(String, List, Error),
    /// The file was read.
    FileRead(FileRead),
    Close,
}

pub(super) type Clients = BTreeMap<String, Result<Client, Error>>;

#[derive(Default)]
pub(super) struct Mailbox(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    commands: Vec<Command>,
    task: Option<Waker>,
    catalogue: Catalogue,
    clients: Clients,
    /// Those who wait for another catalogue, or for the end.
    waiters: BTreeMap<u64, Waker>,
    last_waiter: u64,
    is_closed: bool,
}

/// Takes its waker out of the mailbox when a wait is given up.
struct WaiterGuard<'a>(&'a Mailbox, u64);

/// Where the task puts the outcome of a command. Dropping it says that the set has closed.
pub(super) struct ReplySender(Arc<Mutex<ReplySlot>>);

#[derive(Default)]
struct ReplySlot {
    catalogue: Option<Catalogue>,
    is_final: bool,
    waker: Option<Waker>,
}

/// For the handles.
impl Mailbox {
    pub(super) fn send(&self, command: Command) {
        let mut inner = lock(&self.0);
        if inner.is_closed {
            return drop(inner);
        }
        inner.commands.push(command);
        let task = inner.task.take();
        drop(inner);
        if let Some(task) = task {
            task.wake();
        }
    }

    pub(super) fn catalogue(&self) -> Catalogue {
        lock(&self.0).catalogue.clone()
    }

    pub(super) fn client(&self, name: &str) -> Result<Client, Error> {
        let inner = lock(&self.0);
        match inner.clients.get(name) {
            Some(client) => client.clone(),
            None if inner.is_closed => Err(closed()),
            None => Err(Error::new(ErrorKind::Invalid, format!("there is no server named {name:?}"))),
        }
    }

    pub(super) async fn catalogue_after(&self, known: &Catalogue) -> Option<Catalogue> {
        self.wait_for(|inner| match inner.is_closed {
            true => Some(None),
            false => (inner.catalogue.number > known.number).then(|| Some(inner.catalogue.clone())),
        })
        .await
    }

    pub(super) async fn closed(&self) {
        self.wait_for(|inner| inner.is_closed.then_some(())).await;
    }

    async fn wait_for<T>(&self, find: impl Fn(&Inner) -> Option<T>) -> T {
        let waiter = {
            let mut inner = lock(&self.0);
            inner.last_waiter += 1;
            WaiterGuard(self, inner.last_waiter)
        };
        poll_fn(|cx| {
            let waker = cx.waker().clone();
            let mut inner = lock(&self.0);
            let (found, _old_waker) = (find(&inner), inner.waiters.insert(waiter.1, waker));
            drop(inner);
            found.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

/// For the task.
impl Mailbox {
    pub(super) fn take_commands(&self, cx: &Context<'_>) -> Vec<Command> {
        let mut waker = Some(cx.waker().clone());
        let mut inner = lock(&self.0);
        mem::swap(&mut inner.task, &mut waker);
        mem::take(&mut inner.commands)
    }

    pub(super) fn publish(&self, mut catalogue: Catalogue, mut clients: Clients) {
        let mut inner = lock(&self.0);
        mem::swap(&mut inner.catalogue, &mut catalogue);
        mem::swap(&mut inner.clients, &mut clients);
        let waiters = mem::take(&mut inner.waiters);
        drop(inner);
        waiters.into_values().for_each(Waker::wake);
    }

    pub(super) fn end(&self) {
        let mut inner = lock(&self.0);
        let ended = Inner { is_closed: true, last_waiter: inner.last_waiter, ..Inner::default() };
        let old = mem::replace(&mut *inner, ended);
        drop(inner);
        old.waiters.into_values().for_each(Waker::wake);
    }
}

/// Wakes the task, with the waker of its latest poll.
impl Wake for Mailbox {
    fn wake(self: Arc<Self>) {
        let task = lock(&self.0).task.take();
        if let Some(task) = task {
            task.wake();
        }
    }
}

impl Drop for WaiterGuard<'_> {
    fn drop(&mut self) {
        let _dropped_after_unlocking = lock(&self.0.0).waiters.remove(&self.1);
    }
}

impl ReplySender {
    pub(super) fn new() -> (Self, impl Future<Output = Option<Catalogue>>) {
        let shared = Arc::new(Mutex::new(ReplySlot::default()));
        let reply = Self(shared.clone());
        let answer = poll_fn(move |cx| {
            let mut waker = Some(cx.waker().clone());
            let mut answer = lock(&shared);
            mem::swap(&mut answer.waker, &mut waker);
            if answer.is_final { Poll::Ready(answer.catalogue.take()) } else { Poll::Pending }
        });
        (reply, answer)
    }

    pub(super) fn send(self, catalogue: &Catalogue) {
        lock(&self.0).catalogue = Some(catalogue.clone());
    }
}

impl Drop for ReplySender {
    fn drop(&mut self) {
        let mut answer = lock(&self.0);
        answer.is_final = true;
        let waker = answer.waker.take();
        drop(answer);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}
