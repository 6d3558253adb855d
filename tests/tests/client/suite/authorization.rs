//! Logging in to our own protected server.

use std::net::ToSocketAddrs;
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use mcp_tests::conformance::open_browser;
use mcp_tests::issuer::Issuer;
use mcp_tests::scripted::PATIENCE;

use super::super::{answer, wait, with_browser};
use super::driver::auth::{CredentialStore, FileStore, LoopbackRedirect, MemoryStore, OAuth};
use super::driver::model::Version;
use super::driver::server::Server;
use super::driver::{Client, ClientBuilder, Config, Endpoint, ErrorKind};

fn protected() -> (Issuer, String, impl Sized) {
    let issuer = Issuer::start();
    let (url, listener) = issuer.protect(|address, router, options| {
        wait(Server::new("notes", "1", router).with_options(options).bind(address.to_owned()))
    });
    (issuer, url, listener)
}

fn log_in(builder: ClientBuilder, endpoint: Endpoint) -> Client {
    let redirect = LoopbackRedirect::bind(0).unwrap();
    let endpoint = endpoint.with_oauth(OAuth::login(redirect.uri()));
    wait(with_browser(builder, redirect, open_browser).connect(endpoint)).unwrap()
}

fn whoami(client: &Client) -> String {
    wait(client.call_tool("whoami", ())).unwrap().text().into()
}

#[test]
fn a_token_that_expires_under_concurrent_calls_is_refreshed_once() {
    for version in [Version::V2026_07_28, Version::V2025_11_25] {
        let (issuer, url, _server) = protected();
        let builder = Client::builder().config(Config::new().with_protocol_version(version));
        let client = log_in(builder, Endpoint::new(&url));
        let start = Barrier::new(16);
        thread::scope(|scope| {
            for caller in 0..16 {
                let (client, issuer, start) = (&client, &issuer, &start);
                scope.spawn(move || {
                    start.wait();
                    for call in 0..20 {
                        if (caller, call) == (0, 5) {
                            issuer.expire_access_tokens();
                        }
                        assert_eq!(whoami(client), "user");
                    }
                });
            }
        });
        let state = issuer.state();
        assert_eq!((state.logins, state.refreshes), (1, 1));
        assert!(state.rejections >= 1);
    }
}

#[test]
fn a_tool_that_needs_more_steps_up_and_keeps_the_old_scopes() {
    let old = Config::new().with_protocol_version(Version::V2025_11_25);
    for config in [Config::new(), old] {
        let (issuer, url, _server) = protected();
        let client = log_in(Client::builder().config(config), Endpoint::new(&url));
        assert_eq!(wait(client.call_tool("erase", ())).unwrap().text(), "erased");
        assert_eq!(whoami(&client), "user");
        assert_eq!(issuer.state().logins, 2);
    }
}

#[test]
fn discovered_hosts_pass_the_resolver_and_get_none_of_the_endpoints_headers() {
    let (issuer, url, _server) = protected();
    let ports = Arc::new(Mutex::new(Vec::new()));
    let seen = ports.clone();
    let endpoint =
        Endpoint::new(&url).with_header("X-Tenant-Key", "for-the-server").with_resolver(move |host, port| {
            seen.lock().unwrap().push(port);
            Ok((host, port).to_socket_addrs()?.collect())
        });
    log_in(Client::builder().header_callback("X-Other", || answer(Ok("for-the-server".into()))), endpoint);
    assert!(ports.lock().unwrap().iter().any(|port| issuer.url.ends_with(&format!(":{port}"))));
    let heads = issuer.state().heads.join("\n").to_lowercase();
    assert!(
        heads.contains("post /token") && !heads.contains("for-the-server") && !heads.contains("mcp-protocol")
    );
}

