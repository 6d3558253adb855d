//! The log of what is sent and received, with secrets masked.

/// Logs a line for an engine. The arguments are evaluated only if someone listens.
///
/// Where tracing is deferred, even a line that nobody wants must not ask the subscriber.
macro_rules! trace_wire {
    ($engine:expr, $($argument:tt)+) => {
        if $engine.wire_log.is_some() {
            let line = alloc::format!($($argument)+);
            $engine.wire_log.get_or_insert_default().push_back(line);
        } else {
            #[cfg(all(feature = "tracing", target_has_atomic = "ptr"))]
            if $engine.watch.reports.is_none() {
                tracing::trace!(target: "mcp::wire", $($argument)+);
            }
        }
    };
}
pub(super) use trace_wire;
