//! A help desk for customers and staff, made of four routers.
//!
//! ```sh
//! HELPDESK_USERS=ann:customer:TOKEN,bob:staff:TOKEN2 cargo run -p mcp-transport-tokio --example helpdesk 127.0.0.1:8000
//! cargo test -p mcp-transport-tokio --example helpdesk
//! ```
//!
//! It serves MCP at `/mcp` to whoever has a bearer token, logs each call to stderr, and has its counts at `/metrics`.

mod admin;
mod articles;
mod guards;
mod store;
#[cfg(test)]
mod tests;
mod tickets;
mod users;

use std::sync::Arc;
use std::time::Duration;

use mcp_transport_tokio::server::{
    Counters, HttpResponse, LiveRouter, RateLimit, Router, Server, ServerOptions, Timeout,
};
use tracing_subscriber::fmt::format::FmtSpan;

use crate::store::Store;
use crate::users::Users;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_span_events(FmtSpan::CLOSE).init();
    let address = std::env::args().nth(1).ok_or("usage: helpdesk ADDRESS")?;
    let users = std::env::var("HELPDESK_USERS").map_err(|_| "set HELPDESK_USERS to NAME:ROLE:TOKEN,…")?;
    let listener = server(Users::parse(&users)?, Counters::new()).bind(address).await?;
    tracing::info!("serving {}", listener.url());
    tokio::signal::ctrl_c().await?;
    Ok(listener.shutdown(Duration::from_secs(10)).await?)
}

fn server(users: Users, counters: Counters) -> Server {
    let options = ServerOptions::new()
        .with_instructions("Search the articles first, and open a ticket if none helps.")
        .with_authentication(move |head| users.authenticate(head))
        .with_counters(counters.clone())
        .with_route("/metrics", move |_| metrics(&counters));
    Server::new("helpdesk", "1.0", router()).with_options(options)
}

fn router() -> Router {
    // Staff add canned replies while the server runs, and each becomes a tool.
    let replies = LiveRouter::new();
    Router::new()
        .with_state(Arc::new(Store::default()))
        .with_middleware(RateLimit::new(30, Duration::from_secs(600)))
        .with_middleware(Timeout::new(Duration::from_secs(10)))
        .with_middleware(guards::mask_card_numbers)
        .merge(articles::router())
        .mount("tickets", tickets::router())
        .mount("reply", Router::from(replies.clone()).with_middleware(guards::Requires("staff")))
        .mount("admin", admin::router(replies))
}

/// In the text format of Prometheus.
fn metrics(counters: &Counters) -> HttpResponse {
    let counts = counters.counts();
    let lines = [
        ("calls_total", counts.calls()),
        ("errors_total", counts.errors()),
        ("refusals_total", counts.refusals()),
        ("open_sessions", counts.open_sessions()),
        ("open_streams", counts.open_streams()),
    ];
    HttpResponse::text(200, lines.map(|(name, count)| format!("helpdesk_{name} {count}\n")).concat())
}
