//! An authorization server, and the gate that checks its tokens.

use mcp_proto::Json;
use mcp_proto::client::HttpRequest;
use mcp_proto::server::HttpResponse;

pub const ORIGIN: &str = "http://localhost";

const RESOURCE: &str = r#"{"resource":"http://localhost/mcp","authorization_servers":["http://localhost"]}"#;
const ISSUER: &str = r#"{"issuer":"http://localhost","token_endpoint":"http://localhost/token"}"#;

#[derive(Default)]
pub struct Authority {
    issued: usize,
    /// Tokens up to this serial number have expired.
    expired: usize,
}

impl Authority {
    pub fn expire_tokens(&mut self) {
        self.expired = self.issued;
    }

    /// Answers the request, unless it is for the server and has a good token.
    pub fn intercept(&mut self, who: usize, request: &HttpRequest) -> Option<HttpResponse> {
        let json = |text: &str| Some(HttpResponse::json(200, text.parse::<Json>().unwrap()));
        match request.url().target() {
            "/.well-known/oauth-protected-resource/mcp" | "/.well-known/oauth-protected-resource" => {
                json(RESOURCE)
            }
            "/.well-known/oauth-authorization-server" | "/.well-known/openid-configuration" => json(ISSUER),
            "/token" => {
                self.issued += 1;
                json(&format!(r#"{{"access_token":"token-{who}-{}","token_type":"Bearer"}}"#, self.issued))
            }
            _ => {
                let token = request.headers().get("authorization").unwrap_or_default();
                let serial =
                    token.strip_prefix(&format!("Bearer token-{who}-")).and_then(|it| it.parse().ok());
                let challenge = || {
                    HttpResponse::new(401).with_header("www-authenticate", r#"Bearer error="invalid_token""#)
                };
                serial.is_none_or(|serial: usize| serial <= self.expired).then(challenge)
            }
        }
    }
}
