//! Runs the shared client under shuttle, which chooses the thread that goes on at each lock. See `tests/locking/run`.
//!
//! A scenario passes only if all of its threads end, those of the timer and the transport too.

mod runtime;
mod server;

use std::time::Duration;

use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::thread::{self, JoinHandle};
use shuttle::{Config, Runner};

use self::runtime::{TestRuntime, block_on};
use self::server::{HttpServer, serve_channel};
use super::{Call, Client};
use crate::ErrorKind::{self, Cancelled, Closed, Timeout};
use crate::model::{CallToolResult, Version};
use crate::{Error, Request};

const SEED: u64 = 1;
/// For each scenario and transport.
const SCHEDULES: usize = 400;
const CALL_TIMEOUT: Duration = Duration::from_secs(1);

type Outcome = Result<String, ErrorKind>;

#[test]
fn concurrent_calls_get_their_own_replies() {
    check_on_each_transport(|client, _| {
        let first = spawn_with(client, |client| wait(client.start(request("first"))));
        let second = spawn_with(client, |client| wait(client.start(request("second"))));
        assert_eq!(wait(client.start_inline(request("inline"))), Ok("inline".into()));
        assert_eq!(first.join().unwrap(), Ok("first".into()));
        assert_eq!(second.join().unwrap(), Ok("second".into()));
        assert_eq!((client.counts().calls(), client.counts().errors()), (3, 0));
    });
}

#[test]
fn dropping_a_call_races_with_its_reply_and_disturbs_no_other() {
    check_on_each_transport(|client, _| {
        let dropping = spawn_with(client, |client| {
            drop([client.start(request("dropped")), client.start(request("silent"))]);
        });
        assert_eq!(wait(client.start(request("kept"))), Ok("kept".into()));
        dropping.join().unwrap();
        assert_eq!((client.counts().calls(), client.counts().errors()), (3, 0));
    });
}

#[test]
fn cancelling_from_another_thread_wakes_the_caller() {
    check_on_each_transport(|client, _| {
        let [silent, racing] = ["silent", "racing"].map(|tool| {
            let call = client.start(request(tool)).unwrap();
            let canceller = call.canceller();
            thread::spawn(move || canceller.cancel());
            thread::spawn(|| wait(Ok(call)))
        });
        assert_eq!(silent.join().unwrap(), Err(Cancelled));
        assert_reply_or(racing.join().unwrap(), "racing", &[Cancelled]);
    });
}

#[test]
fn the_timer_races_with_a_reply_and_ends_each_call_once() {
    check_on_each_transport(|client, runtime| {
        let calls = ["silent", "racing"].map(|tool| client.start(request(tool)));
        let [silent, racing] = calls.map(|call| thread::spawn(|| wait(call)));
        runtime.advance(CALL_TIMEOUT);
        assert_eq!(silent.join().unwrap(), Err(Timeout));
        let racing = racing.join().unwrap();
        assert_eq!(client.counts().errors(), 1 + u64::from(racing.is_err()));
        assert_reply_or(racing, "racing", &[Timeout]);
    });
}

#[test]
fn closing_wakes_callers_readers_and_other_closers() {
    check_on_each_transport(|client, _| {
        let silent = spawn_with(client, |client| wait(client.start_inline(request("silent"))));
        let racing = spawn_with(client, |client| wait(client.start(request("racing"))));
        let reader = spawn_with(client, |client| block_on(client.notifications().next()));
        let closer = spawn_with(client, |client| block_on(client.close()));
        block_on(client.close());
        assert_eq!(silent.join().unwrap(), Err(Closed));
        assert_reply_or(racing.join().unwrap(), "racing", &[Closed]);
        assert!(reader.join().unwrap().is_none());
        closer.join().unwrap();
    });
}

#[test]
fn a_reply_a_cancellation_the_timer_and_closing_race_for_one_call() {
    check_on_each_transport(|client, runtime| {
        let call = client.start(request("racing")).unwrap();
        let (canceller, runtime) = (call.canceller(), runtime.clone());
        thread::spawn(move || canceller.cancel());
        thread::spawn(move || runtime.advance(CALL_TIMEOUT));
        let closer = spawn_with(client, |client| block_on(client.close()));
        assert_reply_or(wait(Ok(call)), "racing", &[Cancelled, Timeout, Closed]);
        closer.join().unwrap();
        assert_eq!(client.counts().calls(), 1);
    });
}

/// The client is not yet connected, so the handshake is part of each race. It is closed by being dropped.
fn check_on_each_transport(scenario: fn(&Client, &TestRuntime)) {
    for connect in [over_http, over_channel] {
        check(move || {
            let runtime = TestRuntime::default();
            let client = connect(runtime.clone());
            scenario(&client, &runtime);
            assert_eq!(client.counts().open_calls(), 0);
            assert!(client.shared().read(|state| state.calls.is_empty()));
        });
    }
}

/// Runs a scenario under many schedules, the same ones each time. It fails if one panics or leaves a thread waiting.
fn check(scenario: impl Fn() + Clone + Send + Sync + 'static) {
    let mut config = Config::new();
    config.stack_size = 1 << 20;
    Runner::new(RandomScheduler::new_from_seed(SEED, SCHEDULES / 2), config.clone()).run(scenario.clone());
    // This one lets a thread run for long and then stops it at a few points, which random choices seldom do.
    Runner::new(PctScheduler::new_from_seed(SEED, 3, SCHEDULES / 2), config).run(scenario);
}

fn over_http(runtime: TestRuntime) -> Client {
    Client::builder().config(config()).http_client(HttpServer).build(runtime, "http://127.0.0.1/mcp").unwrap()
}

fn over_channel(runtime: TestRuntime) -> Client {
    let (client, channel) = Client::builder().config(config()).build_channel(runtime).unwrap();
    serve_channel(channel);
    client
}

fn config() -> crate::Config {
    crate::Config::new().with_protocol_version(Version::V2026_07_28).with_seed(SEED)
}

fn request(tool: &str) -> Request<CallToolResult> {
    Request::call_tool(tool, ()).with_timeout(CALL_TIMEOUT)
}

fn spawn_with<T: Send + 'static>(client: &Client, work: fn(Client) -> T) -> JoinHandle<T> {
    let client = client.clone();
    thread::spawn(move || work(client))
}

fn wait(call: Result<Call<CallToolResult>, Error>) -> Outcome {
    call.and_then(block_on).map(|result| result.text().into()).map_err(|error| error.kind())
}

fn assert_reply_or(outcome: Outcome, reply: &str, errors: &[ErrorKind]) {
    match outcome {
        Ok(text) => assert_eq!(text, reply),
        Err(kind) => assert!(errors.contains(&kind), "{kind:?}"),
    }
}
