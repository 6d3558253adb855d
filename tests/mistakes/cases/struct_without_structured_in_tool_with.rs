use mcp_proto::model::Tool;
use mcp_proto::server::Router;

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Weather {
    degrees: f64,
}

fn main() {
    let _ = Router::new().tool_with(Tool::new("t"), async |(), _cx| Ok(Weather { degrees: 20.0 }));
}
