//! The bridge's children, threads and descriptors, as `/proc` shows them.

use std::collections::BTreeSet;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use mcp_transport_blocking::model::Subscription;
use mcp_transport_blocking::{Client, Request, json};

use super::support::*;

const SESSIONS: usize = 200;

/// A process's state and its parent.
fn status(process: &str) -> Option<(String, String)> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ').map(String::from);
    fields.next().zip(fields.next())
}

/// An orphan that has ended stays listed where the first process reaps none, as in a container.
fn is_running(process: &str) -> bool {
    status(process).is_some_and(|(state, _)| state != "Z")
}

fn entries(folder: &str) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder).unwrap().flatten().map(|entry| entry.file_name().into_string().unwrap())
}

/// With those that have ended and were not waited for.
fn children(bridge: &Bridge) -> BTreeSet<String> {
    let id = bridge.process.id().to_string();
    entries("/proc").filter(|process| status(process).is_some_and(|(_, parent)| parent == id)).collect()
}

/// How many children, threads and descriptors it has.
fn usage(bridge: &Bridge) -> [usize; 3] {
    let count = |what| entries(&format!("/proc/{}/{what}", bridge.process.id())).count();
    [children(bridge).len(), count("task"), count("fd")]
}

/// Opens a session, calls a tool and hangs up without ending the session, like a client that crashes.
fn abandon_a_session(bridge: &Bridge) {
    let address = bridge.url.trim_start_matches("http://").trim_end_matches("/mcp");
    let post = |session: &str, body: serde_json::Value| {
        let (mut socket, mut response) = (TcpStream::connect(address).unwrap(), String::new());
        let head = format!(
            "POST /mcp HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\ncontent-type: application/json\r\n\
             accept: application/json, text/event-stream\r\n{session}content-length: {}",
            body.to_string().len()
        );
        socket.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        socket.read_to_string(&mut response).unwrap();
        response
    };
    let me = json!({ "name": "crashing", "version": "1" });
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": me });
    let response = post("", json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }));
    let session = response.split_inclusive('\n').find(|line| line.starts_with("mcp-session-id")).unwrap();
    post(session, json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
    let params = json!({ "name": "test_simple_text" });
    let response =
        post(session, json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params }));
    assert!(response.contains("simple text response"), "{response}");
}

/// Sessions end in each way that they can: deleted, with their HTTP+SSE stream, and abandoned.
fn sessions_leave_nothing(bridge: &Bridge) {
    let use_session = |number: usize| match number % 4 {
        0 => drop(text(&Client::connect(bridge.sse_url()).unwrap(), "pid")),
        1 => abandon_a_session(bridge),
        _ => drop(text(&bridge.connect(OLD), "pid")),
    };
    // What starts with the first call is no leak, but a session's process is.
    let child_count = children(bridge).len();
    use_session(2);
    let [_, threads, descriptors] = usage(bridge);
    let before = [child_count, threads, descriptors];

    (0..SESSIONS).for_each(use_session);
    wait_until(&format!("children, threads and descriptors are back at {before:?}"), || {
        usage(bridge).iter().zip(before).all(|(now, before)| *now <= before)
    });
}

#[test]
#[ignore = "waits ten seconds for idle threads to end; `.ci/run test` runs it"]
fn sessions_on_a_shared_process_leave_nothing() {
    sessions_leave_nothing(&Bridge::to_stdio(&[]));
}

#[test]
#[ignore = "waits ten seconds for idle threads to end; `.ci/run test` runs it"]
fn sessions_on_an_old_http_server_leave_nothing() {
    sessions_leave_nothing(&Bridge::to_http(&[PIN_OLD]));
}

#[test]
fn sessions_with_a_process_each_leave_nothing() {
    let options = [PIN_OLD, "--process-per-session", "--idle-timeout=1", "--max-processes=200"];
    sessions_leave_nothing(&Bridge::to_stdio(&options));
}

#[test]
fn a_session_keeps_its_process_and_takes_it_along() {
    let bridge = Bridge::to_stdio(&[PIN_OLD, "--process-per-session"]);
    let [ann, bob] = [OLD, OLD].map(|revision| bridge.connect(revision));
    let [of_ann, of_bob] = [&ann, &bob].map(|client| text(client, "pid"));
    assert_ne!(of_ann, of_bob);
    assert_eq!(text(&ann, "pid"), of_ann);
    ann.close();
    wait_until("the session's process is reaped", || status(&of_ann).is_none());
    assert_eq!(text(&bob, "pid"), of_bob);
}

#[test]
fn an_idle_process_is_reaped_and_a_busy_one_is_not() {
    let (bridge, folder) =
        (Bridge::to_stdio(&[PIN_OLD, "--process-per-session", "--idle-timeout=1"]), Folder::new());
    let call = folder.hold(&bridge.connect(OLD), "hold", "Ann");
    let idle = bridge.connect(OLD);
    let process = text(&idle, "pid");
    wait_until("the idle process is reaped", || status(&process).is_none());
    assert_ne!(text(&idle, "pid"), process);
    folder.release();
    assert_eq!(call.wait().unwrap().text(), "Ann");
}

