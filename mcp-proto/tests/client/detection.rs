//! Finding the revision.

use mcp_proto::client::{Config, ExchangeEnd, ProcessAction, Request};
use mcp_proto::model::Version;
use mcp_proto::{Delivery, Error, ErrorKind, json};

use crate::scene::*;

fn unsupported(request: &Sent, supported: &[&str]) -> serde_json::Value {
    let mut reply = request.error(-32022, "Unsupported protocol version");
    reply["error"]["data"] = json!({ "supported": supported });
    reply
}

#[test]
fn any_answer_that_is_not_stateless_leads_to_initialize() {
    let answers = [
        (400, error(json!(null), -32000, "Server not initialized").to_string()),
        (400, error(json!("server-error"), -32600, "Missing session ID").to_string()),
        (200, error(json!("server-error"), -32602, "Invalid request").to_string()),
        (200, json!({ "jsonrpc": "2.0", "id": 1, "result": {} }).to_string()),
        (200, json!({ "jsonrpc": "2.0", "id": 99, "result": { "tools": [] } }).to_string()),
        (200, "<html>hello</html>".into()),
        (202, String::new()),
        (404, "Invalid session ID".into()),
        (422, "unprocessable".into()),
    ];
    for (status, body) in answers {
        let mut scene = Scene::http(Config::new());
        scene.call(Request::connect());
        let probe = scene.expect("server/discover");
        scene.respond(&probe, status, &[JSON, ("Mcp-Session-Id", "of-the-probe")], &body);
        let initialize = scene.expect("initialize");
        assert_eq!(initialize.headers.get("mcp-session-id"), None, "after {status} {body}");
        assert_eq!(initialize.params()["protocolVersion"], "2025-11-25");
    }
}

#[test]
fn the_server_picks_among_the_older_revisions() {
    for version in &Version::KNOWN[1..] {
        let mut scene = Scene::http(Config::new());
        scene.call(Request::list_tools());
        let probe = scene.expect("server/discover");
        scene.respond(&probe, 400, &[], "");
        scene.answer("initialize", initialized(version.as_str()));
        scene.accept("notifications/initialized");
        scene.expect("GET");
        assert_eq!(scene.expect("tools/list").headers.get("mcp-protocol-version"), Some(version.as_str()));
    }
}

#[test]
fn an_inconclusive_failure_tries_initialize_once_and_reports_the_first() {
    for (status, kind) in [
        (401, ErrorKind::Unauthorized),
        (403, ErrorKind::Unauthorized),
        (429, ErrorKind::Http),
        (503, ErrorKind::Http),
    ] {
        let mut scene = Scene::http(Config::new());
        let call = scene.call(Request::call_tool("greet", ()));
        let probe = scene.expect("server/discover");
        scene.respond(&probe, status, &[], "first");
        let initialize = scene.expect("initialize");
        scene.respond(&initialize, 500, &[], "second");
        assert_eq!(scene.failure(call, kind, "first").delivery(), Delivery::NotSent);

        // Nothing was learnt, so the next call probes again.
        assert_eq!(scene.stateless().version(), Version::V2026_07_28);
    }
}

#[test]
fn a_server_that_fails_on_the_probe_alone_is_used() {
    let mut scene = Scene::http(Config::new());
    let connect = scene.call(Request::connect());
    let probe = scene.expect("server/discover");
    scene.end(&probe, ExchangeEnd::Broken(broken()));
    scene.accept_initialize("s1");
    scene.result(connect);
}

#[test]
fn an_ignored_probe_gets_two_seconds_and_on_http_the_time_of_a_cold_start() {
    let hasty = Config::new().with_connect_timeout(ms(5000));
    for (mut scene, patience) in [
        (Scene::process(Config::new()), 2000),
        (Scene::http(Config::new()), 10_000),
        (Scene::http(hasty), 2500),
    ] {
        let connect = scene.call(Request::connect());
        scene.expect("server/discover");
        assert_eq!(scene.await_request(), ms(patience));
        scene.accept_initialize("s1");
        scene.result(connect);
        scene.expect_silence();
    }
}

