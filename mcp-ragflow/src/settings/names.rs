//! The names of our variables, and misspellings of them. A missed setting can let in callers who have no key.

pub const PREFIX: &str = "RAGFLOW_MCP_";
const MODE: &str = "RAGFLOW_MCP_LAUNCH_MODE";
const KNOWN: [&str; 17] = [
    "RAGFLOW_MCP_ALLOWED_HOSTS",
    "RAGFLOW_MCP_ALLOWED_ORIGINS",
    "RAGFLOW_MCP_BACKEND_TIMEOUT",
    "RAGFLOW_MCP_BASE_URL",
    "RAGFLOW_MCP_CALL_TIMEOUT",
    "RAGFLOW_MCP_HOST",
    "RAGFLOW_MCP_HOST_API_KEY",
    "RAGFLOW_MCP_JSON_RESPONSE",
    MODE,
    "RAGFLOW_MCP_LOG_CALLS",
    "RAGFLOW_MCP_METRICS",
    "RAGFLOW_MCP_PORT",
    "RAGFLOW_MCP_PUBLIC_PREFIX",
    "RAGFLOW_MCP_RATE_LIMIT",
    "RAGFLOW_MCP_REDIS_URL",
    "RAGFLOW_MCP_TRANSPORT_SSE_ENABLED",
    "RAGFLOW_MCP_TRANSPORT_STREAMABLE_ENABLED",
];

/// Fails for a name that was clearly meant to be one of ours. Any other with our prefix gets a warning, as clients
/// and Kubernetes set such variables too.
pub fn check(name: &str, value: &str) -> Result<(), String> {
    if KNOWN.contains(&name) {
        return Ok(());
    }
    let letters = letters_of(name);
    let asks_for_host_mode = letters.contains("RAGFLOW")
        && (letters.contains("MCP") || letters.contains("LAUNCH"))
        && value.trim().eq_ignore_ascii_case("host");
    let meant = KNOWN.into_iter().find(|known| letters_of(known) == letters);
    if let Some(meant) = meant.or(asks_for_host_mode.then_some(MODE)) {
        return Err(format!("{name:?} is no setting; did you mean {meant}?"));
    }
    if is_mentioned(name) {
        tracing::warn!("{name:?} is no setting of this program, and is ignored");
    }
    Ok(())
}

/// Whether our prefix is in the text, in any case and with any separators.
pub fn is_mentioned(text: &str) -> bool {
    letters_of(text).contains("RAGFLOWMCP")
}

/// A setting of ours that the text assigns to.
pub fn assigned_in(text: &str) -> Option<&'static str> {
    KNOWN.into_iter().find(|name| text.split(name).skip(1).any(|rest| rest.trim_start().starts_with('=')))
}

fn letters_of(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphabetic).map(|letter| letter.to_ascii_uppercase()).collect()
}
