//! Connections, TLS, proxies and the resolver hook.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, RwLock};

use super::*;
use crate::peers::{self, Head};
use crate::private_ca;

pub(super) fn to_loopback(endpoint: Endpoint) -> Endpoint {
    endpoint.with_resolver(|_, port| Ok(vec![SocketAddr::from(([127, 0, 0, 1], port))]))
}

#[track_caller]
pub(super) fn refusal(endpoint: Endpoint, kind: ErrorKind, words: &str) -> Error {
    let error = wait(Client::connect(endpoint)).unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(words) && error.delivery() == Delivery::NotSent,
        "{error:?}"
    );
    error
}

#[test]
fn calls_in_a_row_share_a_connection() {
    let web = Web::start();
    let client = connect(web.url("/mcp"));
    (0..50).for_each(|_| drop(call(&client, "echo", json!({}))));
    let connections: BTreeSet<_> = web.seen.entries().iter().map(|seen| seen.connection).collect();
    // The handshake's last exchanges overlap with the first call.
    assert!(connections.len() <= 4, "{connections:?}");
}

#[test]
fn a_deadline_holds_while_a_head_or_a_new_connection_is_awaited() {
    let (web, is_stuck) = (Web::start(), Arc::new(RwLock::new(())));
    let gate = is_stuck.clone();
    let client = connect(Endpoint::new(&web.url("/mcp")).with_resolver(move |_, port| {
        drop(gate.read());
        Ok(vec![SocketAddr::from(([127, 0, 0, 1], port))])
    }));
    // Each of these leaves its connection closed, until a new one is needed.
    (0..5).for_each(|_| drop(call(&client, "report", json!({}))));
    call(&client, "echo", json!({}));
    let _stuck = is_stuck.write();
    for _ in 0..5 {
        let unanswered =
            Request::call_tool("meet", json!({ "count": 99 })).with_timeout(Duration::from_millis(100));
        assert_eq!(wait(client.send(unanswered)).unwrap_err().kind(), ErrorKind::Timeout);
    }
}

#[test]
fn https_needs_a_trusted_authority_and_the_right_name() {
    let (port, pem) = private_ca::front(Web::start().port);
    for host in ["server.test", "127.0.0.1"] {
        let endpoint = to_loopback(Endpoint::new(&format!("https://{host}:{port}/mcp")));
        refusal(endpoint.clone(), ErrorKind::Tls, "UnknownIssuer");
        assert_eq!(
            call(&connect(endpoint.with_root_certificates(pem.clone())), "echo", json!({ "text": "safe" })),
            "safe"
        );
    }
    let misnamed = to_loopback(Endpoint::new(&format!("https://other.test:{port}/mcp")));
    refusal(misnamed.clone().with_root_certificates(pem), ErrorKind::Tls, "other.test");
    refusal(misnamed.with_root_certificates("not PEM"), ErrorKind::Invalid, "PEM");
}

#[test]
fn a_proxy_forwards_http_tunnels_https_and_alone_sees_its_credentials() {
    let (web, proxy) = (Web::start(), Web::start());
    let (secure_port, pem) = private_ca::front(web.port);
    let (secure_proxy_port, proxy_pem) = private_ca::front(proxy.port);
    for proxy_origin in [
        format!("http://user:p%40ss%2Fword@127.0.0.1:{}", proxy.port),
        format!("https://user:p%40ss%2Fword@127.0.0.1:{secure_proxy_port}"),
    ] {
        // The scripted proxy answers a forwarded request itself.
        for (url, target) in [
            ("http://server.test:81/mcp?a=b".to_owned(), "http://server.test:81/mcp?a=b".to_owned()),
            (format!("https://server.test:{secure_port}/mcp"), format!("server.test:{secure_port}")),
        ] {
            let endpoint = Endpoint::new(&url).with_proxy(&proxy_origin);
            let client = connect(
                endpoint.with_root_certificates(pem.clone()).with_root_certificates(proxy_pem.clone()),
            );
            assert_eq!(call(&client, "echo", json!({ "text": "through" })), "through");
            proxy.seen.wait_for(1, |seen| seen.target == target);
        }
    }
    for seen in proxy.seen.entries() {
        assert!(!seen.target.starts_with('/'), "{}", seen.target);
        assert_eq!(seen.headers["proxy-authorization"], "Basic dXNlcjpwQHNzL3dvcmQ=");
    }
    assert!(web.seen.entries().iter().all(|seen| !seen.headers.contains_key("proxy-authorization")));
    refusal(
        Endpoint::new("https://forbidden.test/mcp").with_proxy(&proxy.url("")),
        ErrorKind::Connect,
        "403",
    );
    refusal(
        Endpoint::new(&web.url("/mcp")).with_proxy("ftp://127.0.0.1:1"),
        ErrorKind::Invalid,
        "HTTP or SOCKS proxy",
    );
}

