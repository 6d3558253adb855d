/// What a client or a server has done since it was made, and what it has open now.
///
/// Totals only grow, so they suit a metric's counters. The others suit gauges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub(crate) calls: u64,
    pub(crate) errors: u64,
    pub(crate) refusals: u64,
    pub(crate) retries: u64,
    pub(crate) sessions: u64,
    pub(crate) open_calls: u64,
    pub(crate) open_sessions: u64,
    pub(crate) open_streams: u64,
}

impl Counts {
    /// The total of calls: those that the application made, or the requests that reached one of the server's
    /// sessions or its router.
    pub fn calls(&self) -> u64 {
        self.calls
    }

    /// The total of those calls that ended with an error or a tool's error. A cancellation is none.
    pub fn errors(&self) -> u64 {
        self.errors
    }

    /// The total of requests that were turned away without running, by either side.
    pub fn refusals(&self) -> u64 {
        self.refusals
    }

    /// The total of a client's retries and reconnections. A server has none.
    pub fn retries(&self) -> u64 {
        self.retries
    }

    /// The total of sessions. Each byte stream is one, and stateless HTTP has none.
    pub fn sessions(&self) -> u64 {
        self.sessions
    }

    /// The calls in flight.
    pub fn open_calls(&self) -> u64 {
        self.open_calls
    }

    /// The sessions that have not ended.
    pub fn open_sessions(&self) -> u64 {
        self.open_sessions
    }

    /// The HTTP responses that are streaming events.
    pub fn open_streams(&self) -> u64 {
        self.open_streams
    }
}
