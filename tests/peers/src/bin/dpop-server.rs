//! A server that demands DPoP with nonces, for `tests/interop/logins/run`. It asks its issuer about each token (RFC 7662).
//!
//! Arguments: the issuer, which is on loopback, and the port.

use std::io::{Read, Write};
use std::net::TcpStream;

use mcp_transport_blocking::auth::Cause;
use mcp_transport_blocking::server::{
    Dpop, Principal, ProtectedResource, Rejection, Router, Server, ServerOptions,
};
use serde_json::Value;

fn introspect(issuer: &str, token: &str) -> Result<Value, Cause> {
    let (host, form) = (issuer.trim_start_matches("http://"), format!("token={token}"));
    let mut socket = TcpStream::connect(host)?;
    // The Basic credentials are notes:notes-secret.
    write!(
        socket,
        "POST /token/introspection HTTP/1.0\r\nhost: {host}\r\nauthorization: Basic bm90ZXM6bm90ZXMtc2VjcmV0\r\n\
         content-type: application/x-www-form-urlencoded\r\ncontent-length: {}\r\n\r\n{form}",
        form.len()
    )?;
    let mut response = String::new();
    socket.read_to_string(&mut response)?;
    Ok(serde_json::from_str(response.split_once("\r\n\r\n").ok_or("the response has no body")?.1)?)
}

fn main() -> Result<(), Cause> {
    let [_, issuer, port] =
        std::env::args().collect::<Vec<_>>().try_into().map_err(|_| "give the issuer and the port")?;
    let url = format!("http://127.0.0.1:{port}/mcp");
    let resource = ProtectedResource::new(&url, &issuer).with_scopes(["notes:read"]);
    let options = ServerOptions::new().with_oauth(
        resource.with_dpop(Dpop::required().with_nonces()),
        move |token, _| {
            let claims = introspect(&issuer, &token).map_err(Rejection::unavailable)?;
            if claims["active"] != true || claims["aud"] != *url {
                return Err(Rejection::invalid("the token is not active here"));
            }
            let text = |name: &str| claims[name].as_str().unwrap_or_default();
            let principal = Principal::new(text("sub")).with_scopes(text("scope").split(' '));
            Ok(claims["cnf"]["jkt"].as_str().into_iter().fold(principal, Principal::with_bound_key))
        },
    );
    let router = Router::new().tool("whoami", "Gives the caller's scopes", |(), cx| {
        let caller = cx.principal().ok_or("nobody is calling")?;
        Ok(["notes:read", "notes:write"]
            .into_iter()
            .filter(|it| caller.has_scope(it))
            .collect::<Vec<_>>()
            .join(" "))
    });
    Ok(Server::new("notes", "1", router).with_options(options).serve_http(format!("127.0.0.1:{port}"))?)
}
