//! A quick seeded simulation, and the plans that once broke a promise.

use mcp_proto::model::Version;
use mcp_proto::server::Replies;
use mcp_simulation::plan::{AsTask, Call, Carrier, Fault, Plan, Setup, Step, StoreFault};
use mcp_simulation::{Tally, play, simulate};

const CALL: Call = Call {
    timeout: 30_000,
    extends: false,
    is_idempotent: false,
    rounds: 0,
    thinking: 0,
    work: 0,
    releases: false,
    is_plain: false,
    as_task: AsTask::Never,
};

fn plan(version: Version, steps: &[(u64, Step)], faults: &[Fault]) -> Plan {
    let setup = Setup {
        carrier: Carrier::Http,
        version: Some(version),
        replies: Replies::Auto,
        has_oauth: false,
        capacity: 2,
        has_layers: false,
        hears_of_tasks: false,
    };
    Plan { setup, steps: steps.into(), faults: faults.into(), store_faults: Vec::new(), seed: 0 }
}

#[test]
fn every_promise_holds_in_seeded_runs() {
    let seed = std::env::var("PROPTEST_RNG_SEED").map_or(1, |seed| seed.parse().unwrap());
    let tally = simulate(seed, 1000).unwrap_or_else(|failure| panic!("{failure}"));
    let Tally {
        answered,
        answered_after_input,
        answered_by_task,
        not_sent,
        refused,
        maybe_ran,
        ran_twice_by_leave,
    } = tally;
    let counts =
        [answered, answered_after_input, answered_by_task, not_sent, refused, maybe_ran, ran_twice_by_leave];
    assert!(counts.iter().all(|&count| count >= 10), "the runs miss a kind of ending: {tally:?}");
}

#[test]
fn a_seed_always_gives_the_same_runs() {
    assert_eq!(simulate(2, 50), simulate(2, 50));
}

/// Both sessions number their questions alike. The late one must neither be answered nor withdraw the other.
#[test]
fn a_late_question_of_a_lost_session_does_not_reach_the_next() {
    for loss in [Step::Restart { is_graceful: false, is_older: false }, Step::ExpireSession(0)] {
        let steps = [
            (0, Step::Call(0, Call { rounds: 1, ..CALL })),
            (5, loss),
            (5, Step::Call(0, Call { rounds: 1, thinking: 1000, ..CALL })),
        ];
        let faults = [Fault::None, Fault::None, Fault::None, Fault::SlowReply(600)];
        let tally = play(&plan(Version::V2025_11_25, &steps, &faults));
        assert_eq!((tally.maybe_ran, tally.answered_after_input), (1, 2));
    }
}

#[test]
fn a_busy_server_is_known_to_have_refused() {
    for version in [Version::V2026_07_28, Version::V2025_11_25] {
        let steps = vec![(0, Step::Call(0, Call { work: 100, ..CALL })); 3];
        let tally = play(&plan(version, &steps, &[]));
        assert_eq!((tally.answered, tally.refused), (2, 1));
    }
}

/// The server's parse error has no id. It is about the answer, not about the call that asked.
#[test]
fn an_answer_that_is_cut_short_does_not_make_its_call_a_refused_one() {
    let steps = [(0, Step::Call(0, Call { rounds: 1, ..CALL }))];
    let mut plan = plan(Version::V2025_11_25, &steps, &[Fault::None, Fault::None, Fault::LostRequest]);
    plan.setup.carrier = Carrier::Process;
    assert_eq!(play(&Plan { seed: 1126101244426245573, ..plan }).maybe_ran, 1);
}

/// It was once read by the rules of the new session, as a result with no content.
#[test]
fn a_request_for_input_is_one_even_if_the_revision_has_changed_meanwhile() {
    let steps = [
        (0, Step::Call(0, Call { rounds: 1, ..CALL })),
        (5, Step::Restart { is_graceful: false, is_older: true }),
        (5, Step::Call(0, CALL)),
    ];
    let mut plan = plan(Version::V2026_07_28, &steps, &[Fault::None, Fault::SlowReply(250)]);
    plan.setup.version = None;
    assert_eq!(play(&plan).answered_after_input, 2);
}

/// The ledger checks which job each handler ran in.
#[test]
fn a_plain_task_gets_a_job_of_its_own_after_the_store_has_waited() {
    let call = Call { rounds: 1, is_plain: true, as_task: AsTask::BeforeInput, ..CALL };
    let plan = plan(Version::V2026_07_28, &[(0, Step::Call(0, call))], &[]);
    assert_eq!(play(&Plan { store_faults: vec![StoreFault::SlowReply(5); 12], ..plan }).answered_by_task, 1);
}

/// Each call times out before its first poll, so only notifications can end it well.
#[test]
fn a_task_is_heard_of_on_every_carrier_that_has_tasks() {
    let call = Call { timeout: 400, rounds: 2, work: 100, as_task: AsTask::BeforeInput, ..CALL };
    for (carrier, hears_of_tasks) in [(Carrier::Http, false), (Carrier::Http, true), (Carrier::Stream, true)]
    {
        let mut plan = plan(Version::V2026_07_28, &[(0, Step::Call(0, call))], &[]);
        plan.setup = Setup { carrier, hears_of_tasks, capacity: 64, ..plan.setup };
        assert_eq!(play(&plan).answered_by_task, u64::from(hears_of_tasks), "{carrier:?}");
    }
}
