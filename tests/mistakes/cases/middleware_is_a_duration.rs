use mcp_proto::server::Router;

fn main() {
    let _ = Router::new().with_middleware(std::time::Duration::from_secs(30));
}
