//! Calls the tool `echo` at the URL in the first argument.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let request = serde_json::json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "echo" } });
    let response = ureq::post(std::env::args().nth(1).ok_or("no URL")?).send(request.to_string())?;
    println!("{:?}", serde_json::from_reader::<_, serde_json::Value>(response.into_body().into_reader())?);
    Ok(())
}
