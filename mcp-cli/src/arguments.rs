//! The command line: the subcommands and their arguments.

use std::env;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{bridge, formats, login, watch};
use crate::options::Options;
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
        formats: formats::Flags,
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
        flags: watch::Flags,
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
        flags: login::Flags,
    },
    /// Forget a server's tokens, and have them revoked
    Logout {
        /// A URL
        server: String,
    },
    /// Try every server of --config FILE at once, and show each one's state
    Servers,
    /// Offer a server, or all of --config FILE as one, over stdio or HTTP
    Bridge(bridge::Flags),
    /// Print the script that makes a shell complete mcpctl's commands and options
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
}
