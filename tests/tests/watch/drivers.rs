//! The server that the tests watch, on either driver.

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use mcp_proto::model::{Tool, Version};
use mcp_proto::server::{Context, Failure, Router, ServerOptions};
use mcp_proto::{ErrorCode, RpcError, json};
use mcp_transport_blocking::{self as blocking, Client, Config, Target};
use mcp_transport_tokio as on_tokio;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

/// Only a test that is failing waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Driver {
    Tokio,
    Blocking,
}

pub const DRIVERS: [Driver; 2] = [Driver::Tokio, Driver::Blocking];

pub enum Running {
    Tokio(on_tokio::server::Listener),
    Blocking(blocking::server::Listener),
}

pub fn router() -> Router {
    Router::new()
        .tool_with(Tool::new("echo"), |arguments: Value, _| Ok(arguments.to_string()))
        .tool_with(Tool::new("fail"), |(), _| Err::<(), _>(Failure::new("the disk is full")))
        .tool_with(Tool::new("break"), |arguments: Value, _| {
            let message = arguments["message"].as_str().unwrap_or("it broke");
            Err::<(), Failure>(RpcError::new(ErrorCode::INTERNAL_ERROR, message).into())
        })
        .tool_with(Tool::new("wait"), async |(), cx: Context| {
            cx.progress(mcp_proto::model::Progress::new(1.0));
            cx.cancelled().await;
            Ok(())
        })
        .tool_with(Tool::new("carried"), |(), cx: Context| {
            let (meta, headers) = (cx.request().meta(), cx.headers());
            let both = |name| json!([meta.get(name).and_then(|it| it.to_str()), headers.get(name)]);
            Ok(json!([both("traceparent"), both("baggage")]).to_string())
        })
}

impl Driver {
    pub fn serve(self, router: Router, options: ServerOptions) -> Running {
        match self {
            Self::Tokio => {
                let server = on_tokio::server::Server::new("test", "1", router).with_options(options);
                Running::Tokio(RUNTIME.block_on(server.bind("127.0.0.1:0")).unwrap())
            }
            Self::Blocking => {
                let server = blocking::server::Server::new("test", "1", router).with_options(options);
                Running::Blocking(server.bind("127.0.0.1:0").unwrap())
            }
        }
    }
}

impl Running {
    pub fn address(&self) -> SocketAddr {
        match self {
            Self::Tokio(listener) => listener.local_addr(),
            Self::Blocking(listener) => listener.local_addr(),
        }
    }

    pub fn url(&self) -> String {
        match self {
            Self::Tokio(listener) => listener.url(),
            Self::Blocking(listener) => listener.url(),
        }
    }
}

pub fn connect(target: impl Into<Target>, config: Config) -> Client {
    Client::builder().config(config).connect(target).unwrap()
}

#[track_caller]
pub fn until(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came to hold");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn in_session() -> Config {
    Config::new().with_protocol_version(Version::V2025_11_25)
}
