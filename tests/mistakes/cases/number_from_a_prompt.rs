use mcp_proto::model::Prompt;
use mcp_proto::server::Router;

fn main() {
    let _ = Router::new().prompt(Prompt::new("p"), |(), _cx| Ok(7u8));
}
