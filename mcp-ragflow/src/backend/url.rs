//! The URLs of the REST API.

use std::fmt::{self, Display};

use hyper::Uri;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Error;

/// Where RAGFlow is: a scheme, a host and perhaps a path prefix, without a final slash.
#[derive(Clone)]
pub struct BaseUrl(String);

impl BaseUrl {
    /// The error does not quote the text, which may hold a password.
    pub fn new(text: &str) -> Result<Self, &'static str> {
        let shape = "must be a URL such as http://127.0.0.1:9380";
        let url: Uri = text.parse().map_err(|_| shape)?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) = (url.scheme_str(), url.authority()) else {
            return Err(shape);
        };
        if authority.as_str().contains('@') || text.contains(['?', '#']) {
            return Err("must have no user, password, query or fragment");
        }
        if authority.host().is_empty() || authority.port().is_none() && authority.as_str() != authority.host()
        {
            return Err(shape);
        }
        let prefix = url.path().trim_end_matches('/');
        Ok(Self(format!("{scheme}://{authority}{}", prefix.strip_suffix("/api/v1").unwrap_or(prefix))))
    }

    pub(super) fn is_https(&self) -> bool {
        self.0.starts_with("https:")
    }

    pub(super) fn join(&self, route: &Route) -> Result<Uri, Error> {
        let url = format!("{}/api/v1/{}", self.0, route.0);
        url.try_into().map_err(|error| Error::Failed(format!("The request does not fit in a URL: {error}")))
    }
}

impl Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A path below `/api/v1`, with its query.
pub(super) struct Route(String);

impl Route {
    pub fn new(collection: &'static str) -> Self {
        Self(collection.into())
    }

    /// Goes down to a collection of the item `id`. Escaping would not do here: proxies undo it.
    pub fn below(self, id: &str, collection: &'static str) -> Result<Self, Error> {
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            let id = super::shorten(id, 80);
            return Err(Error::Failed(format!("{id:?} is not an id: one has only letters, digits, - and _")));
        }
        Ok(Self(format!("{}/{id}/{collection}", self.0)))
    }

    /// Adds a parameter, unless its value is empty.
    pub fn with(mut self, name: &'static str, value: impl Display) -> Self {
        let value = value.to_string();
        if !value.is_empty() {
            self.0.extend([if self.0.contains('?') { "&" } else { "?" }, name, "="]);
            self.0.extend(utf8_percent_encode(&value, NON_ALPHANUMERIC));
        }
        self
    }

    pub fn page(self, number: u64, size: u64) -> Self {
        self.with("page", number).with("page_size", size).with("orderby", "create_time").with("desc", true)
    }
}
