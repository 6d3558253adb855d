//! Finds the mistakes that show only when routers are seen together.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::Mount;
use crate::model::names::method;
use crate::server::Router;
use crate::server::service::router::{HandlerId, Role, SESSION_METHODS, clash};

const LISTS: [&str; 4] =
    [method::LIST_TOOLS, method::LIST_PROMPTS, method::LIST_RESOURCES, method::LIST_TEMPLATES];

/// The methods that are routed by what they name, and so may have a handler in every router.
const SHARED: [&str; 4] = [method::CALL_TOOL, method::GET_PROMPT, method::READ_RESOURCE, method::COMPLETE];

/// Gives the routers inside a router. A live router's check gives those that it is about to hold.
type MountsOf<'a> = &'a dyn Fn(&Router) -> Arc<Vec<Mount>>;

struct Checker<'a> {
    mounts_of: MountsOf<'a>,
    /// The place of each thing so far, by the words that name it.
    places: BTreeMap<String, String>,
}

/// What a router inherits from those that it is inside.
#[derive(Default)]
struct Inherited {
    prefix: String,
    /// How it came to be inside, for errors.
    origin: String,
    validates: bool,
}

pub(crate) fn check(root: &Router) -> Result<(), String> {
    #[cfg(feature = "skills")]
    root.check_skills(root)?;
    check_with(root, &Router::mounts)
}

pub(super) fn check_with(root: &Router, mounts_of: MountsOf<'_>) -> Result<(), String> {
    Checker { mounts_of, places: BTreeMap::new() }.visit(root, &Inherited::default())
}

impl Checker<'_> {
    fn visit(&mut self, router: &Router, inherited: &Inherited) -> Result<(), String> {
        let validates = router.check_schemas(inherited.validates)?;
        for (what, id) in names(router, &inherited.prefix) {
            let place = format!("{}{}", router.handler(id).location, inherited.origin);
            if let Some(first) = self.places.insert(what.clone(), place.clone()) {
                return Err(clash(&what, &first, &place));
            }
        }
        for mount in (self.mounts_of)(router).iter() {
            check_lists(router, mount)?;
            let how = match (&mount.key, mount.prefix.strip_suffix('_')) {
                (Some(key), _) => format!("inserted as {key:?}"),
                (None, Some(prefix)) => format!("mounted as {prefix:?}"),
                (None, None) => "merged".into(),
            };
            // The router that `From` puts around a live one is none of the application's.
            let origin = match mount.router.live {
                Some(_) => inherited.origin.clone(),
                None => format!(", {how} at {}{}", mount.location, inherited.origin),
            };
            let prefix = format!("{}{}", inherited.prefix, mount.prefix);
            self.visit(&mount.router, &Inherited { prefix, origin, validates })?;
        }
        Ok(())
    }
}

/// The names in this router that no other may have too, each in words for an error.
fn names(router: &Router, prefix: &str) -> Vec<(String, HandlerId)> {
    let named = |kind: &str, name: &str| format!("the {kind} {:?}", format!("{prefix}{name}"));
    let others = |kind: &str| format!("a handler for other {kind} whose names begin with {prefix:?}");
    let is_exclusive = |name: &str| ![&LISTS[..], &SHARED, &SESSION_METHODS].concat().contains(&name);
    let mut all = Vec::new();
    all.extend(router.tools.items.iter().map(|(entry, id)| (named("tool", entry.tool.name()), *id)));
    all.extend(router.prompts.items.iter().map(|(prompt, id)| (named("prompt", prompt.name()), *id)));
    all.extend(router.resources.items.iter().map(|(it, id)| (format!("the resource {:?}", it.uri()), *id)));
    all.extend(
        router.templates.iter().map(|(it, _, id)| (format!("the template {:?}", it.uri_template()), *id)),
    );
    all.extend(router.other_tools_handler().map(|id| (others("tools"), id)));
    all.extend(router.other_prompts_handler().map(|id| (others("prompts"), id)));
    for (name, &id) in &router.methods {
        if router.has_own_handler(name) && is_exclusive(name) {
            all.push((format!("a handler for {name}"), id));
        }
    }
    all
}

/// A list with cursors of its own has no place for the items of another router.
fn check_lists(router: &Router, mount: &Mount) -> Result<(), String> {
    for name in LISTS.into_iter().filter(|&name| mount.router.methods.contains_key(name)) {
        if let Some(own) =
            router.methods.get(name).map(|&id| router.handler(id)).filter(|it| it.role == Role::Method)
        {
            return Err(format!(
                "the handler for {name} at {} would hide the router that is added at {}; merge both into a new router",
                own.location, mount.location
            ));
        }
    }
    Ok(())
}
