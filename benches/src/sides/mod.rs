//! The three sides do the same work: `ours`, `rmcp` tuned, and the `floor`, which parses a request and
//! writes a typed reply with no sessions, deadlines or cancellation.

mod floor;
mod ours;
mod rmcp;

use std::hint::black_box;
use std::io::stdin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

use crate::meter::{Cost, Meter};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Side {
    Ours,
    Rmcp,
    Floor,
}

/// What a process is to do. It comes as JSON in the first argument.
#[derive(Clone, Serialize, Deserialize)]
pub enum Role {
    /// Answers each line of stdin with its count of allocations, and ends with stdin.
    Server {
        address: String,
        threads: usize,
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

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Work {
    pub calls: usize,
    pub in_flight: usize,
    /// The size of the result, where it is not the word that was sent.
    pub size: Option<usize>,
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
struct Echo {
    text: String,
}

/// Prose with a line break and a pair of quotes in every 80 bytes, all of which JSON escapes.
fn prose(size: usize) -> String {
    let line = "The \"quick\" brown fox jumps over the lazy dog, and then it does so once again...\n";
    let mut text = line.repeat(size / line.len() + 1);
    text.truncate(size);
    text
}

impl Work {
    fn question(self, number: usize) -> Echo {
        Echo { text: self.size.map_or_else(|| format!("word-{number}"), |size| format!("size-{size}")) }
    }

    fn check(self, number: usize, answer: &str) {
        match self.size {
            Some(size) => assert!(answer.len() == size && answer.starts_with("The \"quick\"")),
            None => {
                assert_eq!(answer.strip_prefix("word-").and_then(|digits| digits.parse().ok()), Some(number))
            }
        }
    }
}

/// A connected client.
trait Caller: Send + Sync + 'static {
    fn call(&self, echo: Echo, check: impl FnOnce(&str) + Send) -> impl Future<Output = ()> + Send;
}

pub fn run(allocations: fn() -> usize) {
    let (side, role): (Side, Role) = serde_json::from_str(&std::env::args().nth(1).unwrap()).unwrap();
    let cost = match role {
        Role::Server { address, threads } => {
            return serve(allocations, move || match side {
                Side::Ours => runtime(threads).block_on(ours::serve(&address)),
                Side::Rmcp => runtime(threads).block_on(rmcp::serve(&address)),
                Side::Floor => runtime(threads).block_on(floor::serve(&address)),
            });
        }
        Role::BlockingServer { address } => {
            return serve(allocations, move || ours::serve_blocking(&address));
        }
        Role::StdioServer => {
            return match side {
                Side::Ours => runtime(1).block_on(ours::serve_stdio()),
                Side::Rmcp => runtime(1).block_on(rmcp::serve_stdio()),
                Side::Floor => floor::serve_stdio(),
            };
        }
        Role::Client { url, work } => runtime(1).block_on(async {
            match side {
                Side::Ours => drive(ours::connect(&url).await, work, allocations).await,
                Side::Rmcp => drive(rmcp::connect(&url).await, work, allocations).await,
                Side::Floor => drive(floor::connect(&url), work, allocations).await,
            }
        }),
        Role::BlockingClient { url, work } => runtime(1).block_on(async {
            match side {
                Side::Floor => drive(floor::connect_blocking(&url), work, allocations).await,
                _ => drive(ours::connect_blocking(&url), work, allocations).await,
            }
        }),
        Role::StdioClient { work } => runtime(1).block_on(async {
            let program = std::env::current_exe().unwrap().display().to_string();
            let argument = serde_json::to_string(&(side, Role::StdioServer)).unwrap();
            match side {
                Side::Ours => drive(ours::spawn(&program, &argument).await, work, allocations).await,
                Side::Rmcp => drive(rmcp::spawn(&program, &argument).await, work, allocations).await,
                Side::Floor => floor::drive_stdio(&program, &argument, work, allocations),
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
                    caller.call(work.question(number), |answer| work.check(number, answer)).await;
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
        Side::Ours => ours::parse_events,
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
