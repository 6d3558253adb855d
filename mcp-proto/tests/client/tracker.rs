//! When lists are fetched, kept and dropped.

use std::time::Duration;

use mcp_proto::client::catalogue::{List, State, Step, Timing, Tracker, Wait};
use mcp_proto::client::{CallId, Config, Event, ExchangeEnd, Limits};
use mcp_proto::config::ServerConfig;
use mcp_proto::{Error, ErrorCode, ErrorKind, RpcError, json};
use serde_json::Value;

use crate::scene::*;

const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

/// Plays the driver between a tracker and its client.
struct Rig {
    scene: Scene,
    tracker: Tracker,
    calls: Vec<(Step, CallId)>,
}

fn tools(names: &[&str], ttl: Option<u64>) -> Value {
    json!({ "tools": Vec::from_iter(names.iter().map(|name| json!({ "name": name }))), "ttlMs": ttl })
}

impl Rig {
    fn new(scene: Scene, timing: Timing) -> Self {
        Self { scene, tracker: Tracker::new(ServerConfig::new("s", URL), timing, 1), calls: Vec::new() }
    }

    /// A server that has given its tools once.
    fn listed(scene: Scene, ttl: Option<u64>) -> Self {
        let mut rig = Self::new(scene, Timing::new());
        let wait = rig.need().unwrap();
        rig.answer("tools/list", tools(&["a"], ttl));
        assert!(!rig.is_waiting(wait));
        rig
    }

    /// A stateless server on HTTP that promises notifications, and its listen, which is not yet acknowledged.
    fn promising() -> (Self, Sent) {
        let mut rig = Self::new(Scene::http(Config::new()), Timing::new());
        rig.need();
        let mut discovered = discovered();
        discovered["capabilities"]["tools"]["listChanged"] = true.into();
        rig.answer("server/discover", discovered);
        let listen = rig.scene.expect("subscriptions/listen");
        (rig, listen)
    }

    fn acknowledge(&mut self, listen: &Sent, honoured: Value) {
        let params = json!({ "notifications": honoured });
        self.scene.head(listen, 200, &[SSE]);
        self.scene.body(listen, event(&notification("notifications/subscriptions/acknowledged", params)));
        self.pump();
    }

    fn pump(&mut self) {
        let Self { scene, tracker, calls } = self;
        loop {
            let now = scene.now;
            tracker.handle_client(now, &scene.client);
            for event in scene.events.drain(..) {
                if let Event::Notification(notification) = event {
                    tracker.handle_notification(now, &notification);
                }
            }
            calls.retain(|&(step, call)| {
                scene.take_outcome(call).map(|result| tracker.handle_result(now, step, result)).is_none()
            });
            let Some((step, request)) = tracker.poll_request(now) else { return };
            calls.push((step, scene.call(request)));
        }
    }

    fn need(&mut self) -> Option<Wait> {
        self.pump();
        let wait = self.tracker.need(self.scene.now, List::Tools);
        self.pump();
        wait
    }

    fn is_waiting(&self, wait: Wait) -> bool {
        self.tracker.waits_until(self.scene.now, wait).is_some()
    }

    #[track_caller]
    fn answer(&mut self, method: &str, result: Value) {
        self.scene.answer(method, result);
        self.pump();
    }

    /// Lets time pass until something is sent, and says how long that took.
    fn wait(&mut self, longest: Duration) -> Duration {
        let (start, end) = (self.scene.now, self.scene.now + longest);
        self.pump();
        while self.scene.now < end && !self.scene.has_sent() {
            let timeouts = [self.tracker.poll_timeout(), self.scene.client.poll_timeout(), Some(end)];
            let next = timeouts.into_iter().flatten().min().unwrap();
            assert!(next > self.scene.now, "the timer does not move on");
            self.scene.wait(next - self.scene.now);
            self.pump();
        }
        self.scene.now - start
    }

