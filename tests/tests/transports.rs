//! The two example transports of `mcp-proto`, against our own servers.

#[expect(dead_code, reason = "the tests stand in for `main`")]
#[path = "../../mcp-proto/examples/tcp_client.rs"]
mod tcp_client;
#[expect(dead_code, reason = "the tests stand in for `main`")]
#[path = "../../mcp-proto/examples/websocket.rs"]
mod websocket;

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use mcp_proto::client::{Client, Config, Endpoint, Request, Transport};
use mcp_proto::model::Version;
use mcp_proto::{Delivery, Error, ErrorKind, json};
use mcp_tests::fixture;
use mcp_transport_blocking::server::Server;
use tcp_client::Driver;
use tungstenite::client::IntoClientRequest;

fn fixture_server() -> Server {
    Server::new("fixture", "1.0", fixture::router()).with_options(fixture::options())
}

fn speaking(version: &Version) -> Config {
    Config::new().with_protocol_version(version.clone())
}

fn driver(config: Config, endpoint: &Endpoint) -> Driver {
    Driver::new(Client::over_http(config, endpoint).unwrap())
}

/// Gives the first connection to a free port to `serve`, and returns the address.
fn accept_one(serve: impl FnOnce(TcpStream) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || serve(listener.accept().unwrap().0));
    address
}

fn use_every_http_transport(url: &str) {
    let legacy = Endpoint::new(&url.replace("/mcp", "/sse")).with_transport(Transport::Sse);
    let streamable = Version::KNOWN.iter().map(|version| (version, Endpoint::new(url)));
    for (version, endpoint) in streamable.chain([(&Version::V2024_11_05, legacy)]) {
        let mut driver = driver(speaking(version), &endpoint);
        assert_eq!(driver.call(Request::connect()).unwrap().protocol_version(), version);
        let tools = driver.call(Request::list_tools()).unwrap();
        assert!(tools.tools().iter().any(|tool| tool.name() == "add"), "{version}");
        let sum = driver.call(Request::call_tool("add", json!({ "a": 2, "b": 3 }))).unwrap();
        assert_eq!(sum.text(), r#"{"sum":5}"#, "{version}");
        // Progress makes the reply an event stream in chunks.
        let streamed = driver.call(Request::call_tool("test_tool_with_progress", ()).with_progress());
        assert_eq!(streamed.unwrap().text(), "Done.", "{version}");
        driver.close();
    }
}

#[test]
fn the_tcp_client_calls_the_blocking_server_in_every_revision() {
    let listener = fixture_server().bind("127.0.0.1:0").unwrap();
    use_every_http_transport(&listener.url());
}

#[test]
fn the_tcp_client_calls_the_tokio_server_in_every_revision() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let server = mcp_transport_tokio::server::Server::new("fixture", "1.0", fixture::router());
    let listener = runtime.block_on(server.with_options(fixture::options()).bind("127.0.0.1:0")).unwrap();
    use_every_http_transport(&listener.url());
}

#[test]
fn the_tcp_client_carries_more_than_a_socket_holds() {
    let listener = fixture_server().bind("127.0.0.1:0").unwrap();
    let mut driver = driver(speaking(&Version::V2025_11_25), &Endpoint::new(&listener.url()));
    let text = "é".repeat(3 << 20);
    let echoed = driver.call(Request::call_tool("test_custom_header", json!({ "region": text }))).unwrap();
    assert!(echoed.text() == text);
}

#[test]
fn the_tcp_client_goes_on_after_a_deadline() {
    let listener = fixture_server().bind("127.0.0.1:0").unwrap();
    let mut driver = driver(Config::new(), &Endpoint::new(&listener.url()));
    driver.call(Request::connect()).unwrap();
    let endless = Request::call_tool("until_cancelled", ()).with_timeout(Duration::from_millis(50));
    assert_eq!(driver.call(endless).unwrap_err().kind(), ErrorKind::Timeout);
    assert!(!driver.call(Request::call_tool("test_simple_text", ())).unwrap().is_error());
}

