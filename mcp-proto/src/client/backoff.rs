use core::time::Duration;

/// The shortest pause before a reconnection, whatever the server asks for.
const FLOOR: Duration = Duration::from_millis(250);
const CEILING: Duration = Duration::from_secs(30);
/// A stream that lasted this long was no failure, even if nothing came on it.
pub(super) const HEALTHY_LIFETIME: Duration = Duration::from_secs(5);

/// Pauses that grow while attempts keep failing.
#[derive(Clone, Debug, Default)]
pub(super) struct Backoff {
    pub(super) failures: u32,
}

impl Backoff {
    /// The pause before the next attempt, and never less than the server `asked` for.
    pub(super) fn pause(&mut self, asked: Option<Duration>, jitter: &mut Jitter) -> Duration {
        let grown = FLOOR.saturating_mul(1 << self.failures.min(16)).min(CEILING);
        let spread = if self.failures == 0 { Duration::ZERO } else { grown / 512 * jitter.byte().into() };
        self.failures = self.failures.saturating_add(1);
        grown.max(asked.unwrap_or_default()).saturating_add(spread)
    }
}

/// A source of random bytes for pauses. It keeps clients that lost one server from all returning at once.
#[derive(Debug)]
pub(super) struct Jitter(pub(super) u64);

impl Jitter {
    fn byte(&mut self) -> u8 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        self.0.to_be_bytes()[0]
    }
}
