//! Calls the tool `echo` at the URL in the first argument.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = mcp_transport_blocking::Client::connect(std::env::args().nth(1).ok_or("no URL")?)?;
    println!("{:?}", client.call_tool("echo", ())?);
    Ok(())
}
