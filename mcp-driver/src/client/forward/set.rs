//! The router for a set of servers. Its lists come from the set's catalogue, so a slow server holds none up for long.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use mcp_proto::server::{Context, Failure, Router};

use super::backend::{Backend, Settings};
use super::call::{forward, gateway_failure};
use super::one::wanted_resources;
use crate::model::{CompleteRequest, Notification, Prompt, Resource, ResourceTemplate, Tool};
use crate::servers::{Catalogue, Change, List, Listing, Lists, Servers};
use crate::sync::lock;
use crate::{ErrorCode, Json, Object, Request};

const SEPARATOR: &str = "__";
const TASKS: &str = "io.modelcontextprotocol/tasks";

struct Set {
    servers: Box<dyn AsRef<Servers> + Send + Sync>,
    settings: Settings,
    backends: Mutex<BTreeMap<String, Arc<Backend>>>,
}

pub(super) fn router(servers: Box<dyn AsRef<Servers> + Send + Sync>, settings: Settings) -> Router {
    let set = Arc::new(Set { servers, settings, backends: Mutex::default() });
    let (follower, for_notifications) = (Arc::downgrade(&set), Arc::clone(&set));
    set.servers().on_changes(move |changes| follower.upgrade().map(|set| set.apply(changes)).is_some());
    Router::new()
        .list_tools(async |added, cx| {
            list(added, &cx, List::Tools, Lists::tools, Tool::name, |it, name| it.with_name(name)).await
        })
        .list_prompts(async |added, cx| {
            list(added, &cx, List::Prompts, Lists::prompts, Prompt::name, |it, name| it.with_name(name)).await
        })
        .list_resources(async |added, cx| {
            list_by_uri(added, &cx, List::Resources, Lists::resources, Resource::uri).await
        })
        .list_resource_templates(async |added, cx| {
            let pattern = ResourceTemplate::uri_template;
            list_by_uri(added, &cx, List::ResourceTemplates, Lists::resource_templates, pattern).await
        })
        .method("tools/call", by_name)
        .method("prompts/get", by_name)
        .method("resources/read", read)
        .method("completion/complete", complete)
        .method("resources/subscribe", subscribe)
        .method("subscriptions/listen", subscribe)
        .other_methods(other)
        .with_extension(TASKS, Object::new())
        .on_notification(move |notification, _| {
            if notification.method() == "notifications/roots/list_changed" {
                let backends = lock(&for_notifications.backends).clone();
                backends.values().for_each(|backend| backend.send_in_background(Request::roots_changed()));
            }
        })
        .with_notifier(set.settings.notifier.clone())
        .with_state(set)
}

async fn list<T: Clone>(
    mut all: Vec<T>,
    cx: &Context,
    kind: List,
    items: fn(&Lists) -> &[T],
    name_of: fn(&T) -> &str,
    rename: fn(T, String) -> T,
) -> Result<Vec<T>, Failure> {
    let catalogue = set(cx)?.servers().refresh(&[kind]).await.map_err(gateway_failure)?;
    for server in catalogue.servers() {
        for item in items(server.lists()) {
            let name = outer_name(server.name(), name_of(item));
            // With entries `a` and `a__b`, a call of `a__b__c` can go to only one.
            if owner_of(&catalogue, &name).is_some_and(|(owner, _)| owner.name() == server.name()) {
                all.push(rename(item.clone(), name));
            }
        }
    }
    Ok(all)
}

/// Of several servers with one URI, the first by name has it.
async fn list_by_uri<T: Clone>(
    mut all: Vec<T>,
    cx: &Context,
    kind: List,
    items: fn(&Lists) -> &[T],
    uri_of: fn(&T) -> &str,
) -> Result<Vec<T>, Failure> {
    let catalogue = set(cx)?.servers().refresh(&[kind]).await.map_err(gateway_failure)?;
    let (listed, mut seen) = (catalogue.servers().flat_map(|server| items(server.lists())), BTreeSet::new());
    all.extend(listed.filter(|item| seen.insert(uri_of(item))).cloned());
    Ok(all)
}

async fn by_name((): (), cx: Context) -> Result<Object, Failure> {
    let (set, request) = (set(&cx)?, cx.request());
    let (catalogue, outer, is_tool) =
        (set.servers().catalogue(), request.name(), request.method() == "tools/call");
    let is_allowed =
        |server: &Listing, name| !is_tool || server.config().is_none_or(|it| it.allows_tool(name));
    let (server, name) = owner_of(&catalogue, &outer)
        .filter(|(server, name)| is_allowed(server, name))
        .ok_or_else(|| unknown(if is_tool { "tool" } else { "prompt" }, &outer))?;
    let backend = set.backend(server.name())?;
    if is_tool {
        backend.check_headers(&cx, name).await?;
    }
    let result = forward(&backend, &cx, request.params().clone().with("name", name)).await?;
    Ok(with_outer_task_id(result, server.name()))
}

