//! The whole server, in memory.

use mcp_transport_tokio::model::{CompleteRequest, Notification, Reference, Subscription, Version};
use mcp_transport_tokio::server::{Counters, Principal, SharedServer, TestCaller, test_client};
use mcp_transport_tokio::{Client, Error, Request, json};

use crate::users::Users;

fn customer(name: &str) -> TestCaller {
    TestCaller::new().with_principal(Principal::new(name).with_scopes(["customer"]))
}

fn staff() -> TestCaller {
    TestCaller::new().with_principal(Principal::new("sam").with_scopes(["staff"]))
}

fn helpdesk() -> Result<SharedServer, Error> {
    crate::server(Users::default(), Counters::new()).share()
}

async fn open_ticket(client: &Client, subject: &str) -> Result<(), Error> {
    client.call_tool("tickets_open", json!({ "subject": subject, "urgency": "low" })).await.map(drop)
}

async fn transcript(client: &Client) -> Result<String, Error> {
    let read = client.read_resource("helpdesk://tickets/1").await?;
    Ok(read.contents().iter().filter_map(|contents| contents.text()).collect())
}

#[tokio::test]
async fn the_articles_work_alone() -> Result<(), Error> {
    let client = test_client(crate::articles::router(), TestCaller::new()).await?;
    assert!(
        client.call_tool("search_articles", json!({ "word": "Printer" })).await?.text().contains("offline")
    );
    assert!(client.call_tool("search_articles", json!({ "word": "llama" })).await?.is_error());
    Ok(())
}

#[tokio::test]
async fn the_names_of_articles_are_completed() -> Result<(), Error> {
    let client = test_client(crate::router(), customer("ann")).await?;
    let request = CompleteRequest::new(Reference::resource("helpdesk://articles/{name}"), "name", "p");
    assert_eq!(client.send(Request::complete(request)).await?.completion().values(), ["password", "printer"]);
    Ok(())
}

#[tokio::test]
async fn customers_have_fewer_tools_than_staff() -> Result<(), Error> {
    let server = helpdesk()?;
    let (ann, sam) = (server.test_client(customer("ann")).await?, server.test_client(staff()).await?);
    let tools = ann.list_tools().await?;
    let names: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
    assert_eq!(
        names,
        ["search_articles", "tickets_list", "tickets_open", "tickets_comment", "tickets_close"]
    );
    assert_eq!(sam.list_tools().await?.len(), 9);
    let refused = ann.call_tool("admin_purge", ()).await;
    assert!(refused.is_err_and(|error| error.to_string().contains("for staff only")));
    Ok(())
}

#[tokio::test]
async fn the_urgency_is_asked_for_in_each_revision_that_has_forms() -> Result<(), Error> {
    for version in [Version::V2025_06_18, Version::V2025_11_25, Version::V2026_07_28] {
        let ann =
            customer("ann").with_protocol_version(version).accepting("urgent", json!({ "urgency": "high" }));
        let client = test_client(crate::router(), ann.cancelling("urgent")).await?;
        let open = || client.call_tool("tickets_open", json!({ "subject": "No sound" }));
        assert!(open().await?.text().contains(r#""urgency":"high""#));
        assert!(open().await?.is_error());
    }
    Ok(())
}

#[tokio::test]
async fn a_ticket_is_for_its_owner_and_holds_no_card_number() -> Result<(), Error> {
    let server = helpdesk()?;
    let (ann, bob) = (server.test_client(customer("ann")).await?, server.test_client(customer("bob")).await?);
    open_ticket(&ann, "Refund").await?;
    ann.call_tool("tickets_comment", json!({ "id": 1, "text": "Use 4111-1111-1111-1111 please" })).await?;
    assert_eq!(transcript(&ann).await?, "Refund\nann: Use [card] please");
    let prompt = ann.get_prompt("tickets_summarize", json!({ "id": "1" })).await?;
    assert!(prompt.messages()[0].content().as_text().is_some_and(|text| text.ends_with("please")));
    assert!(transcript(&bob).await.is_err());
    assert_eq!(bob.call_tool("tickets_close", json!({ "id": 1 })).await?.text(), "there is no ticket 1");
    Ok(())
}

#[tokio::test]
async fn a_purge_needs_a_confirmation() -> Result<(), Error> {
    let sam = staff().declining("cannot be undone").accepting("cannot be undone", json!({}));
    let client = test_client(crate::router(), sam).await?;
    open_ticket(&client, "Done").await?;
    client.call_tool("tickets_close", json!({ "id": 1 })).await?;
    assert_eq!(client.call_tool("admin_purge", ()).await?.text(), "the user did not confirm");
    assert_eq!(client.call_tool("admin_purge", ()).await?.text(), "Deleted 1");
    Ok(())
}

#[tokio::test]
async fn a_canned_reply_becomes_a_tool_and_clients_are_told() -> Result<(), Error> {
    let client = test_client(crate::router(), staff()).await?;
    let mut changes = client.notifications();
    client.send(Request::subscribe(Subscription::lists())).await?;
    open_ticket(&client, "Printer").await?;
    client.call_tool("admin_add_reply", json!({ "name": "thanks", "text": "Thank you!" })).await?;
    assert!(matches!(changes.next().await, Some(Notification::ToolsChanged(_))));
    client.call_tool("reply_thanks", json!({ "id": 1 })).await?;
    assert_eq!(transcript(&client).await?, "Printer\nsam: Thank you!");
    client.call_tool("admin_remove_reply", json!({ "name": "thanks" })).await?;
    assert!(client.call_tool("reply_thanks", json!({ "id": 1 })).await.is_err());
    Ok(())
}

#[tokio::test]
async fn a_busy_customer_is_slowed_down_alone_and_counted() -> Result<(), Error> {
    let counters = Counters::new();
    let server = crate::server(Users::default(), counters.clone()).share()?;
    let (ann, bob) = (server.test_client(customer("ann")).await?, server.test_client(customer("bob")).await?);
    for _ in 0..30 {
        ann.call_tool("tickets_list", ()).await?;
    }
    assert!(
        ann.call_tool("tickets_list", ()).await.is_err_and(|error| error.to_string().contains("rate limit"))
    );
    assert!(!bob.call_tool("tickets_list", ()).await?.is_error());
    assert_eq!((counters.counts().refusals(), counters.counts().open_sessions()), (1, 2));
    Ok(())
}
