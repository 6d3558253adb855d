//! The knowledge base. It needs nothing of the rest, so it could be a server of its own.

use mcp_transport_tokio::model::{ResourceTemplate, Tool, ToolAnnotations};
use mcp_transport_tokio::server::{Context, Failure, Router};
use schemars::JsonSchema;
use serde::Deserialize;

/// Each article's name and text.
struct Articles(Vec<(&'static str, &'static str)>);

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// A word to look for.
    word: String,
}

#[derive(Deserialize)]
struct Article {
    name: String,
}

pub fn router() -> Router {
    let articles = Articles(vec![
        ("password", "To reset your password, choose \"Forgot password\" on the login page."),
        ("printer", "If the printer is offline, switch it off and on, and wait a minute."),
        ("refund", "A refund reaches your card within five working days."),
    ]);
    let tool = Tool::new("search_articles")
        .with_description("Search the knowledge base")
        .with_annotations(ToolAnnotations::default().with_read_only(true));
    Router::new()
        .with_state(articles)
        .typed_tool(tool, search)
        .resource_template(ResourceTemplate::new("helpdesk://articles/{name}", "article"), read)
        .completion(|request, cx| {
            let names = cx.state::<Articles>()?.0.iter().map(|(name, _)| *name);
            Ok(names.filter(|name| name.starts_with(request.argument().value())).map(String::from).collect())
        })
}

/// A plain handler, as a real search would block on its index.
fn search(Search { word }: Search, cx: Context) -> Result<String, Failure> {
    let matches = |(_, text): &&(_, &str)| text.to_lowercase().contains(&word.to_lowercase());
    let found: Vec<_> = cx.state::<Articles>()?.0.iter().filter(matches).map(|(_, text)| *text).collect();
    if found.is_empty() { Err(format!("no article holds {word:?}").into()) } else { Ok(found.join("\n")) }
}

fn read(Article { name }: Article, cx: Context) -> Result<&'static str, Failure> {
    let article = cx.state::<Articles>()?.0.iter().find(|(known, _)| *known == name);
    article.map(|(_, text)| *text).ok_or_else(|| Failure::resource_not_found(cx.request().uri()))
}
