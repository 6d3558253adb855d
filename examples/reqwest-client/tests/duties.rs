//! This example's plug-in and the driver's keep the duties of an `HttpClient`, with reqwest's feature
//! `gzip` switched on.

#[path = "../src/http.rs"]
mod http;

use std::io::{Read, Write};
use std::net::TcpListener;

use mcp_driver::test_kit::check_http_client;
use mcp_transport_tokio::model::Version;
use mcp_transport_tokio::plug_ins::{HttpClient, ReqwestClient, TokioRuntime};
use mcp_transport_tokio::{Client, Config};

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

    let client = Client::builder().config(Config::new().with_protocol_version(Version::V2026_07_28));
    let error = client.http_client(http).connect(serve_bad_gzip().as_str()).await.unwrap_err();
    // These are the core's words. Had reqwest decoded the body, it would have reported a broken connection.
    assert!(error.to_string().contains("the gzip body is damaged"), "{error:?}");
}

fn serve_bad_gzip() -> String {
    const RESPONSE: &str = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n\
        content-encoding: gzip\r\nconnection: close\r\ncontent-length: 16\r\n\r\nthis is not gzip";
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            socket.read_exact(&mut [0]).unwrap();
            socket.write_all(RESPONSE.as_bytes()).unwrap();
            // Closing with the request unread would reset the connection.
            let _closed = std::io::copy(&mut socket, &mut std::io::sink());
        }
    });
    url
}
