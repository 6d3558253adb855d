//! Carries the end of an exchange from our connections through ureq, as one of its errors.

use std::fmt;

use mcp_driver::errors;
use mcp_driver::http::ExchangeEnd;

#[derive(Debug)]
struct Ended(ExchangeEnd);

/// An error from which [`end_of`] gets `end` back.
pub(super) fn ended(end: ExchangeEnd) -> ureq::Error {
    ureq::Error::Other(Box::new(Ended(end)))
}

/// How an exchange ends that ureq gave up before the response.
pub(super) fn end_of(error: ureq::Error) -> ExchangeEnd {
    match error {
        ureq::Error::Other(cause) => match cause.downcast::<Ended>() {
            Ok(ended) => ended.0,
            Err(cause) => ExchangeEnd::Broken(errors::broken(cause)),
        },
        cause => ExchangeEnd::Broken(errors::broken(cause)),
    }
}

impl fmt::Display for Ended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            ExchangeEnd::NotSent(error) | ExchangeEnd::Broken(error) => error.fmt(f),
            ExchangeEnd::Complete => Ok(()),
        }
    }
}

impl std::error::Error for Ended {}
