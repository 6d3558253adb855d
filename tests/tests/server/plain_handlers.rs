//! How the tokio driver shares out the threads for blocking work.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, mpsc};

use mcp_proto::client::Request;
use mcp_proto::model::CallToolResult;
use mcp_proto::server::Router;
use mcp_transport_tokio::server::{TestCaller, test_client};
use mcp_transport_tokio::{Call, Client};
use tokio::runtime::{Builder, Runtime};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::drivers::PATIENCE;

const CALLS: usize = 40;

fn runtime(threads: usize) -> Runtime {
    Builder::new_current_thread().max_blocking_threads(threads).enable_all().build().unwrap()
}

/// Returns once the server has read all the calls.
async fn start_calls(handler: impl Fn() + Send + Sync + 'static) -> (Client, Vec<Call<CallToolResult>>) {
    let plain = move |(), _| {
        handler();
        Ok("done")
    };
    let router = Router::new().tool("plain", "", plain).tool("async", "", async |(), _| Ok(()));
    let client = test_client(router, TestCaller::new()).await.unwrap();
    let calls = (0..CALLS).map(|_| client.start(Request::call_tool("plain", ())).unwrap()).collect();
    client.call_tool("async", ()).await.unwrap();
    (client, calls)
}

async fn finish((_client, calls): (Client, Vec<Call<CallToolResult>>)) {
    for call in calls {
        assert_eq!(timeout(PATIENCE, call).await.unwrap().unwrap().text(), "done");
    }
}

/// Keeps a thread busy until the sender is dropped.
fn occupy_a_thread() -> mpsc::Sender<()> {
    let (release, released) = mpsc::channel();
    spawn_blocking(move || released.recv());
    release
}

#[test]
fn handlers_that_block_hold_up_none_that_came_with_them() {
    let all_running = Barrier::new(CALLS);
    runtime(CALLS).block_on(async { finish(start_calls(move || _ = all_running.wait()).await).await });
}

#[test]
fn the_applications_blocking_work_does_not_wait_for_all_calls() {
    runtime(1).block_on(async {
        let (release, finished) = (occupy_a_thread(), Arc::new(AtomicUsize::new(0)));
        let counter = Arc::clone(&finished);
        let calls = start_calls(move || _ = counter.fetch_add(1, Ordering::SeqCst)).await;
        let finished_before = spawn_blocking(move || finished.load(Ordering::SeqCst));
        drop(release);
        assert!(finished_before.await.unwrap() < CALLS);
        finish(calls).await;
    });
}

#[test]
fn a_runtime_without_a_free_thread_holds_up_no_other() {
    let full = runtime(1);
    let (release, waiting) = full.block_on(async { (occupy_a_thread(), start_calls(|| ()).await) });
    runtime(1).block_on(async { finish(start_calls(|| ()).await).await });
    drop(release);
    full.block_on(finish(waiting));
}
