//! What belongs to one caller reaches no other.

use std::iter;
use std::sync::Arc;

use mcp_tests::scripted::Log;
use mcp_transport_blocking::model::{LogLevel, Notification, Version};
use mcp_transport_blocking::{Client, Command, Object, Request, Target, json};

use super::backend;
use super::support::*;

const PAIRS: [[Version; 2]; 3] = [[OLD, OLD], [OLD, NEW], [NEW, NEW]];

/// Who was asked, and what.
type Questions = Arc<Log<(&'static str, String)>>;

/// A caller that gives its name, but not before `count` questions are open.
fn answering(
    target: impl Into<Target>,
    revision: Version,
    name: &'static str,
    questions: &Questions,
    count: usize,
) -> Client {
    let questions = questions.clone();
    let builder = caller(revision).on_elicitation(move |form, _| {
        questions.push((name, form.message().to_owned()));
        questions.wait_for(count, |_| true);
        Ok(form.accept(Object::new().with("name", name)))
    });
    builder.connect(target).unwrap()
}

fn each_gets_their_own_question(bridge: &Bridge) {
    for revisions in PAIRS {
        let questions = Questions::default();
        let calls = [("Ann", &revisions[0]), ("Bob", &revisions[1])].map(|(name, revision)| {
            let client = answering(bridge.url.as_str(), revision.clone(), name, &questions, 2);
            client.start(Request::call_tool("ask", json!({ "who": name }))).unwrap()
        });
        let results = calls.map(|call| call.wait().unwrap().text().into_owned());
        assert_eq!(results, [r#"Ann is "Ann""#, r#"Bob is "Bob""#], "{revisions:?}");
        let mut asked = questions.entries();
        asked.sort();
        assert_eq!(asked, [("Ann", "Are you Ann?".into()), ("Bob", "Are you Bob?".into())], "{revisions:?}");
    }
}

/// With both calls in flight, the backend logs and reports each caller's name.
fn each_gets_their_own_reports(bridge: &Bridge, must_log: bool) {
    for revisions in PAIRS {
        let folder = Folder::new();
        let callers = [("Ann", &revisions[0]), ("Bob", &revisions[1])].map(|(name, revision)| {
            let client = bridge.connect(revision.clone());
            client.send(Request::set_log_level(LogLevel::Info)).unwrap();
            (name, client.notifications(), folder.hold(&client, "hold", name), client)
        });
        folder.release();
        for (name, news, mut call, client) in callers {
            let reports = iter::from_fn(|| call.progress()).map(|it| it.message().unwrap().to_owned());
            assert_eq!(reports.collect::<Vec<_>>(), [name], "{revisions:?}");
            assert_eq!(call.wait().unwrap().text(), name);
            client.close();
            let lines: Vec<String> = news
                .filter_map(|news| if let Notification::Log(line) = news { Some(line) } else { None })
                .map(|line| line.data().decode().unwrap())
                .collect();
            assert!(
                lines == [name] || (lines.is_empty() && !must_log),
                "{name} got {lines:?}, {revisions:?}"
            );
        }
    }
}

fn callers_are_kept_apart(bridge: &Bridge) {
    each_gets_their_own_question(bridge);
    each_gets_their_own_reports(bridge, true);
}

/// On one stream a log message names no request, so with two calls in flight it has no known owner.
#[test]
fn callers_of_a_new_stdio_server_are_kept_apart() {
    let bridge = Bridge::to_stdio(&[]);
    each_gets_their_own_question(&bridge);
    each_gets_their_own_reports(&bridge, false);
}

#[test]
fn callers_of_a_new_http_server_are_kept_apart() {
    callers_are_kept_apart(&Bridge::to_http(&[]));
}

#[test]
fn callers_of_an_old_http_server_are_kept_apart() {
    callers_are_kept_apart(&Bridge::to_http(&[PIN_OLD]));
}

#[test]
fn callers_of_an_old_stdio_server_are_kept_apart_by_a_process_each() {
    callers_are_kept_apart(&Bridge::to_stdio(&[PIN_OLD, "--process-per-session"]));
}

#[test]
fn a_shared_old_stdio_server_reports_to_no_stranger() {
    each_gets_their_own_reports(&Bridge::to_stdio(&[PIN_OLD]), false);
}

#[test]
fn a_shared_old_stdio_server_may_not_ask() {
    let bridge = Bridge::to_stdio(&[PIN_OLD]);
    for revision in [OLD, NEW] {
        let (questions, folder) = (Questions::default(), Folder::new());
        let [ann, bob] =
            ["Ann", "Bob"].map(|name| answering(bridge.url.as_str(), revision.clone(), name, &questions, 1));
        let _in_flight = folder.hold(&bob, "hold", "Bob");
        let words = failure(ann.call_tool("ask", json!({ "who": "Ann" })));
        assert!(words.contains("--process-per-session"), "{words}");
        assert_eq!(questions.entries(), []);
    }
}

#[test]
fn the_one_caller_on_stdio_is_asked_by_an_old_stdio_server() {
    for revision in [OLD, NEW] {
        let bridge = Command::new(MCPCTL).args(["bridge", PIN_OLD, "--"]).args(backend::command());
        let ann = answering(bridge, revision, "Ann", &Questions::default(), 1);
        assert_eq!(ann.call_tool("ask", json!({ "who": "Ann" })).unwrap().text(), r#"Ann is "Ann""#);
    }
}

#[test]
fn a_cancellation_reaches_the_backend_and_spares_other_calls() {
    for (kind, bridge) in Bridge::to_each_backend() {
        for revision in [OLD, NEW] {
            let folder = Folder::new();
            // Both calls have the same id.
            let [ann, bob] =
                ["Ann", "Bob"].map(|it| folder.hold(&bridge.connect(revision.clone()), "hold", it));
            ann.canceller().cancel();
            folder.wait_for("Ann was cancelled");
            folder.release();
            assert_eq!(bob.wait().unwrap().text(), "Bob", "{kind}, {revision}");
        }
    }
}
