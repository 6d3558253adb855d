//! A replica on each driver.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use mcp_proto::client::Request;
use mcp_proto::model::{ElicitRequest, Notification, Progress, Subscription, Tool, ToolOutcome, Version};
use mcp_proto::server::{Limits, Notifier, Router, ServerOptions, Tasks};
use mcp_proto::{Json, Object};
use mcp_redis::Redis;
use mcp_transport_blocking::{Client, Config};

use crate::drivers::{Driver, PATIENCE, Running};
use crate::valkey::{Valkey, eventually};

struct Replica {
    server: Running,
    notifier: Notifier,
    /// Gets a message when the handler of `wait` has noticed its cancellation.
    cancelled: mpsc::Receiver<()>,
}

impl Replica {
    /// A busy machine must not look like a slow store.
    fn new(driver: Driver, store: Redis) -> Self {
        Self::with(driver, store, Limits::new().with_store_timeout(PATIENCE))
    }

    fn with(driver: Driver, store: Redis, limits: Limits) -> Self {
        let (notifier, (cancel, cancelled)) = (Notifier::new(), mpsc::channel());
        let router = Router::new()
            .with_notifier(notifier.clone())
            .with_tasks(Tasks::new().with_lease(PATIENCE * 10).with_poll_interval(Duration::from_millis(50)))
            .tool_with(Tool::new("echo"), |arguments: Json, _| Ok(arguments.to_string()))
            .tool_with(Tool::new("ask"), |(), cx| {
                cx.elicit("first", ElicitRequest::form("?", Object::new()))?;
                Ok(Json::from(cx.elicit("second", ElicitRequest::form("?", Object::new()))?).to_string())
            })
            .tool_with(Tool::new("wait"), move |(), cx| {
                cx.require_task()?;
                cx.progress(Progress::new(1.0).with_message("waiting"));
                eventually(|| cx.is_cancelled().then_some(()));
                Ok(cancel.send(())?)
            });
        let options = ServerOptions::new().with_limits(limits).with_shared_store(store);
        Self { server: driver.serve(router, options), notifier, cancelled }
    }

    fn client(&self, version: Version) -> Client {
        let builder = Client::builder().config(Config::new().with_protocol_version(version));
        let builder = builder.on_elicitation(|question, _| Ok(question.accept(Object::new())));
        builder.connect(&*format!("http://{}/mcp", self.server.address())).unwrap()
    }

    /// Posts a message on a session, and gives the response's status and session id.
    fn post(&self, session: &str, message: &str) -> (u16, String) {
        let mut socket = TcpStream::connect(self.server.address()).unwrap();
        let head =
            "POST /mcp HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-type: application/json";
        write!(
            socket,
            "{head}\r\nmcp-session-id: {session}\r\ncontent-length: {}\r\n\r\n{message}",
            message.len()
        )
        .unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();
        let id = response.lines().find_map(|line| line.strip_prefix("mcp-session-id: "));
        (response[9..12].parse().unwrap(), id.unwrap_or_default().into())
    }
}

const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{}}}"#;
const PING: &str = r#"{"jsonrpc":"2.0","id":2,"method":"ping"}"#;

fn pair(valkey: &Valkey) -> [Replica; 2] {
    let pair = [Driver::Tokio, Driver::Blocking].map(|driver| Replica::new(driver, valkey.store()));
    eventually(|| (valkey.run("PUBSUB NUMSUB mcp:1:0:all").ends_with("\n2")).then_some(()));
    pair
}

fn begin(client: &Client) -> String {
    match client.send(Request::call_tool("wait", ()).detached()).unwrap() {
        ToolOutcome::Task(task) => task.id().into(),
        other => panic!("{other:?}"),
    }
}

#[test]
#[ignore = "needs valkey-server"]
fn a_task_is_watched_and_cancelled_from_the_other_driver() {
    let valkey = Valkey::new();
    let replicas = pair(&valkey);
    for (runner, other) in [(&replicas[0], &replicas[1]), (&replicas[1], &replicas[0])] {
        let (id, client) = (begin(&runner.client(Version::V2026_07_28)), other.client(Version::V2026_07_28));
        eventually(|| {
            (client.send(Request::get_task(&id)).unwrap().status_message() == Some("waiting")).then_some(())
        });
        client.send(Request::cancel_task(&id)).unwrap();
        // No renewal is due before this gives up.
        runner.cancelled.recv_timeout(PATIENCE).unwrap();
    }
}

#[test]
#[ignore = "needs valkey-server"]
fn a_notification_reaches_replicas_and_no_other_application() {
    let valkey = Valkey::new();
    let [sender, receiver] = pair(&valkey);
    let strangers = [valkey.store().with_prefix("other"), Redis::new(valkey.url() + "/1").unwrap()];
    let strangers = strangers.map(|store| Replica::new(Driver::Tokio, store));
    let client = receiver.client(Version::V2026_07_28);
    let mut heard = client.notifications();
    client.send(Request::subscribe(Subscription::lists())).unwrap();
    for stranger in &strangers {
        stranger.notifier.notify(Notification::resources_changed());
    }
    let large = mcp_proto::model::ListChange::default().with_extra("padding", "x".repeat(4 << 20));
    sender.notifier.notify(Notification::ToolsChanged(large.clone()));
    eventually(|| {
        let notification = heard.next_within(PATIENCE).unwrap().unwrap();
        (notification == Notification::ToolsChanged(large.clone())).then_some(())
    });
    let channels = || valkey.run("PUBSUB NUMSUB mcp:1:0:all other:1:0:all mcp:1:1:all");
    eventually(|| (channels() == "mcp:1:0:all\n2\nother:1:0:all\n1\nmcp:1:1:all\n1").then_some(()));
    drop((client, sender, receiver, strangers));
    eventually(|| valkey.run("PUBSUB CHANNELS").is_empty().then_some(()));
}

