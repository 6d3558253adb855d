//! The options that every command takes.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use mcp_transport_blocking::Transport;
use mcp_transport_blocking::model::Version;

use crate::network;

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Options {
    /// Print the server's own JSON, and a failure as one JSON object on stderr
    #[arg(long, global = true)]
    pub json: bool,
    /// How long to wait for the result, connecting included [default: the entry's, or 60]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Read servers from this mcpServers file; its variables come from the environment
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The product that wrote the file, where that changes its meaning
    #[arg(long, global = true, requires = "config")]
    pub dialect: Option<Product>,
    /// Send this header to a URL; may be repeated
    #[arg(short = 'H', long = "header", global = true, value_name = "NAME: VALUE")]
    pub headers: Vec<String>,
    /// Set this variable for a command, or pass NAME on from here; may be repeated
    #[arg(short, long, global = true, value_name = "NAME[=VALUE]")]
    pub env: Vec<String>,
    /// auto, streamable-http, sse or stdio
    #[arg(long, global = true, default_value = "auto", value_parser = transport)]
    pub transport: TransportChoice,
    /// With HTTP+SSE, post to this URL or path instead of the one that the server announces
    #[arg(long, global = true, value_name = "URL")]
    pub message_url: Option<String>,
    /// Speak this revision only, such as 2025-11-25
    #[arg(long, global = true, value_name = "REVISION", value_parser = revision)]
    pub protocol: Option<Version>,
    #[command(flatten)]
    pub network: network::Flags,
    /// Show the wire exchange and the server's stderr, with secrets masked
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TransportChoice {
    Auto,
    Http(Transport),
    Stdio,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Product {
    /// Timeouts are in seconds; also for Roo Code
    Cline,
    /// Timeouts are in milliseconds, and $NAME is a variable
    Gemini,
    /// No programs, and no variables from the environment
    Ragflow,
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("give a number of seconds above zero, such as 30 or 0.5")
}

fn transport(text: &str) -> Result<TransportChoice, &'static str> {
    match &*text.to_ascii_lowercase() {
        "auto" => Ok(TransportChoice::Auto),
        "stdio" => Ok(TransportChoice::Stdio),
        http => {
            http.parse().map(TransportChoice::Http).map_err(|_| "use auto, streamable-http, sse or stdio")
        }
    }
}

fn revision(text: &str) -> Result<Version, String> {
    Some(Version::from(text))
        .filter(Version::is_known)
        .ok_or_else(|| format!("use one of {:?}", Version::KNOWN))
}
