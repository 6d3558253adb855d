//! Random requests, outages and deaths, after which the promises must hold.

use proptest::prelude::*;

use super::*;

#[derive(Clone, Copy, Debug)]
enum Step {
    Begin(&'static str),
    Poll,
    Cancel,
    Ask,
    Answer,
    SetGate(bool),
    SetHealth(Health),
    SetHealthOfAll(Health),
    Replace,
    Wait(u64),
}

fn steps() -> impl Strategy<Value = Vec<(Step, usize, usize)>> {
    let health = || {
        prop::sample::select(&[Health::Up, Health::Up, Health::Down, Health::Hung, Health::LosingReplies][..])
    };
    let step = prop_oneof![
        4 => prop::sample::select(&["once", "again"][..]).prop_map(Step::Begin),
        4 => Just(Step::Poll),
        1 => Just(Step::Cancel),
        2 => Just(Step::Ask),
        4 => Just(Step::Answer),
        1 => any::<bool>().prop_map(Step::SetGate),
        1 => health().prop_map(Step::SetHealth),
        2 => health().prop_map(Step::SetHealthOfAll),
        1 => Just(Step::Replace),
        3 => (0..8000u64).prop_map(Step::Wait),
    ];
    prop::collection::vec((step, 0..3usize, 0..64usize), 1..40)
}

fn play(steps: Vec<(Step, usize, usize)>) {
    let mut cluster = Cluster::new(3);
    let (session, mut live, mut is_calm) = (cluster.open_session(0, ""), [0, 1, 2], true);
    let (mut tasks, mut calls, mut others) =
        (Vec::<(String, &str, bool)>::new(), Vec::<Open>::new(), Vec::new());
    for (step, place, pick) in steps {
        let (replica, task, call) = (live[place], pick % tasks.len().max(1), pick % calls.len().max(1));
        match step {
            Step::Begin(tool) => {
                let reply = cluster.send(replica, with_tasks(crate::harness::call(tool)));
                match reply.status {
                    Some(200) => {
                        tasks.push((reply.last()["result"]["taskId"].as_str().unwrap().into(), tool, false))
                    }
                    _ => others.push(reply),
                }
            }
            Step::Poll | Step::Cancel if tasks.is_empty() => {}
            Step::Poll => others.push(cluster.send(replica, about_task("tasks/get", &tasks[task].0))),
            Step::Cancel => {
                tasks[task].2 = true;
                others.push(cluster.send(replica, about_task("tasks/cancel", &tasks[task].0)));
            }
            Step::Ask => {
                calls.push(cluster.send(replica, Http::post(crate::harness::call("twice")).on(&session)))
            }
            Step::Answer => {
                if let Some(asking) = calls.get(call).filter(|it| it.is_open() && it.is_stream()) {
                    let answer = answer(&asking.last(), accept(&call.to_string()));
                    others.push(cluster.send(replica, Http::post(answer).on(&session)));
                }
            }
            Step::SetGate(is_open) => cluster.on(replica).gate.is_open.store(is_open, SeqCst),
            Step::SetHealth(health) => cluster.store.set_health(replica, health),
            Step::SetHealthOfAll(health) => cluster.set_health(health),
            Step::Replace => {
                cluster.kill(replica);
                live[place] = cluster.start(Health::Up);
            }
            Step::Wait(millis) => cluster.advance(Duration::from_millis(millis)),
        }
        is_calm &= !matches!(step, Step::SetHealth(_) | Step::Replace);
        others.retain(|open| live.contains(&open.0) && open.is_open());
        calls.iter_mut().chain(&mut others).filter(|it| live.contains(&it.0)).for_each(|it| cluster.read(it));
    }

    cluster.set_health(Health::Up);
    live.iter().for_each(|&replica| cluster.on(replica).open_gate());
    for _ in 0..10 {
        cluster.advance(seconds(1));
        calls.iter_mut().chain(&mut others).filter(|it| live.contains(&it.0)).for_each(|it| cluster.read(it));
    }
    assert!(others.iter().all(|open| !open.is_open()), "a request hangs");
    for (id, tool, was_cancelled) in &tasks {
        cluster.task(live[0], id);
        let (status, runs) = (cluster.task(live[1], id)["status"].take(), cluster.runs(id));
        let is_allowed = match status.as_str().unwrap() {
            "cancelled" => *was_cancelled,
            "failed" => !is_calm,
            other => other == "completed",
        };
        assert!(
            is_allowed && runs <= if *tool == "once" || is_calm { 1 } else { 3 },
            "{tool}: {status}, {runs} runs"
        );
    }
    for (index, call) in calls.iter_mut().enumerate().filter(|(_, it)| live.contains(&it.0) && it.is_stream())
    {
        for replica in [live[0], live[1]] {
            cluster.send(replica, Http::post(answer(&call.last(), accept(&index.to_string()))).on(&session));
            cluster.read(call);
        }
        assert_eq!(text_of(&call.last()), format!("{index} {index}"));
    }
    for replica in live {
        assert!(cluster.on(replica).service.is_idle());
        cluster.kill(replica);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, failure_persistence: None, ..ProptestConfig::default() })]

    /// Only a replica's death, or its being cut off alone, may fail a task or run it again.
    #[test]
    fn every_accepted_task_ends_and_every_answer_finds_its_call(steps in steps()) {
        play(steps);
    }
}