#[test]
#[ignore = "needs valkey-server"]
fn a_stateless_call_makes_no_request() {
    let valkey = Valkey::new();
    let replicas = pair(&valkey);
    let clients = replicas.each_ref().map(|replica| replica.client(Version::V2026_07_28));
    let requests = || {
        let counts = valkey.run("INFO commandstats");
        // The subscriber's pings go by the clock.
        let is_ours = |line: &&str| {
            line.starts_with("cmdstat_") && !line.contains("_info:") && !line.contains("_ping:")
        };
        Vec::from_iter(counts.lines().filter(is_ours).map(|line| line.split(',').next().unwrap().to_owned()))
    };
    // The replicas agree on their keys first, and then look at them once more.
    let before = eventually(|| {
        let before = requests();
        thread::sleep(Duration::from_millis(1500));
        (before == requests()).then_some(before)
    });
    for client in clients.iter().cycle().take(100) {
        assert_eq!(client.call_tool("echo", ()).unwrap().text(), "{}");
        assert!(client.call_tool("ask", ()).unwrap().text().contains("accept"));
    }
    assert_eq!(requests(), before);
    assert_eq!(replicas[0].post("", INITIALIZE).0, 200);
    assert_ne!(requests(), before);
}

#[test]
#[ignore = "needs valkey-server"]
fn a_store_that_hangs_or_restarts_costs_errors_and_then_nothing() {
    let mut valkey = Valkey::with("--appendonly yes --appendfsync always", &[]);
    let replicas =
        [Driver::Tokio, Driver::Blocking].map(|driver| Replica::with(driver, valkey.store(), Limits::new()));
    let session = eventually(|| Some(replicas[0].post("", INITIALIZE)).filter(|reply| reply.0 == 200)).1;
    let clients = replicas.each_ref().map(|replica| replica.client(Version::V2026_07_28));
    clients.iter().for_each(|client| drop(eventually(|| client.call_tool("ask", ()).ok())));
    for is_killed in [false, true] {
        if is_killed {
            valkey.kill()
        } else {
            valkey.signal("STOP")
        }
        for (replica, client) in replicas.iter().zip(&clients) {
            assert_eq!(replica.post(&session, PING).0, 503);
            assert!(client.call_tool("ask", ()).unwrap().text().contains("accept"));
        }
        if is_killed {
            valkey.start()
        } else {
            valkey.signal("CONT")
        }
        for replica in &replicas {
            assert_eq!(
                eventually(|| Some(replica.post(&session, PING).0).filter(|&status| status != 503)),
                200
            );
        }
    }
    eventually(|| valkey.run("PUBSUB NUMSUB mcp:1:0:all").ends_with("\n2").then_some(()));
}

#[test]
#[ignore = "needs valkey-server"]
fn a_user_with_only_the_prefix_works_over_a_unix_socket() {
    let valkey =
        Valkey::with("--unixsocket socket --user app on >secret ~mcp:* &mcp:* +@all -@dangerous", &[]);
    let url = format!("unix://{}/socket?user=app&pass=secret", valkey.folder.display());
    let replica = Replica::new(Driver::Blocking, Redis::new(url).unwrap());
    assert_eq!(replica.post("", INITIALIZE).0, 200);
    let client = replica.client(Version::V2026_07_28);
    client.send(Request::cancel_task(&begin(&client))).unwrap();
    eventually(|| valkey.run("PUBSUB NUMSUB mcp:1:0:all").ends_with("\n1").then_some(()));
}

#[test]
#[ignore = "needs valkey-server"]
fn a_session_outlives_the_replicas() {
    let valkey = Valkey::new();
    let old = pair(&valkey);
    let session = old[0].post("", INITIALIZE).1;
    assert_eq!(old[1].post(&session, PING).0, 200);
    old.into_iter().for_each(|replica| replica.server.shutdown(PATIENCE).unwrap());
    for driver in [Driver::Tokio, Driver::Blocking] {
        assert_eq!(Replica::new(driver, valkey.store()).post(&session, PING).0, 200);
    }
}

/// The lease of a task must be renewed while a shutdown waits for it, and a cancellation must still arrive.
#[test]
#[ignore = "needs valkey-server"]
fn a_replica_that_shuts_down_still_hears_the_others() {
    for (leaving, staying) in [(0, 1), (1, 0)] {
        let valkey = Valkey::new();
        let mut replicas = pair(&valkey).map(Some);
        let (leaving, staying) = (replicas[leaving].take().unwrap(), replicas[staying].take().unwrap());
        let (id, address) = (begin(&leaving.client(Version::V2026_07_28)), leaving.server.address());
        let shutdown = thread::spawn(|| leaving.server.shutdown(PATIENCE));
        eventually(|| TcpStream::connect(address).err());
        staying.client(Version::V2026_07_28).send(Request::cancel_task(&id)).unwrap();
        shutdown.join().unwrap().unwrap();
    }
}
