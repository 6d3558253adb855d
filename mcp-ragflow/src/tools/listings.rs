//! The tools that list things. Doc comments on their arguments are written for models.

use mcp_transport_tokio::server::{Context, Failure};
use mcp_transport_tokio::{Json, Object};
use schemars::JsonSchema;
use serde::Deserialize;

use super::access;
use crate::backend::Page;
use crate::search::{Count, PageNumber, paged};

/// What every line on a dataset or a chat has.
pub const SUMMARY: [&str; 3] = ["id", "name", "description"];

#[derive(Deserialize, JsonSchema)]
pub struct Paging<const DEFAULT: u64, const MAX: u64> {
    /// Which page to return.
    #[serde(default)]
    page: PageNumber,
    /// Lines on a page.
    #[serde(default)]
    page_size: Count<DEFAULT, MAX>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Documents {
    /// The id of the dataset.
    dataset_id: String,
    /// List only documents with this in their name.
    #[serde(default)]
    keywords: String,
    /// Which page to return.
    #[serde(default)]
    page: PageNumber,
    /// Documents on a page.
    #[serde(default)]
    page_size: Count<30, 100>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Chunks {
    /// The id of the document's dataset.
    dataset_id: String,
    /// The id of the document.
    document_id: String,
    /// Return only chunks that match these words.
    #[serde(default)]
    keywords: String,
    /// Which page to return.
    #[serde(default)]
    page: PageNumber,
    /// Chunks on a page.
    #[serde(default)]
    page_size: Count<10, 100>,
}

pub async fn datasets(Paging { page, page_size }: Paging<100, 1000>, cx: Context) -> Result<String, Failure> {
    let (backend, key) = access(&cx)?;
    let page = backend.datasets(key, (page.0 - 1).saturating_mul(page_size.0), page_size.0).await?;
    Ok(lines(&page, &[SUMMARY, ["embedding_model", "document_count", "chunk_count"]].concat()))
}

pub async fn chats(Paging { page, page_size }: Paging<30, 100>, cx: Context) -> Result<String, Failure> {
    let (backend, key) = access(&cx)?;
    Ok(lines(&backend.chats(key, page.0, page_size.0).await?, &SUMMARY))
}

pub async fn documents(wanted: Documents, cx: Context) -> Result<String, Failure> {
    let ((backend, key), paging) = (access(&cx)?, (wanted.page.0, wanted.page_size.0));
    let mut page = backend.documents(key, &wanted.dataset_id, &wanted.keywords, paging).await?;
    // A whole row has parser settings and progress logs, which would crowd a model's context.
    let members = [
        "id",
        "name",
        "dataset_id",
        "type",
        "size",
        "chunk_count",
        "token_count",
        "run",
        "create_date",
        "update_date",
        "meta_fields",
    ];
    page.rows = page.rows.iter().map(|row| only(row, &members)).collect();
    Ok(Json::from(paged("documents", page, paging)).to_string())
}

pub async fn chunks(wanted: Chunks, cx: Context) -> Result<String, Failure> {
    let ((backend, key), paging) = (access(&cx)?, (wanted.page.0, wanted.page_size.0));
    let page =
        backend.chunks(key, (&wanted.dataset_id, &wanted.document_id), &wanted.keywords, paging).await?;
    Ok(Json::from(paged("chunks", page, paging)).to_string())
}

fn lines(page: &Page, members: &[&'static str]) -> String {
    page.rows.iter().map(|row| Json::from(only(row, members)).to_string()).collect::<Vec<_>>().join("\n")
}

/// These members of a row, with `null` for any that it lacks.
pub fn only(row: &Object, members: &[&'static str]) -> Object {
    members.iter().map(|&name| (name, row.get(name).cloned().unwrap_or_default())).collect()
}
