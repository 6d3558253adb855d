//! What only the tokio driver has: HTTP/2, and a service to mount in axum.

use std::future::pending;
use std::time::Duration;

use axum::body::Body;
use axum::http::Request;
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use mcp_tests::fixture;
use mcp_transport_tokio::model::Progress;
use mcp_transport_tokio::server::{Failure, Limits, Principal, Server, ServerOptions};
use mcp_transport_tokio::{Client, Endpoint, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::drivers::PATIENCE;
use crate::raw::call_parts;

#[tokio::test]
async fn the_service_mounts_under_any_prefix_and_sees_the_applications_caller() {
    let router = fixture::router()
        .tool("whoami", "", |(), cx| Ok(*cx.principal().and_then(Principal::data::<u8>).ok_or("nobody")?));
    let service = Server::new("test", "1", router).into_service().unwrap();
    let app = axum::Router::new()
        .nest("/api", axum::Router::new().nest_service("/v1", service.clone()))
        .layer(axum::Extension(Principal::new("ann").with_data(7_u8)));
    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", socket.local_addr().unwrap());
    tokio::spawn(axum::serve(socket, app).into_future());

    for path in ["/api/v1/mcp", "/api/v1", "/api/v1/sse"] {
        let client = Client::connect(Endpoint::new(&format!("{origin}{path}"))).await.unwrap();
        assert_eq!(client.call_tool("whoami", json!({})).await.unwrap().text(), "7", "{path}");
        client.close().await;
    }
    service.shutdown(PATIENCE).await.unwrap();
}

fn call(host: &str, tool: &str) -> Request<Body> {
    let (headers, body) = call_parts(tool);
    let request = Request::post(format!("http://{host}/mcp")).header("content-type", "application/json");
    let fields = headers.lines().filter_map(|line| line.split_once(": "));
    fields.fold(request, |request, (name, value)| request.header(name, value)).body(body.into()).unwrap()
}

/// Its tool `wait` sends more than a stream's window holds, and reports when it is cancelled.
async fn over_http_2(limits: Limits, test: impl AsyncFnOnce(SendRequest<Body>, mpsc::UnboundedReceiver<()>)) {
    let (report, cancellations) = mpsc::unbounded_channel();
    let router = fixture::router().tool("wait", "", move |(), cx| {
        (0..8).for_each(|step| cx.progress(Progress::new(step.into()).with_message("x".repeat(200 << 10))));
        let report = report.clone();
        tokio::spawn(async move {
            cx.cancelled().await;
            report.send(())
        });
        pending::<Result<(), Failure>>()
    });
    let server = Server::new("test", "1", router).with_options(ServerOptions::new().with_limits(limits));
    let server = server.bind("127.0.0.1:0").await.unwrap();
    let socket = TokioIo::new(TcpStream::connect(server.local_addr()).await.unwrap());
    let (sender, connection) = Builder::new(TokioExecutor::new())
        .initial_stream_window_size(1 << 16)
        .handshake(socket)
        .await
        .unwrap();
    tokio::spawn(connection);
    timeout(PATIENCE, test(sender, cancellations)).await.unwrap();
}

#[tokio::test]
async fn http_2_streams_are_served_and_cancelled_one_by_one() {
    over_http_2(Limits::new(), async |mut sender, mut cancellations| {
        let waiting = sender.send_request(call("localhost", "wait")).await.unwrap();
        assert_eq!(sender.send_request(call("evil.example", "wait")).await.unwrap().status(), 403);
        drop(waiting);
        cancellations.recv().await.unwrap();
        let response = sender.send_request(call("localhost", "test_simple_text")).await.unwrap();
        let body = axum::body::to_bytes(Body::new(response.into_body()), usize::MAX).await.unwrap();
        assert!(str::from_utf8(&body).unwrap().contains("simple text"));
    })
    .await;
}

#[tokio::test]
async fn an_http_2_reader_that_keeps_its_window_shut_is_cut_off() {
    over_http_2(
        Limits::new().with_io_timeout(Duration::from_secs(2)),
        async |mut sender, mut cancellations| {
            let _never_read = sender.send_request(call("localhost", "wait")).await.unwrap();
            cancellations.recv().await.unwrap();
        },
    )
    .await;
}

#[tokio::test]
async fn head_gets_a_length_and_no_body_over_http_2() {
    over_http_2(Limits::new(), async |mut sender, _| {
        let mut ask = async |method| {
            let request = Request::builder().method(method).uri("http://localhost/nothing");
            let (head, body) =
                sender.send_request(request.body(Body::empty()).unwrap()).await.unwrap().into_parts();
            (
                head.headers["content-length"].clone(),
                axum::body::to_bytes(Body::new(body), 1024).await.unwrap(),
            )
        };
        let (length, body) = ask("GET").await;
        assert!(!body.is_empty());
        assert_eq!(ask("HEAD").await, (length, Default::default()));
    })
    .await;
}