#[test]
fn the_resolver_pins_names_and_vets_addresses_too() {
    let web = Web::start();
    connect(to_loopback(Endpoint::new(&format!("http://server.test:{}/mcp", web.port))));
    assert_eq!(web.wait_for(1, "initialize").headers["host"], format!("server.test:{}", web.port));

    let web = Web::start();
    let vetted = Endpoint::new(&web.url("/mcp"))
        .with_resolver(|host, _| Err(io::Error::other(format!("{host} is private"))));
    refusal(vetted.clone(), ErrorKind::Dns, "127.0.0.1 is private");
    refusal(vetted.with_proxy(&web.url("")), ErrorKind::Invalid, "only one");
    assert!(web.seen.entries().is_empty());
}

#[test]
fn errors_tell_their_causes_apart() {
    let web = Web::start();
    // A port that is ours for the whole test, and on which nothing listens.
    let unheard = tokio::net::TcpSocket::new_v4().unwrap();
    unheard.bind(([127, 0, 0, 1], 0).into()).unwrap();
    refusal(
        Endpoint::new(&format!("http://{}/mcp", unheard.local_addr().unwrap())),
        ErrorKind::Connect,
        "refused",
    );
    refusal(
        Endpoint::new(&web.url("/mcp")).with_resolver(|_, _| Ok(Vec::new())),
        ErrorKind::Dns,
        "cannot resolve",
    );
    refusal(Endpoint::new(&web.url("/status/401")), ErrorKind::Unauthorized, "401");
    refusal(Endpoint::new(&web.url("/status/503")), ErrorKind::Http, "503");

    let plain = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/mcp", plain.local_addr().unwrap());
    std::thread::spawn(move || {
        plain.incoming().take(2).for_each(|socket| drop(socket.unwrap().write_all(b"HTTP/1.1 400 X\r\n\r\n")))
    });
    refusal(Endpoint::new(&url), ErrorKind::Tls, "TLS");

    let hasty = Client::builder().config(Config::new().with_connect_timeout(Duration::from_millis(50)));
    assert_eq!(wait(hasty.connect(web.url("/silent"))).unwrap_err().kind(), ErrorKind::Timeout);
}

#[cfg(target_os = "linux")]
#[test]
fn silent_addresses_hold_up_not_even_a_tool_call_session() {
    let (web, silent) = (Web::start(), peers::Silent::new());
    let addresses = [silent.address, silent.address, SocketAddr::from(([127, 0, 0, 1], web.port))];
    let config = SessionConfig::new("http://server.test/mcp", "streamable-http")
        .adjust_endpoint(move |endpoint| endpoint.with_resolver(move |_, _| Ok(addresses.into())));
    let session = within(|| ToolCallSession::new(&config));
    assert_eq!(wait(session.tool_call("echo", json!({ "text": "third" }), None)), "third");
}

#[cfg(target_os = "linux")]
#[test]
fn both_ends_of_a_connection_have_keepalive() {
    use mcp_transport_blocking::server as on_threads;
    use mcp_transport_tokio::server as on_tokio;
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let first = on_threads::Server::new("a", "1", on_threads::Router::new()).bind("127.0.0.1:0").unwrap();
    let second = runtime
        .block_on(on_tokio::Server::new("b", "1", on_tokio::Router::new()).bind("127.0.0.1:0"))
        .unwrap();
    for address in [first.local_addr(), second.local_addr()] {
        let _client = connect(format!("http://{address}/mcp"));
        // The columns are the local end, the remote end, the state, the queues and the timer. 2 is keepalive's.
        let is_probed = |end: usize| {
            std::fs::read_to_string("/proc/net/tcp").unwrap().lines().any(|line| {
                let columns: Vec<_> = line.split_whitespace().skip(1).collect();
                columns[end].ends_with(&format!(":{:04X}", address.port())) && columns[4].starts_with("02:")
            })
        };
        // Another timer shows until all that was sent is acknowledged.
        let mut tries = (0..500).inspect(|_| std::thread::sleep(Duration::from_millis(10)));
        assert!(tries.any(|_| is_probed(0) && is_probed(1)));
    }
}

