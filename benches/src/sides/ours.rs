//! Our public API, with its default checks on.

use bytes::Bytes;
use mcp_proto::codec::{Frame, sse};
use mcp_transport_blocking as blocking;
use mcp_transport_tokio::server::{Notifier, Router, Server};
use mcp_transport_tokio::{Client, Command};

use super::{Caller, Echo};

fn router() -> Router {
    Router::new()
        .tool("echo", "Send the text back", async |Echo { text }, _cx| Ok(text))
        .with_notifier(Notifier::new())
}

pub async fn serve(address: &str) {
    Server::new("echo", "1.0", router()).serve_http(address).await.unwrap();
}

pub fn serve_blocking(address: &str) {
    let router = Router::new().tool("echo", "Send the text back", |Echo { text }, _cx| Ok(text));
    blocking::server::Server::new("echo", "1.0", router).serve_http(address).unwrap();
}

pub async fn serve_stdio() {
    Server::new("echo", "1.0", router()).serve_stdio().await.unwrap();
}

pub async fn connect(url: &str) -> Client {
    Client::connect(url).await.unwrap()
}

pub fn connect_blocking(url: &str) -> blocking::Client {
    blocking::Client::connect(url).unwrap()
}

pub async fn spawn(program: &str, argument: &str) -> Client {
    Client::connect(Command::new(program).arg(argument)).await.unwrap()
}

impl Caller for Client {
    async fn call(&self, echo: Echo, check: impl FnOnce(&str) + Send) {
        check(&self.call_tool("echo", echo).await.unwrap().text());
    }
}

impl Caller for blocking::Client {
    async fn call(&self, echo: Echo, check: impl FnOnce(&str) + Send) {
        check(&self.call_tool("echo", echo).unwrap().text());
    }
}

pub fn parse_events(pieces: &[Bytes]) -> usize {
    let (mut parser, mut size) = (sse::Parser::new(64 << 20), 0);
    for mut piece in pieces.iter().cloned() {
        while let Some(Frame::Whole(data)) = parser.next(&mut piece).map(sse::Event::into_data) {
            size += data.len();
        }
    }
    size
}
