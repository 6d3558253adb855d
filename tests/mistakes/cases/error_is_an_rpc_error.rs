use mcp_proto::server::Router;
use mcp_proto::{ErrorCode, RpcError};

fn main() {
    let _ = Router::new().tool("t", "", |(), _cx| Err::<(), _>(RpcError::new(ErrorCode::INVALID_PARAMS, "no")));
}
