//! The rows, and how they are printed.

pub(crate) mod load;
mod measure;

use load::Connection;
use measure::{Server, alone, client};

use crate::meter::Cost;
use crate::sides::{Role, Side, Work};

const TURNS: usize = 5;
const SIDES: [Side; 3] = [Side::Ours, Side::Rmcp, Side::Floor];

type Column = (&'static str, fn(&Cost) -> f64);

const CPU: Column = ("CPU µs a call", |cost| cost.cpu);
const WALL: Column = ("µs a call", |cost| cost.wall);
const MEDIAN: Column = ("median latency µs", |cost| cost.median);
const P99: Column = ("99th percentile µs", |cost| cost.p99);
const ALLOCATIONS: Column = ("allocations a call", |cost| cost.allocations);
const PEAK: Column = ("peak MiB", |cost| cost.memory / 1024.0);

/// Prints the rows whose names hold one of `words`, or all of them.
pub fn print(words: &[String]) {
    let is_wanted = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    let row = |name: &str, columns: &[Column], measure: &dyn Fn(Side) -> Option<Cost>| {
        if is_wanted(name) {
            let turns: Vec<_> = (0..TURNS).map(|_| SIDES.map(measure)).collect();
            for (unit, read) in columns {
                print_line(
                    name,
                    unit,
                    [0, 1, 2]
                        .map(|side| median(turns.iter().filter_map(|turn| turn[side].as_ref().map(read)))),
                );
            }
        }
    };
    let stateless = |server: Server| server.under_load(Connection::stateless);
    let tuned = |side| Server::on_tokio("timed", side, 1);
    let against_tuned =
        |side, ours: fn() -> Server| Some(stateless(if side == Side::Ours { ours() } else { tuned(side) }));
    let echoes = |calls, in_flight| Work { calls, in_flight, size: None };

    println!("| Work | Measure | Ours | rmcp | Floor | rmcp ÷ ours |\n|---|---|--:|--:|--:|--:|");
    row("tokio server, 32 connections", &[CPU, WALL, MEDIAN, P99], &|side| Some(stateless(tuned(side))));
    row("tokio server on two threads", &[CPU, WALL], &|side| {
        Some(stateless(Server::on_tokio("timed", side, 2)))
    });
    row("The `async_server` example", &[CPU], &|side| against_tuned(side, Server::example));
    row("tokio server, 2025-11-25 sessions", &[CPU], &|side| {
        (side != Side::Floor).then(|| tuned(side).under_load(Connection::in_session))
    });
    row("Blocking server, 32 connections", &[CPU, MEDIAN, P99], &|side| {
        against_tuned(side, Server::blocking)
    });
    row("tokio client, one at a time", &[CPU, MEDIAN, P99], &|side| {
        Some(client("timed", side, "/mcp", echoes(5000, 1), false))
    });
    row("tokio client, 32 in flight", &[CPU], &|side| {
        Some(client("timed", side, "/mcp", echoes(16_000, 32), false))
    });
    row("Blocking client, one at a time", &[CPU, MEDIAN, P99], &|side| {
        Some(client("timed", side, "/mcp", echoes(5000, 1), side != Side::Rmcp))
    });
    row("stdio, both ends, 32 in flight", &[WALL], &|side| {
        Some(alone("timed", side, Role::StdioClient { work: echoes(32_000, 32) }))
    });
    for (mebibytes, calls, columns) in [(1, 100, &[CPU][..]), (16, 10, &[CPU, PEAK])] {
        for (form, path) in [("JSON", "/mcp"), ("SSE", "/sse")] {
            let work = Work { calls, in_flight: 1, size: Some(mebibytes << 20) };
            row(&format!("tokio client, {mebibytes} MiB result as {form}"), columns, &|side| {
                Some(client("timed", side, path, work, false))
            });
        }
    }
    row("Idle streams", &[("KiB each", |cost| cost.memory)], &|side| Some(tuned(side).with_idle_streams()));
    row("Allocations, tokio server", &[ALLOCATIONS], &|side| {
        Some(stateless(Server::on_tokio("counted", side, 1)))
    });
    row("Allocations, tokio client", &[ALLOCATIONS], &|side| {
        Some(client("counted", side, "/mcp", echoes(1000, 1), false))
    });
    row("SSE parsing, 200-byte events", &[("CPU ns an event", |cost| cost.cpu)], &|side| {
        Some(alone("timed", side, Role::EventParser))
    });

    let name = "Minimal HTTP client, no TLS";
    if is_wanted(name) {
        let builds = SIDES.map(measure::minimal_client);
        for (index, unit) in ["crates", "CPU s to build", "stripped KiB"].into_iter().enumerate() {
            print_line(name, unit, builds.map(|build| Some(build[index])));
        }
    }

    let name = "Bridge to a stdio server, 32 sessions";
    if is_wanted(name) {
        print_bridges(name);
    }
}

/// A table of its own, as the other side is not rmcp.
fn print_bridges(name: &str) {
    println!("\n| Work | Measure | Ours | mcp-proxy | mcp-proxy ÷ ours |\n|---|---|--:|--:|--:|");
    let turns: Vec<_> =
        (0..TURNS).map(|_| [Server::bridge, Server::mcp_proxy].map(|start| start().bridging())).collect();
    for (unit, read) in [CPU, PEAK] {
        let [ours, theirs] = [0, 1].map(|side| median(turns.iter().map(|turn| read(&turn[side]))).unwrap());
        println!("| {name} | {unit} | {} | {} | {:.1} |", show(ours), show(theirs), theirs / ours);
    }
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

fn print_line(name: &str, unit: &str, figures: [Option<f64>; 3]) {
    let [ours, rmcp, floor] = figures.map(|figure| figure.map(show).unwrap_or_default());
    let ratio = figures[1].zip(figures[0]).map_or(f64::NAN, |(rmcp, ours)| rmcp / ours);
    println!("| {name} | {unit} | {ours} | {rmcp} | {floor} | {ratio:.1} |");
}

fn show(figure: f64) -> String {
    format!("{figure:.*}", usize::from(figure < 100.0 && figure.fract() != 0.0))
}
