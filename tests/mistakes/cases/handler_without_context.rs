use mcp_proto::server::Router;

fn main() {
    let _ = Router::new().tool("t", "", |(): ()| Ok("hello"));
}