    /// Checks that the list is used without a request for just this long, and not fetched unasked.
    #[track_caller]
    fn assert_fresh_for(&mut self, milliseconds: u64) {
        if milliseconds > 0 {
            self.wait(ms(milliseconds - 1));
            assert!(self.need().is_none());
            self.wait(ms(1));
        }
        self.scene.expect_silence();
        assert!(self.need().is_some());
        self.scene.expect("tools/list");
    }

    fn names(&self) -> Vec<&str> {
        self.tracker.lists().tools().iter().map(|tool| tool.name()).collect()
    }

    fn refuse_connection(&mut self, method: &str) {
        let post = self.scene.expect(method);
        self.scene.end(&post, ExchangeEnd::NotSent(Error::new(ErrorKind::Connect, "nobody is there")));
        self.pump();
    }
}

#[test]
fn a_list_is_fresh_by_its_hint_or_while_a_change_would_be_noticed() {
    let http = || Scene::http(Config::new()).stateless();
    let process = || Scene::process(Config::new()).stateless();
    let promising_process = || Scene::process(Config::new()).in_session();
    let promising_without_stream = || Scene::http(Config::new()).in_session();
    let promising_with_stream = || {
        let mut scene = Scene::http(Config::new());
        let get = scene.open_session().unwrap();
        scene.head(&get, 200, &[SSE]);
        scene
    };
    for (scene, hint, fresh) in [
        (http(), Some(7000), 7000),
        (http(), Some(0), 0),
        (http(), None, 0),
        (process(), Some(0), 0),
        (process(), None, 300_000),
        (promising_process(), Some(0), 300_000),
        (promising_process(), Some(7000), 7000),
        (promising_without_stream(), None, 0),
        (promising_with_stream(), None, 300_000),
    ] {
        Rig::listed(scene, hint).assert_fresh_for(fresh);
    }

    let mut rig = Rig::new(http(), Timing::new().with_min_ttl(ms(500)));
    rig.need();
    rig.answer("tools/list", json!({ "tools": [], "ttlMs": -5 }));
    rig.assert_fresh_for(500);
}

#[test]
fn a_stateless_servers_promise_counts_only_while_its_listen_honours_it() {
    let (mut rig, listen) = Rig::promising();
    rig.scene.expect_silence();
    rig.acknowledge(&listen, json!({}));
    rig.answer("tools/list", tools(&["a"], Some(0)));
    rig.assert_fresh_for(0);

    // The list does not wait long for the listen, and is fetched again once that is there.
    let (mut rig, listen) = Rig::promising();
    assert_eq!(rig.wait(ms(5000)), ms(1000));
    rig.answer("tools/list", tools(&["a"], Some(0)));
    rig.acknowledge(&listen, json!({ "toolsListChanged": true }));
    rig.wait(ms(5000));
    rig.answer("tools/list", tools(&["b"], Some(0)));
    assert!(rig.need().is_none());

    // A redeployment shows only in the end of the listen.
    rig.scene.end(&listen, ExchangeEnd::Complete);
    assert!(rig.need().is_some());
    rig.answer("tools/list", tools(&["c"], Some(0)));
    assert_eq!(rig.names(), ["c"]);
}

#[test]
fn a_subscription_that_fails_is_tried_again() {
    let (mut rig, listen) = Rig::promising();
    rig.scene.respond(&listen, 500, &[], "");
    rig.pump();
    rig.answer("tools/list", tools(&["a"], Some(0)));
    assert_eq!(rig.wait(ms(5000)), ms(250));
    rig.scene.expect("subscriptions/listen");
}

