use mcp_proto::server::Router;

fn main() {
    let _ = Router::new().tool("t", "", async |(), _cx| {
        let shared = std::rc::Rc::new(1);
        std::future::ready(()).await;
        Ok(*shared)
    });
}
