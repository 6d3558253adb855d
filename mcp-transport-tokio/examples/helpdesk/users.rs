//! Who may call. A real help desk would check tokens of its login provider, as the example `jwt_server` does.

use std::collections::HashMap;

use mcp_transport_tokio::server::{Context, Failure, HttpResponse, Principal, RequestHead};

/// Each user by their token.
#[derive(Default)]
pub struct Users(HashMap<String, Principal>);

impl Users {
    /// Reads `NAME:ROLE:TOKEN`, with commas between users.
    pub fn parse(text: &str) -> Result<Self, String> {
        let user = |(index, entry): (usize, &str)| match entry.trim().splitn(3, ':').collect::<Vec<_>>()[..] {
            [name, role @ ("customer" | "staff"), token] if !token.is_empty() => {
                Ok((token.to_owned(), Principal::new(name).with_scopes([role])))
            }
            _ => Err(format!("user {} is not NAME:customer:TOKEN or NAME:staff:TOKEN", index + 1)),
        };
        text.split(',').enumerate().map(user).collect::<Result<_, _>>().map(Self)
    }

    pub fn authenticate(&self, head: &RequestHead) -> Result<Principal, HttpResponse> {
        let user = head.bearer_token().and_then(|token| self.0.get(token)).cloned();
        user.ok_or_else(|| HttpResponse::text(401, "Who are you?").with_header("www-authenticate", "Bearer"))
    }
}

pub fn caller(cx: &Context) -> Result<&Principal, Failure> {
    cx.principal().ok_or_else(|| Failure::refused("log in first"))
}

pub fn is_staff(cx: &Context) -> bool {
    cx.principal().is_some_and(|caller| caller.has_scope("staff"))
}
