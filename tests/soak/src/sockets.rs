//! A driver's client against its own server, on loopback.

use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use mcp_transport_blocking::model::{Notification, Subscription};
use mcp_transport_blocking::{Command, Delivery, Endpoint, Error, ErrorKind, Request, Transport};

use crate::driver::{Driver, runtime};
use crate::server::{FEW_CONNECTIONS, Server};
use crate::usage::Usage;

const AT_ONCE: usize = 8;
const GROWTH_LIMIT_KIB: i64 = 5 << 10;

pub fn calls(driver: &Driver, revision: &str, calls: usize) -> String {
    let server = Server::start(driver.name(), 0);
    let client = driver.connect(server.url("/mcp"), revision);
    let run = |marks: std::ops::Range<usize>| {
        marks.step_by(AT_ONCE).for_each(|mark| client.assert_served(mark..mark + AT_ONCE));
        [Usage::own().resident_kib, server.usage().resident_kib]
    };
    let ([client_before, server_before], [client_after, server_after]) = (run(0..1000), run(0..calls));
    let (client, server) = (client_after - client_before, server_after - server_before);
    let report = format!("the client grew by {client} KiB and the server by {server} KiB");
    assert!(client.max(server) < GROWTH_LIMIT_KIB, "{report}");
    report
}

/// Clients of every transport are dropped without being closed. One in twenty has a child process.
pub fn connects(driver: &Driver, connects: usize) -> String {
    let server = Server::start(driver.name(), 0);
    let program = Command::new(std::env::current_exe().unwrap().to_str().unwrap());
    let program = program.args(["serve", driver.name(), "stdio", "0", "/dev/null"]);
    let before = [Usage::own(), server.usage()];
    for mark in 0..connects {
        let client = match (mark % 20, mark % 3) {
            (0, _) => driver.connect(program.clone(), "2026-07-28"),
            (_, 0) => driver.connect(server.url("/mcp"), "2026-07-28"),
            (_, 1) => driver.connect(server.url("/mcp"), "2025-11-25"),
            _ => driver
                .connect(Endpoint::new(&server.url("/sse")).with_transport(Transport::Sse), "2024-11-05"),
        };
        client.assert_served(mark..mark + 1);
    }
    assert_nothing_is_left(driver, &server, before)
}

/// Idle threads linger for some seconds.
fn assert_nothing_is_left(driver: &Driver, server: &Server, before: [Usage; 2]) -> String {
    let usage = || [Usage::own(), server.usage()];
    for _ in 0..120 {
        let [client, server] = usage();
        if !client.holds_more_than(before[0]) && !server.holds_more_than(before[1]) {
            return "no thread, descriptor or child is left".into();
        }
        driver.pause(Duration::from_millis(500));
    }
    panic!("the client and the server held {before:?}, and now hold {:?}", usage());
}

/// Each stream belongs to a client of its own, and has to be alive after more than a heartbeat's time.
pub fn streams(streams: usize) -> String {
    let (server, driver) = (Server::start("tokio", 0), Driver::Tokio(runtime()));
    let Driver::Tokio(runtime) = &driver else { unreachable!() };
    let before = [Usage::own(), server.usage()];
    let [client_kib, server_kib] = runtime.block_on(async {
        let mut clients = Vec::new();
        for _ in 0..streams {
            let client = mcp_transport_tokio::Client::connect(server.url("/mcp")).await.unwrap();
            client.send(Request::subscribe(Subscription::lists())).await.unwrap();
            clients.push((client.notifications(), client));
        }
        tokio::time::sleep(Duration::from_secs(20)).await;
        let held = [Usage::own(), server.usage()];
        assert!(held[1].descriptors >= streams, "the streams are not open: {held:?}");

        clients[0].1.call_tool("announce", ()).await.unwrap();
        for (notifications, _) in &mut clients {
            let heard = tokio::time::timeout(Duration::from_secs(60), notifications.next()).await;
            assert!(matches!(heard, Ok(Some(Notification::ToolsChanged(_)))), "a stream heard {heard:?}");
        }
        [0, 1].map(|side| (held[side].resident_kib - before[side].resident_kib) / streams as i64)
    });
    let left = assert_nothing_is_left(&driver, &server, before);
    format!(
        "all heard a change; each costs its client {client_kib} KiB and the server {server_kib} KiB; {left}"
    )
}

