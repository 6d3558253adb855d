//! Who may use a bridge that listens.

use std::net::{SocketAddr, ToSocketAddrs};
use std::{env, fs};

use mcp_transport_blocking::server::{HttpResponse, Principal, ServerOptions};
use subtle::ConstantTimeEq;

use super::Flags;
use crate::failure::Failure;

pub fn token(flags: &Flags) -> Result<Option<String>, Failure> {
    let (source, text) = match (&flags.listen_token_env, &flags.listen_token_file) {
        (Some(name), _) => (format!("the variable {name}"), env::var(name).map_err(|why| why.to_string())),
        (_, Some(path)) => {
            (format!("the file {}", path.display()), fs::read_to_string(path).map_err(|why| why.to_string()))
        }
        _ => return Ok(None),
    };
    let text = text.map_err(|why| Failure::Usage(format!("cannot read the token from {source}: {why}")))?;
    let token = text.trim_start_matches('\u{feff}').trim();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Failure::Usage(format!("{source} must hold the token alone, as one word of ASCII")));
    }
    Ok(Some(token.into()))
}

/// The name is resolved once, so that the addresses which are judged are those which are bound.
pub fn addresses(address: &str, flags: &Flags, has_token: bool) -> Result<Vec<SocketAddr>, Failure> {
    let wrong =
        |why| Failure::Usage(format!("cannot listen at {address:?}: {why}; write it as 127.0.0.1:8000"));
    let addresses: Vec<_> = address.to_socket_addrs().map_err(wrong)?.collect();
    if has_token || flags.no_listen_token || addresses.iter().all(|it| it.ip().to_canonical().is_loopback()) {
        return Ok(addresses);
    }
    Err(Failure::Usage(format!(
        "other machines can reach {address}, so give a bearer token with --listen-token-env NAME or --listen-token-file FILE, or \
         say --no-listen-token"
    )))
}

pub fn restrict(options: ServerOptions, flags: &Flags, token: Option<String>) -> ServerOptions {
    let options = flags.allowed_hosts.iter().fold(options, ServerOptions::with_allowed_host);
    let Some(token) = token else { return options };
    options.with_authentication(move |head| match head.bearer_token() {
        Some(given) if given.as_bytes().ct_eq(token.as_bytes()).into() => {
            Ok(Principal::new("holder of the token"))
        }
        _ => Err(HttpResponse::text(401, "This bridge needs its bearer token.")
            .with_header("www-authenticate", "Bearer")),
    })
}