#[test]
fn a_server_that_dies_of_the_probe_is_started_again_without_it() {
    for dies_after in [ms(0), ms(2000)] {
        let mut scene = Scene::process(Config::new());
        let connect = scene.call(Request::connect());
        scene.expect("server/discover");
        scene.wait(dies_after);
        if !dies_after.is_zero() {
            scene.expect("initialize");
        }
        scene.exit();
        scene.accept_initialize("");
        scene.result(connect);
        assert_eq!(scene.duties, [ProcessAction::Start; 2]);
    }
}

#[test]
fn a_slow_stateless_server_answers_the_probe_and_refuses_initialize() {
    for probe_is_answered_first in [true, false] {
        let mut scene = Scene::process(Config::new());
        let connect = scene.call(Request::connect());
        let probe = scene.expect("server/discover");
        scene.wait(ms(9000));
        let initialize = scene.expect("initialize");
        let mut replies = [unsupported(&initialize, &["2026-07-28"]), probe.result(discovered())];
        replies.rotate_left(usize::from(probe_is_answered_first));
        replies.iter().for_each(|reply| scene.line(reply));
        scene.result(connect);
        assert_eq!(scene.version(), Version::V2026_07_28);
        scene.expect_silence();
    }
}

#[test]
fn a_slow_server_that_accepts_both_has_begun_a_session() {
    let mut scene = Scene::process(Config::new());
    scene.call(Request::connect());
    let probe = scene.expect("server/discover");
    scene.wait(ms(3000));
    scene.line(probe.result(discovered()));
    scene.accept_initialize("");
    assert_eq!(scene.version(), Version::V2025_11_25);
}

#[test]
fn a_refusal_that_names_revisions_is_followed() {
    let mut scene = Scene::http(Config::new());
    scene.call(Request::connect());
    let probe = scene.expect("server/discover");
    scene.respond(&probe, 400, &[JSON], unsupported(&probe, &["2099-01-01", "2025-06-18"]).to_string());
    assert_eq!(scene.expect("initialize").params()["protocolVersion"], "2025-06-18");
}

#[test]
fn no_shared_revision_names_both_sides() {
    let mut scene = Scene::stream(Config::new());
    let connect = scene.call(Request::connect());
    let probe = scene.expect("server/discover");
    scene.line(unsupported(&probe, &["2099-01-01"]));
    scene.failure(connect, ErrorKind::Unsupported, "[2099-01-01], and we [2026-07-28, ");
    scene.expect_silence();
}

#[test]
fn a_server_that_refuses_what_it_offers_does_not_loop() {
    let mut scene = Scene::stream(Config::new());
    let connect = scene.call(Request::connect());
    for _ in Version::KNOWN {
        let probe = scene.expect("server/discover");
        scene.line(unsupported(&probe, &["2026-07-28"]));
    }
    scene.failure(connect, ErrorKind::Unsupported, "refuses each revision");
}

#[test]
fn a_pinned_revision_is_not_probed_for_or_traded() {
    let mut scene = Scene::http(Config::new().with_protocol_version(Version::V2025_03_26));
    let connect = scene.call(Request::connect());
    assert_eq!(
        scene.answer("initialize", initialized("2024-11-05")).params()["protocolVersion"],
        "2025-03-26"
    );
    scene.failure(connect, ErrorKind::Unsupported, "2024-11-05");

    let mut scene = Scene::stream(Config::new().with_protocol_version(Version::V2026_07_28));
    let connect = scene.call(Request::connect());
    let probe = scene.expect("server/discover");
    scene.wait(ms(5000));
    scene.line(probe.error(-32601, "Method not found"));
    scene.failure(connect, ErrorKind::Unsupported, "pinned");
    scene.expect_silence();
}

