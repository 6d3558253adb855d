//! One ranking of datasets whose embedding models differ, which RAGFlow will not search together.

use std::collections::{BTreeMap, HashSet};

use futures_util::{StreamExt, stream};
use mcp_transport_tokio::{Json, Object};

use super::{Count, Query};
use crate::backend::{Backend, Error, Key, MAX_PAGE, Page, text};

/// RAGFlow ranks this many candidates at a time. Asking for exactly that keeps the order the same on every
/// page, whatever the caller's page size.
const WINDOW: u64 = 64;
const CONCURRENCY: usize = 4;

/// Datasets that are searched together.
pub struct Group {
    /// Their embedding model, as the first of them writes it.
    model: String,
    datasets: Vec<String>,
}

/// What makes two embedding models the same.
#[derive(Clone, Copy)]
pub enum SameModel {
    /// The name in `name@instance@provider`, which is all that RAGFlow 0.27 compares.
    ByName,
    /// The whole text that a dataset stores, for versions that compare more.
    BySpelling,
}

#[derive(Default)]
struct Ranking {
    chunks: Vec<Object>,
    /// The refusal of each of the query's documents that is not in this group.
    foreign: BTreeMap<String, Error>,
}

pub fn group(datasets: &[Object], rule: SameModel) -> Vec<Group> {
    let mut groups = BTreeMap::new();
    for row in datasets {
        // A dataset may store a model's id. The listing then says what that stands for.
        let (stored, resolved) = (text(row, "embedding_model"), text(row, "embedding_model_name"));
        let model = if resolved.is_empty() { &stored } else { &resolved };
        let key = match rule {
            SameModel::ByName => model.trim().rsplitn(3, '@').last().unwrap_or_default(),
            SameModel::BySpelling => &stored,
        };
        let group = groups
            .entry(key.to_owned())
            .or_insert_with(|| Group { model: model.to_string(), datasets: Vec::new() });
        group.datasets.push(text(row, "id").into());
    }
    groups.into_values().collect()
}

/// Whether RAGFlow refused to search datasets together.
pub fn is_model_mismatch(error: &Error) -> bool {
    matches!(error, Error::Refused { code: 102, message } if message.contains("embedding model"))
}

/// The query's page of the merged ranking, and a report on each group. Groups may fail as long as one does not.
/// But if the caller `can_split` them further, a group whose models RAGFlow finds different fails the search.
pub async fn search(
    backend: &Backend,
    key: &Key,
    query: &Query,
    groups: &[Group],
    can_split: bool,
) -> Result<(Page, Json), Error> {
    if query.document_ids.len() as u64 > MAX_PAGE {
        return Err(Error::Failed(format!(
            "A search of more than {MAX_PAGE} document_ids needs dataset_ids that share an embedding model."
        )));
    }
    let searches: Vec<_> = groups.iter().map(|group| rank(backend, key, query, &group.datasets)).collect();
    let mut rankings: Vec<_> = stream::iter(searches).buffered(CONCURRENCY).collect().await;
    if can_split && let Some(at) = rankings.iter().position(|it| it.as_ref().is_err_and(is_model_mismatch)) {
        rankings.swap_remove(at)?;
    }
    if let Some(error) = fatal_error(query, &mut rankings) {
        return Err(error);
    }

    let (mut chunks, mut reports) = (Vec::new(), Vec::new());
    for (Group { model, datasets }, ranking) in groups.iter().zip(rankings) {
        let report =
            Object::new().with("embedding_model", &**model).with("dataset_count", datasets.len() as u64);
        reports.push(Json::from(match ranking {
            Ok(ranking) => {
                let count = ranking.chunks.len() as u64;
                chunks.extend(with_sort_keys(ranking.chunks));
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
    let depth = query.page.0.saturating_mul(query.page_size.0);
    let mut part =
        Query { dataset_ids: datasets.into(), page: Count(1), page_size: Count(WINDOW), ..query.clone() };
    let (mut ranking, mut seen) = (Ranking::default(), HashSet::new());
    loop {
        match backend.retrieve(key, &part).await {
            Ok(page) => {
                // RAGFlow cuts the page first, and then puts one parent in the place of all its children. So a short
                // page need not be the last, and a parent can come on two. `total` counts the window's candidates.
                let is_window_short =
                    page.total.is_some_and(|total| total.max(page.rows.len() as u64) < WINDOW);
                let is_last =
                    page.rows.is_empty() || is_window_short || part.page.0 * WINDOW >= query.top_k.0;
                let is_new = |chunk: &Object| {
                    let id = text(chunk, "id");
                    id.is_empty()
                        || seen.insert((chunk.get("dataset_id").map(Json::to_string), id.into_owned()))
                };
                ranking.chunks.extend(page.rows.into_iter().filter(is_new));
                if is_last || ranking.chunks.len() as u64 >= depth {
                    return Ok(ranking);
                }
                // Every page would bring the graph's chunk again.
                (part.page.0, part.use_kg) = (part.page.0 + 1, false);
            }
            // RAGFlow refuses a document of another group by its id, which is cheaper than looking each one up.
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
fn fatal_error(query: &Query, rankings: &mut Vec<Result<Ranking, Error>>) -> Option<Error> {
    if rankings.iter().all(Result::is_err) {
        return rankings.pop()?.err();
    }
    let is_nowhere =
        |id: &&String| rankings.iter().all(|it| it.as_ref().is_ok_and(|it| it.foreign.contains_key(*id)));
    let id = query.document_ids.iter().find(is_nowhere)?;
    rankings.pop()?.ok()?.foreign.remove(id)
}

/// Gives each chunk the lowest score up to it. A later window can hold better scores than an earlier one, and only
/// deeper pages read it. Sorting by the scores themselves would move its chunks onto pages that are already past.
fn with_sort_keys(chunks: Vec<Object>) -> impl Iterator<Item = (f64, Object)> {
    let mut lowest = chunks.iter().find_map(similarity).unwrap_or(0.0);
    chunks.into_iter().map(move |chunk| {
        lowest = lowest.min(similarity(&chunk).unwrap_or(lowest));
        (lowest, chunk)
    })
}

fn similarity(chunk: &Object) -> Option<f64> {
    chunk.get("similarity")?.decode().ok()
}
