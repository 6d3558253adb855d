//! What only staff may do: purge tickets, and add and remove canned replies.

use mcp_transport_tokio::model::{Tool, ToolAnnotations};
use mcp_transport_tokio::server::{Context, Failure, LiveRouter, Router};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::guards::{Requires, confirm_destructive_tools};
use crate::store::tickets;
use crate::tickets::{TicketId, add_message};

#[derive(Deserialize, JsonSchema)]
struct NewReply {
    /// One lowercase word. The tool is named `reply_` and this.
    name: String,
    /// What the reply says.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct ReplyName {
    /// The name that the reply was added under.
    name: String,
}

pub fn router(replies: LiveRouter) -> Router {
    let purge = Tool::new("purge")
        .with_title("Delete all closed tickets")
        .with_annotations(ToolAnnotations::default().with_destructive(true));
    Router::new()
        .with_state(replies)
        .with_middleware(Requires("staff"))
        .with_middleware(confirm_destructive_tools)
        .typed_tool(purge, async |(), cx| Ok(format!("Deleted {}", tickets(&cx)?.purge())))
        .tool("add_reply", "Add a canned reply, or replace one", add_reply)
        .tool("remove_reply", "Remove a canned reply", remove_reply)
}

fn add_reply(NewReply { name, text }: NewReply, cx: Context) -> Result<String, Failure> {
    if !(1..=32).contains(&name.len()) || !name.bytes().all(|letter| letter.is_ascii_lowercase()) {
        return Err("the name must be one lowercase word of up to 32 letters".into());
    }
    let description = format!("Answer a ticket with: {text}");
    let reply =
        Router::new().tool(&name, description, move |TicketId { id }, cx| add_message(&cx, id, &text));
    cx.state::<LiveRouter>()?.insert(&name, reply)?;
    Ok(format!("There is now a tool reply_{name}"))
}

fn remove_reply(ReplyName { name }: ReplyName, cx: Context) -> Result<&'static str, Failure> {
    if cx.state::<LiveRouter>()?.remove(&name) { Ok("Removed") } else { Err("there is no such reply".into()) }
}
