//! Collects a request's body within the limits on size, time and the body budget.

use alloc::format;
use core::task::{Poll, Waker};
use core::time::Duration;

use super::admission;
use crate::codec::{BoundedBuffer, Frame};
use crate::server::machine::{Response, status};
use crate::server::service::Service;
use crate::server::service::budget::Reservation;
use crate::server::{HttpResponse, Limits};
use crate::{Bytes, Instant};

/// Each this many bytes of a body give its sender another second.
const SLOWEST_RATE: usize = 16 << 10;
/// A length costs nothing to announce, so no more than this is allocated for it ahead of the bytes.
const LARGEST_PREALLOCATION: usize = 64 << 10;

pub(super) struct Upload {
    buffer: BoundedBuffer,
    /// The `Content-Length`, or zero.
    announced: usize,
    received: usize,
    is_complete: bool,
    reservation: Reservation,
    /// When the upload began, moved on by the time that it has waited for the budget.
    started: Instant,
    waiting_since: Option<Instant>,
    pub(super) deadline: Instant,
}

pub(super) enum UploadStep {
    Read,
    Complete(Bytes, Reservation),
    Refuse(HttpResponse),
}

impl Upload {
    pub(super) fn new(now: Instant, announced: usize, limits: &Limits) -> Self {
        let mut buffer = BoundedBuffer::new(limits.message_size);
        buffer.expect(announced.min(LARGEST_PREALLOCATION));
        Self {
            buffer,
            announced,
            received: 0,
            is_complete: false,
            reservation: Reservation::default(),
            started: now,
            waiting_since: None,
            deadline: now + limits.io_timeout,
        }
    }

    pub(super) fn handle_piece(&mut self, now: Instant, piece: Bytes, limits: &Limits) {
        self.received = self.received.saturating_add(piece.len());
        self.buffer.push(piece);
        self.extend_deadline(now, limits);
    }

    pub(super) fn handle_end(&mut self) {
        self.is_complete = true;
    }

    /// Pending while the body waits for the budget.
    pub(super) fn poll(&mut self, now: Instant, service: &Service, waker: &Waker) -> Poll<UploadStep> {
        let limits = service.limits();
        if self.received > limits.message_size {
            return Poll::Ready(UploadStep::Refuse(admission::too_large(limits)));
        }
        let total = match self.announced {
            _ if self.is_complete => self.received,
            announced if announced >= self.received => announced,
            _ => limits.message_size,
        };
        if service.0.budget.poll_reserve(&mut self.reservation, self.received, total, waker).is_pending() {
            self.deadline = *self.waiting_since.get_or_insert(now) + limits.io_timeout;
            return if now < self.deadline { Poll::Pending } else { Poll::Ready(over_budget(service)) };
        }
        // The server's own delay does not count against the sender.
        if let Some(since) = self.waiting_since.take() {
            self.started += now - since;
            self.extend_deadline(now, limits);
        }
        Poll::Ready(if self.is_complete {
            match self.buffer.finish() {
                Frame::Whole(body) => UploadStep::Complete(body, core::mem::take(&mut self.reservation)),
                _ => UploadStep::Refuse(admission::too_large(limits)),
            }
        } else if now < self.deadline {
            UploadStep::Read
        } else {
            let why = format!("the body came too slowly for the limit of {:?}", limits.io_timeout);
            UploadStep::Refuse(HttpResponse::refusal(408, why))
        })
    }

    fn extend_deadline(&mut self, now: Instant, limits: &Limits) {
        let earned = self.started + Duration::from_secs((self.received / SLOWEST_RATE) as u64);
        self.deadline = earned.min(now) + limits.io_timeout;
    }
}

pub(super) fn over_budget(service: &Service) -> UploadStep {
    let error = service.0.budget.refusal();
    UploadStep::Refuse(HttpResponse::of(Response::error(None, &error, status::TOO_MANY_REQUESTS)))
}
