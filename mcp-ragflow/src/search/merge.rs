//! One ranking of datasets whose embedding models differ, which RAGFlow will not search together.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use mcp_transport_tokio::{Json, Object};

use super::{Count, Query};
use crate::backend::{Backend, Error, Key, MAX_PAGE, Page, text};

/// RAGFlow ranks this many candidates at a time. Asking for exactly that keeps the order the same on every
/// page, whatever the caller's page size.
const WINDOW: u64 = 64;
const CONCURRENCY: usize = 4;

/// Dataset ids by embedding model.
pub type Groups = BTreeMap<String, Vec<String>>;

#[derive(Default)]
struct Ranking {
    chunks: Vec<Object>,
    /// The refusal of each of the query's documents that is not in this group.
    foreign: BTreeMap<String, Error>,
}

pub fn group(datasets: &[Object]) -> Groups {
    let mut groups = Groups::new();
    for row in datasets {
        groups.entry(text(row, "embedding_model").into()).or_default().push(text(row, "id").into());
    }
    groups
}

/// The query's page of the merged ranking, and a report on each group. Groups may fail as long as one does not.
pub async fn search(
    backend: &Backend,
    key: &Key,
    query: &Query,
    groups: &Groups,
) -> Result<(Page, Json), Error> {
    if query.document_ids.len() as u64 > MAX_PAGE {
        return Err(Error::Failed(format!(
            "A search of more than {MAX_PAGE} document_ids needs dataset_ids that share an embedding model."
        )));
    }
    let searches: Vec<_> = groups.values().map(|datasets| rank(backend, key, query, datasets)).collect();
    let mut rankings: Vec<_> = stream::iter(searches).buffered(CONCURRENCY).collect().await;
    if let Some(error) = verdict(query, &mut rankings) {
        return Err(error);
    }

    let (mut chunks, mut reports) = (Vec::new(), Vec::new());
    for ((model, datasets), ranking) in groups.iter().zip(rankings) {
        let report =
            Object::new().with("embedding_model", &**model).with("dataset_count", datasets.len() as u64);
        reports.push(Json::from(match ranking {
            Ok(ranking) => {
                let count = ranking.chunks.len() as u64;
                chunks.extend(ranking.chunks.into_iter().map(|chunk| (similarity(&chunk), chunk)));
                report.with("total_chunks", count)
            }
            Err(error) => report.with("error", error.to_string()),
        }));
    }
    chunks.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    let total = Some(chunks.len() as u64);
    let skip = (query.page.0 - 1).saturating_mul(query.page_size.0).try_into().unwrap_or(usize::MAX);
    let rows = chunks.into_iter().skip(skip).take(query.page_size.0 as usize).map(|(_, chunk)| chunk);
    Ok((Page { rows: rows.collect(), total }, reports.into()))
}

/// One group's best chunks: enough to fill the query's page even if no other group has any.
async fn rank(backend: &Backend, key: &Key, query: &Query, datasets: &[String]) -> Result<Ranking, Error> {
    let depth = query.page.0.saturating_mul(query.page_size.0).min(query.top_k.0);
    let mut part =
        Query { dataset_ids: datasets.into(), page: Count(1), page_size: Count(WINDOW), ..query.clone() };
    let mut ranking = Ranking::default();
    loop {
        match backend.retrieve(key, &part).await {
            Ok(page) => {
                let is_last = (page.rows.len() as u64) < WINDOW || part.page.0 * WINDOW >= depth;
                ranking.chunks.extend(page.rows);
                if is_last {
                    return Ok(ranking);
                }
                // Every page would bring the graph's chunk again.
                (part.page.0, part.use_kg) = (part.page.0 + 1, false);
            }
            // Nothing tells a document's dataset more cheaply than these refusals.
            Err(error) => {
                let Some(id) = foreign_document(&error, &part.document_ids) else { return Err(error) };
                part.document_ids.retain(|other| *other != id);
                ranking.foreign.insert(id, error);
                if part.document_ids.is_empty() {
                    return Ok(ranking);
                }
            }
        }
    }
}

fn foreign_document(error: &Error, documents: &[String]) -> Option<String> {
    let Error::Refused { code: 102, message } = error else { return None };
    let named = message.trim_end_matches('.').rsplit(' ').next()?;
    documents.iter().find(|id| *id == named).cloned()
}

/// Takes out the error that fails the whole search: no group answered, or no group has one of the documents.
fn verdict(query: &Query, rankings: &mut Vec<Result<Ranking, Error>>) -> Option<Error> {
    if rankings.iter().all(Result::is_err) {
        return rankings.pop()?.err();
    }
    let is_nowhere =
        |id: &&String| rankings.iter().all(|it| it.as_ref().is_ok_and(|it| it.foreign.contains_key(*id)));
    let id = query.document_ids.iter().find(is_nowhere)?;
    rankings.pop()?.ok()?.foreign.remove(id)
}

fn similarity(chunk: &Object) -> f64 {
    chunk.get("similarity").and_then(|score| score.decode().ok()).unwrap_or(0.0)
}
