//! The three sides do the same work: `ours`, `rmcp` tuned, and the `floor`, which parses a request and
//! writes a typed reply with no sessions, deadlines or cancellation.

mod floor;
mod ours;
mod rmcp;

use std::hint::black_box;
use std::io::stdin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::serve::ListenerExt;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

use crate::meter::{Cost, Meter};
use crate::work::{Ask, Work};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Side {
    Ours,
    Rmcp,
    Floor,
    /// Ours at an earlier commit, which is another program.
    Before,
}

/// How a tokio server is set up.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Setup {
    pub ask: Ask,
    pub threads: usize,
    /// Whether the handler runs on a thread for blocking work.
    pub is_plain: bool,
    pub is_in_axum: bool,
}

/// What a process is to do. It comes as JSON in the first argument.
#[derive(Clone, Serialize, Deserialize)]
pub enum Role {
    /// Answers each line of stdin with its count of allocations, and ends with stdin.
    Server {
        address: String,
        setup: Setup,
    },
    BlockingServer {
        address: String,
    },
    StdioServer,
    Client {
        url: String,
        work: Work,
    },
    BlockingClient {
        url: String,
        work: Work,
    },
    StdioClient {
        work: Work,
    },
    EventParser,
}

/// A connected client.
trait Caller: Send + Sync + 'static {
    /// Makes the call that has this number, and checks its answer.
    fn call(&self, ask: Ask, number: usize) -> impl Future<Output = ()> + Send;
}

pub fn run(allocations: fn() -> usize) {
    let (side, role): (Side, Role) = serde_json::from_str(&std::env::args().nth(1).unwrap()).unwrap();
    let cost = match role {
        Role::Server { address, setup } => {
            return serve(allocations, move || match side {
                Side::Ours | Side::Before => runtime(setup.threads).block_on(ours::serve(&address, setup)),
                Side::Rmcp => runtime(setup.threads).block_on(rmcp::serve(&address, setup)),
                Side::Floor => runtime(setup.threads).block_on(floor::server::serve(&address, setup.ask)),
            });
        }
        Role::BlockingServer { address } => {
            return serve(allocations, move || ours::serve_blocking(&address));
        }
        Role::StdioServer => {
            return match side {
                Side::Ours | Side::Before => runtime(1).block_on(ours::serve_stdio()),
                Side::Rmcp => runtime(1).block_on(rmcp::serve_stdio()),
                Side::Floor => floor::server::serve_stdio(),
            };
        }
        Role::Client { url, work } => runtime(1).block_on(async {
            match side {
                Side::Ours | Side::Before => drive(ours::connect(&url).await, work, allocations).await,
                Side::Rmcp => drive(rmcp::connect(&url).await, work, allocations).await,
                Side::Floor => drive(floor::client::connect(&url), work, allocations).await,
            }
        }),
        Role::BlockingClient { url, work } => runtime(1).block_on(async {
            match side {
                Side::Floor => drive(floor::client::connect_blocking(&url), work, allocations).await,
                _ => drive(ours::connect_blocking(&url), work, allocations).await,
            }
        }),
        Role::StdioClient { work } => runtime(1).block_on(async {
            let program = std::env::current_exe().unwrap().display().to_string();
            let argument = serde_json::to_string(&(side, Role::StdioServer)).unwrap();
            match side {
                Side::Ours | Side::Before => {
                    drive(ours::spawn(&program, &argument).await, work, allocations).await
                }
                Side::Rmcp => drive(rmcp::spawn(&program, &argument).await, work, allocations).await,
                Side::Floor => floor::client::drive_stdio(&program, &argument, work, allocations),
            }
        }),
        Role::EventParser => parse_events(side, allocations),
    };
    println!("{}", serde_json::to_string(&cost).unwrap());
}

fn runtime(threads: usize) -> Runtime {
    let mut builder = if threads == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    builder.worker_threads(threads).enable_all().build().unwrap()
}

fn serve(allocations: fn() -> usize, server: impl FnOnce() + Send + 'static) {
    std::thread::spawn(server);
    stdin().lines().for_each(|_| println!("{}", allocations()));
}

/// With `TCP_NODELAY`, as every other server here.
async fn serve_in_axum(address: &str, application: axum::Router) {
    let listener = TcpListener::bind(address).await.unwrap();
    axum::serve(listener.tap_io(|socket| socket.set_nodelay(true).unwrap()), application).await.unwrap();
}

/// Warms up with a tenth of the calls, and measures them all.
async fn drive(caller: impl Caller, work: Work, allocations: fn() -> usize) -> Cost {
    let caller = Arc::new(caller);
    let round = async |calls: usize| {
        let mut lanes = JoinSet::new();
        for lane in 0..work.in_flight {
            let caller = caller.clone();
            lanes.spawn(async move {
                let mut latencies = Vec::with_capacity(calls / work.in_flight + 1);
                for number in (lane..calls).step_by(work.in_flight) {
                    let start = Instant::now();
                    caller.call(work.ask, number).await;
                    latencies.push(start.elapsed());
                }
                latencies
            });
        }
        lanes.join_all().await.concat()
    };
    round(work.calls / 10).await;
    let meter = Meter::start(allocations);
    meter.stop(round(work.calls).await)
}

/// Here a "call" is a thousand events of 200 bytes, which arrive in pieces of 16 KiB.
fn parse_events(side: Side, allocations: fn() -> usize) -> Cost {
    let stream = format!("data: {}\n\n", "x".repeat(192)).repeat(1000);
    let pieces: Vec<Bytes> = stream.as_bytes().chunks(16 << 10).map(Bytes::copy_from_slice).collect();
    let parse = match side {
        Side::Ours | Side::Before => ours::parse_events,
        Side::Rmcp => rmcp::parse_events,
        Side::Floor => floor::parse_events,
    };
    let meter = Meter::start(allocations);
    let time = |_| -> Duration {
        let start = Instant::now();
        assert_eq!(parse(black_box(&pieces)), 192 * 1000);
        start.elapsed()
    };
    meter.stop((0..2000).map(time).collect())
}
