//! Our public API, with its default checks on. It uses only what the first release has, so that it can measure that.

use bytes::Bytes;
use mcp_proto::codec::{Frame, sse};
use mcp_proto::model::{Content, Tool};
use mcp_transport_blocking as blocking;
use mcp_transport_tokio::server::{Notifier, Router, Server, Structured};
use mcp_transport_tokio::{Client, Command};

use super::{Caller, Setup, serve_in_axum};
use crate::work::{self, Ask, Echo, Query};

fn router(ask: Ask, is_plain: bool) -> Router {
    let router = Router::new().with_notifier(Notifier::new());
    match ask {
        Ask::Image => {
            router.tool("image", "Draw", async |(), _cx| Ok(Content::image(work::image(), "image/png")))
        }
        Ask::Search => {
            router.tool("search", "Search", async |query: Query, _cx| Ok(Structured(query.answer())))
        }
        Ask::List => work::tools().fold(router, |router, (name, description, schema)| {
            let tool = Tool::new(name).with_description(description).with_input_schema(schema);
            router.tool_with(tool, async |(), _cx| Ok(()))
        }),
        _ if is_plain => router.tool("echo", "Send the text back", |Echo { text }, _cx| Ok(text)),
        _ => router.tool("echo", "Send the text back", async |Echo { text }, _cx| Ok(text)),
    }
}

pub async fn serve(address: &str, setup: Setup) {
    let server = Server::new("echo", "1.0", router(setup.ask, setup.is_plain));
    if setup.is_in_axum {
        return serve_in_axum(
            address,
            axum::Router::new().nest_service("/mcp", server.into_service().unwrap()),
        )
        .await;
    }
    server.serve_http(address).await.unwrap();
}

pub fn serve_blocking(address: &str) {
    blocking::server::Server::new("echo", "1.0", router(Ask::Word, true)).serve_http(address).unwrap();
}

pub async fn serve_stdio() {
    Server::new("echo", "1.0", router(Ask::Word, false)).serve_stdio().await.unwrap();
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
    async fn call(&self, ask: Ask, number: usize) {
        match ask {
            Ask::Word | Ask::Prose(_) => {
                work::check_text(
                    ask,
                    number,
                    &self.call_tool("echo", Echo::word(number)).await.unwrap().text(),
                );
            }
            Ask::Image => match self.call_tool("image", ()).await.unwrap().content() {
                [Content::Image(image)] => work::check_image(image.data()),
                _ => panic!("the result is no picture"),
            },
            Ask::Search => {
                let result = self.call_tool("search", Query::new(number)).await.unwrap();
                work::check_hits(number, &result.structured_content().unwrap().decode().unwrap());
            }
            Ask::List => work::check_tools(self.list_tools().await.unwrap().iter().map(Tool::name)),
        }
    }
}

impl Caller for blocking::Client {
    async fn call(&self, ask: Ask, number: usize) {
        work::check_text(ask, number, &self.call_tool("echo", Echo::word(number)).unwrap().text());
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
