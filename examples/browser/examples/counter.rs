//! A server for the page. Its arguments are the address to listen at and the page's origin.

use std::time::Duration;

use mcp_transport_tokio::model::Progress;
use mcp_transport_tokio::server::{Context, Failure, Router, Server, ServerOptions};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Count {
    /// The last number.
    to: u32,
}

/// Prints how far a count came, also when its call is cancelled.
struct Tally(u32);

impl Drop for Tally {
    fn drop(&mut self) {
        println!("stopped at {}", self.0);
    }
}

async fn count(Count { to }: Count, cx: Context) -> Result<String, Failure> {
    let mut tally = Tally(0);
    while tally.0 < to {
        tokio::time::sleep(Duration::from_millis(100)).await;
        tally.0 += 1;
        cx.progress(Progress::new(tally.0.into()).with_total(f64::from(to)));
    }
    Ok(format!("Counted to {to}."))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let (address, origin) = arguments.next().zip(arguments.next()).ok_or("usage: counter ADDRESS ORIGIN")?;
    let router = Router::new().tool("count", "Counts slowly", count);
    let options = ServerOptions::new().with_allowed_origin(origin);
    let listener = Server::new("counter", "1.0", router).with_options(options).bind(address).await?;
    println!("{}", listener.url());
    Ok(listener.wait().await?)
}
