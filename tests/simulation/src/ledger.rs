//! What each call was promised, what its tool really did, and whether the two agree.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Poll, Waker};
use std::time::Duration;

use mcp_proto::client::CallId;
use mcp_proto::model::CallToolResult;
use mcp_proto::{Delivery, Error, Instant, Object};

use crate::plan::{Call, StoreFault};

/// Shared by the world and the server's handlers.
#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<Book>>);

#[derive(Default)]
pub struct Book {
    pub now: Instant,
    /// The handlers that sleep.
    pub alarms: Vec<(Instant, Waker)>,
    /// A call's index here is its mark, which its arguments, progress, questions and result all carry.
    pub entries: Vec<Entry>,
    /// What a handler saw go wrong. The server would contain a panic.
    pub complaint: Option<String>,
    /// What the job that is being polled says of itself.
    pub may_block: bool,
    pub store_faults: VecDeque<StoreFault>,
}

pub struct Entry {
    pub who: usize,
    pub id: CallId,
    /// Missing for requests other than tool calls.
    pub call: Option<Call>,
    pub deadline: Instant,
    /// How often the tool ran with none, one and two answers.
    pub runs: [usize; 3],
    pub ran_as_task: bool,
    pub outcome: Option<Result<(), Error>>,
}

/// How tool calls ended, which shows that the runs were not idle.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    pub answered: u64,
    pub answered_after_input: u64,
    /// These are among the two above as well.
    pub answered_by_task: u64,
    pub not_sent: u64,
    pub refused: u64,
    pub maybe_ran: u64,
    pub ran_twice_by_leave: u64,
}

impl Ledger {
    pub fn book(&self) -> MutexGuard<'_, Book> {
        // A broken promise panics, and the jobs that are dropped then still come here.
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub async fn sleep(&self, time: Duration) {
        let until = self.book().now + time;
        poll_fn(|task| {
            let mut book = self.book();
            if book.now >= until {
                return Poll::Ready(());
            }
            book.alarms.push((until, task.waker().clone()));
            Poll::Pending
        })
        .await;
    }
}

impl Book {
    /// Plain handlers, and nothing else, run in the jobs that a driver gives a thread.
    pub fn check_thread(&mut self, what: &str, may_block: bool) {
        if self.may_block != may_block {
            self.complaint = Some(format!("{what} ran in a job whose may_block is {}", self.may_block));
        }
    }

    pub fn open(&mut self, who: usize, id: CallId, call: Option<Call>, time: Duration) {
        self.entries.push(Entry {
            who,
            id,
            call,
            deadline: self.now + time,
            runs: [0; 3],
            ran_as_task: false,
            outcome: None,
        });
    }

    pub fn mark_of(&self, who: usize, id: CallId) -> usize {
        let mark = self.entries.iter().position(|entry| (entry.who, entry.id) == (who, id));
        let mark = mark.expect("an event names a call that was never made");
        assert!(self.entries[mark].outcome.is_none(), "call {mark} has an event after its end");
        mark
    }

    pub fn finish(&mut self, who: usize, id: CallId, result: Result<Object, Error>) {
        let mark = self.mark_of(who, id);
        let entry = &mut self.entries[mark];
        assert!(self.now <= entry.deadline, "call {mark} finished after its deadline");
        let Some(call) = entry.call else { return entry.outcome = Some(result.map(drop)) };
        entry.outcome = Some(result.map(CallToolResult::from).and_then(|result| {
            if result.is_error() {
                return Err(
                    Error::new(mcp_proto::ErrorKind::Rpc, result.text()).with_delivery(Delivery::MaybeRan)
                );
            }
            assert_eq!(result.text(), mark.to_string(), "a call got another's reply");
            assert!(entry.runs[call.rounds] > 0, "call {mark} succeeded without running");
            Ok(())
        }));
    }

    /// The last word, once nothing can run any more.
    ///
    /// Where the revision changes during a call, the answers so far are lost and the tool asks again.
    pub fn audit(&self, may_ask_again: bool) -> Tally {
        assert_eq!(self.complaint, None);
        let mut tally = Tally::default();
        for (mark, Entry { call, runs, ran_as_task, outcome, .. }) in self.entries.iter().enumerate() {
            let outcome = outcome.as_ref().unwrap_or_else(|| panic!("call {mark} never finished"));
            let Some(call) = call else { continue };
            let most = runs.iter().copied().max().unwrap_or(0);
            let (allowed, worked) = (1 + usize::from(call.is_idempotent), runs[call.rounds]);
            let is_within = worked <= allowed && most <= allowed + usize::from(may_ask_again);
            assert!(is_within, "call {mark} ran too often: {runs:?}");
            tally.ran_twice_by_leave += u64::from(worked == 2);
            tally.answered_by_task += u64::from(*ran_as_task && outcome.is_ok());
            if let Err(error) = outcome {
                assert!(
                    most == 0 || error.delivery() == Delivery::MaybeRan,
                    "call {mark} ran, despite {error:?}"
                );
            }
            *match outcome.as_ref().map_err(Error::delivery) {
                Ok(()) if call.rounds == 0 => &mut tally.answered,
                Ok(()) => &mut tally.answered_after_input,
                Err(Delivery::NotSent) => &mut tally.not_sent,
                Err(Delivery::Refused) => &mut tally.refused,
                Err(_) => &mut tally.maybe_ran,
            } += 1;
        }
        tally
    }
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.answered += other.answered;
        self.answered_after_input += other.answered_after_input;
        self.answered_by_task += other.answered_by_task;
        self.not_sent += other.not_sent;
        self.refused += other.refused;
        self.maybe_ran += other.maybe_ran;
        self.ran_twice_by_leave += other.ran_twice_by_leave;
    }
}
