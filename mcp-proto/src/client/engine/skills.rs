//! The rules for the requests of the skills extension. A custom or forwarded request of the same name has none.

use alloc::format;
use alloc::string::String;

use super::Engine;
use crate::base::excerpt;
use crate::client::CallId;
use crate::client::action::Action;
use crate::model::names::method;
use crate::model::{Skill, skill};
use crate::{Delivery, Error, ErrorKind, Object};

impl Engine {
    /// Sends a request only to a server that has declared it (Skills extension, "Capability Negotiation").
    pub(super) fn dispatch_skills(&mut self, id: CallId) {
        let Some((call, server)) = self.calls.get(id).zip(self.server.as_ref()) else { return };
        let settings =
            server.capabilities().extensions().and_then(|all| all.read::<Object>(skill::EXTENSION));
        let is_directory = call.action.name() == method::READ_DIRECTORY;
        let why = match settings {
            None if self.is_stateless() => "the server does not offer skills".into(),
            None => format!("the server does not offer skills on revision {}", server.protocol_version()),
            Some(settings) if is_directory && settings.read("directoryRead") != Some(true) => {
                "the server does not offer to read directories".into()
            }
            Some(_) => return self.send_again(id),
        };
        self.finish(id, Err(Error::new(ErrorKind::Unsupported, why)));
    }

    pub(super) fn on_skills_result(&mut self, id: CallId, result: Object) {
        let Some(Action::Send(name, params)) = self.calls.get(id).map(|call| &call.action) else { return };
        match &**name {
            method::LIST_SKILLS => self.on_page(id, result, "skills", "uri"),
            method::READ_DIRECTORY => self.on_page(id, result, "resources", "uri"),
            _ => {
                let skill: Skill = result.read("skill").unwrap_or_default();
                let checked = match params.read::<String>("uri") {
                    Some(asked) if asked == skill.uri => check(&skill),
                    _ => Err("it is not the one that was asked for".into()),
                };
                let invalid =
                    |why| Error::new(ErrorKind::Protocol, format!("the server's skill is invalid: {why}"));
                let outcome = checked.map_err(|why| invalid(why).with_delivery(Delivery::MaybeRan));
                self.finish(id, outcome.map(|()| result));
            }
        }
    }
}

pub(super) fn check(skill: &Skill) -> Result<(), String> {
    skill.check().map(drop).map_err(|why| format!("{}: {why}", excerpt(skill.uri.as_bytes())))
}
