//! What a replica needs of the world, apart from a `TaskStore`.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use super::{EVERYONE, Replica, ReplicaState};
use crate::Error;
use crate::server::service::tasks::{AnyStore, StoreFuture};
use crate::server::{Failure, TaskStore};

/// Small records that expire, such as those of sessions. A database needs one table: key, version, expiry and bytes.
///
/// The methods must not block. The server gives up on one after the
/// [`store_timeout`](crate::server::Limits::with_store_timeout), and drops its future. The words of a failure reach
/// the client.
pub trait RecordStore: Send + Sync + 'static {
    /// The version and the bytes of a record, which from now on expires after `ttl`.
    fn read(
        &self,
        key: &str,
        ttl: Duration,
    ) -> impl Future<Output = Result<Option<(u64, Vec<u8>)>, Failure>> + Send;

    /// Writes a record in one step if the stored version is one below `version`, or if `version` is 0 and there is no
    /// record. It says whether it has. The record expires after `ttl`.
    fn write(
        &self,
        key: &str,
        version: u64,
        bytes: &[u8],
        ttl: Duration,
    ) -> impl Future<Output = Result<bool, Failure>> + Send;

    /// Removes a record, if there is one.
    fn delete(&self, key: &str) -> impl Future<Output = Result<(), Failure>> + Send;
}

/// Carries messages between replicas. It need keep none for a replica that is not listening.
///
/// The rules for the methods are those of a [`RecordStore`].
pub trait MessageBus: Send + Sync + 'static {
    /// Sends a message to each replica that listens on the channel, this one included. A message arrives **at most
    /// once**, and after those whose publication was complete when its own began.
    ///
    /// A channel's name has at most 16 lower-case letters and digits.
    fn publish(&self, channel: &str, message: &[u8]) -> impl Future<Output = Result<(), Failure>> + Send;

    /// Starts to fill the inbox in the background, and connects again whenever that is needed, until the inbox
    /// [is closed](Inbox::is_closed). An error stops the server from starting.
    fn subscribe(&self, inbox: Inbox) -> Result<(), Error>;
}

/// Where a [`MessageBus`] puts the messages for one replica. It works from any thread, and never waits.
#[derive(Clone)]
pub struct Inbox {
    state: Weak<ReplicaState>,
    name: String,
}

impl Inbox {
    pub(super) fn new(state: &Arc<ReplicaState>) -> Self {
        Self { state: Arc::downgrade(state), name: state.name.clone() }
    }

    /// The channels to listen on.
    pub fn channels(&self) -> impl Iterator<Item = &str> {
        [EVERYONE, &self.name].into_iter()
    }

    /// Takes a message from one of them.
    pub fn deliver(&self, message: Vec<u8>) {
        self.replica().inspect(|replica| replica.receive(message));
    }

    /// Says that messages arrive from now on, or that they do not. Tell it of each failure and each new connection:
    /// that is how the replica knows that it may have missed some.
    pub fn set_listening(&self, is_listening: bool) {
        self.replica().inspect(|replica| replica.set_listening(is_listening));
    }

    /// Whether the server has stopped.
    pub fn is_closed(&self) -> bool {
        self.replica().is_none()
    }

    fn replica(&self) -> Option<Replica> {
        self.state.upgrade().filter(|state| !state.background.is_closed())?.replica()
    }
}

impl fmt::Debug for Inbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Inbox").field(&self.name).finish()
    }
}

/// The three traits without their type.
pub(crate) trait AnyStores: AnyStore {
    fn read_record<'a>(&'a self, key: &'a str, ttl: Duration) -> StoreFuture<'a, Option<(u64, Vec<u8>)>>;
    fn write_record<'a>(
        &'a self,
        key: &'a str,
        version: u64,
        bytes: &'a [u8],
        ttl: Duration,
    ) -> StoreFuture<'a, bool>;
    fn delete_record<'a>(&'a self, key: &'a str) -> StoreFuture<'a, ()>;
    fn send<'a>(&'a self, channel: &'a str, message: &'a [u8]) -> StoreFuture<'a, ()>;
    fn listen(&self, inbox: Inbox) -> Result<(), Error>;
}

impl<S: TaskStore + RecordStore + MessageBus> AnyStores for S {
    fn read_record<'a>(&'a self, key: &'a str, ttl: Duration) -> StoreFuture<'a, Option<(u64, Vec<u8>)>> {
        Box::pin(self.read(key, ttl))
    }

    fn write_record<'a>(
        &'a self,
        key: &'a str,
        version: u64,
        bytes: &'a [u8],
        ttl: Duration,
    ) -> StoreFuture<'a, bool> {
        Box::pin(self.write(key, version, bytes, ttl))
    }

    fn delete_record<'a>(&'a self, key: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(self.delete(key))
    }

    fn send<'a>(&'a self, channel: &'a str, message: &'a [u8]) -> StoreFuture<'a, ()> {
        Box::pin(self.publish(channel, message))
    }

    fn listen(&self, inbox: Inbox) -> Result<(), Error> {
        self.subscribe(inbox)
    }
}