#[test]
fn the_tcp_client_says_why_nothing_was_sent() {
    // Unlike a port that is merely free, no other test can take the near end of an open connection.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connection = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let refusing = connection.local_addr().unwrap();
    for (scheme, kind) in [("http", ErrorKind::Connect), ("https", ErrorKind::Tls)] {
        let endpoint = Endpoint::new(&format!("{scheme}://{refusing}/mcp"));
        let error = driver(Config::new(), &endpoint).call(Request::list_tools()).unwrap_err();
        assert_eq!((error.kind(), error.delivery()), (kind, Delivery::NotSent), "{error}");
    }
}

#[test]
fn the_websocket_pair_speaks_every_revision() {
    for version in Version::KNOWN {
        let (ended, endings) = mpsc::channel();
        let server = || {
            let ended = ended.clone();
            accept_one(move |stream| ended.send(websocket::serve(stream)).unwrap())
        };
        let info = websocket::call(&server(), speaking(version), Request::connect()).unwrap();
        assert_eq!(info.protocol_version(), version);
        let tools = websocket::call(&server(), speaking(version), Request::list_tools()).unwrap();
        assert_eq!(tools.tools()[0].name(), "echo");
        let echo = Request::call_tool("echo", json!({ "text": "two\nlines" }));
        assert_eq!(websocket::call(&server(), speaking(version), echo).unwrap().text(), "two\nlines");
        endings.iter().take(3).for_each(Result::unwrap);
    }
}

#[test]
fn the_websocket_client_calls_a_router() {
    /// Passes messages to the fixture as lines. Each gets one reply, as long as the revision is stateless.
    fn relay(stream: TcpStream) {
        let ((input, mut requests), (replies, output)) = (io::pipe().unwrap(), io::pipe().unwrap());
        thread::spawn(|| fixture_server().serve_stream(input, output));
        let (mut socket, mut replies) =
            (tungstenite::accept(stream).unwrap(), BufReader::new(replies).lines());
        while let Ok(tungstenite::Message::Text(request)) = socket.read() {
            writeln!(requests, "{request}").unwrap();
            socket.send(replies.next().unwrap().unwrap().into()).unwrap();
        }
    }

    let add = Request::call_tool("add", json!({ "a": 2, "b": 3 }));
    assert_eq!(websocket::call(&accept_one(relay), Config::new(), add).unwrap().text(), r#"{"sum":5}"#);
}

#[test]
fn the_websocket_client_outlives_a_server_that_is_silent_or_gone() {
    let failure = |address: String, timeout| {
        let fault = websocket::call(&address, Config::new(), Request::list_tools().with_timeout(timeout));
        fault.unwrap_err().downcast::<Error>().unwrap().kind()
    };
    let silent = accept_one(|stream| {
        let mut socket = tungstenite::accept(stream).unwrap();
        while socket.read().is_ok() {}
    });
    assert_eq!(failure(silent, Duration::from_millis(50)), ErrorKind::Timeout);
    let gone = accept_one(|stream| {
        let mut socket = tungstenite::accept(stream).unwrap();
        socket.read().unwrap();
        socket.get_ref().shutdown(Shutdown::Both).unwrap();
    });
    assert_eq!(failure(gone, Duration::MAX), ErrorKind::Disconnected);
}

#[test]
fn the_websocket_server_refuses_web_pages() {
    let address = accept_one(|stream| drop(websocket::serve(stream)));
    let mut request = format!("ws://{address}").into_client_request().unwrap();
    request.headers_mut().insert("origin", "https://example.com".parse().unwrap());
    let refusal = tungstenite::client(request, TcpStream::connect(address).unwrap()).unwrap_err();
    assert!(refusal.to_string().contains("403"), "{refusal}");
}
