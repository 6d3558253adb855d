//! A server whose tools come from the file in its first argument, read once at the start. With an address as its
//! second, it serves HTTP there and prints its URL. It ends with its stdin.

use std::{env, fs, io};

use mcp_tests::deployment::Deployment;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let deployment: Deployment = serde_json::from_slice(&fs::read(env::args().nth(1).ok_or("no file")?)?)?;
    let Some(address) = env::args().nth(2) else { return Ok(deployment.server().serve_stdio()?) };
    let listener = deployment.server().bind(address)?;
    println!("{}", listener.url());
    io::copy(&mut io::stdin(), &mut io::sink())?;
    std::process::exit(0)
}