#[test]
fn a_server_that_changes_its_era_is_followed() {
    let mut scene = Scene::http(Config::new()).stateless();
    let (call, request) = scene.call_tool();
    let not_initialized = error(json!(null), -32000, "Bad Request: Server not initialized").to_string();
    scene.respond(&request, 400, &[JSON], &not_initialized);
    let probe = scene.expect("server/discover");
    scene.respond(&probe, 400, &[JSON], &not_initialized);
    scene.accept_initialize("s1");
    scene.answer("tools/call", text("older"));
    assert_eq!(scene.text(call), "older");

    let (call, request) = scene.call_tool();
    scene.respond(&request, 404, &[], "");
    let initialize = scene.expect("initialize");
    scene.respond(&initialize, 400, &[JSON], initialize.error(-32020, "Header mismatch").to_string());
    scene.answer("server/discover", discovered());
    assert_eq!(scene.answer("tools/call", text("newer")).headers.get("mcp-session-id"), None);
    assert_eq!(scene.text(call), "newer");
}

#[test]
fn a_network_failure_keeps_its_kind() {
    for kind in [ErrorKind::Dns, ErrorKind::Connect, ErrorKind::Tls] {
        let mut scene = Scene::http(Config::new());
        let connect = scene.call(Request::connect());
        for method in ["server/discover", "initialize"] {
            let request = scene.expect(method);
            scene.end(&request, ExchangeEnd::NotSent(Error::new(kind, "no way")));
        }
        scene.failure(connect, kind, "no way");
    }
}

/// Connects to a server that refuses every revision but `spoken` with this error. Gives those that were offered.
fn offers_to(mut scene: Scene, spoken: &str, code: i64, refusal: &str) -> (Vec<String>, bool) {
    let (connect, mut offers) = (scene.call(Request::connect()), Vec::new());
    while scene.is_pending(connect) {
        let request = scene.next();
        let offer = request.params()["protocolVersion"].as_str();
        offers.extend(offer.map(String::from));
        match (offer, request.exchange) {
            (Some(offer), _) if offer == spoken => scene.reply(&request, request.result(initialized(spoken))),
            (_, Some(_)) => scene.respond(&request, 400, &[JSON], request.error(code, refusal).to_string()),
            (_, None) => scene.reply(&request, request.error(code, refusal)),
        }
    }
    (offers, scene.client.server().is_some())
}

#[test]
fn a_refused_revision_leads_to_older_ones() {
    let all = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"].map(String::from);
    for scene in [Scene::http, Scene::process] {
        let offers = |spoken, refusal| offers_to(scene(Config::new()), spoken, -32000, refusal);
        assert_eq!(offers("2024-11-05", "Unsupported protocol version"), (all.to_vec(), true));
        assert_eq!(
            offers("2025-03-26", "2025-11-25 is not 2025-03-26"),
            (vec![all[0].clone(), all[2].clone()], true)
        );
    }
    let offers = |config, code, refusal| offers_to(Scene::process(config), "none", code, refusal);
    assert_eq!(offers(Config::new(), -32602, "Invalid params"), (all.to_vec(), false));
    assert_eq!(offers(Config::new(), -32000, "Bad API key"), (all[..1].to_vec(), false));
    let pinned = Config::new().with_protocol_version(Version::V2025_11_25);
    assert_eq!(offers(pinned, -32602, "Unsupported protocol version"), (all[..1].to_vec(), false));
}

#[test]
fn a_server_that_throws_on_the_revision_is_offered_an_older_one() {
    let mut scene = Scene::http(Config::new());
    scene.call(Request::connect());
    for method in ["server/discover", "initialize"] {
        let request = scene.expect(method);
        scene.respond(&request, 500, &[], "Error: Unsupported protocol version");
    }
    assert_eq!(scene.expect("initialize").params()["protocolVersion"], "2025-06-18");
}
