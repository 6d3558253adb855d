//! A typed `Router` behind HTTP/1.1, on the UART of a Cortex-M3 with no operating system, runtime or threads.

#![no_std]
#![no_main]

extern crate alloc;

#[path = "../board.rs"]
mod board;
mod port;
mod tools;

use core::time::Duration;

use mcp_proto::model::Implementation;
use mcp_proto::server::service::{Environment, Service};
use mcp_proto::server::{Limits, Replies, ServerOptions};

use board::Board;
use port::Port;

const HEAP_SIZE: usize = 40 << 10;

#[cortex_m_rt::entry]
fn main() -> ! {
    let board = Board::start();
    let implementation = Implementation::new("lm3s6965", env!("CARGO_PKG_VERSION"));
    // This board has no random numbers and no calendar. It needs neither, as it has no sessions or tasks and no
    // tool asks for input. With any of those, take the seed from a hardware generator.
    let environment = Environment::new([0; 32], || Duration::ZERO);
    let Ok(service) = Service::new(implementation, tools::router(), options(), environment) else {
        panic!("the router or the options have a mistake");
    };
    let mut port = Port::new(board, service);
    loop {
        port.serve_request();
    }
}

/// The port carries one request at a time, so nothing may hold a stream open. The limits bound the heap.
fn options() -> ServerOptions {
    let limits = Limits::new()
        .with_head_size(1024)
        .with_message_size(1024)
        .with_items(64)
        .with_depth(16)
        .with_batch(4)
        .with_calls(4)
        .with_client_state(512)
        .with_listeners(0)
        .with_io_timeout(Duration::from_secs(3));
    ServerOptions::new()
        .with_limits(limits)
        .with_sessions(false)
        .with_replies(Replies::Json)
        .without_legacy_sse()
}
