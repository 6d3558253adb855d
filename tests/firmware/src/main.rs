//! An MCP server on the UART of a Cortex-M3, with no operating system, runtime or threads.

#![no_std]
#![no_main]

extern crate alloc;

mod board;
mod tools;

use mcp_proto::Object;
use mcp_proto::model::{Capabilities, Implementation};
use mcp_proto::server::{Connection, Event, Identity, Limits};

use board::Board;
use tools::Tools;

const HEAP_SIZE: usize = 16 << 10;

#[cortex_m_rt::entry]
fn main() -> ! {
    let mut board = Board::start();
    let mut tools = Tools::default();
    let mut connection = Connection::new(identity(), limits());
    let mut buffer = [0; 64];

    // No tool asks the client for input, so there is no timeout to handle.
    loop {
        let input = read_line(&mut board, &mut buffer);
        connection.handle_input(board.now(), input);
        while let Some(event) = connection.poll_event() {
            if let Event::Request(request) = event {
                tools.answer(&mut board, &mut connection, &request);
            }
        }
        while let Some(line) = connection.poll_transmit() {
            board.write(&line);
        }
    }
}

/// Waits for the end of a line or of the buffer. With one line at a time, replies cannot pile up.
fn read_line<'a>(board: &mut Board, buffer: &'a mut [u8]) -> &'a [u8] {
    let mut length = 0;
    while length < buffer.len() && !buffer[..length].ends_with(b"\n") {
        match board.try_read() {
            Some(byte) => (buffer[length], length) = (byte, length + 1),
            None => board::sleep(),
        }
    }
    &buffer[..length]
}

fn identity() -> Identity {
    let implementation = Implementation::new("lm3s6965", env!("CARGO_PKG_VERSION"));
    Identity::new(implementation, Capabilities::default().with_tools(Object::new()))
}

/// These bound the heap, whatever the client sends.
fn limits() -> Limits {
    Limits::new()
        .with_message_size(1024)
        .with_items(64)
        .with_depth(16)
        .with_batch(4)
        .with_calls(4)
        .with_client_state(512)
}
