use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcp_driver::model::{Implementation, Notification, Progress, Subscription, Version};
use mcp_driver::server::start_service;
use mcp_driver::{Client, Config, Delivery, ErrorKind, Notifications, Request};
use mcp_proto::server::service::Service;
use mcp_proto::server::{Failure, Notifier, Principal, Router, ServerOptions};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::timeout;

const TIMEOUT: Duration = Duration::from_secs(60);

/// The server, behind a relay whose sockets a test can cut.
struct Fixture {
    url: String,
    service: Service,
    notifier: Notifier,
    connections: Arc<Mutex<Vec<JoinHandle<()>>>>,
}

impl Fixture {
    async fn start() -> Self {
        let notifier = Notifier::new();
        let router = Router::new()
            .with_notifier(notifier.clone())
            .tool("whoami", "", |(), cx| Ok(cx.principal().unwrap().id().to_owned()))
            .tool("endless", "", async |(), cx| {
                cx.progress(Progress::new(1.0));
                std::future::pending::<Result<(), Failure>>().await
            });
        let service = start_service(Implementation::new("test", "1"), router, ServerOptions::new()).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let authenticate = |token: &str| token.strip_prefix("token-of-").map(Principal::new);
        tokio::spawn(websocket::server::serve(listener, service.clone(), authenticate));

        let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("ws://{}", relay.local_addr().unwrap());
        let connections = Arc::<Mutex<Vec<_>>>::default();
        let accepted = connections.clone();
        tokio::spawn(async move {
            while let Ok((mut near, _)) = relay.accept().await {
                accepted.lock().unwrap().push(tokio::spawn(async move {
                    let mut far = TcpStream::connect(address).await.unwrap();
                    let _ended = tokio::io::copy_bidirectional(&mut near, &mut far).await;
                }));
            }
        });
        Self { url, service, notifier, connections }
    }

    fn client(&self, token: &str, config: Config) -> Client {
        websocket::client::build(Client::builder().config(config), &self.url, token).unwrap()
    }

    fn cut(&self) {
        for connection in self.connections.lock().unwrap().iter() {
            connection.abort();
        }
    }

    /// A client that has dialed again reports one change by itself, so only several show a subscription.
    async fn expect_changes(&self, notifications: &mut Notifications) {
        let hear_five = async {
            let mut heard = 0;
            while heard < 5 {
                self.notifier.notify(Notification::tools_changed());
                if let Ok(next) = timeout(Duration::from_millis(100), notifications.next()).await {
                    heard += usize::from(matches!(next.unwrap(), Notification::ToolsChanged(_)));
                }
            }
        };
        timeout(TIMEOUT, hear_five).await.expect("the server's notifications do not arrive");
    }
}

async fn whoami(client: &Client) -> String {
    client.call_tool("whoami", ()).await.unwrap().text().into()
}

#[tokio::test]
async fn after_a_cut_the_next_call_works_and_the_subscription_is_restored() {
    for version in [Version::V2026_07_28, Version::V2025_11_25] {
        let server = Fixture::start().await;
        let client = server.client("token-of-a", Config::new().with_protocol_version(version));
        client.send(Request::subscribe(Subscription::default().with_tools(true))).await.unwrap();
        server.expect_changes(&mut client.notifications()).await;
        let mut in_flight = client.start(Request::call_tool("endless", ()).with_progress()).unwrap();
        in_flight.progress().await.unwrap();

        server.cut();
        let error = in_flight.await.unwrap_err();
        assert_eq!((error.kind(), error.delivery()), (ErrorKind::Disconnected, Delivery::MaybeRan));
        let idle = std::future::poll_fn(|task| server.service.poll_idle(task));
        timeout(TIMEOUT, idle).await.expect("the handler outlives its connection");

        assert_eq!(whoami(&client).await, "a");
        server.expect_changes(&mut client.notifications()).await;
        assert_eq!(server.connections.lock().unwrap().len(), 2);
        client.close().await;
    }
}

#[tokio::test]
async fn each_connection_has_its_own_principal() {
    let server = Fixture::start().await;
    let [a, b] = ["token-of-a", "token-of-b"].map(|token| server.client(token, Config::new()));
    assert_eq!([whoami(&a).await, whoami(&b).await, whoami(&a).await], ["a", "b", "a"]);
}

#[tokio::test]
async fn an_unknown_token_is_refused() {
    let server = Fixture::start().await;
    let error = server.client("wrong", Config::new()).call_tool("whoami", ()).await.unwrap_err();
    assert_eq!((error.kind(), error.delivery()), (ErrorKind::Unauthorized, Delivery::NotSent), "{error}");
}
