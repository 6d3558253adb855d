//! The scripted server as a process: on stdio, or with `http` on a port that it prints.
//! With `stubborn` it outlives its stdin, and with `idle` it only waits.
//! With `parent DRIVER` it is a client of a stubborn one instead.

use std::io;

use mcp_tests::scripted::{PATIENCE, Web, serve_lines};

fn main() {
    let mode = std::env::args().nth(1).unwrap_or_default();
    if mode == "http" {
        println!("{}", Web::start().url("/mcp"));
        return drop(io::copy(&mut io::stdin(), &mut io::sink()));
    }
    if mode == "parent" {
        return be_a_parent(std::env::args().nth(2).as_deref() == Some("tokio"));
    }
    if mode != "idle" {
        println!("a banner that is no message");
        serve_lines(io::stdin(), io::stdout());
    }
    if mode == "stubborn" || mode == "idle" {
        std::thread::sleep(PATIENCE * 2);
    }
}

/// Prints the ids of the server and of its child, and waits to be killed.
fn be_a_parent(is_tokio: bool) {
    let program = std::env::current_exe().unwrap().display().to_string();
    let command = mcp_transport_tokio::Command::new(program).arg("stubborn");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let client = match is_tokio {
        true => {
            runtime.block_on(mcp_transport_tokio::Client::connect(command)).unwrap().as_ref().clone().into()
        }
        false => mcp_transport_blocking::Client::connect(command).unwrap(),
    };
    for tool in ["pid", "grandchild"] {
        println!("{}", client.call_tool(tool, ()).unwrap().text());
    }
    std::thread::sleep(PATIENCE);
}
