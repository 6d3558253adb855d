//! Renewing a token, and keeping the new one when the issuer or the store fails.

use super::*;

#[test]
fn early_and_late_refusals_share_one_refresh() {
    let mut stage = Stage::logged_in();
    let [(a, first), (b, second), (c, third)] = [(); 3].map(|()| stage.call());
    stage.refuse(&first, 401, "Bearer");
    stage.refuse(&second, 401, "Bearer");
    let d = stage.scene.call(Request::call_tool("greet", ()));
    stage.discover();
    assert!(stage.grant("second-token").text.contains("refresh_token=renew-first-token"));
    stage.refuse(&third, 401, "Bearer");
    (0..4).for_each(|_| stage.succeed("tools/call", "second-token", text("hi")));
    assert!([a, b, c, d].iter().all(|&call| stage.scene.text(call) == "hi"));
    stage.expect_rest();
}

#[test]
fn a_token_is_renewed_before_it_expires_and_waiting_calls_keep_their_deadlines() {
    let mut stage = Stage::logged_in();
    stage.scene.wait(ms(570_000));
    stage.expect_rest();
    let hasty = stage.scene.call(Request::call_tool("greet", ()).with_timeout(ms(1000)));
    let patient = stage.scene.call(Request::call_tool("greet", ()));
    stage.discover();
    stage.scene.wait(ms(1000));
    let error = stage.scene.failure(hasty, ErrorKind::Timeout, "while waiting for a token");
    assert_eq!(error.delivery(), Delivery::NotSent);
    stage.grant("second-token");
    stage.succeed("tools/call", "second-token", text("hi"));
    assert_eq!(stage.scene.text(patient), "hi");
    stage.expect_rest();
}

#[test]
fn an_outage_of_the_issuer_opens_no_browser_and_loses_no_token() {
    let mut stage = Stage::logged_in();
    stage.scene.wait(ms(570_000));
    let early = stage.scene.call(Request::call_tool("greet", ()));
    stage.serve("GET", 503, json!({}));
    stage.succeed("tools/call", "first-token", text("hi"));
    stage.scene.result(early);

    let (call, request) = stage.call();
    stage.refuse(&request, 401, "Bearer");
    stage.discover();
    stage.serve("POST", 503, json!({ "error": "no renew-first-token now" }));
    assert_eq!(
        stage.scene.failure(call, ErrorKind::Http, "HTTP 503: no *** now").delivery(),
        Delivery::Refused
    );
    stage.expect_rest();

    let (_, request) = stage.call();
    stage.refuse(&request, 401, "Bearer");
    stage.discover();
    assert!(stage.grant("second-token").text.contains("renew-first-token"));
}

#[test]
fn closing_waits_for_a_rotated_token_to_be_stored() {
    let mut stage = Stage::logged_in();
    let (_, request) = stage.call();
    stage.refuse(&request, 401, "Bearer");
    stage.discover();
    stage.scene.drive(|client, now| client.close(now, None));
    stage.grant("second-token");
    assert!(stage.scene.client.is_closed());
    assert!(String::from_utf8(stage.store.to_bytes()).unwrap().contains("renew-second-token"));
    stage.expect_rest();
}

#[test]
fn a_refresh_keeps_the_members_that_a_later_release_stored() {
    let read = |store: &Credentials| serde_json::from_slice::<Value>(&store.to_bytes()).unwrap();
    let mut stage = Stage::logged_in();
    let mut document = read(&stage.store);
    document["later"] = json!(1);
    document["grants"][0]["later"] = json!(2);
    stage.store = Credentials::from_bytes(document.to_string().as_bytes()).unwrap();

    let (_, request) = stage.call();
    stage.refuse(&request, 401, "Bearer");
    stage.discover();
    stage.serve("POST", 200, json!({ "access_token": "second-token" }));
    document["grants"][0]["access_token"] = json!("second-token");
    document["grants"][0].as_object_mut().unwrap().remove("renew_at_ms");
    assert_eq!(read(&stage.store), document);
}

#[test]
fn a_refresh_token_is_not_spent_while_the_store_cannot_be_written() {
    let mut stage = Stage::logged_in();
    stage.is_full = true;
    let (call, request) = stage.call();
    stage.refuse(&request, 401, "Bearer");
    stage.discover();
    stage.scene.failure(call, ErrorKind::Io, "the disk is full");
    stage.expect_rest();

    stage.is_full = false;
    let (_, request) = stage.call();
    stage.refuse(&request, 401, "Bearer");
    stage.discover();
    assert!(stage.grant("second-token").text.contains("renew-first-token"));
}

#[test]
fn a_rotated_token_that_the_store_did_not_take_is_offered_again() {
    for occasion in ["timer", "close", "refresh", "logout"] {
        let (mut stage, call) = Stage::refreshing();
        stage.is_full = true;
        stage.grant("second-token");
        stage.scene.failure(call, ErrorKind::Io, "the disk is full");
        stage.is_full = false;
        match occasion {
            "close" => stage.scene.drive(|client, now| client.close(now, None)),
            "refresh" => {
                let (_, request) = stage.call();
                stage.refuse(&request, 401, "Bearer");
                stage.discover();
                assert!(stage.serve("POST", 503, json!({})).text.contains("renew-second-token"));
            }
            _ => {
                assert!(occasion == "timer" || stage.store.forget(&SERVER.parse().unwrap()));
                stage.scene.wait(ms(250));
            }
        }
        stage.expect_rest();
        assert_eq!(stage.holds("renew-second-token"), occasion != "logout", "{occasion}");
        assert_eq!(
            (stage.scene.client.poll_timeout(), stage.scene.client.is_closed()),
            (None, occasion == "close")
        );
    }
}

#[test]
fn a_slow_refresh_outlasts_its_call_and_the_default_close() {
    for is_cancelled in [true, false] {
        let mut stage = Stage::logged_in();
        stage.scene.wait(ms(570_000));
        let call = stage.scene.call(Request::call_tool("greet", ()).with_timeout(ms(1000)));
        stage.discover();
        if is_cancelled {
            stage.scene.drive(|client, now| client.cancel(now, call));
        }
        stage.scene.wait(ms(1000));
        assert!(!stage.scene.is_pending(call));
        stage.scene.drive(|client, now| client.close(now, None));
        stage.scene.wait(ms(20_000));
        assert!(!stage.scene.client.is_closed());
        stage.grant("second-token");
        assert!(stage.scene.client.is_closed() && stage.holds("renew-second-token"));
    }
}

#[test]
fn closing_waits_for_a_refresh_no_longer_than_it_was_told_to() {
    for (timeout, waits) in [(Some(ms(100)), 100), (None, 30_000)] {
        let (mut stage, _) = Stage::refreshing();
        let refresh = stage.expect("POST");
        stage.scene.drive(|client, now| client.close(now, timeout));
        stage.scene.wait(ms(waits - 1));
        assert!(!stage.scene.client.is_closed());
        stage.scene.wait(ms(1));
        assert!(stage.scene.client.is_closed() && stage.scene.aborted.contains(&refresh.id()));
        stage.expect_rest();
    }
}
