//! The optional GET stream of a session, and subscriptions in both eras.

use mcp_proto::client::{Config, Event, Request};
use mcp_proto::model::{Capabilities, Notification, Subscription};
use mcp_proto::{ErrorKind, Object, json};

use crate::scene::*;

fn notifications(scene: &Scene) -> Vec<Notification> {
    let news = |event: &Event| if let Event::Notification(news) = event { Some(news.clone()) } else { None };
    scene.events.iter().filter_map(news).collect()
}

#[test]
fn neither_calls_nor_closing_wait_for_the_get_stream() {
    let mut scene = Scene::http(Config::new());
    let get = scene.open_session().unwrap();
    scene.call_tool();
    scene.drive(|client, now| client.close(now, None));
    scene.accept("notifications/cancelled");
    scene.accept("DELETE");
    assert!(scene.client.is_closed() && scene.aborted.contains(&get.id()));
}

#[test]
fn a_client_with_handlers_holds_its_first_call_for_the_get_stream_for_a_second() {
    let config = Config::new().with_capabilities(Capabilities::default().with_roots(Object::new()));
    for is_answered in [true, false] {
        let mut scene = Scene::http(config.clone());
        let get = scene.open_session().unwrap();
        scene.call(Request::list_tools());
        scene.expect_silence();
        if is_answered {
            scene.head(&get, 200, &[SSE]);
        }
        assert_eq!(scene.await_request(), ms(if is_answered { 0 } else { 1000 }));
        scene.expect("tools/list");
    }
}

#[test]
fn a_refused_get_stream_is_harmless_and_no_expiry() {
    for status in [200, 204, 400, 401, 404, 405, 501] {
        let mut scene = Scene::http(Config::new());
        let get = scene.open_session().unwrap();
        scene.respond(&get, status, &[JSON], error(json!(null), -32001, "Session not found").to_string());
        scene.wait(ms(600_000));
        assert_eq!(scene.call_tool().1.headers.get("mcp-session-id"), Some("s1"), "after {status}");
    }
}

#[test]
fn the_get_stream_resumes_and_backs_off_while_it_brings_nothing() {
    let mut scene = Scene::http(Config::new());
    let get = scene.open_session().unwrap();
    let changed = event(&notification("notifications/tools/list_changed", json!({})));
    scene.respond(&get, 200, &[SSE], format!("retry: 1\nid: 7\n{changed}"));
    assert_eq!(notifications(&scene), [Notification::tools_changed()]);

    let pauses = (0..12).map(|_| {
        let pause = scene.await_request();
        let get = scene.expect("GET");
        assert_eq!(get.headers.get("last-event-id"), Some("7"));
        scene.respond(&get, 200, &[SSE], "");
        pause
    });
    let pauses: Vec<_> = pauses.collect();
    assert_eq!(pauses[0], ms(250));
    assert!(
        pauses[..8].is_sorted() && pauses[8..].iter().all(|pause| (ms(30_000)..ms(45_000)).contains(pause))
    );
    assert!(pauses[8..].windows(2).any(|pair| pair[0] != pair[1]), "no jitter in {pauses:?}");

    // A position that the server no longer knows is given up.
    scene.await_request();
    let get = scene.expect("GET");
    scene.respond(&get, 400, &[], "unknown event id");
    scene.await_request();
    assert_eq!(scene.expect("GET").headers.get("last-event-id"), None);
}

#[test]
fn a_session_subscribes_to_each_resource_and_reports_what_it_honours() {
    let mut scene = Scene::stream(Config::new()).in_session();
    let call = scene.call(Request::subscribe(Subscription::lists().with_uris(["a", "b"])));
    scene.answer("resources/subscribe", json!({}));
    assert!(scene.is_pending(call));
    scene.answer("resources/subscribe", json!({}));
    assert_eq!(
        Subscription::from(scene.result(call)),
        Subscription::default().with_tools(true).with_uris(["a", "b"])
    );

    let refused = scene.call(Request::subscribe(Subscription::resource("c")));
    let request = scene.expect("resources/subscribe");
    scene.line(request.error(-32602, "no such resource"));
    scene.failure(refused, ErrorKind::Rpc, "no such resource");

    let call = scene.call(Request::unsubscribe(Subscription::resource("a")));
    assert_eq!(scene.answer("resources/unsubscribe", json!({})).params()["uri"], "a");
    assert_eq!(Subscription::from(scene.result(call)).uris(), ["b"]);
}