async fn read((): (), cx: Context) -> Result<Object, Failure> {
    let (set, uri) = (set(&cx)?, cx.request().uri());
    let servers = set.holders_of(&uri).await?;
    set.try_each(servers, &cx).await.unwrap_or_else(|| Err(Failure::resource_not_found(uri)))
}

async fn complete(request: CompleteRequest, cx: Context) -> Result<Object, Failure> {
    let (set, mut params) = (set(&cx)?, cx.request().params().clone());
    let server = match request.reference().name() {
        Some(outer) => {
            let catalogue = set.servers().catalogue();
            let (server, name) = owner_of(&catalogue, outer).ok_or_else(|| unknown("prompt", outer))?;
            let reference = params.get("ref").and_then(Json::to_object).unwrap_or_default();
            params.insert("ref", reference.with("name", name));
            server.name().to_owned()
        }
        None => {
            let uri = request.reference().uri().unwrap_or_default();
            set.holders_of(uri).await?.into_iter().next().ok_or_else(|| unknown("template", uri))?
        }
    };
    match forward(&*set.backend(&server)?, &cx, params).await {
        // The gateway declares completion for all its servers.
        Err(failure) if failure.as_rpc_error().is_some_and(|it| it.code() == ErrorCode::METHOD_NOT_FOUND) => {
            Ok(Object::new().with("completion", Object::new().with("values", Vec::<Json>::new())))
        }
        outcome => outcome,
    }
}

async fn subscribe((): (), cx: Context) -> Result<Object, Failure> {
    let set = set(&cx)?;
    // The set follows a list from its first refresh on.
    set.servers().refresh(&[List::Tools, List::Prompts, List::Resources]).await.map_err(gateway_failure)?;
    for uri in wanted_resources(&cx) {
        let mut outcome = Err(Failure::resource_not_found(&*uri));
        for server in set.holders_of(&uri).await? {
            outcome = set.backend(&server)?.subscribe(vec![uri.clone()]).await.or(outcome);
        }
        // One server that is down must not end a stream that is for all.
        if cx.request().method() == "resources/subscribe" {
            outcome?;
        }
    }
    Ok(Object::new())
}

/// A request about a task goes to the server that its id names, and any other to the first that has the method.
async fn other((): (), cx: Context) -> Result<Object, Failure> {
    let (set, params) = (set(&cx)?, cx.request().params());
    let catalogue = set.servers().catalogue();
    let Some(outer) = params.get("taskId").and_then(Json::to_str) else {
        let servers = catalogue.servers().filter(|it| it.info().is_some()).map(|it| it.name().to_owned());
        let outcome = set.try_each(servers.collect(), &cx).await;
        return outcome.unwrap_or_else(|| Err(Failure::method_not_found(cx.request().method())));
    };
    let (server, id) = owner_of(&catalogue, &outer).ok_or_else(|| unknown("task", &outer))?;
    let result = forward(&*set.backend(server.name())?, &cx, params.clone().with("taskId", id)).await?;
    Ok(with_outer_task_id(result, server.name()))
}

impl Set {
    fn servers(&self) -> &Servers {
        (*self.servers).as_ref()
    }

    /// The backend of the entry's present client. It takes over the subscriptions of the one before.
    fn backend(&self, name: &str) -> Result<Arc<Backend>, Failure> {
        let client = self.servers().client(name).map_err(gateway_failure)?;
        let known = lock(&self.backends).get(name).cloned();
        if let Some(backend) = known.as_ref().filter(|backend| backend.client().is_clone_of(&client)) {
            return Ok(Arc::clone(backend));
        }
        let settings = Settings { label: format!("the server {name:?}").into(), ..self.settings.clone() };
        let new = Backend::new(Box::new(client), settings, None);
        let mut backends = lock(&self.backends);
        // Another request may have come first.
        if let Some(backend) = backends.get(name).filter(|backend| backend.client().is_clone_of(new.client()))
        {
            return Ok(Arc::clone(backend));
        }
        let old = backends.insert(name.into(), Arc::clone(&new));
        drop(backends);
        if let Some(uris) = old.map(|old| old.subscribed_resources()).filter(|uris| !uris.is_empty()) {
            let backend = Arc::clone(&new);
            let subscribing = async move { drop(backend.subscribe(uris).await) };
            let _then_they_are_lost = new.client().shared().runtime().spawn(Box::pin(subscribing));
        }
        if self.settings.has_one_caller {
            new.follow(false);
        }
        Ok(new)
    }

