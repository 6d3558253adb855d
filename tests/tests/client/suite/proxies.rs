//! SOCKS, and what a proxy's refusal looks like.

use super::network::refusal;
use super::*;
use crate::peers::{self, Head};
use crate::private_ca;

#[test]
fn socks_carries_http_and_https_and_the_scheme_says_who_resolves() {
    let web = Web::start();
    let (secure_port, pem) = private_ca::front(web.port);
    for (proxy, scheme, host, asked) in [
        ("socks5h://", "http", "localhost", "localhost"),
        ("socks5h://me:p%40ss%2F:@", "https", "server.test", "me:p@ss/:@server.test"),
        ("socks://", "https", "127.0.0.1", "127.0.0.1"),
        ("socks5://", "http", "localhost", "127.0.0.1"),
        ("socks4://", "http", "localhost", "127.0.0.1"),
        ("socks4a://", "https", "server.test", "server.test"),
    ] {
        let ((proxy_port, seen), port) =
            (peers::socks(), if scheme == "http" { web.port } else { secure_port });
        let endpoint = Endpoint::new(&format!("{scheme}://{host}:{port}/mcp"))
            .with_proxy(&format!("{proxy}127.0.0.1:{proxy_port}"))
            .with_root_certificates(pem.clone());
        assert_eq!(call(&connect(endpoint), "echo", json!({ "text": "through" })), "through");
        assert_eq!(seen.entries()[0], asked);
    }
}

#[test]
fn a_failure_at_the_proxy_is_not_taken_for_the_servers() {
    let answering = |response: &'static str| {
        let port = peers::listen(move |socket| {
            Head::read(socket)?
                .send(&format!("HTTP/1.1 {response}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"))
        });
        format!("127.0.0.1:{port}")
    };
    let unheard = tokio::net::TcpSocket::new_v4().unwrap();
    unheard.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (unheard, socks) = (unheard.local_addr().unwrap(), peers::socks().0);
    for (proxy, words) in [
        (answering("407 Who"), "wants another user name and password"),
        (
            answering("403 No\r\nX-Squid-Error: ERR_ACCESS_DENIED 0"),
            "does not allow access to forbidden.test",
        ),
        (answering("503 No\r\nX-Squid-Error: ERR_DNS_FAIL 0"), "did not reach forbidden.test (HTTP 503)"),
        (format!("http://{unheard}"), "cannot reach the proxy"),
        (format!("socks5h://{unheard}"), "cannot reach the proxy"),
        (format!("socks5h://127.0.0.1:{socks}"), "no tunnel to forbidden.test"),
        (format!("socks5h://me:wrong@127.0.0.1:{socks}"), "no tunnel to forbidden.test"),
    ] {
        for url in ["http://forbidden.test/mcp", "https://forbidden.test/mcp"] {
            let error = refusal(Endpoint::new(url).with_proxy(&proxy), ErrorKind::Connect, words);
            assert_eq!(error.remedy(), Some(Remedy::Proxy));
            assert!(!format!("{error:?}").contains("wrong"));
        }
    }
    let forwarded = Endpoint::new("http://server.test/mcp").with_proxy(&answering("403 From the server"));
    refusal(forwarded, ErrorKind::Unauthorized, "403");
}
