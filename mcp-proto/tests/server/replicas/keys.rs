use super::*;

/// The second round of `twice`, which gives the state for the third.
fn second_round() -> Http {
    Http::stateless(request(
        "tools/call",
        json!({ "name": "twice", "inputResponses": { "first": accept("a") } }),
    ))
}

fn last_round(second: &Received) -> Http {
    let state = &second.last()["result"]["requestState"];
    let params =
        json!({ "name": "twice", "requestState": state, "inputResponses": { "second": accept("b") } });
    Http::stateless(request("tools/call", params))
}

#[test]
fn a_key_is_rotated_in_three_steps_while_rounds_go_on() {
    let (old, new) = ([1; 32], [2; 32]);
    let mut steps = [
        ServerOptions::new().with_state_key(old),
        ServerOptions::new().with_state_key(old).with_accepted_state_key(new),
        ServerOptions::new()
            .with_state_key(new)
            .with_accepted_state_key(old)
            .with_accepted_state_key([3; 32]),
        ServerOptions::new().with_state_key(new),
    ]
    .map(Harness::new);
    for (from, to) in [(0, 1), (1, 0), (1, 2), (2, 1), (2, 3), (3, 2)] {
        let second = steps[from].send(second_round());
        assert_eq!(text_of(&steps[to].send(last_round(&second)).last()), "a b");
    }
    let second = steps[1].send(second_round());
    steps[3].send(last_round(&second)).refusal("this state key");
    let short = service(Router::new(), ServerOptions::new().with_accepted_state_key("short"));
    assert!(short.unwrap_err().to_string().contains("32 bytes"));
}

#[test]
fn a_stateless_call_makes_no_request_to_the_store() {
    let mut cluster = Cluster::new(2);
    assert_eq!(text_of(&cluster.send(0, Http::stateless(call("echo"))).last()), "hi");
    cluster.send(0, Http::stateless(request("tools/list", json!({}))));
    let (_stream, second) = (cluster.send(0, listen()), cluster.send(0, second_round()));
    assert_eq!(text_of(&cluster.send(1, last_round(&second)).last()), "a b");
    cluster.advance(seconds(3000));
    assert_eq!(cluster.requests(), [""; 0]);
}

#[test]
fn the_shared_key_changes_at_midnight_and_fails_no_round_even_without_the_store() {
    UNIX_TIME.set(seconds(86_400 * 20_000 - 10));
    let mut cluster = Cluster::new(2);
    let before = cluster.send(0, second_round());
    cluster.set_health(Health::Down);
    cluster.advance(seconds(10));
    let after = cluster.send(0, second_round());
    for second in [&before, &after] {
        assert_eq!(text_of(&cluster.send(1, last_round(second)).last()), "a b");
    }
    let key_of_day = |day: u64| {
        let record: Value =
            serde_json::from_slice(&cluster.store.data().records[&format!("state-key:{day}")].1).unwrap();
        Harness::new(ServerOptions::new().with_state_key(record["key"].as_str().unwrap()))
    };
    assert_eq!(text_of(&key_of_day(19_999).send(last_round(&before)).last()), "a b");
    assert_eq!(text_of(&key_of_day(20_000).send(last_round(&after)).last()), "a b");
    key_of_day(19_999).send(last_round(&after)).refusal("this state key");
}

#[test]
fn replicas_agree_again_after_the_store_has_lost_its_keys() {
    for is_restart in [true, false] {
        let mut cluster = Cluster::new(1);
        let before = cluster.send(0, second_round());
        cluster.store.data().records.clear();
        if is_restart {
            cluster.set_health(Health::Down);
            cluster.set_health(Health::Up);
        }
        let new = cluster.start(Health::Up);
        cluster.advance(seconds(1));
        assert_eq!(
            text_of(&cluster.send(if is_restart { new } else { 0 }, last_round(&before)).last()),
            "a b"
        );
        for (from, to) in [(0, new), (new, 0)] {
            let second = cluster.send(from, second_round());
            assert_eq!(text_of(&cluster.send(to, last_round(&second)).last()), "a b");
        }
    }
}

#[test]
fn a_replica_that_starts_without_the_store_refuses_only_rounds() {
    for health in [Health::Down, Health::Hung] {
        let mut cluster = Cluster::new(1);
        let (second, new) = (cluster.send(0, second_round()), cluster.start(health));
        let (reply, waited) = cluster.wait(new, Http::stateless(call("echo")));
        assert!(text_of(&reply.last()) == "hi" && waited <= seconds((health == Health::Hung).into()));
        for round in [second_round(), last_round(&second)] {
            assert_eq!(cluster.send(new, round).refusal("has not yet got the key").0, 503);
        }
        cluster.store.set_health(new, Health::Up);
        cluster.advance(seconds(1));
        assert_eq!(text_of(&cluster.send(new, last_round(&second)).last()), "a b");
    }
}