fn acknowledge(scene: &mut Scene) -> Sent {
    let listen = scene.expect("subscriptions/listen");
    let meta = json!({ "io.modelcontextprotocol/subscriptionId": listen.message["id"] });
    let params = json!({ "_meta": meta, "notifications": listen.params()["notifications"] });
    scene.head(&listen, 200, &[SSE]);
    scene.body(&listen, event(&notification("notifications/subscriptions/acknowledged", params)));
    listen
}

#[test]
fn a_stateless_subscription_is_one_listen_that_is_replaced_and_reopened() {
    let mut scene = Scene::http(Config::new()).stateless();
    let call = scene.call(Request::subscribe(Subscription::resource("a")));
    let first = acknowledge(&mut scene);
    assert_eq!(Subscription::from(scene.result(call)).uris(), ["a"]);
    scene.wait(ms(3_600_000));
    scene.body(&first, event(&notification("notifications/resources/updated", json!({ "uri": "a" }))));
    assert_eq!(notifications(&scene), [Notification::resource_updated("a")]);

    scene.call(Request::subscribe(Subscription::default().with_tools(true)));
    assert!(scene.aborted.is_empty());
    let second = acknowledge(&mut scene);
    let both = json!({ "toolsListChanged": true, "resourceSubscriptions": ["a"] });
    assert_eq!((&second.params()["notifications"], &scene.aborted[..]), (&both, &[first.id()][..]));

    scene.end(&second, mcp_proto::client::ExchangeEnd::Complete);
    assert_eq!(scene.await_request(), ms(250));
    let third = acknowledge(&mut scene);
    assert_eq!(third.params()["notifications"], both);

    let call = scene.call(Request::unsubscribe(Subscription::lists().with_uris(["a"])));
    scene.result(call);
    assert!(scene.aborted.contains(&third.id()) && scene.client.is_idle());
}

#[test]
fn a_refused_listen_fails_its_call_and_is_not_retried() {
    let mut scene = Scene::stream(Config::new()).stateless();
    let call = scene.call(Request::subscribe(Subscription::lists()));
    let listen = scene.expect("subscriptions/listen");
    scene.line(listen.error(-32601, "Method not found"));
    scene.failure(call, ErrorKind::Rpc, "Method not found");
    assert_eq!(scene.client.poll_timeout(), None);
}

#[test]
fn a_subscriber_gets_a_dead_process_back_without_a_call() {
    let mut scene = Scene::process(Config::new()).in_session();
    scene.call(Request::subscribe(Subscription::resource("a")));
    scene.answer("resources/subscribe", json!({}));
    scene.exit();
    scene.await_request();
    scene.accept_initialize("");
    assert_eq!(scene.expect("resources/subscribe").params()["uri"], "a");
}

#[test]
fn a_subscriber_gets_a_new_session_when_its_stream_or_a_notification_finds_the_old_one_gone() {
    for is_stream in [true, false] {
        let mut scene = Scene::http(Config::new());
        let get = scene.open_session().unwrap();
        scene.head(&get, 200, &[SSE]);
        scene.call(Request::subscribe(Subscription::resource("a")));
        scene.answer("resources/subscribe", json!({}));
        if is_stream {
            scene.end(&get, mcp_proto::client::ExchangeEnd::Complete);
        } else {
            scene.call(Request::roots_changed());
        }
        scene.await_request();
        let refused = scene.expect(if is_stream { "GET" } else { "notifications/roots/list_changed" });
        scene.respond(&refused, 404, &[], "");
        assert_eq!(scene.await_request(), ms(250));
        scene.accept_initialize("s2");
        assert_eq!(scene.expect("resources/subscribe").headers.get("mcp-session-id"), Some("s2"));
    }
}

#[test]
fn news_of_a_listen_that_was_replaced_or_ended_is_dropped() {
    let mut scene = Scene::stream(Config::new()).stateless();
    let tell = |scene: &mut Scene, listen: &Sent, method: &str, uri: &str| {
        let meta = json!({ "io.modelcontextprotocol/subscriptionId": listen.message["id"] });
        scene.line(notification(method, json!({ "_meta": meta, "uri": uri })));
    };
    let [old, new] = ["a", "b"].map(|uri| {
        scene.call(Request::subscribe(Subscription::resource(uri)));
        let listen = scene.expect("subscriptions/listen");
        tell(&mut scene, &listen, "notifications/subscriptions/acknowledged", "");
        listen
    });
    tell(&mut scene, &old, "notifications/resources/updated", "a");
    tell(&mut scene, &new, "notifications/resources/updated", "a");
    scene.call(Request::unsubscribe(Subscription::default().with_uris(["a", "b"])));
    tell(&mut scene, &new, "notifications/resources/updated", "b");
    assert_eq!(notifications(&scene), [Notification::resource_updated("a")]);
}

