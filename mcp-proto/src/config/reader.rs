//! What the readers of an entry's target, network and OAuth share.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::Variables;
use super::fields::Fields;
use crate::Error;

/// An entry that is being read, and the notes for its user so far.
pub(super) struct Reader<'a> {
    pub(super) fields: Fields<'a>,
    pub(super) variables: &'a Variables,
    pub(super) notes: Vec<String>,
}

impl Reader<'_> {
    pub(super) fn fill(&self, place: &str, template: &str) -> Result<String, Error> {
        self.variables.fill(template).map_err(|error| within(place, error))
    }

    pub(super) fn fill_path(&self, place: &str, template: &str) -> Result<String, Error> {
        self.variables.fill_path(template).map_err(|error| within(place, error))
    }
}

/// Adds to an error the member that it is about.
pub(super) fn within(place: &str, error: Error) -> Error {
    error.reworded(|problem| format!("in `{place}`, {problem}"))
}
