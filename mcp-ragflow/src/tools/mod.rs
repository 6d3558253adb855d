//! The tools that clients see.

mod descriptions;
mod listings;

use mcp_transport_tokio::model::{Tool, ToolAnnotations};
use mcp_transport_tokio::server::{Context, Failure, Router};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::backend::{Backend, Key, shorten};
use crate::search::{self, Cache, Query};

const RETRIEVAL: &str = "ragflow_retrieval";
const LIST_DATASETS: &str = "ragflow_list_datasets";
const LIST_CHATS: &str = "ragflow_list_chats";

/// With `key`, every caller uses it. Without, each must have been authenticated with one of its own.
pub fn router(backend: Backend, key: Option<Key>) -> Router {
    let router = Router::new().with_state(backend).with_state(Cache::new()).with_state(key);
    let router = add(
        router,
        (RETRIEVAL, "Search RAGFlow"),
        "Finds the passages (chunks) of the user's RAGFlow datasets that best answer a question, best first. \
         Each comes with its score, its dataset and its document. Give dataset_ids to narrow the search; \
         without them it covers every dataset.",
        retrieve,
    );
    let router = add(
        router,
        (LIST_DATASETS, "List RAGFlow datasets"),
        "Lists the user's RAGFlow datasets (knowledge bases), newest first, as one JSON object a line with \
         the id, name, description, embedding model and size of each. A short page is the last.",
        listings::datasets,
    );
    let router = add(
        router,
        (LIST_CHATS, "List RAGFlow chat assistants"),
        "Lists the user's RAGFlow chat assistants, newest first, as one JSON object a line with the id, name \
         and description of each. A short page is the last.",
        listings::chats,
    );
    let router = add(
        router,
        ("ragflow_list_documents", "List a dataset's documents"),
        "Lists the documents of one RAGFlow dataset, newest first, with their ids, sizes, parsing state (run) \
         and meta_fields. Use the ids to narrow ragflow_retrieval, or to read with ragflow_list_chunks.",
        listings::documents,
    );
    let router = add(
        router,
        ("ragflow_list_chunks", "Read a document's chunks"),
        "Reads the text of one RAGFlow document, a page of chunks at a time. Use it to see more of a document \
         that ragflow_retrieval found.",
        listings::chunks,
    );
    // The original reports an unknown name as a tool's error, not as the protocol's.
    router.list_tools(descriptions::with_listings).other_tools(async |name: String, _| {
        Err::<(), _>(Failure::new(format!("Tool not found: {}", shorten(&name, 200))))
    })
}

fn add<A: DeserializeOwned + JsonSchema + 'static, F>(
    router: Router,
    (name, title): (&str, &str),
    description: &str,
    handler: fn(A, Context) -> F,
) -> Router
where
    F: Future<Output = Result<String, Failure>> + Send + 'static,
{
    let read_only = ToolAnnotations::default()
        .with_read_only(true)
        .with_destructive(false)
        .with_idempotent(true)
        .with_open_world(false);
    let tool = Tool::new(name).with_title(title).with_description(description).with_annotations(read_only);
    router.typed_tool(tool, handler)
}

/// The backend, and the key to use there for this call.
fn access(cx: &Context) -> Result<(&Backend, &Key), Failure> {
    let key = cx.state::<Option<Key>>()?.as_ref().or_else(|| cx.principal()?.data());
    Ok((cx.state()?, key.ok_or("The call carries no API key.")?))
}

async fn retrieve(query: Query, cx: Context) -> Result<String, Failure> {
    let (backend, key) = access(&cx)?;
    Ok(search::retrieve(backend, cx.state()?, key, query).await?.as_text().into())
}
