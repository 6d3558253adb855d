//! A retrieval: which datasets, their ranking, and the result that the caller gets.

mod bounded;
mod cache;
mod filter;
mod merge;
mod metadata;
mod query;

use std::collections::HashSet;

use mcp_transport_tokio::{Json, Object};

pub use self::bounded::{Count, Fraction, PageNumber};
pub use self::cache::Cache;
use self::merge::{Group, SameModel, is_model_mismatch};
use self::metadata::Lookup;
pub use self::query::Query;
use crate::backend::{Backend, Error, Key, Page, text};

/// The most datasets that a search of all covers.
const MAX_DATASETS: u64 = 10_000;
const MERGE_NOTE: &str = "The datasets use different embedding models, so each group was searched on its own \
    and the chunks were merged by similarity. Scores from different models compare only roughly. \
    A group with an error is missing from the results.";

struct Found {
    page: Page,
    /// The datasets that were searched, if they had to be listed.
    listed: Vec<Object>,
    /// A report on each group, if there were several.
    groups: Option<Json>,
}

pub async fn retrieve(backend: &Backend, cache: &Cache, key: &Key, mut query: Query) -> Result<Json, Error> {
    let Found { mut page, listed, groups } = find(backend, key, &mut query).await?;
    Lookup::new(backend, cache, key).enrich(&mut page.rows, &listed, query.force_refresh).await;

    let mut info = Object::new()
        .with("question", query.question)
        .with("similarity_threshold", query.similarity_threshold.0)
        .with("vector_weight", query.vector_similarity_weight.0)
        .with("keyword_search", query.keyword)
        .with("dataset_count", query.dataset_ids.len() as u64);
    if let Some(groups) = groups {
        info = info.with("note", MERGE_NOTE).with("embedding_groups", groups);
    }
    Ok(paged("chunks", page, (query.page.0, query.page_size.0)).with("query_info", info).into())
}

/// A page's rows under the name `kind`, and where the page stands among the others.
pub fn paged(kind: &'static str, page: Page, (number, size): (u64, u64)) -> Object {
    let total = page.total.unwrap_or(page.rows.len() as u64);
    let pagination = Object::new()
        .with("page", number)
        .with("page_size", size)
        .with(format!("total_{kind}"), total)
        .with("total_pages", total.div_ceil(size));
    let rows: Vec<_> = page.rows.into_iter().map(Json::from).collect();
    Object::new().with(kind, rows).with("pagination", pagination)
}

/// Fills in the query's datasets if it names none.
async fn find(backend: &Backend, key: &Key, query: &mut Query) -> Result<Found, Error> {
    let listed = if query.dataset_ids.is_empty() {
        let all = all_datasets(backend, key).await?;
        query.dataset_ids = all.iter().map(|row| text(row, "id").into()).collect();
        all
    } else {
        match backend.retrieve(key, query).await {
            Err(error) if is_model_mismatch(&error) => {
                let named: HashSet<_> = query.dataset_ids.iter().map(String::as_str).collect();
                let mut all = all_datasets(backend, key).await?;
                all.retain(|row| named.contains(&*text(row, "id")));
                if all.len() < named.len() {
                    return Err(error);
                }
                all
            }
            page => return Ok(Found { page: page?, listed: Vec::new(), groups: None }),
        }
    };
    let [by_name, by_spelling] =
        [SameModel::ByName, SameModel::BySpelling].map(|it| merge::group(&listed, it));
    let can_split = by_spelling.len() > by_name.len();
    let (page, groups) = match search(backend, key, query, &by_name, can_split).await {
        Err(error) if can_split && is_model_mismatch(&error) => {
            search(backend, key, query, &by_spelling, false).await?
        }
        outcome => outcome?,
    };
    Ok(Found { page, listed, groups })
}

/// The query's page, and a report on each group if there are several.
async fn search(
    backend: &Backend,
    key: &Key,
    query: &Query,
    groups: &[Group],
    can_split: bool,
) -> Result<(Page, Option<Json>), Error> {
    if groups.len() == 1 {
        return Ok((backend.retrieve(key, query).await?, None));
    }
    let (page, reports) = merge::search(backend, key, query, groups, can_split).await?;
    Ok((page, Some(reports)))
}

/// Read anew each time, so that a new dataset is searched at once and a deleted one fails nothing.
async fn all_datasets(backend: &Backend, key: &Key) -> Result<Vec<Object>, Error> {
    let mut rows = backend.datasets(key, 0, MAX_DATASETS + 1).await?.rows;
    if rows.len() as u64 > MAX_DATASETS {
        return Err(Error::Failed(format!(
            "There are more than {MAX_DATASETS} datasets. Name some in dataset_ids."
        )));
    }
    // A dataset that is added between two pages pushes another onto both.
    let mut seen = HashSet::new();
    rows.retain(|row| seen.insert(text(row, "id").into_owned()));
    if rows.is_empty() {
        return Err(Error::Failed("No accessible datasets found.".into()));
    }
    Ok(rows)
}
