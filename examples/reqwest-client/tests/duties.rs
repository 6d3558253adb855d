//! This example's plug-in and the driver's keep the duties of an `HttpClient`, with reqwest's features
//! `gzip` and `cookies` switched on.

#[path = "../src/http.rs"]
mod http;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use mcp_driver::test_kit::check_http_client;
use mcp_transport_tokio::model::Version;
use mcp_transport_tokio::plug_ins::{HttpClient, ReqwestClient, TokioRuntime};
use mcp_transport_tokio::{Client, Config, ErrorKind};

#[tokio::test]
async fn the_example_keeps_its_duties() {
    #[allow(deprecated)]
    rustls::crypto::ring::default_provider().install_default().unwrap();
    check(http::Reqwest::new(reqwest::Client::builder().no_proxy()).unwrap()).await;
}

#[tokio::test]
async fn the_driver_keeps_its_duties() {
    check(ReqwestClient::new()).await;
}

async fn check(http: impl HttpClient + Clone) {
    let for_kit = http.clone();
    tokio::task::spawn_blocking(|| check_http_client(TokioRuntime::current(), for_kit))
        .await
        .unwrap()
        .unwrap();

    let (url, header_lines) = serve_a_cookie_and_bad_gzip();
    let config = Config::new().with_protocol_version(Version::V2026_07_28);
    let client = Client::builder().config(config).http_client(http).build(url.as_str()).unwrap();
    for _ in 0..2 {
        // Had reqwest decoded the body, it would have reported a broken connection.
        let error = client.list_tools().await.unwrap_err();
        assert!(error.kind() == ErrorKind::Protocol && error.to_string().contains("gzip"), "{error:?}");
    }
    let lines: Vec<_> = header_lines.try_iter().collect();
    assert!(lines.iter().filter(|line| line.starts_with("POST")).count() >= 2, "{lines:?}");
    assert!(!lines.iter().any(|line| line.starts_with("cookie")), "{lines:?}");
}

fn serve_a_cookie_and_bad_gzip() -> (String, mpsc::Receiver<String>) {
    const RESPONSE: &str = "HTTP/1.1 200 OK\r\nset-cookie: a=b\r\ncontent-type: application/json\r\n\
        content-encoding: gzip\r\nconnection: close\r\ncontent-length: 16\r\n\r\nthis is not gzip";
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let (report, lines) = mpsc::channel();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let head = BufReader::new(&socket).lines().map_while(Result::ok);
            for line in head.take_while(|line| !line.is_empty()) {
                report.send(line).unwrap();
            }
            (&socket).write_all(RESPONSE.as_bytes()).unwrap();
            // Closing with the request's body unread would reset the connection.
            let _closed = std::io::copy(&mut &socket, &mut std::io::sink());
        }
    });
    (url, lines)
}
