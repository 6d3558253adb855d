//! RAGFlow's REST API, in its current and its older shapes.

mod api;
mod http;
mod key;
mod normalize;
mod proxy;
mod reply;
mod trace;
mod url;

use std::borrow::Cow;
use std::{fmt, iter};

pub use self::api::{Collection, MAX_PAGE, Page, text};
pub use self::http::Backend;
pub use self::key::Key;
pub use self::proxy::Proxy;
pub use self::trace::propagate_trace;
pub use self::url::BaseUrl;

/// Why a request has no result. It holds no key.
#[derive(Debug)]
pub enum Error {
    /// RAGFlow said no.
    Refused { code: i64, message: String },
    /// The request could not be made, or RAGFlow did not answer as RAGFlow does.
    Failed(String),
}

impl Error {
    /// Version 0.24 has 109 for a bad key.
    fn is_key_rejected(&self) -> bool {
        matches!(self, Self::Refused { code: 401 | 109, .. })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused { code, message } if self.is_key_rejected() => {
                write!(f, "RAGFlow rejected the API key (code {code}): {message}")
            }
            Self::Refused { code, message } => {
                write!(f, "RAGFlow refused the request (code {code}): {message}")
            }
            Self::Failed(why) => f.write_str(why),
        }
    }
}

/// An error's words, followed by those of its causes.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string);
    chain.fold(
        error.to_string(),
        |all, cause| if all.contains(&cause) { all } else { format!("{all}: {cause}") },
    )
}

/// The first `limit` characters, and an ellipsis if there were more.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    text.char_indices().nth(limit).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]).into())
}