#[test]
fn a_stateless_call_has_a_process_of_its_own_only_if_the_server_is_older() {
    for (options, shares) in
        [(&[PIN_OLD, "--process-per-session"][..], false), (&["--process-per-session"], true)]
    {
        let bridge = Bridge::to_stdio(options);
        let (at_the_start, client) = (children(&bridge), bridge.connect(NEW));
        assert_eq!(text(&client, "pid") == text(&client, "pid"), shares);
        wait_until("only the first process is left", || children(&bridge) == at_the_start);
    }
}

#[test]
fn a_process_with_a_subscription_is_not_idle() {
    let bridge = Bridge::to_stdio(&[PIN_OLD, "--process-per-session", "--idle-timeout=1"]);
    let [subscriber, idle] = [OLD, OLD].map(|revision| bridge.connect(revision));
    subscriber
        .send(Request::subscribe(Subscription::default().with_uris(["test://watched-resource"])))
        .unwrap();
    let [kept, reaped] = [&subscriber, &idle].map(|client| text(client, "pid"));
    wait_until("the idle process is reaped", || status(&reaped).is_none());
    assert_eq!(text(&subscriber, "pid"), kept);
}

#[test]
fn processes_are_bounded() {
    let (bridge, folder) =
        (Bridge::to_stdio(&[PIN_OLD, "--process-per-session", "--max-processes=2"]), Folder::new());
    let [ann, bob] = [OLD, OLD].map(|revision| bridge.connect(revision));
    let calls = [folder.hold(&ann, "hold", "Ann"), folder.hold(&bob, "hold", "Bob")];
    let another = |revision| caller(revision).connect(bridge.url.as_str())?.call_tool("pid", ());
    let at_the_limit = children(&bridge);
    for revision in [OLD, NEW] {
        let words = failure(another(revision));
        assert!(words.contains("its limit of 2 processes"), "{words}");
    }
    assert!(children(&bridge).is_subset(&at_the_limit));

    folder.release();
    assert_eq!(calls.map(|call| call.wait().unwrap().text().into_owned()), ["Ann", "Bob"]);
    ann.close();
    wait_until("there is room again", || another(OLD).is_ok_and(|result| !result.is_error()));
}

#[test]
fn the_only_backend_comes_back_after_it_is_killed() {
    let bridge = Bridge::to_stdio(&[]);
    for revision in [OLD, NEW] {
        let (client, folder) = (bridge.connect(revision), Folder::new());
        let (process, call) = (text(&client, "pid"), folder.hold(&client, "hold", "Ann"));
        signal(&process, "KILL");
        failure(call.wait());
        assert_ne!(text(&client, "pid"), process);
        wait_until("the killed process is reaped", || status(&process).is_none());
    }
}

#[test]
fn sigterm_lets_a_call_finish() {
    for options in [&[][..], &[PIN_OLD, "--process-per-session"]] {
        let (mut bridge, folder) = (Bridge::to_stdio(options), Folder::new());
        let calls =
            [(OLD, "Ann"), (NEW, "Bob")].map(|(it, who)| folder.hold(&bridge.connect(it), "hold", who));
        let processes = children(&bridge);
        signal(bridge.process.id(), "TERM");
        wait_until("it takes no new callers", || caller(NEW).connect(bridge.url.as_str()).is_err());
        folder.release();
        assert_eq!(calls.map(|call| call.wait().unwrap().text().into_owned()), ["Ann", "Bob"]);
        assert_eq!(wait_for_exit(&mut bridge.process).code(), Some(0));
        wait_until("its children have ended", || !processes.iter().any(|process| is_running(process)));
    }
}

/// The backends ignore the end of their input, and have children of their own.
fn no_child_outlives(signal_name: &str) {
    let bridges = [&[][..], &[PIN_OLD, "--process-per-session"]].map(|options| {
        let bridge = Bridge::to_stdio(&[options, &["-e", "OUTLIVE_STDIN=1"]].concat());
        let clients = [OLD, OLD].map(|revision| bridge.connect(revision));
        let mut processes: BTreeSet<_> = clients.iter().map(|client| text(client, "spawn")).collect();
        processes.extend(children(&bridge));
        assert!(processes.iter().filter(|process| is_running(process)).count() > 2, "{processes:?}");
        signal(bridge.process.id(), signal_name);
        (bridge, clients, processes)
    });
    for (mut bridge, _clients, processes) in bridges {
        wait_for_exit(&mut bridge.process);
        wait_until("they have all ended", || !processes.iter().any(|process| is_running(process)));
    }
}

#[test]
fn no_child_outlives_sigterm() {
    no_child_outlives("TERM");
}

#[test]
fn no_child_outlives_sigkill() {
    no_child_outlives("KILL");
}
