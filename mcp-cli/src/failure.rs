//! How the program ends when something goes wrong.

use std::process::ExitCode;
use std::{fmt, io};

use mcp_transport_blocking::{Delivery, Error, ErrorCode, ErrorKind, Json, Object, Remedy};

use crate::{network, output, signals};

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

    /// Prints it on stderr: in words, or as one line of JSON.
    pub fn report(self, network: Option<&network::Flags>, json: bool) -> ExitCode {
        let hint = self.hint(network);
        let is_usage = match &self {
            Self::Call(error) => error.kind() == ErrorKind::Invalid,
            other => matches!(other, Self::Usage(_)),
        };
        if json {
            let object = hint.into_iter().fold(self.to_json(), |object, hint| object.with("hint", hint));
            // In JSON, a line break can only be space between values.
            output::note(&Json::from(object).as_text().replace(['\r', '\n'], ""));
        } else {
            hint.into_iter().for_each(|hint| output::note(&format!("hint: {hint}")));
            output::note(&format!("error: {self}"));
        }
        ExitCode::from(if is_usage { 2 } else { 1 })
    }

    fn hint(&self, network: Option<&network::Flags>) -> Option<&'static str> {
        match self {
            Self::Call(error) => hint_by_remedy(error, network?).or_else(|| hint_by_kind(error)),
            Self::NoForms(_) => Some(
                "if the server wants a form filled in, use a terminal, or pass --answer NAME=VALUE or --answer accept",
            ),
            _ => None,
        }
    }

    fn to_json(&self) -> Object {
        let (kind, delivery) = match self {
            Self::NoForms(cause) => return cause.to_json(),
            Self::Usage(_) => ("usage".into(), Delivery::NotSent),
            Self::Call(error) if is_interruption(error) => ("interrupted".into(), error.delivery()),
            Self::Call(error) => (snake_case(error.kind()), error.delivery()),
            Self::Interrupted { delivery, .. } => ("interrupted".into(), *delivery),
            Self::Tool { .. } => ("tool".into(), Delivery::MaybeRan),
            Self::Form(_) => ("form".into(), Delivery::MaybeRan),
            Self::Check(_) => ("check".into(), Delivery::NotSent),
            Self::Output(_) => ("output".into(), Delivery::MaybeRan),
            Self::Other(_) => ("other".into(), Delivery::MaybeRan),
        };
        let mut object = Object::new()
            .with("kind", kind)
            .with("delivery", snake_case(delivery))
            .with("message", self.to_string());
        if let Self::Call(error) = self {
            error.status().into_iter().for_each(|status| object.insert("status", u32::from(status)));
            if let Some(rpc) = error.rpc() {
                object.insert("code", rpc.code().get());
                rpc.data().into_iter().for_each(|data| object.insert("data", data.clone()));
            }
        }
        object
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

/// `MaybeRan` becomes `maybe_ran`.
fn snake_case(variant: impl fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars() {
        name.extend((letter.is_ascii_uppercase() && !name.is_empty()).then_some('_'));
        name.push(letter.to_ascii_lowercase());
    }
    name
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
        Remedy::Dpop => "ask for a token that is bound to a key: `mcpctl login SERVER --dpop`",
        Remedy::Identity => {
            "check that the entry's identityFile holds a current token, and that the provider trusts it"
        }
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
        ErrorKind::Verification => "`mcpctl skills SERVER SKILL` shows the files that the skill lists now",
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
