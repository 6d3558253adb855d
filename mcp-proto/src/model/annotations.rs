//! The hints that both blocks and resources carry.

use alloc::string::String;
use alloc::vec::Vec;

use super::{open_enum, record};

record! {
    /// Hints on how to use a block or a resource.
    pub struct Annotations {
        /// Whom it is for.
        audience / with_audience: [Option<Vec<Role>>] = "audience",
        /// How much it matters, from 0 to 1.
        priority / with_priority: [Option<f64>] = "priority",
        /// When it last changed, in ISO 8601.
        last_modified / with_last_modified: [Option<String>] = "lastModified",
    }
}

open_enum! {
    /// A side of a conversation.
    pub enum Role {
        /// The person.
        #[default]
        User = "user",
        /// The model.
        Assistant = "assistant",
    }
}
