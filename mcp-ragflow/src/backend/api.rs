//! The endpoints. Rows stay JSON objects, so that members of any version pass through untouched.

use std::borrow::Cow;

use mcp_transport_tokio::{Json, Object};
use serde::Serialize;

use super::url::Route;
use super::{Backend, Error, Key};

/// The largest page, and the longest list of ids, that RAGFlow takes.
pub const MAX_PAGE: u64 = 100;

/// Rows of a listing or chunks of a retrieval.
#[derive(Default)]
pub struct Page {
    pub rows: Vec<Object>,
    /// Older versions do not count datasets and chats.
    pub total: Option<u64>,
}

/// Where rows are looked up by id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Collection<'a> {
    Datasets,
    DocumentsOf(&'a str),
}

/// A member that should be a string. Anything else reads as an empty one.
pub fn text<'a>(row: &'a Object, name: &str) -> Cow<'a, str> {
    row.get(name).and_then(Json::to_str).unwrap_or_default()
}

impl Backend {
    /// Up to `count` datasets after the newest `skip`, from as many pages as that takes.
    pub async fn datasets(&self, key: &Key, skip: u64, count: u64) -> Result<Page, Error> {
        let (size, end) = (count.clamp(1, MAX_PAGE), skip.saturating_add(count));
        let mut all = Page::default();
        for index in skip / size..end.div_ceil(size) {
            let page = self.list(key, Route::new("datasets").page(index + 1, size)).await?;
            let seen = (index + 1).saturating_mul(size);
            let is_last = (page.rows.len() as u64) < size || page.total.is_some_and(|total| total <= seen);
            all.rows.extend(page.rows.into_iter().take(size as usize));
            all.total = page.total;
            if is_last {
                break;
            }
        }
        all.rows = all.rows.into_iter().skip((skip % size) as usize).take(count as usize).collect();
        Ok(all)
    }

    pub async fn chats(&self, key: &Key, page: u64, size: u64) -> Result<Page, Error> {
        self.list(key, Route::new("chats").page(page, size)).await
    }

    pub async fn documents(
        &self,
        key: &Key,
        dataset: &str,
        keywords: &str,
        (page, size): (u64, u64),
    ) -> Result<Page, Error> {
        self.list(key, documents_of(dataset)?.page(page, size).with("keywords", keywords)).await
    }

    pub async fn chunks(
        &self,
        key: &Key,
        (dataset, document): (&str, &str),
        keywords: &str,
        (page, size): (u64, u64),
    ) -> Result<Page, Error> {
        let route = documents_of(dataset)?.below(document, "chunks")?;
        self.list(key, route.with("page", page).with("page_size", size).with("keywords", keywords)).await
    }

    /// Asks for rows by id. Every version takes a single id. Asked for several, older ones refuse, or
    /// send rows of their own choice.
    pub async fn get_by_ids(
        &self,
        key: &Key,
        from: Collection<'_>,
        ids: &[&str],
    ) -> Result<Vec<Object>, Error> {
        let route = match from {
            Collection::Datasets => Route::new("datasets"),
            Collection::DocumentsOf(dataset) => documents_of(dataset)?,
        };
        let name = if ids.len() == 1 { "id" } else { "ids" };
        let route = ids.iter().fold(route.with("page_size", ids.len()), |route, id| route.with(name, id));
        Ok(self.list(key, route).await?.rows)
    }

    pub async fn retrieve(&self, key: &Key, request: &impl Serialize) -> Result<Page, Error> {
        let body = serde_json::to_vec(request).map_err(|error| Error::Failed(error.to_string()))?;
        let reply = self.call(key, Route::new("retrieval"), Some(body.into())).await?;
        Page::of_members(&reply).map_err(|why| self.unexpected(why))
    }

    /// Datasets come as a bare list, as chats did before version 0.25.
    async fn list(&self, key: &Key, route: Route) -> Result<Page, Error> {
        let reply = self.call(key, route, None).await?;
        let page = match reply.get("data").filter(|data| data.as_bytes().starts_with(b"[")) {
            Some(rows) => Page::new(rows, reply.get("total_datasets")),
            None => Page::of_members(&reply),
        };
        page.map_err(|why| self.unexpected(why))
    }

    fn unexpected(&self, why: &str) -> Error {
        self.failure(format!("sent JSON of an unexpected shape: {why}"))
    }
}

impl Page {
    /// From a reply whose `data` is an object with the rows and their total.
    fn of_members(reply: &Object) -> Result<Self, &'static str> {
        let data = reply.get("data").and_then(Json::to_object).ok_or("`data` is no object")?;
        let rows = ["chunks", "docs", "chats"].into_iter().find_map(|name| data.get(name));
        Self::new(rows.ok_or("missing field `chunks`")?, data.get("total"))
    }

    /// The rows share the reply's bytes.
    fn new(rows: &Json, total: Option<&Json>) -> Result<Self, &'static str> {
        let rows = rows.to_array().and_then(|rows| rows.iter().map(Json::to_object).collect());
        Ok(Self {
            rows: rows.ok_or("the rows are no list of objects")?,
            total: total.map_or(Ok(None), Json::decode).map_err(|_| "the total is no count")?,
        })
    }
}

fn documents_of(dataset: &str) -> Result<Route, Error> {
    Route::new("datasets").below(dataset, "documents")
}