/// More than the buffers of two sockets take.
fn large_arguments() -> serde_json::Value {
    json!({ "text": "x".repeat(6 << 20) })
}

/// A server on plain HTTP and one on HTTPS.
fn on_both_schemes(serve: fn(Head<Box<dyn Stream>>) -> io::Result<()>) -> [Endpoint; 2] {
    use tokio_rustls::rustls::{ServerConnection, StreamOwned};
    let identity = private_ca::Identity::self_signed(|_| {});
    let config = identity.server();
    let plain = peers::listen(move |socket| serve(Head::read(Box::new(socket) as _)?));
    let secure = peers::listen(move |socket| {
        serve(Head::read(
            Box::new(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket)) as _
        )?)
    });
    [
        Endpoint::new(&format!("http://127.0.0.1:{plain}/mcp")),
        Endpoint::new(&format!("https://127.0.0.1:{secure}/mcp"))
            .with_root_certificates(identity.certificate),
    ]
}

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

#[test]
fn a_refusal_is_read_although_the_server_hangs_up_or_stops_reading() {
    let endpoints = on_both_schemes(|mut head| {
        if head.length < 1 << 20 {
            return head.answer();
        }
        head.send("HTTP/1.1 413 Too Large\r\nContent-Length: 3\r\n\r\nbig")?;
        if head.text.contains("mcp-name: stay") {
            std::thread::sleep(PATIENCE * 2);
        }
        Ok(())
    });
    for client in endpoints.map(connect) {
        for tool in ["leave", "stay"] {
            let error = wait(client.call_tool(tool, large_arguments())).unwrap_err();
            assert_eq!((error.status(), error.delivery()), (Some(413), Delivery::Refused), "{error:?}");
            call(&client, "small", json!({}));
        }
    }
}

#[test]
fn a_request_arrives_whole_at_a_server_that_pauses_before_reading_it() {
    let endpoints = on_both_schemes(|head| {
        if head.length > 1 << 20 {
            // Long enough for the blocking driver to look for a response.
            std::thread::sleep(Duration::from_millis(1500));
        }
        head.answer()
    });
    for client in endpoints.map(connect) {
        assert!(call(&client, "length", large_arguments()).parse::<usize>().unwrap() > 6 << 20);
    }
}

#[test]
fn a_reply_that_ends_with_its_connection_counts_only_if_it_is_whole() {
    // The server sends no close_notify.
    for client in on_both_schemes(Head::answer).map(connect) {
        call(&client, "whole", json!({}));
        assert_eq!(wait(client.call_tool("cut", ())).unwrap_err().delivery(), Delivery::MaybeRan);
    }
}

#[cfg(unix)]
#[test]
fn a_unix_socket_carries_calls_and_their_aborts() {
    use std::net::{Shutdown, TcpStream};
    let web = Web::start();
    let path = std::env::temp_dir().join(format!("mcp-test-{}-{}.sock", std::process::id(), web.port));
    let (listener, port) = (std::os::unix::net::UnixListener::bind(&path).unwrap(), web.port);
    std::thread::spawn(move || {
        for mut near in listener.incoming().map(Result::unwrap) {
            let mut far = TcpStream::connect(("127.0.0.1", port)).unwrap();
            let (mut to_client, mut from_server) = (near.try_clone().unwrap(), far.try_clone().unwrap());
            std::thread::spawn(move || {
                io::copy(&mut from_server, &mut to_client).and(to_client.shutdown(Shutdown::Both))
            });
            std::thread::spawn(move || io::copy(&mut near, &mut far).and(far.shutdown(Shutdown::Both)));
        }
    });
    let endpoint = Endpoint::new("http://server.test/mcp").with_unix_socket(&path);
    let client = connect(endpoint.clone());
    assert_eq!(call(&client, "echo", json!({ "text": "near" })), "near");
    assert_eq!(web.wait_for(1, "tools/call").headers["host"], "server.test");
    let hanging = client.start(Request::call_tool("hang", ())).unwrap();
    web.wait_for(2, "tools/call");
    drop(hanging);
    web.wait_for(1, "HANGUP");

    std::fs::remove_file(&path).unwrap();
    refusal(endpoint, ErrorKind::Connect, ".sock");
    refusal(
        Endpoint::new("https://server.test/mcp").with_unix_socket(&path),
        ErrorKind::Invalid,
        "plain HTTP",
    );
}
