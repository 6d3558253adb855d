//! Routers inside routers. Each stays whole, with its own state, filters and middleware.

mod check;
mod claim;
mod live;

pub(super) use check::check;
pub(super) use claim::{Claim, Subject};
pub use live::LiveRouter;

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem;
use core::panic::Location;

use super::{Context, Next, Role, Router};
use crate::model::names::method;
use crate::model::{Capabilities, Prompt, Tool};
#[cfg(feature = "tasks")]
use crate::server::Tasks;
use crate::server::any_reply::Handled;

/// A router inside another.
#[derive(Clone)]
pub(crate) struct Mount {
    /// What its tools' and prompts' names begin with outside, with the underscore. Empty if it was merged.
    pub(super) prefix: String,
    /// Its name in a [`LiveRouter`].
    key: Option<String>,
    pub(super) router: Arc<Router>,
    location: &'static Location<'static>,
}

impl Router {
    /// Adds all that another router has, under the same names.
    ///
    /// The other's state, filters and middleware apply to its own handlers alone, and this router's apply to
    /// both. Its notifiers, notification handlers, extensions and tasks become this router's. Page size and cache
    /// hint are those of the outermost router.
    ///
    /// Two of anything with one name are a mistake, which is reported with both places when the server starts.
    ///
    /// ```
    /// # use mcp_proto::{model::Tool, server::Router};
    /// let notes = Router::new().tool_with(Tool::new("search"), |(), _cx| Ok("notes"));
    /// let mail = Router::new().tool_with(Tool::new("search"), |(), _cx| Ok("mail"));
    /// // It has the tools `search` and `mail_search`.
    /// let router = Router::new().merge(notes).mount("mail", mail);
    /// ```
    #[track_caller]
    pub fn merge(self, router: impl Into<Router>) -> Self {
        self.include(String::new(), router.into())
    }

    /// Like [`merge`](Self::merge), but the other's tools and prompts are named `prefix_name`.
    ///
    /// Its own handlers, filters and middleware see their names without the prefix. Resources keep their URIs, as
    /// results and notifications link to them, and the methods of extensions keep their names.
    #[track_caller]
    pub fn mount(self, prefix: &str, router: impl Into<Router>) -> Self {
        // What a tool's name may hold (2026-07-28, Tools, "Tool Names").
        if prefix.is_empty() || !prefix.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
            return self
                .with_mistake(format!("the prefix {prefix:?} must be letters, digits, `_`, `-` or `.`"));
        }
        self.include(format!("{prefix}_"), router.into())
    }

    #[track_caller]
    fn include(mut self, prefix: String, mut inner: Router) -> Self {
        self = self.move_settings_from(&mut inner).offer_served(|name| inner.methods.contains_key(name));
        let mount = Mount::new(prefix, None, inner);
        Arc::make_mut(&mut self.mounts).push(mount);
        self.with_layers()
    }

    /// Moves here what belongs to the whole server.
    #[track_caller]
    fn move_settings_from(mut self, inner: &mut Router) -> Self {
        self.mistake = self.mistake.or(inner.mistake.take());
        self.on_notification.append(&mut inner.on_notification);
        for (name, settings) in Capabilities::from(mem::take(&mut inner.declared)).extra.iter() {
            self.declared.insert(String::from(name), settings.clone());
        }
        for (identifier, settings) in mem::take(&mut inner.extensions).iter() {
            self = self.with_extension(identifier, settings.to_object().unwrap_or_default());
        }
        #[cfg(feature = "tasks")]
        if let Some(tasks) = inner.take_tasks() {
            self = match self.state::<Tasks>() {
                None => self.with_tasks(tasks),
                Some(_) => {
                    let place = Location::caller();
                    self.with_mistake(format!(
                        "both routers that are joined at {place} have tasks; one store serves all"
                    ))
                }
            };
        }
        mem::take(&mut inner.notifiers).into_iter().fold(self, Self::with_notifier)
    }

    /// Declares each capability whose method passes `is_served`.
    fn offer_served(mut self, is_served: impl Fn(&str) -> bool) -> Self {
        if is_served(method::LIST_TOOLS) {
            self = self.offer::<Tool>();
        }
        if is_served(method::LIST_PROMPTS) {
            self = self.offer::<Prompt>();
        }
        if is_served(method::LIST_RESOURCES) {
            self = self.offer_resources();
        }
        if is_served(method::COMPLETE) { self.offer_completion() } else { self }
    }

    /// The routers that are directly inside this one just now.
    pub(super) fn mounts(&self) -> Arc<Vec<Mount>> {
        self.live.as_ref().map_or_else(|| Arc::clone(&self.mounts), LiveRouter::mounts)
    }

    /// Whether `test` holds for this router, or for one at any depth inside it.
    pub(super) fn any_router(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || self.mounts().iter().any(|mount| mount.router.any_router(test))
    }

    /// Whether the application has given this router, or one inside it, a handler for the method.
    pub(super) fn any_handler(&self, name: &str) -> bool {
        self.any_router(&|router| router.has_own_handler(name))
    }

    /// Whether the application has given this router itself a handler for the method.
    pub(super) fn has_own_handler(&self, name: &str) -> bool {
        self.methods.get(name).is_some_and(|&id| self.handler(id).role != Role::Default)
    }
}

impl Mount {
    /// Runs the request of `cx` through the mounted router, from its middleware on.
    pub(super) async fn enter(&self, cx: Context) -> Handled {
        Next::FIRST.start(cx.with_router(self.router.clone())).await
    }

    #[track_caller]
    fn new(prefix: String, key: Option<String>, mut router: Router) -> Self {
        (router.page_size, router.is_mounted) = (None, true);
        Self { prefix, key, router: Arc::new(router), location: Location::caller() }
    }
}
