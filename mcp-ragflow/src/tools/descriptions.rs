//! Ends descriptions with the caller's own datasets and chats, so that a model needs no call to learn them.

use std::time::Duration;

use mcp_transport_tokio::Json;
use mcp_transport_tokio::model::Tool;
use mcp_transport_tokio::server::{Context, Failure};

use super::listings::{SUMMARY, only};
use super::{LIST_CHATS, LIST_DATASETS, RETRIEVAL, access};
use crate::backend::{Error, Page, shorten};

const MAX_DATASETS: u64 = 200;
const MAX_CHATS: u64 = 30;
/// The bytes of one listing's lines.
const MAX_BYTES: usize = 16 << 10;
/// The characters of one dataset's or chat's own description.
const MAX_CHARACTERS: usize = 200;
/// Clients list tools while they connect, and soon give up.
const LISTING_TIMEOUT: Duration = Duration::from_secs(4);

/// The tools are listed even if the backend fails. Their descriptions then say why.
pub async fn with_listings(tools: Vec<Tool>, cx: Context) -> Result<Vec<Tool>, Failure> {
    let (backend, key) = access(&cx)?;
    let (datasets, chats) = tokio::join!(
        listing("datasets", LIST_DATASETS, MAX_DATASETS, backend.datasets(key, 0, MAX_DATASETS)),
        listing("chat assistants", LIST_CHATS, MAX_CHATS, backend.chats(key, 1, MAX_CHATS)),
    );
    let extend = |tool: Tool| {
        let listing = match tool.name() {
            RETRIEVAL | LIST_DATASETS => &datasets,
            LIST_CHATS => &chats,
            _ => return tool,
        };
        let description = format!("{}\n\n{listing}", tool.description().unwrap_or_default());
        tool.with_description(description)
    };
    Ok(tools.into_iter().map(extend).collect())
}

async fn listing(
    kind: &str,
    tool: &str,
    limit: u64,
    page: impl Future<Output = Result<Page, Error>>,
) -> String {
    let page = match tokio::time::timeout(LISTING_TIMEOUT, page).await {
        Ok(Ok(page)) if page.rows.is_empty() => return format!("The user has no {kind}."),
        Ok(Ok(page)) => page,
        Ok(Err(error)) => return format!("The user's {kind} could not be listed here. {error}"),
        Err(_) => return format!("The user's {kind} could not be listed here. RAGFlow was too slow."),
    };
    let (mut lines, mut shown) = (String::new(), 0);
    for row in &page.rows {
        let mut summary = only(row, &SUMMARY);
        if let Some(description) = row.get("description").and_then(Json::to_str) {
            summary.insert("description", &*shorten(&description, MAX_CHARACTERS));
        }
        let line = format!("\n{}", Json::from(summary));
        if lines.len() + line.len() > MAX_BYTES {
            break;
        }
        lines += &line;
        shown += 1;
    }
    let heading = match page.total {
        Some(total) if total > shown => {
            format!("The newest {shown} of the user's {total} {kind} ({tool} has all)")
        }
        None if shown < page.rows.len() as u64 || shown == limit => {
            format!("The newest {shown} of the user's {kind} ({tool} has all)")
        }
        _ => format!("The user's {kind}"),
    };
    format!("{heading}:{lines}")
}
