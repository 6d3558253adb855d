use alloc::string::String;
use core::fmt;

pub(crate) const TRACEPARENT: &str = "traceparent";
const TRACESTATE: &str = "tracestate";
const BAGGAGE: &str = "baggage";

/// The sizes that a carrier should pass on are 512 and 8,192 bytes (W3C Trace Context, "tracestate Limits", and
/// W3C Baggage, "Limits").
const TRACESTATE_LIMIT: usize = 2048;
const BAGGAGE_LIMIT: usize = 8192;
const TRACEPARENT_LIMIT: usize = 256;

/// W3C's `traceparent`, `tracestate` and `baggage`, as they travel in `_meta` and in HTTP headers.
///
/// It is collected from pairs of name and value. Other names are ignored, and so are values that are malformed
/// or too long.
///
/// ```
/// # use mcp_proto::watch::TraceContext;
/// let traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
/// let context = TraceContext::from_iter([("traceparent", traceparent), ("baggage", "a\nb")]);
/// assert_eq!(context.trace_id(), Some("4bf92f3577b34da6a3ce929d0e0e4736"));
/// assert_eq!(Vec::from_iter(context.iter()), [("traceparent", traceparent)]);
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct TraceContext {
    traceparent: Option<String>,
    tracestate: Option<String>,
    baggage: Option<String>,
}

impl TraceContext {
    /// The trace, as 32 hexadecimal digits.
    pub fn trace_id(&self) -> Option<&str> {
        self.traceparent.as_ref()?.split('-').nth(1)
    }

    /// The sender's span, as 16 hexadecimal digits.
    pub fn span_id(&self) -> Option<&str> {
        self.traceparent.as_ref()?.split('-').nth(2)
    }

    /// The names and values.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [(TRACEPARENT, &self.traceparent), (TRACESTATE, &self.tracestate), (BAGGAGE, &self.baggage)]
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.as_deref()?)))
    }

    /// Whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }
}

impl<N: AsRef<str>, V: AsRef<str>> FromIterator<(N, V)> for TraceContext {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut context = Self::default();
        for (name, value) in pairs {
            let (slot, limit) = match name.as_ref() {
                TRACEPARENT => (&mut context.traceparent, TRACEPARENT_LIMIT),
                TRACESTATE => (&mut context.tracestate, TRACESTATE_LIMIT),
                BAGGAGE => (&mut context.baggage, BAGGAGE_LIMIT),
                _ => continue,
            };
            append(slot, value.as_ref().trim_matches([' ', '\t']), limit);
        }
        context.traceparent.take_if(|value| !is_traceparent(value));
        // W3C Trace Context, "No traceparent Received".
        context.tracestate.take_if(|_| context.traceparent.is_none());
        context
    }
}

/// A header that is repeated is one list (RFC 9110, 5.3), which makes a second `traceparent` spoil the first.
fn append(slot: &mut Option<String>, value: &str, limit: usize) {
    let length = slot.as_ref().map_or(0, |held| held.len() + 1) + value.len();
    if value.is_empty() || length > limit || !value.bytes().all(|byte| matches!(byte, b'\t' | b' '..=b'~')) {
        return;
    }
    match slot {
        Some(held) => held.extend([",", value]),
        None => *slot = Some(value.into()),
    }
}

/// W3C Trace Context, "traceparent Header Field Values". A later version may have more parts.
fn is_traceparent(value: &str) -> bool {
    let mut parts = value.split('-');
    let mut hex = |digits| {
        let is_hex = |part: &&str| part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        parts.next().filter(|part| part.len() == digits).filter(is_hex)
    };
    let (Some(version), Some(trace), Some(span), Some(_flags)) = (hex(2), hex(32), hex(16), hex(2)) else {
        return false;
    };
    let is_zero = |id: &str| id.bytes().all(|digit| digit == b'0');
    version != "ff" && !is_zero(trace) && !is_zero(span) && (version != "00" || parts.next().is_none())
}

/// Baggage is the application's data, and may be secret.
impl fmt::Debug for TraceContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TraceContext").field(TRACEPARENT, &self.traceparent).finish_non_exhaustive()
    }
}