pub fn restarts(driver: &Driver, revision: &str) -> String {
    let mut server = Server::start(driver.name(), 0);
    let client = driver.connect(server.url("/mcp"), revision);
    let mut results = Vec::new();
    thread::scope(|scope| {
        let killer = scope.spawn(|| {
            for _ in 0..20 {
                thread::sleep(Duration::from_millis(200));
                server.kill_and_restart();
            }
        });
        while !killer.is_finished() {
            results.extend(client.call("noted", results.len()..results.len() + AT_ONCE));
        }
    });
    assert!(results.iter().any(Result::is_err), "no kill struck a call");
    // A connection from before the last kill may still be in the pool.
    results.extend(client.call("noted", results.len()..results.len() + AT_ONCE));
    client.assert_served(0..AT_ONCE);
    audit(&server, &results)
}

/// First ten times the calls that the server takes, and then more connections than it takes.
pub fn overload(driver: &Driver, revision: &str) -> String {
    const CAPACITY: usize = 10;
    let server = Server::start(driver.name(), CAPACITY);
    let idle = server.usage();
    let client = driver.connect(server.url("/mcp"), revision);
    let results = client.call("slow", 0..CAPACITY * 10);
    let refusals: Vec<&Error> = results.iter().filter_map(|result| result.as_ref().err()).collect();
    assert!((1..=CAPACITY * 9).contains(&refusals.len()), "{} calls were refused", refusals.len());
    for error in refusals {
        assert!(
            error.delivery() == Delivery::Refused && error.to_string().contains("limit of 10 calls"),
            "{error:?}"
        );
    }
    client.assert_served(0..CAPACITY);
    drop(client);

    let address = server.address.parse().unwrap();
    let dial = |count| -> Vec<_> {
        (0..count).map_while(|_| TcpStream::connect_timeout(&address, Duration::from_secs(2)).ok()).collect()
    };
    let mut crowd = dial(FEW_CONNECTIONS - 16);
    driver.connect(server.url("/mcp"), revision).assert_served(0..1);
    crowd.extend(dial(FEW_CONNECTIONS * 3));
    driver.pause(Duration::from_secs(1));
    let held = server.usage();
    assert!(crowd.len() > FEW_CONNECTIONS + 64, "only {} connections were made", crowd.len());
    assert!(held.descriptors < idle.descriptors + FEW_CONNECTIONS + 32, "the server holds {held:?}");
    assert!(held.threads < FEW_CONNECTIONS + 32, "the server holds {held:?}");
    let crowd = std::mem::take(&mut crowd).len();
    driver.connect(server.url("/mcp"), revision).assert_served(0..CAPACITY);
    format!("{}; {crowd} connections cost it {} descriptors", audit(&server, &results), held.descriptors)
}

/// Compares what the client was told with what the server noted.
fn audit(server: &Server, results: &[Result<(), Error>]) -> String {
    let [mut answered, mut not_run, mut unknown] = [0; 3];
    for (result, runs) in results.iter().zip(server.runs(results.len())) {
        match (result.as_ref().map_err(|error| (error.kind(), error.delivery())), runs) {
            (Err((ErrorKind::Timeout, _)), _) => panic!("a call hung: {result:?}"),
            (Ok(()), 1) => answered += 1,
            (Err((_, Delivery::NotSent | Delivery::Refused)), 0) => not_run += 1,
            (Err((_, Delivery::MaybeRan)), 0 | 1) => unknown += 1,
            _ => panic!("a call ran {runs} times and ended as {result:?}"),
        }
    }
    format!("{answered} answered, {not_run} truly not run, {unknown} unknown, none twice")
}
