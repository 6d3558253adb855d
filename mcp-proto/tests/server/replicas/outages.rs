use super::*;

#[test]
fn an_outage_costs_a_prompt_error_only_where_the_store_is_needed() {
    for (health, words) in [(Health::Down, "it is down"), (Health::Hung, "does not answer in time")] {
        let mut cluster = Cluster::new(2);
        let (session, id) = (cluster.open_session(0, ""), cluster.begin(0, "confirm"));
        let needy = [
            about_task("tasks/get", &id),
            with_tasks(call("once")),
            Http::post(initialize(SESSIONS)),
            Http::post(call("echo")).on(&session),
            get(&session),
            about_task("tasks/update", &id),
            about_task("tasks/cancel", &id),
            Http::new("DELETE", "/mcp").on(&session),
        ];
        cluster.set_health(health);
        for (index, http) in needy.iter().enumerate() {
            let (reply, waited) = cluster.wait(1, http.clone());
            assert_eq!((reply.refusal(words), reply.headers.get("retry-after")), ((503, -32603), Some("1")));
            assert!(waited <= seconds(if index == 0 { 2 } else { 0 }), "{waited:?} for request {index}");
            assert_eq!(text_of(&cluster.send(1, Http::stateless(call("echo"))).last()), "hi");
        }
        assert!(cluster.on(1).service.is_idle() && cluster.traces.lock().unwrap().runs.is_empty());
        cluster.advance(seconds(30));
        cluster.set_health(Health::Up);
        cluster.advance(seconds(1));
        for http in needy {
            let reply = cluster.send(1, http);
            assert!(reply.status == Some(200) && !reply.text.contains("error"), "{}", reply.text);
        }
    }
}

#[test]
fn the_time_limit_is_a_setting() {
    let mut cluster = Cluster::with(1, || limited(Limits::new().with_store_timeout(seconds(5))));
    cluster.set_health(Health::Hung);
    let waited = cluster.wait(0, Http::post(initialize(SESSIONS))).1;
    assert!((seconds(5)..=seconds(6)).contains(&waited), "{waited:?}");
}

#[test]
fn an_outage_longer_than_the_lease_fails_no_task_and_loses_no_result() {
    for health in [Health::Down, Health::Hung, Health::LosingReplies] {
        let mut cluster = Cluster::new(3);
        let (ending, running) = (cluster.begin(0, "once"), cluster.begin(1, "again"));
        cluster.set_health(health);
        cluster.on(0).open_gate();
        cluster.advance(seconds(30));
        // The replica that is asked is the first to be back.
        cluster.store.set_health(2, Health::Up);
        let mut polls = [&ending, &running].map(|id| cluster.send(2, about_task("tasks/get", id)));
        cluster.advance(Duration::from_millis(500));
        cluster.set_health(Health::Up);
        cluster.advance(seconds(3));
        polls.iter_mut().for_each(|poll| cluster.read(poll));
        assert_eq!(text_of(&cluster.task(2, &ending)), "done for nobody", "{health:?}");
        assert_eq!((&cluster.task(2, &running)["status"], cluster.runs(&running)), (&json!("working"), 1));
        assert!(cluster.on(0).service.is_idle());
    }
}

#[test]
fn a_subscription_that_cannot_be_stored_fails_and_is_undone() {
    let mut cluster = Cluster::new(1);
    let session = cluster.open_session(0, "");
    cluster.store.data().hangs_after = Some(0);
    let subscribe = request("resources/subscribe", json!({ "uri": "test://a" }));
    assert_eq!(cluster.wait(0, Http::post(subscribe).on(&session)).0.refusal("unavailable").0, 503);
    cluster.set_health(Health::Up);
    cluster.send(0, Http::post(call("echo")).on(&session));
    assert!(cluster.notifiers[0].subscribed_resources().is_empty());
}

#[test]
fn a_stream_ends_if_its_session_ended_while_its_replica_was_cut_off() {
    let mut cluster = Cluster::new(2);
    let session = cluster.open_session(0, "");
    let mut stream = cluster.send(0, get(&session));
    cluster.store.set_health(0, Health::Down);
    cluster.send(1, Http::new("DELETE", "/mcp").on(&session));
    cluster.set_health(Health::Up);
    cluster.advance(seconds(1));
    cluster.read(&mut stream);
    assert!(!stream.is_open());
}

#[test]
fn a_replica_is_freed_once_it_has_stopped() {
    for is_aborted in [true, false] {
        let mut cluster = Cluster::new(1);
        let (timer, inbox) =
            (cluster.on(0).service.timer(), cluster.store.data().links[0].1.clone().unwrap());
        cluster.set_health(Health::Hung);
        cluster.wait(0, Http::post(initialize(SESSIONS)));
        if is_aborted {
            cluster.kill(0);
        } else {
            cluster.replicas.clear();
            (1..100).for_each(|ticks| _ = timer.handle_timeout(cluster.now + TICK * ticks));
        }
        assert!(timer.handle_timeout(cluster.now + seconds(10)).is_none() && inbox.is_closed());
    }
}

#[test]
fn a_task_goes_on_if_its_answer_was_stored_after_the_replica_gave_up() {
    let mut cluster = Cluster::new(2);
    let id = cluster.begin(0, "confirm");
    cluster.store.data().hangs_after = Some(0);
    let mut update = cluster.send(0, about_task("tasks/update", &id));
    cluster.store.set_health(0, Health::LosingReplies);
    cluster.read(&mut update);
    assert_eq!(update.refusal("the reply was lost").0, 503);
    cluster.set_health(Health::Up);
    assert_eq!(cluster.task(1, &id)["status"], "working");
    cluster.advance(seconds(6));
    cluster.task(1, &id);
    assert_eq!(text_of(&cluster.task(1, &id)), "yes");
}
