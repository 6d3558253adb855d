//! The tokio driver's `ReqwestClient`. It is tested here so that the libraries' own tests need no reqwest.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use mcp_transport_tokio::model::Progress;
use mcp_transport_tokio::plug_ins::ReqwestClient;
use mcp_transport_tokio::server::{Failure, Listener, Router, Server};
use mcp_transport_tokio::{Client, Delivery, Endpoint, Error, ErrorKind, Remedy, Request};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_rustls::TlsAcceptor;

/// Reports that the handler which holds it has stopped.
struct OnDrop(UnboundedSender<()>);

impl Drop for OnDrop {
    fn drop(&mut self) {
        let _test_has_ended = self.0.send(());
    }
}

/// Our server, and word of each call of `endless` that stops.
async fn server() -> (Listener, UnboundedReceiver<()>) {
    let (report, stopped) = unbounded_channel();
    let router = Router::new()
        .tool("headers", "", async |(), cx| {
            Ok(cx.headers().iter().map(|(name, _)| name).collect::<Vec<_>>().join(" "))
        })
        .tool("endless", "", move |(), cx| {
            let on_drop = OnDrop(report.clone());
            async move {
                let _on_drop = on_drop;
                cx.progress(Progress::new(1.0));
                std::future::pending::<Result<(), Failure>>().await
            }
        });
    (Server::new("test", "1", router).bind("127.0.0.1:0").await.unwrap(), stopped)
}

/// Sends `first` to `address`, and then copies in both directions.
async fn relay(mut near: impl AsyncRead + AsyncWrite + Unpin, first: &[u8], address: SocketAddr) {
    let mut far = TcpStream::connect(address).await.unwrap();
    far.write_all(first).await.unwrap();
    let _ended = tokio::io::copy_bidirectional(&mut near, &mut far).await;
}

/// TLS in front of a server.
struct Front {
    address: SocketAddr,
    pem: String,
    /// How each connection began, after its handshake.
    openings: UnboundedReceiver<[u8; 14]>,
}

impl Front {
    async fn start(server: &Listener, protocol: &str) -> Self {
        Self::for_clients(server, protocol, RootCertStore::empty()).await
    }

    /// It demands a certificate if `clients` has any.
    async fn for_clients(server: &Listener, protocol: &str, clients: RootCertStore) -> Self {
        let verifier = WebPkiClientVerifier::builder_with_provider(clients.into(), provider()).build();
        let verifier = verifier.unwrap_or_else(|_no_roots| WebPkiClientVerifier::no_client_auth());
        let key = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let secret = key.signing_key.serialize_der().try_into().unwrap();
        let config = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let config = config.unwrap().with_client_cert_verifier(verifier);
        let mut config = config.with_single_cert(vec![key.cert.der().clone()], secret).unwrap();
        config.alpn_protocols = vec![protocol.into()];
        let (acceptor, behind) = (TlsAcceptor::from(Arc::new(config)), server.local_addr());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, (report, openings)) = (listener.local_addr().unwrap(), unbounded_channel());
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let Ok(mut socket) = acceptor.accept(socket).await else { continue };
                let report = report.clone();
                tokio::spawn(async move {
                    let mut opening = [0; 14];
                    if socket.read_exact(&mut opening).await.is_ok() && report.send(opening).is_ok() {
                        relay(socket, &opening, behind).await;
                    }
                });
            }
        });
        Self { address, pem: key.cert.pem(), openings }
    }

    fn endpoint(&self) -> Endpoint {
        Endpoint::new(&format!("https://{}/mcp", self.address)).with_root_certificates(self.pem.clone())
    }
}

#[allow(deprecated)]
fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// A proxy's URL, with a password, and the head of each request that it gets. It leads only to `behind`, and
/// refuses all but tunnels.
async fn proxy(behind: SocketAddr) -> (String, UnboundedReceiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://user:p%40ss@{}", listener.local_addr().unwrap());
    let (report, heads) = unbounded_channel();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (mut socket, mut head) = (BufReader::new(socket), String::new());
            while socket.read_line(&mut head).await.unwrap() > 2 {}
            report.send(head.clone()).unwrap();
            tokio::spawn(async move {
                if head.starts_with("CONNECT") {
                    socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
                    relay(socket, b"", behind).await;
                } else {
                    socket.write_all(b"HTTP/1.1 403 No\r\nconnection: close\r\n\r\n").await.unwrap();
                    socket.shutdown().await.unwrap();
                    let _closed = socket.read_to_end(&mut Vec::new()).await;
                }
            });
        }
    });
    (url, heads)
}

async fn connect(endpoint: Endpoint) -> Result<Client, Error> {
    Client::builder().http_client(ReqwestClient::new()).connect(endpoint).await
}

async fn headers_seen(client: &Client) -> String {
    client.call_tool("headers", ()).await.unwrap().text().into()
}

#[tokio::test]
async fn calls_share_one_http2_connection_and_a_cancel_ends_only_its_own() {
    let (server, mut stopped) = server().await;
    let mut front = Front::start(&server, "h2").await;
    let client = connect(front.endpoint()).await.unwrap();
    let mut calls = Vec::new();
    for _ in 0..10 {
        let mut call = client.start(Request::call_tool("endless", ()).with_progress()).unwrap();
        call.progress().await.unwrap();
        calls.push(call);
    }
    calls.pop();
    tokio::time::timeout(Duration::from_secs(60), stopped.recv()).await.unwrap();
    assert!(headers_seen(&client).await.contains("mcp-method"));
    assert!(stopped.is_empty());

    // RFC 9113, section 3.4.
    assert_eq!(&front.openings.recv().await.unwrap(), b"PRI * HTTP/2.0");
    assert!(front.openings.is_empty());
}

