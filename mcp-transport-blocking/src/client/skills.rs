//! The client's methods for skills.

use super::Client;
use crate::model::Skill;
use crate::{Error, Request};

impl Client {
    /// Lists the skills, over all pages, and reads none of their files.
    pub fn list_skills(&self) -> Result<Vec<Skill>, Error> {
        Ok(self.send(Request::list_skills())?.into_skills())
    }

    /// Gets one skill's entry by the URI of its `SKILL.md`, whether or not it is listed.
    pub fn get_skill(&self, uri: &str) -> Result<Skill, Error> {
        Ok(self.send(Request::get_skill(uri))?.into_skill())
    }

    /// Reads a file of one of this server's skills, such as `SKILL.md`, and [verifies](Skill::verify) it.
    pub fn read_skill_file(&self, skill: &Skill, path: &str) -> Result<Vec<u8>, Error> {
        skill.unpack(path, &self.read_resource(&skill.locate(path)?)?)
    }
}