    /// Tells callers of changed lists, and lets go of the clients that the set has replaced.
    fn apply(&self, changes: Vec<Change>) {
        let names: Vec<String> = lock(&self.backends).keys().cloned().collect();
        for name in names.iter().filter(|name| self.backend(name).is_err()) {
            let _dropped_after_unlocking = lock(&self.backends).remove(name);
        }
        let mut notifications = Vec::new();
        for change in changes {
            let notification = match change {
                Change::Tools(..) => Notification::tools_changed(),
                Change::Prompts(..) => Notification::prompts_changed(),
                Change::Resources(..) | Change::ResourceTemplates(..) => Notification::resources_changed(),
                Change::Failed(..) | Change::FileError(_) => {
                    tracing::warn!(target: "mcp", "{change}");
                    continue;
                }
                _ => continue,
            };
            if !notifications.contains(&notification) {
                notifications.push(notification);
            }
        }
        notifications.into_iter().for_each(|notification| self.settings.notifier.notify(notification));
    }

    /// The first server that lists the URI, else those with a template that begins like it, else all with
    /// resources: a tool may link to one that is in no list.
    async fn holders_of(&self, uri: &str) -> Result<Vec<String>, Failure> {
        let lists = |server: &&Listing| {
            server.lists().resources().iter().any(|it| it.uri() == uri)
                || server.lists().resource_templates().iter().any(|it| it.uri_template() == uri)
        };
        let mut catalogue = self.servers().catalogue();
        if !catalogue.servers().any(|server| lists(&server)) {
            catalogue = self
                .servers()
                .refresh(&[List::Resources, List::ResourceTemplates])
                .await
                .map_err(gateway_failure)?;
        }
        let fits = |server: &&Listing| {
            let mut templates = server.lists().resource_templates().iter();
            templates.any(|it| uri.starts_with(it.uri_template().split('{').next().unwrap_or_default()))
        };
        let has_resources =
            |server: &&Listing| server.info().is_some_and(|it| it.capabilities().resources().is_some());
        let groups: [Vec<&Listing>; 3] = [
            catalogue.servers().filter(lists).take(1).collect(),
            catalogue.servers().filter(fits).collect(),
            catalogue.servers().filter(has_resources).collect(),
        ];
        let servers = groups.into_iter().find(|group| !group.is_empty()).unwrap_or_default();
        Ok(servers.into_iter().map(|server| server.name().to_owned()).collect())
    }

    /// The outcome from the first server that knows what the request is about.
    async fn try_each(&self, servers: Vec<String>, cx: &Context) -> Option<Result<Object, Failure>> {
        let mut last = None;
        for server in servers {
            let Ok(backend) = self.backend(&server) else { continue };
            if !backend.may_resume(cx) {
                continue;
            }
            match forward(&backend, cx, cx.request().params().clone()).await {
                Err(failure) if failure.is_about_unknown_subject() => last = Some(Err(failure)),
                outcome => return Some(outcome),
            }
        }
        last
    }
}

fn set(cx: &Context) -> Result<&Set, Failure> {
    cx.state::<Arc<Set>>().map(|set| &**set)
}

/// An entry may have any name, and a tool may not (2026-07-28, Tools, "Tool Names").
fn outer_name(server: &str, name: &str) -> String {
    let prefix = server.replace(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c), "_");
    format!("{prefix}{SEPARATOR}{name}")
}

/// The server with the longest prefix of `outer`, and the name that it knows.
fn owner_of<'a>(catalogue: &'a Catalogue, outer: &'a str) -> Option<(&'a Listing, &'a str)> {
    let owners =
        catalogue.servers().filter_map(|it| Some((it, outer.strip_prefix(&outer_name(it.name(), ""))?)));
    owners.min_by_key(|(server, name)| (name.len(), !outer.starts_with(server.name())))
}

fn with_outer_task_id(result: Object, server: &str) -> Object {
    let id = result.get("taskId").and_then(Json::to_str).map(|id| outer_name(server, &id));
    id.into_iter().fold(result, |result, id| result.with("taskId", id))
}

fn unknown(kind: &str, name: &str) -> Failure {
    Failure::invalid_params(format!("Unknown {kind}: {}", name.chars().take(200).collect::<String>()))
}
