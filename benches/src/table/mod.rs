//! The rows, and how they are printed.

mod load;
mod measure;

use std::time::{Duration, Instant};

use measure::{CONNECTIONS, Server, USUAL, alone, client};

use crate::meter::Cost;
use crate::sides::{Role, Setup, Side};
use crate::work::{Ask, Work};

/// A shared machine's speed changes from second to second. In many short turns, all sides meet the same changes.
const TIME_FOR_A_ROW: Duration = Duration::from_secs(15);
const FEWEST_TURNS: usize = 5;
const SIDES: [Side; 4] = [Side::Ours, Side::Rmcp, Side::Floor, Side::Before];
const ECHOES: Work = Work { ask: Ask::Word, calls: 3200, in_flight: CONNECTIONS };
/// Each is measured on the server and on the client.
const LARGER_CALLS: [(&str, Work); 3] = [
    ("a search", Work { ask: Ask::Search, calls: 640, in_flight: CONNECTIONS }),
    ("a 4 MiB image", Work { ask: Ask::Image, calls: 20, in_flight: 1 }),
    ("a list of 500 tools", Work { ask: Ask::List, calls: 30, in_flight: 1 }),
];

type Column = (&'static str, fn(&Cost) -> f64);

const CPU: Column = ("CPU µs a call", |cost| cost.cpu);
const WALL: Column = ("µs a call", |cost| cost.wall);
const MEDIAN: Column = ("median latency µs", |cost| cost.median);
const P99: Column = ("99th percentile µs", |cost| cost.p99);
const ALLOCATIONS: Column = ("allocations a call", |cost| cost.allocations);
const PEAK: Column = ("peak MiB", |cost| cost.memory / 1024.0);

/// The words that pick rows by their names. None picks all.
struct Table<'a>(&'a [String]);

pub fn print(words: &[String]) {
    let [heading, rule] = if measure::before().is_some() { [" Before |", "--:|"] } else { [""; 2] };
    println!("| Work | Measure | Ours | rmcp | Floor |{heading} Ours ÷ floor | rmcp ÷ ours |");
    println!("|---|---|--:|--:|--:|{rule}--:|--:|");
    let table = Table(words);
    servers(&table);
    clients(&table);
    sizes(&table);

    let name = "Bridge to a stdio server, 32 sessions";
    if table.wants(name) {
        print_bridges(name);
    }
}

fn servers(table: &Table<'_>) {
    let start = |side, setup| Server::on_tokio("timed", side, setup);
    let set_up = |setup: Setup| move |side| Some(start(side, setup).under_load(ECHOES));
    let beside_tokio = |ours: fn(Side) -> Server| {
        move |side| match side {
            Side::Ours | Side::Before => Some(ours(side).under_load(ECHOES)),
            Side::Rmcp | Side::Floor => set_up(USUAL)(side),
        }
    };
    table.row("tokio server, 32 connections", &[CPU, MEDIAN, P99], set_up(USUAL));
    table.row("tokio server under wrk", &[CPU], |side| Some(start(side, USUAL).under_wrk()));
    table.row("tokio server, plain handler", &[CPU], set_up(Setup { is_plain: true, ..USUAL }));
    table.row("tokio server in axum", &[CPU], set_up(Setup { is_in_axum: true, ..USUAL }));
    table.row("tokio server on two threads", &[CPU, WALL], set_up(Setup { threads: 2, ..USUAL }));
    table.row("The `async_server` example", &[CPU], beside_tokio(Server::example));
    table.row("tokio server, 2025-11-25 sessions", &[CPU], |side| {
        (side != Side::Floor).then(|| start(side, USUAL).on_sessions(ECHOES))
    });
    for (name, work) in LARGER_CALLS {
        table.row(&format!("tokio server, {name}"), &[CPU], |side| {
            Some(start(side, Setup { ask: work.ask, ..USUAL }).under_load(work))
        });
    }
    table.row("Blocking server, 32 connections", &[CPU, MEDIAN, P99], beside_tokio(Server::blocking));
}

