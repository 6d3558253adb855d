//! How the program ends when something goes wrong.

use std::io;
use std::process::ExitCode;

use mcp_transport_blocking::{Delivery, Error, ErrorCode, ErrorKind, Remedy};

use crate::{network, output, signals};

pub enum Failure {
    /// The command line is wrong.
    Usage(String),
    /// A setting is wrong, or the server could not be reached or said no.
    Call(Error),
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
        let effect = if error.delivery() == Delivery::MaybeRan { "may have run" } else { "did not run" };
        Self::Other(format!("interrupted; the tool {tool} {effect}"))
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

    pub fn report(self, network: &network::Flags) -> ExitCode {
        let (status, message) = match self {
            Self::Output(error) => (1, format!("cannot write the output: {error}")),
            Self::Usage(message) => (2, message),
            Self::Other(message) => (1, message),
            Self::Call(error) if is_interruption(&error) => (1, "interrupted".into()),
            Self::Call(error) => {
                if let Some(hint) = hint_by_remedy(&error, network).or_else(|| hint_by_kind(&error)) {
                    output::note(&format!("hint: {hint}"));
                }
                (if error.kind() == ErrorKind::Invalid { 2 } else { 1 }, error.to_string())
            }
        };
        output::note(&format!("error: {message}"));
        ExitCode::from(status)
    }
}

fn is_interruption(error: &Error) -> bool {
    error.kind() == ErrorKind::Closed && signals::is_interrupted()
}

fn hint_by_remedy(error: &Error, network: &network::Flags) -> Option<&'static str> {
    Some(match error.remedy()? {
        Remedy::MessageUrl => "say where the server takes messages with --message-url URL",
        Remedy::Transport => "leave --transport out, or try --transport streamable-http",
        Remedy::Login => "log in with `mcpctl login SERVER`",
        Remedy::ClientId => "register a client with the provider, and give `mcpctl login` its --client-id ID",
        Remedy::ClientSecret => "check the --client-id, and put its secret into MCPCTL_CLIENT_SECRET",
        Remedy::Issuer => {
            "if you trust that authorization server, name it with `mcpctl login SERVER --issuer URL`"
        }
        Remedy::AssumePkce => {
            "if the provider supports PKCE with S256, use `mcpctl login SERVER --assume-pkce`"
        }
        Remedy::NoResource => "leave that parameter out with `mcpctl login SERVER --no-resource`",
        Remedy::Resource => {
            "if that resource is this server, give `mcpctl login` --resource URI, or --no-resource for an api:// one"
        }
        Remedy::DeviceFlow => "log in with a code: `mcpctl login SERVER --device`",
        Remedy::RedirectUri => {
            "give one that the provider accepts with `mcpctl login SERVER --redirect-uri URI`"
        }
        Remedy::Scopes => {
            "ask for other scopes with `mcpctl login SERVER --scope SCOPE`, or with --no-offline-access"
        }
        other => return network.hint(other),
    })
}

fn hint_by_kind(error: &Error) -> Option<&'static str> {
    Some(match error.kind() {
        ErrorKind::Dns | ErrorKind::Connect => "check the URL, and that the server is running",
        ErrorKind::Spawn => {
            "SERVER is a URL with http:// or https://, or a program on the PATH; set variables with --env"
        }
        ErrorKind::Timeout if is_caused_by_protocol(error) => return None,
        ErrorKind::Timeout => "allow more time with --timeout SECONDS",
        ErrorKind::Unauthorized if error.status() == Some(403) => {
            "if the login lacks a permission, `mcpctl login SERVER --scope SCOPE` asks for one"
        }
        ErrorKind::Unauthorized => {
            "log in with `mcpctl login SERVER`, or pass credentials with -H 'Authorization: Bearer TOKEN'"
        }
        ErrorKind::Disconnected if error.delivery() == Delivery::MaybeRan => {
            "the request may have run; -v shows the exchange"
        }
        ErrorKind::Http if error.status() == Some(404) => "check the URL's path, which is often /mcp or /sse",
        ErrorKind::Rpc if error.rpc()?.code() == ErrorCode::METHOD_NOT_FOUND => {
            "`mcpctl info SERVER` shows what the server offers"
        }
        _ => return None,
    })
}

/// More time does not help with a server that speaks wrongly, and the message says how it does.
fn is_caused_by_protocol(error: &Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<Error>());
    cause.is_some_and(|cause| cause.kind() == ErrorKind::Protocol)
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
