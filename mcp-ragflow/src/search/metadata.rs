//! Gives chunks the names of their datasets and the metadata of their documents. It never fails.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mcp_transport_tokio::{Json, Object};
use tokio::sync::Semaphore;

use super::cache::{Cache, Subject};
use crate::backend::{Backend, Collection, Error, Key, MAX_PAGE, text};

/// How long a finished retrieval waits for its lookups.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);
/// One retrieval's lookups in flight.
const CONCURRENCY: usize = 16;
const DOCUMENT_MEMBERS: [&str; 10] = [
    "name",
    "location",
    "type",
    "size",
    "chunk_count",
    "create_date",
    "update_date",
    "token_count",
    "thumbnail",
    "dataset_id",
];

/// The lookups of one retrieval.
pub struct Lookup<'a> {
    backend: &'a Backend,
    cache: &'a Cache,
    key: &'a Key,
    deadline: Instant,
    permits: Semaphore,
}

impl<'a> Lookup<'a> {
    pub fn new(backend: &'a Backend, cache: &'a Cache, key: &'a Key) -> Self {
        Self {
            backend,
            cache,
            key,
            deadline: Instant::now() + LOOKUP_TIMEOUT,
            permits: Semaphore::new(CONCURRENCY),
        }
    }

    /// `listed` holds the datasets that this retrieval has just read, if it read any.
    pub async fn enrich(&self, chunks: &mut [Object], listed: &[Object], force_refresh: bool) {
        let mut known: HashMap<_, _> = listed.iter().map(|row| entry(Collection::Datasets, row)).collect();
        let subjects: Vec<_> = chunks.iter().map(subjects).collect();
        let mut missing = Vec::new();
        for subject in subjects.iter().flat_map(|(datasets, document)| datasets.iter().chain(document)) {
            if !known.contains_key(subject) {
                match self.cache.get(self.key, subject, Instant::now()).filter(|_| !force_refresh) {
                    Some(value) => _ = known.insert(subject.clone(), value),
                    None => missing.push(subject),
                }
            }
        }
        for (subject, value) in self.fetch(&missing).await {
            self.cache.insert(self.key, subject.clone(), value.clone(), Instant::now());
            known.insert(subject, value);
        }

        for (chunk, (datasets, document)) in chunks.iter_mut().zip(&subjects) {
            let names: Vec<_> = datasets.iter().filter_map(|dataset| known.get(dataset)?.to_str()).collect();
            chunk.insert("dataset_name", if names.is_empty() { "Unknown".into() } else { names.join(", ") });
            chunk
                .insert("document_name", chunk.get("document_keyword").cloned().unwrap_or_else(|| "".into()));
            if let Some(metadata) = document.as_ref().and_then(|document| known.get(document)) {
                chunk.insert("document_metadata", metadata.clone());
            }
        }
    }

    /// One batch for the datasets, and one for the documents of each.
    async fn fetch(&self, subjects: &[&Subject]) -> Vec<(Subject, Json)> {
        let mut wanted = BTreeMap::<Collection<'_>, BTreeSet<&str>>::new();
        for Subject { dataset, document } in subjects {
            let from =
                if document.is_some() { Collection::DocumentsOf(dataset) } else { Collection::Datasets };
            wanted.entry(from).or_default().insert(document.as_ref().unwrap_or(dataset));
        }
        let mut batches = Vec::new();
        for (from, ids) in wanted {
            // No page has more chunks than a batch has room, so this drops only what a knowledge graph names.
            batches.push(self.batch(from, ids.into_iter().take(MAX_PAGE as usize).collect()));
        }
        join_all(batches).await.into_iter().flatten().collect()
    }

    async fn batch(&self, from: Collection<'_>, ids: Vec<&str>) -> Vec<(Subject, Json)> {
        let is_wanted = |row: &Object| ids.contains(&&*text(row, "id"));
        let (mut rows, is_understood) = match self.get_by_ids(from, &ids).await {
            Ok(rows) => {
                let is_understood = rows.iter().all(is_wanted);
                (rows, is_understood)
            }
            Err(error) => (Vec::new(), !matches!(error, Error::Refused { code: 101, .. })),
        };
        // An older version has to be asked for one at a time.
        if !is_understood && ids.len() > 1 {
            let rest = ids.chunks(1).filter(|id| rows.iter().all(|row| text(row, "id") != id[0]));
            let singles = join_all(rest.map(|id| self.get_by_ids(from, id))).await;
            rows.extend(singles.into_iter().flatten().flatten());
        }
        rows.iter().filter(|row| is_wanted(row)).map(|row| entry(from, row)).collect()
    }

    async fn get_by_ids(&self, from: Collection<'_>, ids: &[&str]) -> Result<Vec<Object>, Error> {
        let rows = tokio::time::timeout_at(self.deadline.into(), async {
            let _permit = self.permits.acquire().await;
            self.backend.get_by_ids(self.key, from, ids).await
        });
        rows.await.unwrap_or_else(|_| Err(self.backend.failure("was too slow with metadata".into())))
    }
}

/// A chunk's datasets and its document. One from a knowledge graph has several datasets and no document.
fn subjects(chunk: &Object) -> (Vec<Subject>, Option<Subject>) {
    let ids = chunk.get("dataset_id").or_else(|| chunk.get("kb_id")).cloned().unwrap_or_default();
    let ids = ids.to_array().unwrap_or_else(|| vec![ids]);
    let ids = ids.iter().filter_map(Json::to_str).filter(|id| !id.is_empty());
    let datasets: Vec<_> = ids.map(|id| Subject { dataset: id.into(), document: None }).collect();
    let document = match (datasets.first(), text(chunk, "document_id")) {
        (Some(first), id) if !id.is_empty() => Some(Subject { document: Some(id.into()), ..first.clone() }),
        _ => None,
    };
    (datasets, document)
}

/// What is kept of a row: a dataset's name, or a document's metadata.
fn entry(from: Collection<'_>, row: &Object) -> (Subject, Json) {
    let id = text(row, "id").into_owned();
    let Collection::DocumentsOf(dataset) = from else {
        let name = row.get("name").and_then(Json::to_str).map_or(Json::NULL, |name| Json::from(&*name));
        return (Subject { dataset: id, document: None }, name);
    };
    let mut metadata = Object::new().with("document_id", id.as_str());
    for name in DOCUMENT_MEMBERS {
        metadata.insert(name, row.get(name).cloned().unwrap_or_default());
    }
    metadata.insert("meta_fields", row.get("meta_fields").cloned().unwrap_or_else(|| Object::new().into()));
    (Subject { dataset: dataset.into(), document: Some(id) }, metadata.into())
}
