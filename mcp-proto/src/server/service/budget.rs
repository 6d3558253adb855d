//! One budget for the large messages that a server holds, over all clients.
//!
//! A request counts from its first bytes until its call is over, and a response until the driver has sent it.
//! A request that does not fit waits. A response exists already, so it always fits, and makes requests wait.

use alloc::format;
use alloc::sync::Arc;
use core::mem;
use core::task::{Poll, Waker};

use super::wakers::Waiters;
use crate::server::Limits;
use crate::server::sync::Mutex;
use crate::{Bytes, ErrorCode, RpcError};

/// A message of up to this many bytes is not counted, so a ping or a cancellation never waits, and a plain call
/// takes no shared lock. The limits on connections and calls bound these, as they bound heads.
pub(super) const UNCOUNTED_SIZE: usize = 16 << 10;

#[derive(Debug)]
pub(crate) struct Budget {
    limit: usize,
    message_size: usize,
    reserved: Mutex<usize>,
    /// Woken whenever bytes are given back.
    pub(super) waiters: Waiters,
}

/// One message's share of the budget. Dropping it wakes the waiters, so drop it with no lock held.
#[derive(Debug, Default)]
pub(crate) struct Reservation {
    /// `None` until it has bytes.
    budget: Option<Arc<Budget>>,
    bytes: usize,
}

/// A response that counts against the budget for as long as any part of it lives.
struct Counted {
    bytes: Bytes,
    _reservation: Reservation,
}

impl Budget {
    pub(super) fn new(limits: &Limits) -> Self {
        let (message_size, (reserved, waiters)) = (limits.message_size, Default::default());
        let limit = limits.body_budget.max(message_size.saturating_mul(2));
        Self { limit, message_size, reserved, waiters }
    }

    /// Ready once `reservation` covers the bytes `received` of a request that has at most `total`.
    pub(super) fn poll_reserve(
        self: &Arc<Self>,
        reservation: &mut Reservation,
        received: usize,
        total: usize,
        waker: &Waker,
    ) -> Poll<()> {
        reservation.shrink_to(total);
        if received <= UNCOUNTED_SIZE.max(reservation.bytes) {
            return Poll::Ready(());
        }
        reservation.budget.get_or_insert_with(|| Arc::clone(self));
        self.waiters.poll(waker, || self.try_grow(&mut reservation.bytes, received, total))
    }

    /// Counts a response until it is dropped.
    pub(super) fn count(self: &Arc<Self>, bytes: Bytes) -> Bytes {
        if bytes.len() <= UNCOUNTED_SIZE {
            return bytes;
        }
        self.reserved.with(|reserved| *reserved += bytes.len());
        let reservation = Reservation { budget: Some(Arc::clone(self)), bytes: bytes.len() };
        Bytes::from_owner(Counted { bytes, _reservation: reservation })
    }

    /// What a request is told once it has waited too long.
    pub(super) fn refusal(&self) -> RpcError {
        let why = format!("the server is at its body budget of {} bytes; try again later", self.limit);
        RpcError::new(ErrorCode::INTERNAL_ERROR, why)
    }

    /// A request pays only for what has arrived, so announcing a length reserves nothing. But the last
    /// `message_size` bytes go only to a request that takes all it may need. So one can always finish, and
    /// half-read requests never wait for each other in a circle.
    fn try_grow(&self, own: &mut usize, received: usize, total: usize) -> bool {
        self.reserved.with(|reserved| {
            let others = *reserved - *own;
            let fits = |bytes: usize| others.saturating_add(bytes) <= self.limit;
            if fits(received.saturating_add(self.message_size)) {
                *own = received;
            } else if fits(total) {
                *own = total;
            } else {
                return false;
            }
            *reserved = others + *own;
            true
        })
    }
}

impl Reservation {
    pub(super) fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    fn shrink_to(&mut self, bytes: usize) {
        if let Some(budget) = self.budget.as_ref().filter(|_| bytes < self.bytes) {
            let freed = mem::replace(&mut self.bytes, bytes) - bytes;
            budget.reserved.with(|reserved| *reserved -= freed);
            budget.waiters.wake_all();
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
