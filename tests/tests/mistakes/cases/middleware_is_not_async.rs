use mcp_proto::server::{Context, Failure, Next, Router};

fn main() {
    let _ = Router::new().with_middleware(|_cx: Context, _next: Next| Err::<(), _>(Failure::refused("no")));
}
