use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use core::fmt;
use core::time::Duration;

use sha2::{Digest, Sha256};

use super::{Middleware, Next};
use crate::Instant;
use crate::model::names::method;
use crate::server::sync::Mutex;
use crate::server::{AnyReply, Context, Failure};

/// How many principals have an allowance of their own at one time. Any more share that of anonymous callers.
const MAX_PRINCIPALS: usize = 1 << 16;
/// How often the principals whose allowance is full again are forgotten.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// The hash of a principal's id, which may be a key and of any length.
type Key = Option<[u8; 32]>;

/// Limits how often each [`Principal`](crate::server::Principal) may call. Callers without one share one allowance.
///
/// A caller may spend its whole allowance at once, and gets it back evenly over the period. Past it, requests fail
/// with [`Failure::rate_limited`], and cost nothing. Each process counts for itself.
#[must_use]
pub struct RateLimit {
    allowance: u32,
    period: Duration,
    cost: Box<dyn Fn(&Context) -> u32 + Send + Sync>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// When each caller's allowance is full again.
    full_at: BTreeMap<Key, Instant>,
    next_sweep: Instant,
}

impl RateLimit {
    /// Allows each caller `allowance` requests a `period`.
    ///
    /// Calling a tool, getting a prompt and reading a resource count, and so does each further round of input.
    /// Lists, completion, pings and the polling of a task do not.
    pub fn new(allowance: u32, period: Duration) -> Self {
        let cost = |cx: &Context| {
            matches!(cx.request().method(), method::CALL_TOOL | method::GET_PROMPT | method::READ_RESOURCE)
                .into()
        };
        Self { allowance, period, cost: Box::new(cost), table: Mutex::default() }
    }

    /// Says how much of the allowance each request takes. One that costs more than all of it is always refused.
    pub fn with_cost(self, cost: impl Fn(&Context) -> u32 + Send + Sync + 'static) -> Self {
        Self { cost: Box::new(cost), ..self }
    }

    fn spend(&self, key: Key, cost: u32, now: Instant) -> Result<(), Failure> {
        if cost > self.allowance {
            return Err(Failure::refused("the request costs more than the rate limit ever allows"));
        }
        let price = (self.period / self.allowance).saturating_mul(cost);
        self.table.with(|table| {
            if now >= table.next_sweep {
                table.full_at.retain(|_, full_at| *full_at > now);
                table.next_sweep = now + SWEEP_INTERVAL;
            }
            let has_room = table.full_at.len() < MAX_PRINCIPALS || table.full_at.contains_key(&key);
            let full_at = table.full_at.entry(key.filter(|_| has_room)).or_insert(now);
            let owed = (*full_at - now).saturating_add(price);
            if owed > self.period {
                return Err(Failure::rate_limited(owed - self.period));
            }
            *full_at = now + owed;
            Ok(())
        })
    }
}

impl Middleware for RateLimit {
    async fn handle(&self, cx: Context, next: Next) -> Result<AnyReply, Failure> {
        // A task was paid for by the call that began it.
        let cost = if cx.run.is_task() { 0 } else { (self.cost)(&cx) };
        if cost > 0 {
            let key = cx.principal().map(|principal| Sha256::digest(principal.id()).into());
            self.spend(key, cost, cx.received_at())?;
        }
        next.run(cx).await
    }
}

impl fmt::Debug for RateLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("RateLimit");
        fields.field("allowance", &self.allowance).field("period", &self.period).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_bounded_and_empties() {
        let limit = RateLimit::new(1, Duration::from_secs(60));
        let key = |number: usize| Some(Sha256::digest(number.to_le_bytes()).into());
        let passed = (0..MAX_PRINCIPALS + 10).filter(|&it| limit.spend(key(it), 1, Instant::ZERO).is_ok());
        assert_eq!(passed.count(), MAX_PRINCIPALS + 1);
        assert!(limit.spend(key(0), 1, Instant::ZERO + Duration::from_secs(60)).is_ok());
        assert_eq!(limit.table.with(|table| table.full_at.len()), 1);
    }
}
