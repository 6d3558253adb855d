//! The command line.

use clap::Parser;
use clap::error::{ContextKind, ErrorKind};

/// Offers RAGFlow's retrieval to MCP clients.
///
/// The variable named with a flag beats that flag. It is read from the environment, or else from the first
/// .env file in the program's folder or one above it.
#[derive(Parser)]
#[command(name = "ragflow-mcp-server", version, args_override_self = true)]
pub struct Flags {
    /// Where RAGFlow's REST API is, without /api/v1 [RAGFLOW_MCP_BASE_URL]
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:9380")]
    pub base_url: String,

    /// The address to listen at [RAGFLOW_MCP_HOST]
    #[arg(long, default_value = "127.0.0.1")]
    pub host: String,

    /// The port to listen at; 0 picks a free one [RAGFLOW_MCP_PORT]
    #[arg(long, default_value = "9382")]
    pub port: String,

    /// self-host uses --api-key for everyone; host uses each caller's own key [RAGFLOW_MCP_LAUNCH_MODE]
    #[arg(long, default_value = "self-host")]
    pub mode: String,

    /// The RAGFlow key of self-host mode [RAGFLOW_MCP_HOST_API_KEY]
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    pub api_key: Option<String>,

    /// Serve /sse and /messages/, as by default [RAGFLOW_MCP_TRANSPORT_SSE_ENABLED]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub transport_sse_enabled: Option<String>,

    /// Do not serve /sse and /messages/
    #[arg(long, overrides_with = "transport_sse_enabled")]
    pub no_transport_sse_enabled: bool,

    /// Serve /mcp, as by default [RAGFLOW_MCP_TRANSPORT_STREAMABLE_ENABLED]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub transport_streamable_http_enabled: Option<String>,

    /// Do not serve /mcp, unless /sse is off too
    #[arg(long, overrides_with = "transport_streamable_http_enabled")]
    pub no_transport_streamable_http_enabled: bool,

    /// Answer on /mcp with JSON, as by default [RAGFLOW_MCP_JSON_RESPONSE]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub json_response: Option<String>,

    /// Answer on /mcp with event streams
    #[arg(long, overrides_with = "json_response")]
    pub no_json_response: bool,

    /// Serve one client on standard input and output, in self-host mode, instead of HTTP
    #[arg(long)]
    pub stdio: bool,

    /// Serve this Host header besides loopback names; repeatable, * for any [RAGFLOW_MCP_ALLOWED_HOSTS]
    #[arg(long, value_name = "NAME")]
    pub allowed_host: Vec<String>,

    /// Serve web pages of this origin; repeatable, * for any [RAGFLOW_MCP_ALLOWED_ORIGINS]
    #[arg(long, value_name = "ORIGIN")]
    pub allowed_origin: Vec<String>,

    /// The path that a proxy puts before /messages/ [RAGFLOW_MCP_PUBLIC_PREFIX]
    #[arg(long, value_name = "PATH")]
    pub public_prefix: Option<String>,

    /// How long one request to RAGFlow may take [RAGFLOW_MCP_BACKEND_TIMEOUT]
    #[arg(long, value_name = "SECONDS", default_value = "60")]
    pub backend_timeout: String,

    /// How long one call may take in all; by default there is no limit [RAGFLOW_MCP_CALL_TIMEOUT]
    #[arg(long, value_name = "SECONDS")]
    pub call_timeout: Option<String>,

    /// How many tool calls a minute each key may make; by default any number [RAGFLOW_MCP_RATE_LIMIT]
    #[arg(long, value_name = "CALLS")]
    pub rate_limit: Option<String>,

    /// Log each call and session, without arguments or results [RAGFLOW_MCP_LOG_CALLS]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub log_calls: Option<String>,

    /// Serve counts for Prometheus at /metrics, with no key [RAGFLOW_MCP_METRICS]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub metrics: Option<String>,
}

impl Flags {
    /// Exits after printing the help, the version or a mistake in a flag.
    pub fn read() -> Result<Self, String> {
        Self::try_parse().map_err(|error| {
            let word = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
            // clap would quote the word, which may be a key that lost its flag.
            if error.kind() == ErrorKind::UnknownArgument && !word.starts_with('-') {
                return "an argument belongs to no flag; see --help".into();
            }
            error.exit()
        })
    }
}
