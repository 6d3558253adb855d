//! The scripted server as a process: on stdio, or with `http` on a port that it prints.
//! With `stubborn` it outlives its stdin.

use std::io;

use mcp_tests::scripted::{PATIENCE, Web, serve_lines};

fn main() {
    let mode = std::env::args().nth(1).unwrap_or_default();
    if mode == "http" {
        println!("{}", Web::start().url("/mcp"));
        return drop(io::copy(&mut io::stdin(), &mut io::sink()));
    }
    println!("a banner that is no message");
    serve_lines(io::stdin(), io::stdout());
    if mode == "stubborn" {
        std::thread::sleep(PATIENCE * 2);
    }
}
