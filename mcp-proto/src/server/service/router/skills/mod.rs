//! The skills extension. A skill's files are ordinary resources, so a request can reach nothing else.

mod methods;
mod set;

pub(super) use methods::serve;
pub use set::Skills;

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::string::String;
use core::future::ready;
use core::panic::Location;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Handler, HandlerId, Role, Router};
use crate::Object;
use crate::model::names::method;
use crate::model::skill::EXTENSION;
use crate::model::{Resource, ResourceContents, Skill};
use crate::server::any_reply::Handled;
use crate::server::service::BoxFuture;

const METHODS: [&str; 3] = [method::LIST_SKILLS, method::GET_SKILL, method::READ_DIRECTORY];

/// The skills of one router, which it keeps among its state.
#[derive(Default)]
struct Index {
    skills: BTreeMap<String, Skill>,
    /// What is directly in each folder, by the URIs of both.
    folders: BTreeMap<String, BTreeMap<String, Resource>>,
}

impl Router {
    /// Offers these skills, beside any that it has already. Their files become resources.
    ///
    /// The skills of joined routers make one list. A [`LiveRouter`](super::LiveRouter) takes skills too, if the
    /// server starts with this call, which may be given `Skills::default()`.
    #[track_caller]
    pub fn with_skills(mut self, Skills { entries, files, folders }: Skills) -> Self {
        if !self.has_skills() {
            self = self.offer_skills();
        }
        if let Some(index) = self.state.iter_mut().find_map(|state| state.downcast_mut::<Index>()) {
            index.skills.extend(entries.into_iter().map(|skill| (skill.uri.clone(), skill)));
            files.iter().map(|(file, _)| file).chain(&folders).for_each(|resource| index.place(resource));
        }
        for (resource, bytes) in files {
            self = self.resource(resource, move |cx| {
                ready(Ok(match set::as_text(&bytes) {
                    Some(text) => ResourceContents::from_text(cx.request().uri(), text),
                    None => ResourceContents::from_blob(cx.request().uri(), STANDARD.encode(&bytes)),
                }))
            });
        }
        self
    }

    fn offer_skills(mut self) -> Self {
        for name in METHODS {
            let start = Box::new(|cx| -> BoxFuture<Handled> { Box::pin(async move { serve(&cx).await }) });
            let location = Location::caller();
            self.handlers.push(Handler { is_plain: false, role: Role::Default, location, start });
            let id = HandlerId(self.handlers.len() - 1);
            self = self.serve_by_default(name, id);
        }
        let settings = Object::new().with("directoryRead", true);
        self.with_state(Index::default()).with_extension(EXTENSION, settings).offer_resources()
    }

    /// Whether [`serve`] answers this method here. Where no router has skills, it is a method like any other.
    pub(super) fn serves_skills(&self, name: &str) -> bool {
        METHODS.contains(&name) && !self.has_own_handler(name) && self.any_router(&Self::has_skills)
    }

    /// Whether this router has the extension only for skills that it holds, which a running server can take on.
    pub(super) fn has_extension_for_skills(&self, identifier: &str) -> bool {
        identifier == EXTENSION && self.any_router(&Self::has_skills)
    }

    /// Fails if `inner` has skills that the server of this router has not declared.
    pub(super) fn check_skills(&self, inner: &Self) -> Result<(), String> {
        if inner.any_router(&Self::has_skills) && !self.extensions.has(EXTENSION) {
            return Err("a live router takes skills only if its server starts with with_skills".into());
        }
        Ok(())
    }

    pub(super) fn own_skills(&self) -> impl Iterator<Item = &Skill> {
        self.state::<Index>().into_iter().flat_map(|index| index.skills.values())
    }

    fn has_skills(&self) -> bool {
        self.state::<Index>().is_some()
    }
}

impl Index {
    fn place(&mut self, resource: &Resource) {
        // A folder at the top is in none.
        if let Some((folder, _)) = resource.uri.rsplit_once('/').filter(|(folder, _)| !folder.ends_with('/'))
        {
            self.folders.entry(folder.into()).or_default().insert(resource.uri.clone(), resource.clone());
        }
    }
}
