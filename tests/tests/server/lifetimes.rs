//! The methods that serve until they are stopped, and the clients' shortcuts against them.

use std::thread;

use mcp_proto::ErrorKind;
use mcp_proto::model::{Notification, Subscription};
use mcp_proto::server::{Notifier, Router};
use mcp_tests::fixture;
use mcp_transport_blocking as blocking;
use mcp_transport_tokio as on_tokio;

use crate::drivers::{PATIENCE, RUNTIME};

fn on_threads() -> blocking::server::Server {
    blocking::server::Server::new("test", "1", fixture::router())
}

fn on_tasks() -> on_tokio::server::Server {
    on_tokio::server::Server::new("test", "1", fixture::router())
}

/// The lists and a prompt, through the shortcuts of one kind of client.
macro_rules! assert_serves {
    ($client:expr, $wait:expr) => {{
        let client = $client;
        assert_eq!($wait(client.list_resources()).unwrap().len(), 8);
        assert!(!$wait(client.list_resource_templates()).unwrap().is_empty());
        let prompt = "test_simple_prompt";
        assert!($wait(client.list_prompts()).unwrap().iter().any(|listed| listed.name() == prompt));
        assert!(!$wait(client.get_prompt(prompt, ())).unwrap().messages().is_empty());
        $wait(client.close_within(PATIENCE));
        assert_eq!($wait(client.list_prompts()).unwrap_err().kind(), ErrorKind::Closed);
    }};
}

fn run<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

#[test]
fn a_listener_that_is_waited_for_serves_each_kind_of_client() {
    let (blocking, tokio) =
        (on_threads().bind("127.0.0.1:0").unwrap(), run(on_tasks().bind("127.0.0.1:0")).unwrap());
    let urls = [blocking.url(), tokio.url()];
    thread::spawn(|| blocking.wait());
    let waiting = RUNTIME.spawn(tokio.wait());
    for url in &urls {
        assert_serves!(blocking::Client::connect(&**url).unwrap(), std::convert::identity);
        assert_serves!(run(on_tokio::Client::connect(&**url)).unwrap(), run);
        assert_serves!(run(on_tokio::Client::connect(&**url)).unwrap().as_ref().clone(), run);
    }
    assert!(!waiting.is_finished());
    waiting.abort();
}

#[cfg(unix)]
#[test]
fn so_does_one_on_a_unix_socket() {
    let folder = std::env::temp_dir().join(format!("mcp-lifetimes-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    let bind = |name: &str| std::os::unix::net::UnixListener::bind(folder.join(name)).unwrap();
    let blocking = on_threads().listen_unix(bind("blocking")).unwrap();
    thread::spawn(|| blocking.wait());
    RUNTIME.spawn(run(on_tasks().listen_unix(bind("tokio"))).unwrap().wait());
    for name in ["blocking", "tokio"] {
        let endpoint = blocking::Endpoint::new("http://localhost/mcp").with_unix_socket(folder.join(name));
        assert_serves!(blocking::Client::connect(endpoint).unwrap(), std::convert::identity);
    }
    std::fs::remove_dir_all(folder).unwrap();
}

#[test]
fn serving_an_address_that_is_taken_ends_with_the_cause() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    for error in
        [on_threads().serve_http(address).unwrap_err(), run(on_tasks().serve_http(address)).unwrap_err()]
    {
        assert!(error.kind() == ErrorKind::Io && error.to_string().contains("cannot listen"), "{error}");
    }
}

#[test]
fn on_tokio_a_stream_is_served_until_its_client_leaves() {
    run(async {
        let ((near, far), notifier) = (tokio::io::duplex(4096), Notifier::new());
        let router = Router::new().tool("any", "", |(), _| Ok(())).with_notifier(notifier.clone());
        let (reader, writer) = tokio::io::split(far);
        let serving =
            tokio::spawn(on_tokio::server::Server::new("test", "1", router).serve_stream(reader, writer));

        let (reader, writer) = tokio::io::split(near);
        let client =
            on_tokio::Client::builder().for_forwarding().connect_stream(reader, writer).await.unwrap();
        let mut news = client.notifications();
        client.send(on_tokio::Request::subscribe(Subscription::lists())).await.unwrap();
        notifier.notify(Notification::tools_changed());
        assert_eq!(
            std::future::poll_fn(|task| news.poll_next(task)).await,
            Some(Notification::tools_changed())
        );
        client.close().await;
        serving.await.unwrap().unwrap();
    });
}
