//! What the user can do about a failure.

use mcp_transport_blocking::{Delivery, Error, ErrorCode, ErrorKind, Remedy};

use crate::failure::Failure;
use crate::network;

/// `network` is `None` if the command line could not be read.
pub fn hint(failure: &Failure, network: Option<&network::Flags>) -> Option<&'static str> {
    match failure {
        Failure::Call(error) => hint_by_remedy(error, network?).or_else(|| hint_by_kind(error)),
        Failure::NoForms(_) => Some(
            "if the server wants a form filled in, use a terminal, or pass --answer NAME=VALUE or --answer accept",
        ),
        _ => None,
    }
}

fn hint_by_remedy(error: &Error, network: &network::Flags) -> Option<&'static str> {
    Some(match error.remedy()? {
        Remedy::MessageUrl => "say where the server takes messages with --message-url URL",
        Remedy::Transport => "leave --transport out, or try --transport streamable-http",
        // The server may want a key of its own, and no login.
        Remedy::Login if error.status() == Some(401) => return None,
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