#[test]
fn clients_that_share_a_store_share_one_refresh() {
    fn share(store: impl CredentialStore + Clone) {
        let (issuer, url, _server) = protected();
        let builder = Client::builder().credential_store(store);
        log_in(builder.clone(), Endpoint::new(&url));
        let later =
            |_| wait(builder.clone().connect(Endpoint::new(&url).with_oauth(OAuth::stored()))).unwrap();
        let clients: Vec<Client> = (0..4).map(later).collect();
        issuer.expire_access_tokens();
        thread::scope(|scope| clients.iter().for_each(|client| drop(scope.spawn(|| whoami(client)))));
        let state = issuer.state();
        assert_eq!((state.logins, state.refreshes), (1, 1));
    }
    share(MemoryStore::new());
    let name = format!("store-{}-{}", module_path!().replace(':', "-"), std::process::id());
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    share(FileStore::new(folder.join("credentials.json")));
    std::fs::remove_dir_all(folder).unwrap();
}

#[cfg(unix)]
#[test]
fn a_store_behind_symbolic_links_stays_one_file() {
    let name = format!("links-{}-{}", module_path!().replace(':', "-"), std::process::id());
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::create_dir_all(&folder).unwrap();
    // A relative link to a link to a file whose folder is not there yet.
    for (link, target) in [("first", "second"), ("second", "real/store.json"), ("loop", "loop")] {
        std::os::unix::fs::symlink(target, folder.join(link)).unwrap();
    }
    let linked = FileStore::new(folder.join("first"));
    for document in [b"one", b"two"] {
        let _lock = linked.lock().unwrap();
        linked.save(document).unwrap();
        assert_eq!(std::fs::read(folder.join("real/store.json")).unwrap(), document);
        assert!(std::fs::File::open(folder.join("real/store.json.lock")).unwrap().try_lock().is_err());
    }
    assert!(folder.join("first").is_symlink() && folder.join("second").is_symlink());
    assert!(
        FileStore::new(folder.join("loop")).save(b"").is_err_and(|error| error.to_string().contains("loop"))
    );
    std::fs::remove_dir_all(folder).unwrap();
}

#[test]
fn oauth_goes_through_the_applications_http_client() {
    use super::driver::plug_ins::{HttpClient, HttpRequest, ResponseSink};

    #[derive(Clone, Default)]
    struct Noting(mcp_transport_blocking::plug_ins::UreqClient, Arc<Mutex<Vec<String>>>);
    impl HttpClient for Noting {
        fn start(&self, request: HttpRequest, response: ResponseSink) {
            self.1.lock().unwrap().push(request.url().as_str().into());
            self.0.start(request, response);
        }
    }

    let ((issuer, url, _server), http) = (protected(), Noting::default());
    let builder = Client::builder().http_client(http.clone());
    let client = log_in(builder.clone(), Endpoint::new(&url));
    assert_eq!(whoami(&client), "user");
    let sent = http.1.lock().unwrap().clone();
    assert!(sent.contains(&url) && sent.contains(&format!("{}/token", issuer.url)), "{sent:?}");
    assert_eq!(client.set_header("Authorization", "Bearer mine").unwrap_err().kind(), ErrorKind::Invalid);

    // It says nothing of the network, so an endpoint with a setting is refused.
    let plain = || Endpoint::new(&url);
    for (endpoint, setting) in [
        (plain().with_resolver(|_, _| Ok(Vec::new())), "resolver"),
        (plain().with_proxy(&issuer.url), "proxy"),
        (plain().without_proxy(), "proxy"),
        (plain().with_root_certificates("PEM"), "root"),
        (plain().with_unix_socket("socket"), "Unix socket"),
    ] {
        let error = wait(builder.clone().connect(endpoint)).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(setting), "{error}");
    }
}

#[test]
fn a_revoked_login_is_repeated() {
    let (issuer, url, _server) = protected();
    let client = log_in(Client::builder(), Endpoint::new(&url));
    issuer.revoke_everything();
    assert_eq!(whoami(&client), "user");
    assert_eq!(issuer.state().logins, 2);
}