#[test]
fn a_change_during_a_fetch_is_waited_for_by_those_who_come_after_it() {
    let mut rig = Rig::new(Scene::process(Config::new()).in_session(), Timing::new());
    let before = rig.need().unwrap();
    rig.scene.line(notification(TOOLS_CHANGED, json!({})));
    let after = rig.need().unwrap();
    rig.answer("tools/list", tools(&["old"], None));
    assert!(!rig.is_waiting(before) && rig.is_waiting(after));
    rig.answer("tools/list", tools(&["new"], None));
    assert!(!rig.is_waiting(after) && rig.need().is_none());
    assert_eq!(rig.names(), ["new"]);
}

#[test]
fn a_server_that_reports_a_change_after_each_list_is_asked_ever_more_rarely() {
    let mut rig = Rig::listed(Scene::process(Config::new()).in_session(), None);
    let mut pauses = Vec::new();
    for _ in 0..10 {
        for _ in 0..100 {
            rig.scene.line(notification(TOOLS_CHANGED, json!({})));
        }
        pauses.push(rig.wait(ms(60_000)));
        rig.answer("tools/list", tools(&["a"], None));
    }
    assert!(pauses[0] == ms(250) && pauses[9] >= ms(30_000), "{pauses:?}");

    // After a quiet spell it is heard at once again.
    rig.wait(ms(5000));
    rig.scene.line(notification(TOOLS_CHANGED, json!({})));
    assert_eq!(rig.wait(ms(60_000)), ms(0));
}

#[test]
fn a_slow_server_is_waited_for_once_and_keeps_its_tools() {
    let mut rig = Rig::listed(Scene::http(Config::new()).stateless(), Some(0));
    let wait = rig.need().unwrap();
    let slow = rig.scene.expect("tools/list");
    rig.wait(ms(9999));
    assert!(rig.is_waiting(wait));
    rig.wait(ms(2));
    assert!(!rig.is_waiting(wait) && rig.need().is_none());
    assert_eq!(rig.names(), ["a"]);

    rig.scene.reply(&slow, slow.result(tools(&["b"], Some(0))));
    assert!(rig.need().is_none());
    rig.answer("tools/list", tools(&["c"], Some(0)));
    assert!(rig.need().is_some());
}

#[test]
fn a_server_that_cannot_be_reached_loses_its_tools_and_is_tried_with_growing_pauses() {
    let mut rig = Rig::listed(Scene::http(Config::new()).stateless(), Some(0));
    let wait = rig.need().unwrap();
    let mut pauses = Vec::new();
    for _ in 0..10 {
        rig.refuse_connection("tools/list");
        assert!(!rig.is_waiting(wait) && rig.need().is_none() && rig.names().is_empty());
        assert_eq!(rig.tracker.state(), State::Failed);
        pauses.push(rig.wait(ms(60_000)));
    }
    assert!(pauses[0] == ms(250) && (ms(30_000)..ms(45_000)).contains(&pauses[9]), "{pauses:?}");
    rig.answer("tools/list", tools(&["a"], Some(0)));
    assert_eq!((rig.tracker.state(), rig.names()), (State::Ready, vec!["a"]));
    assert_eq!(rig.tracker.last_error().unwrap().kind(), ErrorKind::Connect);
}

#[test]
fn a_server_that_answers_with_an_error_keeps_its_last_list() {
    let mut rig = Rig::listed(Scene::http(Config::new()).stateless(), Some(0));
    rig.need();
    let post = rig.scene.expect("tools/list");
    rig.scene.reply(&post, post.error(-32603, "the database is down"));
    rig.pump();
    assert_eq!((rig.tracker.state(), rig.names()), (State::Failed, vec!["a"]));
}

#[test]
fn a_list_of_other_headers_or_of_an_earlier_entry_does_not_outlast_an_error() {
    let listed = || Rig::listed(Scene::http(Config::new()).stateless(), Some(0));
    let mut other_user = listed();
    other_user.scene.client.set_header("Authorization", "Bearer another").unwrap();
    let mut other_entry = Rig::new(Scene::http(Config::new()).stateless(), Timing::new());
    other_entry.tracker.take_over(other_entry.scene.now, &listed().tracker);
    for mut rig in [other_user, other_entry] {
        rig.need();
        assert_eq!(rig.names(), ["a"]);
        let post = rig.scene.expect("tools/list");
        rig.scene.reply(&post, post.error(-32603, "the database is down"));
        rig.pump();
        assert!(rig.names().is_empty());
    }
}

