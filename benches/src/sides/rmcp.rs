//! rmcp, tuned: bare hyper with `TCP_NODELAY`, JSON replies, a router built once and a pooled client.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rmcp::handler::server::router::tool::{ToolRoute, ToolRouter};
use rmcp::handler::server::wrapper::{Json, Parameters};
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ContentBlock, ProtocolVersion, ServerCapabilities, ServerConfig,
    SubscriptionFilter, Tool, object,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{
    StreamableHttpClientTransport, StreamableHttpServerConfig, StreamableHttpService, TokioChildProcess,
};
use rmcp::{RoleClient, ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use serde_json::json;
use tokio::net::TcpListener;

use super::{Caller, Setup, serve_in_axum};
use crate::work::{self, Ask, Echo, Hits, Query};

type Client = RunningService<RoleClient, ()>;

#[derive(Clone)]
struct Handler {
    router: Arc<ToolRouter<Self>>,
}

#[tool_router]
impl Handler {
    fn new(ask: Ask, is_plain: bool) -> Self {
        let mut router = if ask == Ask::List { ToolRouter::new() } else { Self::tool_router() };
        if is_plain {
            router.add_route(ToolRoute::new(Self::echo_tool_attr(), Self::echo_on_a_thread));
        }
        for (name, description, schema) in work::tools().filter(|_| ask == Ask::List) {
            router.add_route(ToolRoute::new(Tool::new(name, description, object(schema)), Self::echo));
        }
        Self { router: router.into() }
    }

    #[tool(description = "Send the text back")]
    fn echo(&self, Parameters(Echo { text }): Parameters<Echo>) -> String {
        text
    }

    /// What a handler that blocks has to do.
    fn echo_on_a_thread(&self, Parameters(Echo { text }): Parameters<Echo>) -> BoxFuture<'_, String> {
        Box::pin(async { tokio::task::spawn_blocking(|| text).await.unwrap() })
    }

    #[tool(description = "Draw")]
    fn image(&self) -> CallToolResult {
        CallToolResult::success(vec![ContentBlock::image(work::image(), "image/png")])
    }

    #[tool(description = "Search")]
    fn search(&self, Parameters(query): Parameters<Query>) -> Json<Hits> {
        Json(query.answer())
    }
}

#[tool_handler(router = self.router)]
impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }
}

pub async fn serve(address: &str, setup: Setup) {
    let handler = Handler::new(setup.ask, setup.is_plain);
    let config = StreamableHttpServerConfig::default().with_json_response(true);
    let service = StreamableHttpService::new(
        move || Ok(handler.clone()),
        Arc::<LocalSessionManager>::default(),
        config,
    );
    if setup.is_in_axum {
        return serve_in_axum(address, axum::Router::new().nest_service("/mcp", service)).await;
    }
    let listener = TcpListener::bind(address).await.unwrap();
    while let Ok((socket, _)) = listener.accept().await {
        socket.set_nodelay(true).unwrap();
        tokio::spawn(
            http1::Builder::new()
                .serve_connection(TokioIo::new(socket), TowerToHyperService::new(service.clone())),
        );
    }
}

pub async fn serve_stdio() {
    Handler::new(Ask::Word, false).serve(rmcp::transport::stdio()).await.unwrap().waiting().await.unwrap();
}

fn stateless() -> ClientLifecycleMode {
    ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] }
}

pub async fn connect(url: &str) -> Client {
    let config = StreamableHttpClientTransportConfig::with_uri(url).max_concurrent_requests(64);
    let config = config.max_sse_event_size(64 << 20).max_json_response_size(64 << 20);
    let pooled = reqwest::Client::builder().tcp_nodelay(true).build().unwrap();
    ().serve_with_lifecycle(StreamableHttpClientTransport::with_client(pooled, config), stateless())
        .await
        .unwrap()
}

pub async fn spawn(program: &str, argument: &str) -> Client {
    let mut command = tokio::process::Command::new(program);
    command.arg(argument);
    ().serve_with_lifecycle(TokioChildProcess::new(command).unwrap(), stateless()).await.unwrap()
}

impl Caller for Client {
    async fn call(&self, ask: Ask, number: usize) {
        let call = async |name: &'static str, arguments: serde_json::Value| {
            self.call_tool(CallToolRequestParams::new(name).with_arguments(object(arguments))).await.unwrap()
        };
        match ask {
            Ask::Word | Ask::Prose(_) => {
                let result = call("echo", json!(Echo::word(number))).await;
                work::check_text(ask, number, &result.content[0].as_text().unwrap().text);
            }
            Ask::Image => {
                work::check_image(&call("image", json!({})).await.content[0].as_image().unwrap().data)
            }
            Ask::Search => {
                let hits = call("search", json!(Query::new(number))).await.structured_content.unwrap();
                work::check_hits(number, &serde_json::from_value(hits).unwrap());
            }
            Ask::List => {
                work::check_tools(self.list_all_tools().await.unwrap().iter().map(|tool| &*tool.name))
            }
        }
    }
}

/// With the parser that rmcp's client uses.
pub fn parse_events(pieces: &[Bytes]) -> usize {
    let events = sse_stream::SseStream::from_bytes_stream(stream::iter(
        pieces.iter().cloned().map(Ok::<_, Infallible>),
    ));
    events.fold(0, async |size, event| size + event.unwrap().data.unwrap().len()).now_or_never().unwrap()
}
