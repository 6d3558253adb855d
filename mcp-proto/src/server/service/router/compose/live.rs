use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::{fmt, mem};

use super::Mount;
use super::check::check_with;
use crate::model::Notification;
use crate::model::names::method;
use crate::server::service::router::SESSION_METHODS;
use crate::server::sync::RwLock;
use crate::server::{Notifier, Router};
use crate::{Error, ErrorKind};

/// A part of a server that changes while it serves. Clones share it.
///
/// Give a clone to [`Router::merge`] or [`Router::mount`]. Then insert and remove whole routers, each with one tool
/// or many, from any thread or handler. Clients are told of each change, and calls in flight finish.
///
/// ```
/// # use mcp_proto::{model::Tool, server::{LiveRouter, Router}};
/// let live = LiveRouter::new();
/// let router = Router::new().merge(live.clone());
/// // Later:
/// live.insert("greeting", Router::new().tool_with(Tool::new("greet"), |(), _cx| Ok("Hello")))?;
/// live.remove("greeting");
/// # Ok::<(), mcp_proto::Error>(())
/// ```
///
/// A server that has one declares tools, prompts, resources and completion from its start.
#[derive(Clone, Default)]
pub struct LiveRouter {
    mounts: Arc<RwLock<Arc<Vec<Mount>>>>,
    /// It also knows the services that a change must suit.
    notifier: Notifier,
}

impl LiveRouter {
    /// One with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Serves `router` from now on, in place of the one that had this key. Clients never see the key.
    ///
    /// It fails, and changes nothing, if the router holds a mistake or clashes with the rest of a running server. It
    /// also fails if the router has what only a server's start can set up: tasks, an extension other than skills,
    /// a notifier, a notification handler, a handler for subscriptions or pings, or another live router.
    #[track_caller]
    pub fn insert(&self, key: impl Into<String>, router: Router) -> Result<(), Error> {
        let invalid = |why| Error::new(ErrorKind::Invalid, why);
        if let Some(mistake) = router.mistake.clone().or_else(|| startup_only_part(&router)) {
            return Err(invalid(mistake));
        }
        #[cfg(feature = "skills")]
        for service in self.notifier.services() {
            service.0.router.check_skills(&router).map_err(invalid)?;
        }
        let new = Mount::new(String::new(), Some(key.into()), router);
        let replaced = self.change(|mounts| {
            let mut changed = Vec::clone(mounts);
            let replaced = match changed.iter_mut().find(|mount| mount.key == new.key) {
                Some(old) => Some(mem::replace(old, new.clone())),
                None => {
                    changed.push(new.clone());
                    None
                }
            };
            *mounts = Arc::new(changed);
            self.check(mounts).map(|()| replaced)
        });
        self.announce(replaced.map_err(invalid)?.iter().chain([&new]));
        Ok(())
    }

    /// Stops serving the router that has this key, and says whether there was one.
    pub fn remove(&self, key: &str) -> bool {
        let removed = self.change(|mounts| {
            let index = mounts.iter().position(|mount| mount.key.as_deref() == Some(key)).ok_or(())?;
            Ok::<_, ()>(Arc::make_mut(mounts).remove(index))
        });
        self.announce(removed.iter());
        removed.is_ok()
    }

    pub(super) fn mounts(&self) -> Arc<Vec<Mount>> {
        self.mounts.read(Arc::clone)
    }

    fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.mounts, &other.mounts)
    }

    /// Lets `edit` work on a copy with no lock held, and starts again if another change came between.
    fn change<T, E>(&self, edit: impl Fn(&mut Arc<Vec<Mount>>) -> Result<T, E>) -> Result<T, E> {
        loop {
            let before = self.mounts();
            let mut after = Arc::clone(&before);
            let value = edit(&mut after)?;
            let is_stored = self.mounts.write(|current| {
                let is_unchanged = Arc::ptr_eq(current, &before);
                if is_unchanged {
                    mem::swap(current, &mut after);
                }
                is_unchanged
            });
            if is_stored {
                return Ok(value);
            }
        }
    }

    fn check(&self, proposed: &Arc<Vec<Mount>>) -> Result<(), String> {
        let mounts_of = |router: &Router| match &router.live {
            Some(live) if live.is_clone_of(self) => Arc::clone(proposed),
            _ => router.mounts(),
        };
        let services = self.notifier.services();
        if services.is_empty() {
            return check_with(&self.clone().into(), &mounts_of);
        }
        services.iter().try_for_each(|service| check_with(&service.0.router, &mounts_of))
    }

    fn announce<'a>(&self, changed: impl Iterator<Item = &'a Mount> + Clone) {
        for (list, notification) in [
            (method::LIST_TOOLS, Notification::tools_changed()),
            (method::LIST_PROMPTS, Notification::prompts_changed()),
            (method::LIST_RESOURCES, Notification::resources_changed()),
        ] {
            if changed.clone().any(|mount| mount.router.methods.contains_key(list)) {
                self.notifier.notify(notification);
            }
        }
    }
}

/// Names what the router has that a running server cannot take on.
fn startup_only_part(router: &Router) -> Option<String> {
    let is_fixed = |(_identifier, _): (&str, _)| {
        #[cfg(feature = "skills")]
        return !router.has_extension_for_skills(_identifier);
        #[cfg(not(feature = "skills"))]
        true
    };
    let what = if router.any_router(&|router| router.live.is_some()) {
        "another live router"
    } else if router.extensions.iter().any(is_fixed) {
        "tasks or an extension"
    } else if !router.notifiers.is_empty() || !router.on_notification.is_empty() {
        "a notifier or a notification handler"
    } else if SESSION_METHODS.iter().any(|name| router.any_handler(name)) {
        "a handler for subscriptions, pings, discovery or the log level"
    } else {
        return None;
    };
    Some(format!("a running server cannot take on {what}; give that to the router that it starts with"))
}

impl From<LiveRouter> for Router {
    fn from(live: LiveRouter) -> Self {
        let inner = Self::new().with_notifier(live.notifier.clone()).offer_served(|_| true);
        // A live router's own mounts are not looked at, so whatever is added later goes into the one around it.
        Self::new().merge(Self { live: Some(live), ..inner })
    }
}

impl fmt::Debug for LiveRouter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.mounts().iter().map(|mount| (&mount.key, &mount.router))).finish()
    }
}
