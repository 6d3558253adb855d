//! A RAGFlow whose name only a proxy on loopback knows.

use std::fs;
use std::sync::Arc;

use rustls::pki_types::PrivateKeyDer;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;
use tokio::sync::oneshot;

use crate::mock::{ANN, Mock, World};
use crate::program::{CHATS, PROGRAM, Program, command, folder};

/// `me:secret` in Base64.
const CREDENTIALS: &str = "Basic bWU6c2VjcmV0";

fn behind(mock: &Mock, scheme: &str, proxy: &str) -> Command {
    let mut command =
        command(PROGRAM, mock, &format!("--api-key=key-ann --base-url={scheme}://ragflow.invalid"));
    command
        .env(format!("{scheme}_proxy"), format!("http://me:secret@{proxy}"))
        .env("no_proxy", "other.invalid");
    command
}

async fn list_chats(command: &mut Command) {
    let program = Program::spawn(command).await;
    assert!(program.connect("/mcp", ANN).await.call(CHATS, json!({})).await.unwrap().contains("chat0"));
    assert!(!program.into_log().await.contains("secret"));
}

#[tokio::test]
async fn http_goes_to_the_proxy_with_its_whole_url() {
    let mock = World::of(1).start();
    list_chats(&mut behind(&mock, "http", mock.url.trim_start_matches("http://"))).await;
    let seen = mock.take().remove(0);
    assert_eq!(seen.target_host.as_deref(), Some("ragflow.invalid"));
    assert_eq!(seen.proxy_authorization.as_deref(), Some(CREDENTIALS));
}

#[tokio::test]
#[allow(deprecated, reason = "rustls marks ring so")]
async fn https_goes_through_a_tunnel_that_alone_gets_the_proxys_password() {
    let identity = rcgen::generate_simple_self_signed(["ragflow.invalid".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = Arc::new(config.with_single_cert(vec![identity.cert.der().clone()], key).unwrap()).into();
    let mock = World { tls: Some(tls), ..World::of(1) }.start();
    let roots = folder("tunnel").join("roots.pem");
    fs::write(&roots, identity.cert.pem()).unwrap();

    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut command = behind(&mock, "https", &proxy.local_addr().unwrap().to_string());
    let mut backend = TcpStream::connect(mock.url.trim_start_matches("https://")).await.unwrap();
    let (report, head) = oneshot::channel();
    tokio::spawn(async move {
        let (mut client, mut head) = (BufReader::new(proxy.accept().await.unwrap().0), String::new());
        while client.read_line(&mut head).await.unwrap() > 2 {}
        report.send(head).unwrap();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        tokio::io::copy_bidirectional(&mut client, &mut backend).await
    });
    list_chats(command.env("SSL_CERT_FILE", roots).env_remove("SSL_CERT_DIR")).await;
    let head = head.await.unwrap();
    assert!(head.starts_with("CONNECT ragflow.invalid:443 ") && head.contains(CREDENTIALS), "{head}");
    let seen = mock.take().remove(0);
    assert_eq!((seen.target_host, seen.proxy_authorization), (None, None));
}

#[tokio::test]
async fn a_socks_proxy_gets_its_password_and_ragflows_name() {
    let mock = World::of(1).start();
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut command = behind(&mock, "http", "");
    command.env("http_proxy", format!("socks5h://me:secret@{}", proxy.local_addr().unwrap()));
    let behind = mock.url.trim_start_matches("http://").to_owned();
    tokio::spawn(async move {
        let mut client = proxy.accept().await.unwrap().0;
        // RFC 1928 and RFC 1929.
        for (expected, reply) in [
            (&b"\x05\x01\x02"[..], &[5, 2][..]),
            (b"\x01\x02me\x06secret", &[1, 0]),
            (b"\x05\x01\0\x03\x0fragflow.invalid\0\x50", &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]),
        ] {
            let mut asked = vec![0; expected.len()];
            client.read_exact(&mut asked).await.unwrap();
            assert_eq!(asked, expected);
            client.write_all(reply).await.unwrap();
        }
        tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(behind).await.unwrap()).await
    });
    list_chats(&mut command).await;
    let seen = mock.take().remove(0);
    assert_eq!((seen.target_host, seen.proxy_authorization), (None, None));
}