#[test]
fn a_list_that_is_forbidden_leaves_the_others() {
    let mut rig = Rig::listed(Scene::http(Config::new()).stateless(), Some(60_000));
    rig.tracker.need(rig.scene.now, List::Resources);
    rig.pump();
    let post = rig.scene.expect("resources/list");
    rig.scene.respond(&post, 403, &[], "");
    rig.pump();
    assert_eq!((rig.tracker.state(), rig.names()), (State::Failed, vec!["a"]));
}

#[test]
fn a_server_that_wants_a_login_is_not_tried_unasked() {
    let mut rig = Rig::listed(Scene::http(Config::new()).stateless(), Some(0));
    rig.need();
    let post = rig.scene.expect("tools/list");
    rig.scene.respond(&post, 401, &[], "");
    assert_eq!(rig.wait(ms(600_000)), ms(600_000));
    assert!(rig.need().is_none());
    rig.scene.expect("tools/list");
}

#[test]
fn a_process_that_dies_is_started_again_and_listed_whatever_its_hint() {
    let mut rig = Rig::listed(Scene::process(Config::new()).stateless(), Some(3_600_000));
    rig.scene.exit();
    rig.pump();
    assert_eq!((rig.tracker.state(), rig.names()), (State::Connecting, vec!["a"]));
    assert!(rig.tracker.last_error().unwrap().to_string().contains("it broke"));
    assert_eq!(rig.wait(ms(5000)), ms(250));
    rig.answer("server/discover", discovered());
    rig.answer("tools/list", tools(&["b"], None));
    assert_eq!((rig.tracker.state(), rig.names()), (State::Ready, vec!["b"]));
}

#[test]
fn a_process_that_dies_after_each_handshake_is_not_started_in_a_loop() {
    let config = Config::new().with_limits(Limits::new().with_restarts(usize::MAX));
    let mut rig = Rig::new(Scene::process(config), Timing::new());
    rig.need();
    for _ in 0..5 {
        rig.scene.answer("server/discover", discovered());
        rig.scene.exit();
        assert!(rig.wait(ms(60_000)) >= ms(250));
    }
}

#[test]
fn only_a_call_error_that_speaks_against_the_list_makes_it_stale() {
    let mut rig = Rig::listed(Scene::http(Config::new()).stateless(), Some(3_600_000));
    for (code, is_stale) in [(ErrorCode::INTERNAL_ERROR, false), (ErrorCode::INVALID_PARAMS, true)] {
        rig.tracker.handle_call_error(rig.scene.now, List::Tools, &RpcError::new(code, "no").into());
        assert_eq!(rig.need().is_some(), is_stale);
    }
}

#[test]
fn a_list_is_not_kept_for_other_headers() {
    let mut rig = Rig::listed(Scene::http(Config::new()).stateless(), Some(3_600_000));
    rig.scene.client.set_header("Authorization", "Bearer another").unwrap();
    rig.assert_fresh_for(0);
}

#[test]
fn a_list_that_a_server_lacks_is_empty_and_no_failure() {
    let mut rig = Rig::new(Scene::process(Config::new()).in_session(), Timing::new());
    let wait = rig.tracker.need(rig.scene.now, List::Prompts).unwrap();
    rig.pump();
    rig.scene.expect_silence();
    assert!(!rig.is_waiting(wait));

    let mut rig = Rig::new(Scene::http(Config::new()).stateless(), Timing::new());
    rig.need();
    let post = rig.scene.expect("tools/list");
    rig.scene.reply(&post, post.error(-32601, "Method not found"));
    assert!(rig.need().is_none() && rig.tracker.state() == State::Ready);
}

