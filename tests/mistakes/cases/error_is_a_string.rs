use mcp_proto::server::Router;

fn main() {
    let _ = Router::new().tool("t", "", |(), _cx| Err::<(), _>(String::from("no luck")));
}
