//! The command line.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use mcp_transport_blocking::Transport;
use mcp_transport_blocking::model::Version;

use crate::{save, separator, session};

const EXAMPLES: &str = r#"SERVER is a URL, or a command line in quotes that is split into words without a shell.
With --config FILE it may be the name of an entry. In its place, a command may follow -- at the end.

Examples:
  mcpctl demo
  mcpctl tools http://127.0.0.1:9382/mcp
  mcpctl tools --openai -- npx -y @modelcontextprotocol/server-everything
  mcpctl call https://example.com/mcp search query=rust limit=5 -H 'Authorization: Bearer TOKEN'
  mcpctl check -- python server.py
  mcpctl login https://example.com/mcp
  mcpctl servers --config .vscode/mcp.json
  source <(mcpctl completions bash)

Exit status: 0 for success, 1 for a failed call, a tool's error or errors that check found, 2 for wrong usage."#;

/// Lists and calls the tools, resources and prompts of MCP servers.
#[derive(Parser)]
#[command(name = "mcpctl", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub action: Action,
    #[command(flatten)]
    pub options: Options,
}

impl Arguments {
    /// Reads this process's command line.
    pub fn read() -> Result<Self, clap::Error> {
        Self::from_arg_matches(&separator::parse(Self::command(), &env::args_os().collect::<Vec<_>>())?)
    }

    /// Whether a command line that could not be read asks for JSON.
    pub fn mention_json() -> bool {
        env::args_os().take_while(|word| word != "--").any(|word| word == "--json")
    }

    pub fn completions(shell: clap_complete::Shell) -> String {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Self::command(), "mcpctl", &mut script);
        String::from_utf8_lossy(&script).into_owned()
    }
}

#[derive(Subcommand)]
pub enum Action {
    /// Start a small built-in server and try it out; needs nothing installed
    Demo {
        /// Keep the server up at this address instead, such as 127.0.0.1:8000
        #[arg(long, value_name = "ADDRESS")]
        serve: Option<String>,
    },
    /// Show a server's name, revision, capabilities and instructions
    Info {
        /// A URL or a command line; or leave it out, and end with -- COMMAND
        server: String,
    },
    /// Time connecting, and then some pings
    Ping {
        /// A URL or a command line; or leave it out, and end with -- COMMAND
        server: String,
        /// How many pings to send
        #[arg(long, value_name = "N", default_value_t = 3)]
        count: u16,
    },
    /// List the tools, or show one with its arguments
    Tools {
        /// A URL or a command line; or leave it out, and end with -- COMMAND
        server: String,
        /// The tool to show
        tool: Option<String>,
        #[command(flatten)]
        formats: crate::formats::Flags,
    },
    /// Call a tool and print its text
    Call {
        /// A URL or a command line; or leave it out, and end with -- COMMAND
        server: String,
        /// The tool's name
        tool: String,
        /// name=value, typed by the tool's schema; name:=JSON; a JSON object; or - to read one from stdin
        #[arg(value_name = "ARGUMENT")]
        arguments: Vec<String>,
        #[command(flatten)]
        session: session::Flags,
        #[command(flatten)]
        save: save::Flags,
    },
    /// List the resources and their templates, or read one
    Resources {
        /// A URL or a command line; or leave it out, and end with -- COMMAND
        server: String,
        /// The resource to read
        uri: Option<String>,
        #[command(flatten)]
        session: session::Flags,
        #[command(flatten)]
        save: save::Flags,
    },
    /// List the prompts, or fill one in
    Prompts {
        /// A URL or a command line; or leave it out, and end with -- COMMAND
        server: String,
        /// The prompt to fill in
        name: Option<String>,
        /// name=value, a JSON object, or - to read one from stdin
        #[arg(value_name = "ARGUMENT")]
        arguments: Vec<String>,
        #[command(flatten)]
        session: session::Flags,
        #[command(flatten)]
        save: save::Flags,
    },
    /// List the skills, show one with its files, or read and verify a file
    Skills {
        /// A URL or a command line; or leave it out, and end with -- COMMAND
        server: String,
        /// The skill's name, or the URI of its SKILL.md
        skill: Option<String>,
        /// The file to read, such as SKILL.md
        file: Option<String>,
        #[command(flatten)]
        save: save::Flags,
    },
    /// Send any method, and print the result as JSON
    Request {
        /// A URL or a command line; or leave it out, and end with -- COMMAND
        server: String,
        /// Such as completion/complete; one that begins with notifications/ gets no answer
        method: String,
        /// name=value, which is JSON if it can be; a JSON object; or - to read one from stdin
        #[arg(value_name = "PARAMETER")]
        params: Vec<String>,
        #[command(flatten)]
        session: session::Flags,
    },
    /// Print the server's notifications as they come
    Watch {
        /// A URL or a command line; or leave it out, and end with -- COMMAND
        server: String,
        #[command(flatten)]
        flags: crate::commands::watch::Flags,
    },
    /// Say what will break for a server's users; calls no tool
    Check {
        /// A URL or a command line; or leave it out, and end with -- COMMAND
        server: String,
    },
    /// Log in with a browser, and keep the token for later commands
    Login {
        /// A URL
        server: String,
        #[command(flatten)]
        flags: crate::login::Flags,
    },
    /// Forget a server's tokens, and have them revoked
    Logout {
        /// A URL
        server: String,
    },
    /// Try every server of --config FILE at once, and show each one's state
    Servers,
    /// Offer a server, or all of --config FILE as one, over stdio or HTTP
    Bridge(crate::bridge::Flags),
    /// Print the script that makes a shell complete mcpctl's commands and options
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
}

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
    pub dialect: Option<crate::config::Product>,
    /// Send this header to a URL; may be repeated
    #[arg(short = 'H', long = "header", global = true, value_name = "NAME: VALUE")]
    pub headers: Vec<String>,
    /// Set this variable for a command, or pass NAME on from here; may be repeated
    #[arg(short, long, global = true, value_name = "NAME[=VALUE]")]
    pub env: Vec<String>,
    /// auto, streamable-http, sse or stdio
    #[arg(long, global = true, default_value = "auto", value_parser = route)]
    pub transport: Route,
    /// With HTTP+SSE, post to this URL or path instead of the one that the server announces
    #[arg(long, global = true, value_name = "URL")]
    pub message_url: Option<String>,
    /// Speak this revision only, such as 2025-11-25
    #[arg(long, global = true, value_name = "REVISION", value_parser = revision)]
    pub protocol: Option<Version>,
    #[command(flatten)]
    pub network: crate::network::Flags,
    /// Show the wire exchange and the server's stderr, with secrets masked
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Auto,
    Http(Transport),
    Stdio,
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("give a number of seconds above zero, such as 30 or 0.5")
}

fn route(text: &str) -> Result<Route, &'static str> {
    match &*text.to_ascii_lowercase() {
        "auto" => Ok(Route::Auto),
        "stdio" => Ok(Route::Stdio),
        http => http.parse().map(Route::Http).map_err(|_| "use auto, streamable-http, sse or stdio"),
    }
}

fn revision(text: &str) -> Result<Version, String> {
    Some(Version::from(text))
        .filter(Version::is_known)
        .ok_or_else(|| format!("use one of {:?}", Version::KNOWN))
}
