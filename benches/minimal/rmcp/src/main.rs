//! Calls the tool `echo` at the URL in the first argument.

use rmcp::ServiceExt;
use rmcp::model::CallToolRequestParams;
use rmcp::transport::StreamableHttpClientTransport;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args().nth(1).ok_or("no URL")?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let client = ().serve(StreamableHttpClientTransport::from_uri(url)).await?;
        println!("{:?}", client.call_tool(CallToolRequestParams::new("echo")).await?);
        Ok(())
    })
}
