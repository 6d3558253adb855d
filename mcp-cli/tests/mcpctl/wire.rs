//! `request`, `watch` and `ping`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::thread;
use std::time::Instant;

use mcp_tests::fixture;
use mcp_tests::scripted::{PATIENCE, Web};
use mcp_transport_blocking::model::{Notification, Resource};
use mcp_transport_blocking::server::{Listener, Notifier, Router};
use serde_json::json;

use crate::support::{REVISIONS, command, fails, parse, printed, serve};

#[test]
fn request_sends_any_method_and_notification() {
    let (url, _server) = serve(fixture::router());
    for revision in REVISIONS {
        let call =
            ["request", &url, "tools/call", "name=add", r#"arguments={"a":1,"b":2}"#, "--protocol", revision];
        assert_eq!(parse(&printed(&call))["structuredContent"], json!({ "sum": 3 }));
    }
    let web = Web::start();
    assert_eq!(printed(&["request", &web.url("/mcp"), "notifications/acme/hello", "n=1"]), "");
    web.wait_for(1, "notifications/acme/hello");
}

#[test]
fn ping_times_connecting_and_each_ping() {
    let web = Web::start();
    let text = printed(&["ping", &web.url("/mcp"), "--count", "2"]);
    let words: Vec<_> = text.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(words, ["connect", "ping", "ping"]);
    web.wait_for(2, "ping");
    let (url, _server) = serve(Router::new());
    let times = parse(&printed(&["ping", &url, "--json"]));
    assert!(times["connect_ms"].as_f64() > Some(0.0) && times["ping_ms"][2].as_f64() > Some(0.0), "{times}");
    fails(&["ping", &web.url("/silent"), "--timeout", "0.2"], 1, "--timeout");
}

fn changing() -> (String, Listener, Notifier) {
    let notifier = Notifier::new();
    let router = Router::new().with_notifier(notifier.clone()).tool("t", "T", |(), _| Ok("t"));
    let (url, server) = serve(router.resource(Resource::new("note://a", "a"), |_| Ok("a")));
    (url, server, notifier)
}

/// Starts `watch`, and waits until it has subscribed.
fn watch(arguments: &[&str]) -> Child {
    let mut child = command(&[&["watch"], arguments].concat());
    let mut child = child.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(line.starts_with("watching tools"), "{line}");
    child
}

/// The stream of a session opens in the background, so one notification might be missed.
fn notify_until_it_ends(child: &mut Child, notifier: &Notifier, notification: &Notification) {
    let start = Instant::now();
    while child.try_wait().unwrap().is_none() && start.elapsed() < PATIENCE {
        notifier.notify(notification.clone());
        thread::sleep(PATIENCE / 1000);
    }
    child.kill().unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn watch_prints_a_line_for_each_notification() {
    let (url, _server, notifier) = changing();
    let as_json = r#"{"method":"notifications/resources/updated","params":{"uri":"note://a"}}"#;
    for revision in REVISIONS {
        for (words, notification, line) in [
            (&[][..], Notification::tools_changed(), "tools changed"),
            (&["note://a"], Notification::resource_updated("note://a"), "updated note://a"),
            (&["note://a", "--json"], Notification::resource_updated("note://a"), as_json),
        ] {
            let mut child = watch(&[&[&url, "--protocol", revision, "--count", "2"], words].concat());
            notify_until_it_ends(&mut child, &notifier, &notification);
            assert_eq!(std::io::read_to_string(child.stdout.unwrap()).unwrap(), format!("{line}\n{line}\n"));
        }
    }
    fails(&["watch", &Web::start().url("/mcp"), "note://a"], 1, "does not report changes of note://a");
}

#[cfg(unix)]
#[test]
fn watch_ends_well_with_its_reader_or_a_signal() {
    let (url, _server, notifier) = changing();
    let mut child = watch(&[&url]);
    child.stdout = None;
    notify_until_it_ends(&mut child, &notifier, &Notification::tools_changed());

    let mut child = watch(&[&url]);
    crate::unix::signal(&child, "TERM");
    assert!(child.wait().unwrap().success());
}