#[test]
fn a_change_keeps_its_members_but_for_the_subscriptions_id() {
    let mut scene = Scene::http(Config::new());
    let get = scene.open_session().unwrap();
    let meta = json!({ "io.modelcontextprotocol/subscriptionId": 1, "x/trace": "t" });
    let changed = notification("notifications/tools/list_changed", json!({ "_meta": meta, "tool": "add" }));
    scene.respond(&get, 200, &[SSE], event(&changed));
    let [Notification::ToolsChanged(change)] = &notifications(&scene)[..] else { panic!() };
    assert_eq!(mcp_proto::Json::from(change.clone()).as_text(), r#"{"tool":"add","_meta":{"x/trace":"t"}}"#);
}

#[test]
fn a_subscribe_that_fails_takes_back_nothing_that_another_asked_for() {
    for ends_first in [true, false] {
        let mut scene = Scene::http(Config::new()).stateless();
        let early = scene.call(Request::subscribe(Subscription::lists().with_uris(["a", "b"])));
        scene.expect("subscriptions/listen");
        let other = scene.call(Request::subscribe(Subscription::resource("a").with_tools(true)));
        if ends_first {
            scene.drive(|client, now| client.cancel(now, early));
        }
        acknowledge(&mut scene);
        scene.result(other);
        let late = scene.call(Request::subscribe(Subscription::resource("a").with_tools(true)));
        scene.expect("subscriptions/listen");
        scene.drive(|client, now| client.cancel(now, late));

        scene.call(Request::subscribe(Subscription::resource("c")));
        let wanted =
            Subscription::from(Object::encode(&acknowledge(&mut scene).params()["notifications"]).unwrap());
        let expected = match ends_first {
            true => Subscription::default().with_tools(true).with_uris(["a", "c"]),
            false => Subscription::lists().with_uris(["a", "b", "c"]),
        };
        assert_eq!(wanted, expected);
    }
}

#[test]
fn a_subscribe_that_times_out_in_a_session_leaves_a_later_one_in_force() {
    let mut scene = Scene::process(Config::new()).in_session();
    let slow = scene.call(Request::subscribe(Subscription::resource("a")).with_timeout(ms(1000)));
    scene.expect("resources/subscribe");
    scene.call(Request::subscribe(Subscription::resource("a")));
    scene.answer("resources/subscribe", json!({}));
    scene.wait(ms(1000));
    scene.failure(slow, ErrorKind::Timeout, "subscribing");
    scene.expect("notifications/cancelled");
    scene.exit();
    scene.await_request();
    scene.accept_initialize("");
    assert_eq!(scene.expect("resources/subscribe").params()["uri"], "a");
}

#[test]
fn a_subscriber_hears_after_a_restart_that_all_it_follows_may_have_changed() {
    let mut scene = Scene::process(Config::new()).in_session();
    scene.call(Request::subscribe(Subscription::resource("a").with_tools(true)));
    scene.answer("resources/subscribe", json!({}));
    scene.exit();
    scene.await_request();
    assert_eq!(notifications(&scene), []);
    scene.accept_initialize("");
    assert_eq!(notifications(&scene), [Notification::tools_changed(), Notification::resource_updated("a")]);
}

#[test]
fn a_listen_that_is_reopened_reports_changes_and_one_that_is_replaced_does_not() {
    let mut scene = Scene::http(Config::new()).stateless();
    scene.call(Request::subscribe(Subscription::default().with_tools(true)));
    acknowledge(&mut scene);
    scene.call(Request::subscribe(Subscription::default().with_prompts(true)));
    let listen = acknowledge(&mut scene);
    scene.end(&listen, mcp_proto::client::ExchangeEnd::Complete);
    scene.await_request();
    assert_eq!(notifications(&scene), []);
    acknowledge(&mut scene);
    assert_eq!(notifications(&scene), [Notification::tools_changed(), Notification::prompts_changed()]);
}

#[test]
fn a_get_stream_that_is_reopened_reports_changes_unless_the_server_can_replay_them() {
    for (events, reports) in [("", 1), ("id: 7\ndata:\n\n", 0)] {
        let mut scene = Scene::http(Config::new());
        let get = scene.open_session().unwrap();
        scene.call(Request::subscribe(Subscription::default().with_tools(true)));
        scene.respond(&get, 200, &[SSE], events);
        scene.await_request();
        let get = scene.expect("GET");
        scene.head(&get, 200, &[SSE]);
        assert_eq!(notifications(&scene), vec![Notification::tools_changed(); reports]);
    }
}
