//! Which of the routers inside a router a name belongs to.

use alloc::borrow::Cow;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::Mount;
use crate::model::Tool;
use crate::model::names::method;
use crate::server::Router;

/// What a request is about.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Tool(&'a str),
    Prompt(&'a str),
    Resource(&'a str),
    Template(&'a str),
    Method(&'a str),
}

/// How well a router matches a subject, from worst to best. The numbers are lengths of the prefix that matched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Claim {
    /// It has no handler, but its middleware should see the request.
    Prefix(usize),
    /// It has a handler for the names that were not added.
    Others(usize),
    Template,
    Added,
}

impl Router {
    /// The router directly inside this one that serves the subject. `None` leaves it to this one.
    pub(crate) fn mount_for(&self, subject: Subject<'_>) -> Option<Mount> {
        let (mounts, mut best, mut found) = (self.mounts(), self.own_claim(subject), None);
        for mount in mounts.iter() {
            let claim = mount.claim(subject);
            if claim > best {
                (best, found) = (claim, Some(mount));
            }
        }
        found.cloned()
    }

    /// The mounted routers that take any URI or any method, if none has a better claim. Only asking them in turn tells
    /// which has the subject.
    pub(crate) fn mounts_to_try(&self, subject: Subject<'_>) -> Vec<Mount> {
        let has_no_prefix = matches!(subject, Subject::Resource(_) | Subject::Method(_));
        if !has_no_prefix || self.mounts().is_empty() || self.claim(subject) != Some(Claim::Others(0)) {
            return Vec::new();
        }
        self.mounts().iter().filter(|mount| mount.claim(subject).is_some()).cloned().collect()
    }

    /// The best claim of this router and of those inside it.
    pub(crate) fn claim(&self, subject: Subject<'_>) -> Option<Claim> {
        self.mounts().iter().map(|mount| mount.claim(subject)).fold(self.own_claim(subject), Ord::max)
    }

    /// Whether the method, and the tool or prompt that it names, were added here or inside.
    #[cfg(feature = "tracing")]
    pub(crate) fn knows(&self, name: &str, params: &crate::Object) -> bool {
        let target = params.get("name").and_then(crate::Json::to_str).unwrap_or_default();
        let subject = match name {
            method::CALL_TOOL => Subject::Tool(&target),
            method::GET_PROMPT => Subject::Prompt(&target),
            _ => Subject::Method(name),
        };
        self.claim(subject) == Some(Claim::Added)
    }

    pub(crate) fn own_claim(&self, subject: Subject<'_>) -> Option<Claim> {
        let (is_added, has_others) = match subject {
            Subject::Tool(name) => (self.tools.get(name).is_some(), self.other_tools_handler().is_some()),
            Subject::Prompt(name) => {
                (self.prompts.get(name).is_some(), self.other_prompts_handler().is_some())
            }
            Subject::Resource(uri)
                if self.resources.get(uri).is_none() && self.template_for(uri).is_some() =>
            {
                return Some(Claim::Template);
            }
            Subject::Resource(uri) => {
                (self.resources.get(uri).is_some(), self.has_own_handler(method::READ_RESOURCE))
            }
            Subject::Template(pattern) => {
                let is_template =
                    self.templates.iter().any(|(template, ..)| template.uri_template() == pattern);
                (
                    is_template || self.resources.get(pattern).is_some(),
                    self.has_own_handler(method::LIST_TEMPLATES),
                )
            }
            Subject::Method(name) => (self.has_own_handler(name), self.other_methods.is_some()),
        };
        if is_added { Some(Claim::Added) } else { has_others.then_some(Claim::Others(0)) }
    }

    /// The definition of a tool that was added here or inside, under the name that it has here.
    pub(crate) fn added_tool(&self, name: &str) -> Option<Cow<'_, Tool>> {
        if let Some((entry, _)) = self.tools.get(name) {
            return Some(Cow::Borrowed(&entry.tool));
        }
        self.mounts().iter().find_map(|mount| {
            let tool = mount.router.added_tool(name.strip_prefix(&mount.prefix)?)?;
            Some(Cow::Owned(tool.into_owned().with_name(name)))
        })
    }
}

impl Mount {
    pub(crate) fn claim(&self, subject: Subject<'_>) -> Option<Claim> {
        let has_prefix = matches!(subject, Subject::Tool(_) | Subject::Prompt(_));
        let length = if has_prefix { self.prefix.len() } else { 0 };
        match self.router.claim(self.inside(subject)?) {
            None => (length > 0).then_some(Claim::Prefix(length)),
            Some(Claim::Prefix(inner)) => Some(Claim::Prefix(length + inner)),
            Some(Claim::Others(inner)) => Some(Claim::Others(length + inner)),
            exact => exact,
        }
    }

    /// The subject as the mounted router knows it, if it has the prefix.
    pub(crate) fn inside<'a>(&self, subject: Subject<'a>) -> Option<Subject<'a>> {
        Some(match subject {
            Subject::Tool(name) => Subject::Tool(name.strip_prefix(&self.prefix)?),
            Subject::Prompt(name) => Subject::Prompt(name.strip_prefix(&self.prefix)?),
            other => other,
        })
    }

    /// What a name of the mounted router is outside.
    pub(crate) fn outside(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}
