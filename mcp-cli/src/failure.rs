//! Why a command failed.

use std::{fmt, io};

use mcp_transport_blocking::{Delivery, Error, ErrorKind, Remedy};

use crate::signals;

pub enum Failure {
    /// The command line is wrong.
    Usage(String),
    /// A setting is wrong, or the server could not be reached or said no.
    Call(Error),
    /// The tool ran and failed. What it said is on stdout.
    Tool {
        name: String,
        mentions_forms: bool,
    },
    /// A signal came during the call of this tool.
    Interrupted {
        tool: String,
        delivery: Delivery,
    },
    /// The server's form could not be answered.
    Form(String),
    /// The server wanted to ask, and nobody could have answered.
    NoForms(Box<Failure>),
    /// `check` found errors.
    Check(String),
    /// Anything else, in words.
    Other(String),
    Output(io::Error),
}

impl Failure {
    /// For a failed tool call, where it matters whether an interruption came too late to stop it.
    pub fn of_tool(tool: &str, error: Error) -> Self {
        if !is_interruption(&error) {
            return error.into();
        }
        Self::Interrupted { tool: tool.into(), delivery: error.delivery() }
    }

    /// For a command that did not offer the server forms.
    pub fn without_forms(self) -> Self {
        let is_the_cause = match &self {
            Self::Tool { mentions_forms, .. } => *mentions_forms,
            Self::Call(error) if matches!(error.kind(), ErrorKind::Rpc | ErrorKind::Unsupported) => {
                mentions_forms(&format!("{error} {:?}", error.rpc().and_then(|rpc| rpc.data())))
            }
            _ => false,
        };
        if is_the_cause { Self::NoForms(Box::new(self)) } else { self }
    }

    /// For a failed `login`, where the usual hint to log in would lead in a circle.
    pub fn of_login(error: Error) -> Self {
        match (error.kind(), error.remedy()) {
            (ErrorKind::Unauthorized, None | Some(Remedy::Login)) if error.status() != Some(403) => {
                Self::Other(error.to_string())
            }
            _ => error.into(),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usage(words) | Self::Form(words) | Self::Check(words) | Self::Other(words) => {
                f.write_str(words)
            }
            Self::Call(error) if is_interruption(error) => f.write_str("interrupted"),
            Self::Call(error) => write!(f, "{error}"),
            Self::Tool { name, .. } => write!(f, "the tool {name} failed"),
            Self::Interrupted { tool, delivery } => {
                let effect = if *delivery == Delivery::MaybeRan { "may have run" } else { "did not run" };
                write!(f, "interrupted; the tool {tool} {effect}")
            }
            Self::NoForms(cause) => write!(f, "{cause}"),
            Self::Output(error) => write!(f, "cannot write the output: {error}"),
        }
    }
}

/// With sessions, no error code says that a client lacks a capability, so only the server's words can tell.
pub fn mentions_forms(words: &str) -> bool {
    words.contains("elicit") || words.contains("Elicit")
}

/// Whether the call failed because a signal closed the client.
pub fn is_interruption(error: &Error) -> bool {
    error.kind() == ErrorKind::Closed && signals::is_interrupted()
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Call(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}