#[test]
fn stray_visitors_do_not_end_the_wait_for_the_browser() {
    use std::io::{Read, Write};
    let (_issuer, url, _server) = protected();
    let redirect = LoopbackRedirect::bind(0).unwrap();
    let address = redirect.uri().split('/').nth(2).unwrap().to_owned();
    let endpoint = Endpoint::new(&url).with_oauth(OAuth::login(redirect.uri()));
    let _silent = std::net::TcpStream::connect(&address).unwrap();
    let browser = move |page: &str| {
        let (page, address) = (page.to_owned(), address.clone());
        thread::spawn(move || {
            let (mut stray, mut reply) = (std::net::TcpStream::connect(address).unwrap(), String::new());
            stray.write_all(b"GET /callback?code=x&state=other HTTP/1.1\r\n\r\n").unwrap();
            stray.read_to_string(&mut reply).unwrap();
            open_browser(if reply.starts_with("HTTP/1.1 404") { &page } else { "" });
        });
    };
    assert_eq!(
        whoami(&wait(with_browser(Client::builder(), redirect, browser).connect(endpoint)).unwrap()),
        "user"
    );
}

#[test]
fn a_login_that_nobody_finishes_times_out_and_frees_its_handler() {
    let (_issuer, url, _server) = protected();
    let redirect = LoopbackRedirect::bind(0).unwrap();
    let oauth = OAuth::login(redirect.uri()).with_login_timeout(Duration::from_millis(50));
    let (held, freed) = mpsc::channel::<()>();
    let builder = with_browser(Client::builder(), redirect, move |_| drop(held.clone()));
    let error = wait(builder.connect(Endpoint::new(&url).with_oauth(oauth))).unwrap_err();
    assert!(error.kind() == ErrorKind::Timeout && error.to_string().contains("logging in"), "{error}");
    assert_eq!(freed.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn a_workload_follows_its_rotated_file() {
    let (issuer, url, _server) = protected();
    let name = format!("jwt-{}", issuer.url.rsplit(':').next().unwrap());
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let rotate = |jwt: &str, file: &str| {
        issuer.expire_access_tokens();
        issuer.state().workload_jwt = Some(jwt.into());
        std::fs::write(&path, file).unwrap();
    };
    rotate("a.first.jwt", "a.first.jwt");
    let oauth = OAuth::workload().with_issuer(&issuer.url).with_identity_file(path.to_str().unwrap());
    let client = wait(Client::connect(Endpoint::new(&url).with_oauth(oauth))).unwrap();
    assert_eq!(whoami(&client), "user");
    rotate("a.second.jwt", "\u{feff}a.second.jwt\r\n");
    assert_eq!(whoami(&client), "user");

    let failure = || wait(client.call_tool("whoami", ())).unwrap_err().to_string();
    rotate("a.third.jwt", &"a".repeat(100_000));
    assert!(failure().contains("is no token"));
    std::fs::remove_file(&path).unwrap();
    assert!(failure().contains("cannot read"));
    rotate("a.third.jwt", "a.third.jwt\n");
    assert_eq!(whoami(&client), "user");
    std::fs::remove_file(&path).unwrap();
}

#[test]
fn a_workload_asks_its_handler_for_a_jwt_for_the_issuer() {
    let (issuer, url, _server) = protected();
    issuer.state().workload_jwt = Some("a.signed.jwt".into());
    let endpoint = Endpoint::new(&url).with_oauth(OAuth::workload());
    assert!(
        wait(Client::connect(endpoint.clone())).unwrap_err().to_string().contains("without `on_identity`")
    );
    let builder = Client::builder().on_identity(move |request| {
        answer(if request.issuer() == issuer.url {
            Ok("a.signed.jwt".into())
        } else {
            Err("not ours".into())
        })
    });
    assert_eq!(whoami(&wait(builder.connect(endpoint)).unwrap()), "user");
}