fn clients(table: &Table<'_>) {
    let on_tokio = |path, work| move |side| Some(client("timed", side, path, work, false));
    let one_at_a_time = Work { calls: 1000, in_flight: 1, ..ECHOES };
    table.row("tokio client, one at a time", &[CPU, MEDIAN, P99], on_tokio("/mcp", one_at_a_time));
    table.row("tokio client, 32 in flight", &[CPU], on_tokio("/mcp", ECHOES));
    for (name, work) in LARGER_CALLS {
        table.row(&format!("tokio client, {name}"), &[CPU], on_tokio("/mcp", work));
    }
    for (mebibytes, calls, columns) in [(1, 20, &[CPU][..]), (16, 10, &[CPU, PEAK])] {
        for (form, path) in [("JSON", "/mcp"), ("SSE", "/sse")] {
            let work = Work { ask: Ask::Prose(mebibytes << 20), calls, in_flight: 1 };
            table.row(
                &format!("tokio client, {mebibytes} MiB result as {form}"),
                columns,
                on_tokio(path, work),
            );
        }
    }
    table.row("Blocking client, one at a time", &[CPU, MEDIAN, P99], |side| {
        Some(client("timed", side, "/mcp", one_at_a_time, side != Side::Rmcp))
    });
    table.row("stdio, both ends, 32 in flight", &[WALL], |side| {
        Some(alone("timed", side, Role::StdioClient { work: ECHOES }))
    });
    table.row("SSE parsing, 200-byte events", &[("CPU ns an event", |cost| cost.cpu)], |side| {
        Some(alone("timed", side, Role::EventParser))
    });
}

fn sizes(table: &Table<'_>) {
    table.row("Idle streams", &[("KiB each", |cost| cost.memory)], |side| {
        Some(Server::on_tokio("timed", side, USUAL).with_idle_streams())
    });
    table.row("Allocations, tokio server", &[ALLOCATIONS], |side| {
        Some(Server::on_tokio("counted", side, USUAL).under_load(ECHOES))
    });
    table.row("Allocations, tokio client", &[ALLOCATIONS], |side| {
        Some(client("counted", side, "/mcp", Work { calls: 1000, in_flight: 1, ..ECHOES }, false))
    });
    let name = "Minimal HTTP client, no TLS";
    if table.wants(name) {
        let builds = SIDES.map(|side| (side != Side::Before).then(|| measure::minimal_client(side)));
        for (index, unit) in ["crates", "CPU s to build", "stripped KiB"].into_iter().enumerate() {
            print_line(name, unit, builds.map(|build| Some(build?[index])));
        }
    }
}

impl Table<'_> {
    fn wants(&self, name: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|word| name.contains(word))
    }

    /// The sides take turns.
    fn row(&self, name: &str, columns: &[Column], cost_of: impl Fn(Side) -> Option<Cost>) {
        if !self.wants(name) {
            return;
        }
        let is_there = |side: &Side| *side != Side::Before || measure::before().is_some();
        let turns = take_turns(|| SIDES.map(|side| Some(side).filter(is_there).and_then(&cost_of)));
        for (unit, read) in columns {
            let of_side =
                |side| typical(turns.iter().filter_map(|turn| turn[side as usize].as_ref().map(read)));
            print_line(name, unit, SIDES.map(of_side));
        }
    }
}

/// A table of its own, as the other side is not rmcp.
fn print_bridges(name: &str) {
    println!("\n| Work | Measure | Ours | mcp-proxy | mcp-proxy ÷ ours |\n|---|---|--:|--:|--:|");
    let turns = take_turns(|| [Server::bridge, Server::mcp_proxy].map(|start| start().bridging()));
    for (unit, read) in [CPU, PEAK] {
        let [ours, theirs] = [0, 1].map(|side| typical(turns.iter().map(|turn| read(&turn[side]))).unwrap());
        println!("| {name} | {unit} | {} | {} | {:.1} |", show(ours), show(theirs), theirs / ours);
    }
}

fn take_turns<T>(turn: impl Fn() -> T) -> Vec<T> {
    let start = Instant::now();
    (0..)
        .take_while(|&done| done < FEWEST_TURNS || start.elapsed() < TIME_FOR_A_ROW)
        .map(|_| turn())
        .collect()
}

/// The mean of the middle half. Where times fall into two groups, a median would jump between them.
fn typical(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let middle = &values[values.len() / 4..values.len() - values.len() / 4];
    (!middle.is_empty()).then(|| middle.iter().sum::<f64>() / middle.len() as f64)
}

fn print_line(name: &str, unit: &str, figures: [Option<f64>; 4]) {
    let [ours, rmcp, floor, _] = figures;
    let ratio = |one: Option<f64>, other: Option<f64>| {
        one.zip(other).map(|(one, other)| format!("{:.2}", one / other))
    };
    let shown =
        figures.into_iter().take(3 + usize::from(measure::before().is_some())).map(|figure| figure.map(show));
    let cells: Vec<_> =
        shown.chain([ratio(ours, floor), ratio(rmcp, ours)]).map(Option::unwrap_or_default).collect();
    println!("| {name} | {unit} | {} |", cells.join(" | "));
}

fn show(figure: f64) -> String {
    format!("{figure:.*}", usize::from(figure < 100.0 && figure.fract() != 0.0))
}