#[tokio::test]
async fn a_server_without_http2_gets_http1() {
    let (server, _) = server().await;
    let mut front = Front::start(&server, "http/1.1").await;
    headers_seen(&connect(front.endpoint()).await.unwrap()).await;
    assert_eq!(&front.openings.recv().await.unwrap(), b"POST /mcp HTTP");
}

#[tokio::test]
async fn a_proxy_gets_http_and_https_and_alone_sees_its_password() {
    let (server, _) = server().await;
    let front = Front::start(&server, "h2").await;
    let (proxy, mut heads) = proxy(front.address).await;
    let mut expect = |start: String| {
        let head = heads.try_recv().unwrap();
        assert!(head.starts_with(&start) && head.contains("Basic dXNlcjpwQHNz\r\n"), "{head}");
    };
    let client = connect(front.endpoint().with_proxy(&proxy)).await.unwrap();
    assert!(!headers_seen(&client).await.contains("authorization"));
    expect(format!("CONNECT {} ", front.address));

    let refused = connect(Endpoint::new(&server.url()).with_proxy(&proxy)).await.unwrap_err();
    assert_eq!(refused.status(), Some(403));
    expect(format!("POST {} ", server.url()));
}

#[tokio::test]
async fn a_client_certificate_goes_to_the_server_and_to_no_proxy() {
    let (server, _) = server().await;
    let (me, mut clients) =
        (rcgen::generate_simple_self_signed(["me".into()]).unwrap(), RootCertStore::empty());
    clients.add(me.cert.der().clone()).unwrap();
    for protocol in ["h2", "http/1.1"] {
        let front = Front::for_clients(&server, protocol, clients.clone()).await;
        let known = front.endpoint().with_client_certificate(me.cert.pem(), me.signing_key.serialize_pem());
        headers_seen(&connect(known.clone()).await.unwrap()).await;
        let unknown = connect(front.endpoint()).await.unwrap_err();
        assert_eq!(unknown.remedy(), Some(Remedy::ClientCertificate), "{unknown:?}");
        let proxied = connect(known.with_proxy(&format!("https://{}", front.address))).await.unwrap_err();
        assert_eq!(proxied.kind(), ErrorKind::Invalid);
    }
}

#[tokio::test]
async fn a_socks_proxy_gets_its_password_and_the_name() {
    let (server, _) = server().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (proxy, behind) =
        (format!("socks5h://me:p%40ss@{}", listener.local_addr().unwrap()), server.local_addr());
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            // RFC 1928 and RFC 1929.
            for (expected, reply) in [
                (&b"\x05\x01\x02"[..], &[5, 2][..]),
                (b"\x01\x02me\x04p@ss", &[1, 0]),
                (b"\x05\x01\0\x03\x09localhost\0\x01", &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]),
            ] {
                let mut asked = vec![0; expected.len()];
                socket.read_exact(&mut asked).await.unwrap();
                assert_eq!(asked, expected);
                socket.write_all(reply).await.unwrap();
            }
            tokio::spawn(relay(socket, b"", behind));
        }
    });
    headers_seen(&connect(Endpoint::new("http://localhost:1/mcp").with_proxy(&proxy)).await.unwrap()).await;
}

#[cfg(unix)]
#[tokio::test]
async fn a_unix_socket_is_used() {
    let (server, _) = server().await;
    let path = std::env::temp_dir().join(format!("mcp-reqwest-{}.sock", std::process::id()));
    let (listener, behind) = (tokio::net::UnixListener::bind(&path).unwrap(), server.local_addr());
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(relay(socket, b"", behind));
        }
    });
    let (_held, url) = unheard();
    headers_seen(&connect(Endpoint::new(&format!("{url}/mcp")).with_unix_socket(&path)).await.unwrap()).await;
    std::fs::remove_file(path).unwrap();
}

/// A port that is ours while the socket is held, and on which nothing listens.
fn unheard() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, url)
}

#[tokio::test]
async fn failures_name_their_cause_and_not_the_url() {
    let (server, _) = server().await;
    let front = Front::start(&server, "h2").await;
    let (_held, unheard) = unheard();
    let with_key = |origin: &str| Endpoint::new(&format!("{origin}/mcp?key=hidden"));
    for (endpoint, kind, words) in [
        (with_key(&unheard), ErrorKind::Connect, "refused"),
        (with_key(&format!("https://{}", front.address)), ErrorKind::Tls, "UnknownIssuer"),
        (front.endpoint().with_proxy(&unheard), ErrorKind::Connect, "proxy"),
        (front.endpoint().with_root_certificates("text"), ErrorKind::Invalid, "PEM"),
        (front.endpoint().with_resolver(|_, _| Ok(Vec::new())), ErrorKind::Invalid, "resolver"),
    ] {
        let error = connect(endpoint).await.unwrap_err();
        let text = format!("{error} {error:?}");
        assert_eq!((error.kind(), error.delivery()), (kind, Delivery::NotSent), "{text}");
        assert!(text.contains(words) && !text.contains("hidden"), "{text}");
    }
}
