//! Why a model stopped. Compatible endpoints each have words of their own for it.

/// Parts of the words for an early end, such as `model_length`, `abort` and `insufficient_system_resource`.
const EARLY: [&str; 22] = [
    "abort",
    "block",
    "cancel",
    "context",
    "error",
    "fail",
    "filter",
    "guardrail",
    "incomplete",
    "insufficient",
    "interrupt",
    "length",
    "limit",
    "malformed",
    "max_",
    "prohibited",
    "recitation",
    "refus",
    "repetition",
    "safety",
    "sensitive",
    "timeout",
];
/// How the words for a normal end begin, such as `stop_sequence`, `tool_calls` and `eos_token`.
const NORMAL: [&str; 7] = ["stop", "tool_", "function_call", "eos", "end", "complete", "finish"];

/// From the best to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ending {
    #[default]
    Normal,
    /// The text counts as complete, but a call whose arguments are no JSON counts as cut short.
    Unknown,
    Early,
}

impl Ending {
    pub(super) fn of(finish_reason: &str) -> Self {
        let reason = finish_reason.to_ascii_lowercase();
        if EARLY.iter().any(|part| reason.contains(part)) {
            Self::Early
        } else if NORMAL.iter().any(|start| reason.starts_with(start)) {
            Self::Normal
        } else {
            Self::Unknown
        }
    }
}
