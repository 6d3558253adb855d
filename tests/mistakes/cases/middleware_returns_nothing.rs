use mcp_proto::server::{Context, Next, Router};

fn main() {
    let _ = Router::new().with_middleware(async |cx: Context, next: Next| {
        let _ = next.run(cx).await;
    });
}
