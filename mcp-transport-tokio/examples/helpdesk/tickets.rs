//! Opening, reading and closing tickets.

use mcp_transport_tokio::model::{Icon, Prompt, ResourceTemplate, Tool, ToolAnnotations};
use mcp_transport_tokio::server::{Context, Failure, FormAnswer, Router, Structured};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::store::{Ticket, Urgency, tickets};
use crate::users::{caller, is_staff};

#[derive(Deserialize, JsonSchema)]
pub struct TicketId {
    /// The ticket's number.
    pub id: u32,
}

#[derive(Deserialize, JsonSchema)]
struct NewTicket {
    /// The problem, in one line.
    subject: String,
    /// Leave it out, and the user is asked.
    urgency: Option<Urgency>,
}

#[derive(Deserialize, JsonSchema)]
struct UrgencyForm {
    /// How much the problem holds you up.
    urgency: Urgency,
}

#[derive(Deserialize, JsonSchema)]
struct Comment {
    /// The ticket's number.
    id: u32,
    /// What to add.
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct OpenTickets {
    tickets: Vec<Ticket>,
}

pub fn router() -> Router {
    let read_only = ToolAnnotations::default().with_read_only(true);
    let list = Tool::new("list").with_description("List the open tickets").with_annotations(read_only);
    let open = Tool::new("open")
        .with_title("Open a ticket")
        .with_description("Ask the staff for help")
        .with_icons([Icon::new("https://example.com/ticket.png")]);
    let summary = Prompt::new("summarize").with_description("Summarize a ticket for a colleague");
    Router::new()
        .typed_tool(list, list_open)
        .typed_tool(open, open_ticket)
        .tool("comment", "Add a message to a ticket", comment)
        .tool("take", "Assign a ticket to yourself", take)
        .tool("close", "Close a ticket that is solved", close)
        .with_tool_filter(|tool, cx| tool.name() != "take" || is_staff(cx))
        .resource_template(
            ResourceTemplate::new("helpdesk://tickets/{id}", "ticket"),
            |TicketId { id }, cx| {
                transcript(&cx, id).map_err(|_| Failure::resource_not_found(cx.request().uri()))
            },
        )
        .typed_prompt(summary, |TicketId { id }, cx| {
            Ok(format!("Summarize this ticket in two sentences.\n\n{}", transcript(&cx, id)?))
        })
}

async fn list_open((): (), cx: Context) -> Result<Structured<OpenTickets>, Failure> {
    let open =
        tickets(&cx)?.visible(&cx).filter(|ticket| ticket.is_open).map(|ticket| ticket.clone()).collect();
    Ok(Structured(OpenTickets { tickets: open }))
}

async fn open_ticket(new: NewTicket, cx: Context) -> Result<Structured<Ticket>, Failure> {
    // The handler runs again once the answer is there, so it asks before it acts.
    let urgency = match new.urgency {
        Some(urgency) => urgency,
        None => match cx.elicit_form("urgency", "How urgent is it?")? {
            FormAnswer::Accepted(UrgencyForm { urgency }) => urgency,
            FormAnswer::Declined => Urgency::Low,
            FormAnswer::Cancelled => return Err("the user gave up, and no ticket was opened".into()),
        },
    };
    let ticket = tickets(&cx)?.open(&cx, new.subject, urgency)?;
    tracing::info!(ticket.id, "opened a ticket");
    Ok(Structured(ticket))
}

async fn comment(Comment { id, text }: Comment, cx: Context) -> Result<&'static str, Failure> {
    add_message(&cx, id, &text).map(|()| "Added")
}

async fn take(TicketId { id }: TicketId, cx: Context) -> Result<&'static str, Failure> {
    tickets(&cx)?.get(&cx, id)?.assignee = Some(caller(&cx)?.id().to_owned());
    Ok("It is yours")
}

async fn close(TicketId { id }: TicketId, cx: Context) -> Result<&'static str, Failure> {
    tickets(&cx)?.get(&cx, id)?.is_open = false;
    Ok("Closed")
}

pub fn add_message(cx: &Context, id: u32, text: &str) -> Result<(), Failure> {
    let message = format!("{}: {text}", caller(cx)?.id());
    tickets(cx)?.get(cx, id).map(|ticket| ticket.messages.push(message))
}

fn transcript(cx: &Context, id: u32) -> Result<String, Failure> {
    tickets(cx)?.get(cx, id).map(|ticket| format!("{}\n{}", ticket.subject, ticket.messages.join("\n")))
}
