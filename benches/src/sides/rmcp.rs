//! rmcp, tuned: bare hyper with `TCP_NODELAY`, JSON replies, a router built once and a pooled client.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{
    CallToolRequestParams, ProtocolVersion, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{
    StreamableHttpClientTransport, StreamableHttpServerConfig, StreamableHttpService, TokioChildProcess,
};
use rmcp::{RoleClient, ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use tokio::net::TcpListener;

use super::{Caller, Echo};

type Client = RunningService<RoleClient, ()>;

#[derive(Clone)]
struct Handler {
    router: Arc<ToolRouter<Self>>,
}

#[tool_router]
impl Handler {
    fn new() -> Self {
        Self { router: Self::tool_router().into() }
    }

    #[tool(description = "Send the text back")]
    fn echo(&self, Parameters(Echo { text }): Parameters<Echo>) -> String {
        text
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

pub async fn serve(address: &str) {
    let (handler, config) = (Handler::new(), StreamableHttpServerConfig::default().with_json_response(true));
    let service = StreamableHttpService::new(
        move || Ok(handler.clone()),
        Arc::<LocalSessionManager>::default(),
        config,
    );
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
    Handler::new().serve(rmcp::transport::stdio()).await.unwrap().waiting().await.unwrap();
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
    async fn call(&self, Echo { text }: Echo, check: impl FnOnce(&str) + Send) {
        let arguments = [("text".to_owned(), text.into())].into_iter().collect();
        let result =
            self.call_tool(CallToolRequestParams::new("echo").with_arguments(arguments)).await.unwrap();
        check(&result.content[0].as_text().unwrap().text);
    }
}

/// With the parser that rmcp's client uses.
pub fn parse_events(pieces: &[Bytes]) -> usize {
    let events = sse_stream::SseStream::from_bytes_stream(stream::iter(
        pieces.iter().cloned().map(Ok::<_, Infallible>),
    ));
    events.fold(0, async |size, event| size + event.unwrap().data.unwrap().len()).now_or_never().unwrap()
}