#[test]
fn order_and_spelling_are_no_change() {
    let mut rig = Rig::new(Scene::http(Config::new()).stateless(), Timing::new());
    let mut list = |tools: &str| {
        rig.need();
        let post = rig.scene.expect("tools/list");
        let id = &post.message["id"];
        rig.scene.reply(&post, format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"tools":[{tools}]}}}}"#));
        rig.pump();
        (rig.tracker.lists().clone(), rig.tracker.version())
    };
    let (first, version) = list(r#"{"name":"a","inputSchema":{"type":"object","title":"é"}},{"name":"b"}"#);
    let (same, same_version) =
        list(r#"{"name":"b"},{"inputSchema":{"title": "\u00e9","type":"object"},"name":"a"}"#);
    assert!(std::ptr::eq(first.tools(), same.tools()) && version == same_version);

    let (other, _) = list(r#"{"name":"c"},{"name":"b","annotations":{"destructiveHint":true}}"#);
    let difference = other.tools_since(&first).unwrap();
    assert_eq!((difference.added(), difference.removed()), (&other.tools()[..1], &first.tools()[..1]));
    assert_eq!(difference.changed(), [(first.tools()[1].clone(), other.tools()[1].clone())]);
}

/// A stateless server that promises notifications, and whose one tool is named after its version.
#[derive(Default)]
struct Changing {
    version: u32,
    listens: Vec<Sent>,
}

impl Changing {
    fn serve_one(&mut self, scene: &mut Scene) {
        let sent = scene.next();
        match sent.message["method"].as_str().unwrap() {
            "server/discover" => {
                let mut discovered = discovered();
                discovered["capabilities"]["tools"]["listChanged"] = true.into();
                scene.line(sent.result(discovered));
            }
            "subscriptions/listen" => {
                let honoured = json!({ "notifications": { "toolsListChanged": true } });
                scene.line(on_listen(&sent, "notifications/subscriptions/acknowledged", honoured));
                self.listens.push(sent);
            }
            "tools/list" => scene.line(sent.result(tools(&[&self.version.to_string()], Some(3_600_000)))),
            _ => {}
        }
    }
}

fn on_listen(listen: &Sent, method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({ "io.modelcontextprotocol/subscriptionId": listen.message["id"] });
    notification(method, params)
}

proptest::proptest! {
    #[test]
    fn after_any_faults_the_list_becomes_right_unasked(steps in proptest::collection::vec(0..10u8, 0..60)) {
        let config = Config::new().with_protocol_version("2026-07-28".into());
        let (mut rig, mut server) = (Rig::new(Scene::process(config), Timing::new()), Changing::default());
        rig.need();
        for step in steps {
            match step {
                0 => drop(rig.need()),
                1 => drop(rig.wait(ms(300))),
                2 => rig.scene.wait(ms(70_000)),
                3 => {
                    server.version += 1;
                    for listen in &server.listens {
                        rig.scene.line(on_listen(listen, TOOLS_CHANGED, json!({})));
                    }
                }
                4 => {
                    while rig.scene.has_sent() {
                        rig.scene.next();
                    }
                    server = Changing { version: server.version + 1, listens: Vec::new() };
                    rig.scene.exit();
                }
                5 if rig.scene.has_sent() => {
                    let sent = rig.scene.next();
                    rig.scene.line(sent.error(-32603, "not now"));
                }
                _ if rig.scene.has_sent() => server.serve_one(&mut rig.scene),
                _ => {}
            }
            rig.pump();
        }
        let mut requests = 0;
        while rig.wait(ms(300_000)) < ms(300_000) {
            server.serve_one(&mut rig.scene);
            requests += 1;
            assert!(requests < 100, "it never comes to rest");
        }
        assert_eq!(rig.tracker.state(), State::Ready);
        assert_eq!(rig.names(), [server.version.to_string()]);
    }
}
