//! Requests of the skills extension. They fail with `Unsupported`, unsent, if the server has not declared it.

use super::Request;
use crate::Object;
use crate::model::names::method;
use crate::model::{GetSkillResult, ListResourcesResult, ListSkillsResult};

impl Request<ListSkillsResult> {
    /// Lists the skills, over all pages, and reads none of their files. An invalid entry is left out with a warning.
    pub fn list_skills() -> Self {
        Self::of_skills(method::LIST_SKILLS, Object::new())
    }
}

impl Request<GetSkillResult> {
    /// Gets one skill's entry by the URI of its `SKILL.md`, whether or not it is listed.
    pub fn get_skill(uri: &str) -> Self {
        Self::of_skills(method::GET_SKILL, Object::new().with("uri", uri))
    }
}

impl Request<ListResourcesResult> {
    /// Lists what is directly in a folder, such as a skill's [root](crate::model::Skill::root), over all pages.
    /// Folders have the type `inode/directory`. What it shows adds nothing to the files that a skill lists.
    pub fn read_directory(uri: &str) -> Self {
        Self::of_skills(method::READ_DIRECTORY, Object::new().with("uri", uri))
    }
}

impl<T> Request<T> {
    fn of_skills(method: &'static str, params: Object) -> Self {
        let mut request = Self::send(method, Ok(params)).idempotent();
        (request.options.all_pages, request.options.is_of_skills) = (true, true);
        request
    }
}
