use mcp_proto::server::{Context, Router};

async fn motd((): (), _cx: Context) -> Result<String, std::io::Error> {
    Ok(String::new())
}

fn main() {
    let _ = Router::new().tool("t", "", motd);
}
