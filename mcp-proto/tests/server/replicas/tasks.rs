use super::*;

#[test]
fn any_replica_reports_a_tasks_status_message_within_a_second() {
    let mut cluster = Cluster::new(2);
    let id = cluster.begin(0, "once");
    cluster.advance(Duration::from_millis(500));
    assert_eq!(cluster.task(1, &id)["statusMessage"], "halfway");
    cluster.on(0).open_gate();
    let task = cluster.task(1, &id);
    assert_eq!((text_of(&task), &task["statusMessage"]), ("done for nobody", &Value::Null));
    assert_eq!(cluster.requests(), ["create", "replace", "load", "replace", "load"]);
}

#[test]
fn a_cancellation_on_another_replica_stops_the_handler_at_once() {
    let mut cluster = Cluster::new(2);
    let id = cluster.begin(0, "once");
    assert!(!cluster.on(0).service.is_idle());
    cluster.send(1, about_task("tasks/cancel", &id));
    assert!(cluster.on(0).service.is_idle());
    assert_eq!(cluster.requests(), ["create", "load", "replace", "publish"]);
    assert_eq!(cluster.task(0, &id)["status"], "cancelled");
}

#[test]
fn a_cancellation_whose_message_is_lost_stops_the_handler_at_its_next_renewal() {
    let mut cluster = Cluster::new(2);
    let id = cluster.begin(0, "once");
    cluster.advance(seconds(1));
    cluster.store.set_health(0, Health::Down);
    cluster.send(1, about_task("tasks/cancel", &id));
    cluster.store.set_health(0, Health::Up);
    assert!(!cluster.on(0).service.is_idle());
    cluster.advance(seconds(2));
    assert!(cluster.on(0).service.is_idle());
}

#[test]
fn an_answer_resumes_a_task_where_it_arrives() {
    let mut cluster = Cluster::new(3);
    let id = cluster.begin(0, "confirm");
    cluster.kill(0);
    // A task that waits for input has no lease to lose.
    cluster.advance(seconds(30));
    assert_eq!(cluster.task(1, &id)["status"], "input_required");
    cluster.requests();
    cluster.send(2, about_task("tasks/update", &id));
    assert_eq!(cluster.requests(), ["load", "replace", "replace"]);
    assert_eq!(text_of(&cluster.task(1, &id)), "yes");
}

#[test]
fn a_long_task_keeps_its_lease_and_its_date() {
    let mut cluster = Cluster::new(2);
    let id = cluster.begin(0, "once");
    cluster.advance(seconds(1));
    let before = cluster.task(1, &id);
    cluster.requests();
    cluster.advance(seconds(60));
    assert_eq!(cluster.requests(), ["replace"; 30]);
    assert_eq!(cluster.task(1, &id), before);
}

#[test]
fn a_task_whose_replica_died_fails_after_its_lease() {
    let mut cluster = Cluster::new(3);
    let id = cluster.begin(0, "once");
    cluster.kill(0);
    cluster.advance(seconds(5));
    assert_eq!(cluster.task(1, &id)["status"], "working");
    cluster.advance(seconds(1));
    let (reply, waited) = cluster.wait(1, about_task("tasks/get", &id));
    let task = &reply.last()["result"];
    assert!(task["error"]["message"].as_str().unwrap().contains("the replica that ran the task has stopped"));
    assert!(task["status"] == "failed" && waited <= seconds(3), "{task} after {waited:?}");
    assert_eq!((&cluster.task(2, &id), cluster.runs(&id)), (task, 1));
}

#[test]
fn an_idempotent_task_runs_again_once_however_many_ask() {
    let mut cluster = Cluster::with(3, with_tokens);
    let id = cluster.begin(0, "again");
    cluster.kill(0);
    cluster.advance(seconds(6));
    cluster.send(1, about_task("tasks/get", &id).by("bob")).refusal("unknown");
    let mut polls = [1, 2, 1].map(|replica| cluster.send(replica, about_task("tasks/get", &id)));
    cluster.advance(seconds(3));
    for poll in &mut polls {
        cluster.read(poll);
        assert_eq!(poll.last()["result"]["status"], "working");
    }
    (1..3).for_each(|replica| cluster.on(replica).open_gate());
    assert_eq!((text_of(&cluster.task(2, &id)), cluster.runs(&id)), ("done for ann", 2));
}

#[test]
fn a_listener_fails_a_lost_task_and_leaves_its_restart_to_a_poll() {
    let mut cluster = Cluster::new(2);
    let (once, again) = (cluster.begin(0, "once"), cluster.begin(0, "again"));
    let wanted = json!({ "notifications": { "taskIds": [once, again] } });
    let mut stream = cluster.send(1, with_tasks(request("subscriptions/listen", wanted)));
    cluster.kill(0);
    cluster.advance(seconds(20));
    cluster.read(&mut stream);
    let heard = |id: &str| {
        let last = stream.messages().into_iter().rfind(|message| message["params"]["taskId"] == id);
        last.unwrap()["params"]["status"].take()
    };
    assert_eq!((heard(&once), heard(&again), cluster.runs(&again)), (json!("failed"), json!("working"), 1));

    cluster.on(1).open_gate();
    cluster.task(1, &again);
    assert_eq!((&cluster.task(1, &again)["status"], cluster.runs(&again)), (&json!("completed"), 2));
}

#[test]
fn an_idempotent_task_runs_at_most_three_times() {
    let mut cluster = Cluster::new(4);
    let id = cluster.begin(0, "again");
    for (replica, status) in [(0, "working"), (1, "working"), (2, "failed")] {
        cluster.kill(replica);
        cluster.advance(seconds(6));
        assert_eq!(cluster.task(replica + 1, &id)["status"], status);
    }
    assert_eq!(cluster.runs(&id), 3);
}

#[test]
fn a_shutdown_fails_a_task_unless_it_can_run_again() {
    let mut cluster = Cluster::new(2);
    let (once, again) = (cluster.begin(0, "once"), cluster.begin(0, "again"));
    cluster.on(0).service.abort().unwrap_err();
    cluster.settle();
    assert_eq!(cluster.task(1, &once)["statusMessage"], "the server shut down before the task was done");
    assert!(cluster.store.data().links[0].1.as_ref().unwrap().is_closed());
    cluster.on(1).open_gate();
    cluster.advance(seconds(6));
    cluster.task(1, &again);
    assert_eq!(cluster.task(1, &again)["status"], "completed");
}

#[test]
fn a_replica_that_was_cut_off_stops_the_run_that_it_has_lost() {
    let mut cluster = Cluster::new(2);
    let id = cluster.begin(0, "again");
    cluster.store.set_health(0, Health::Down);
    cluster.advance(seconds(6));
    cluster.task(1, &id);
    cluster.on(0).open_gate();
    cluster.store.set_health(0, Health::Up);
    cluster.advance(seconds(2));
    assert!(cluster.on(0).service.is_idle());
    assert_eq!((&cluster.task(0, &id)["status"], cluster.runs(&id)), (&json!("working"), 2));
}

#[test]
fn a_store_of_the_routers_own_keeps_the_tasks() {
    let (shared, own) = (Store::default(), MemoryTaskStore::new().with_task_limit(0));
    let options = ServerOptions::new().with_state_key([1; 32]).with_shared_store(shared.link(Health::Up));
    let mut server = Harness::build(options, |router| {
        router.with_tasks(Tasks::new().with_store(own)).tool("once", "", work)
    });
    server.advance(TICK);
    assert_eq!(server.send(with_tasks(call("once"))).refusal("limit of 0 tasks").0, 429);
    assert!(shared.data().requests.is_empty());
}
