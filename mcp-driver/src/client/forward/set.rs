//! The router for a set of servers. Its lists come from the set's catalogue, so a slow server holds none up for long.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use mcp_proto::server::{Context, Failure, Router};

use super::backend::{Backend, Settings, gateway_failure};
use super::call::forward;
use crate::model::{CompleteRequest, Notification, Prompt, Resource, ResourceTemplate, Tool};
use crate::servers::{Catalogue, CatalogueChange, List, Listing, Lists, Servers};
use crate::sync::lock;
use crate::{ErrorCode, Json, Object, Request, json};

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
    set.renew_backends();
    // The list of a server that is down is empty. In a router of their own, tools that are in no list pass no filter.
    let tools = Router::new().method("tools/call", by_name).list_tools(async |added, cx| {
        list(added, &cx, List::Tools, Lists::tools, Tool::name, |it, name| it.with_name(name)).await
    });
    let older_tasks = json!({ "cancel": {}, "requests": { "tools": { "call": {} } } });
    Router::new()
        .merge(tools)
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
        .method("prompts/get", by_name)
        .method("resources/read", read)
        .method("completion/complete", complete)
        .method("resources/subscribe", subscribe)
        .method("subscriptions/listen", subscribe)
        .other_methods(other)
        .with_extension(TASKS, Object::new())
        .with_capabilities(Object::new().with("tasks", older_tasks).into())
        .on_notification(move |notification, _| {
            if notification.method() == "notifications/roots/list_changed" {
                let backends = lock(&for_notifications.backends).clone();
                for backend in backends.values() {
                    backend.send_in_background(Request::roots_changed());
                }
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
    let catalogue = set(cx)?.refresh(cx, &[kind]).await?;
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
    let catalogue = set(cx)?.refresh(cx, &[kind]).await?;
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
    let servers = set.servers_for_uri(&cx, &uri).await?;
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
            set.servers_for_uri(&cx, uri).await?.into_iter().next().ok_or_else(|| unknown("template", uri))?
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
    set.refresh(&cx, &[List::Tools, List::Prompts, List::Resources]).await?;
    for uri in cx.request().uris() {
        let mut outcome = Err(Failure::resource_not_found(&*uri));
        for server in set.servers_for_uri(&cx, &uri).await? {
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
        if cx.request().method().starts_with("tasks/") {
            return Err(Failure::method_not_found(cx.request().method()));
        }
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
        new.subscribe_in_background(old.map(|old| old.subscribed_resources()).unwrap_or_default());
        if self.settings.has_one_caller {
            new.start_relaying(false);
        }
        Ok(new)
    }

    /// Gives each client a backend, which takes its questions, and lets go of those that the set has replaced.
    fn renew_backends(&self) {
        let mut names: BTreeSet<String> = lock(&self.backends).keys().cloned().collect();
        names.extend(self.servers().catalogue().servers().map(|server| server.name().to_owned()));
        for name in names.iter().filter(|name| self.backend(name).is_err()) {
            let _dropped_after_unlocking = lock(&self.backends).remove(name);
        }
    }

    /// A caller may have subscribed while the server was down.
    fn catch_up_on_subscriptions(&self, name: &str) {
        let catalogue = self.servers().catalogue();
        if let Some((server, backend)) = catalogue.server(name).zip(self.backend(name).ok()) {
            let wanted = self.settings.notifier.subscribed_resources().into_iter();
            backend.subscribe_in_background(
                wanted.filter(|uri| lists_uri(server, uri) || has_template_for(server, uri)).collect(),
            );
        }
    }

    /// Refreshes lists for a caller, whom a server may have to ask before it answers.
    async fn refresh(&self, cx: &Context, lists: &[List]) -> Result<Catalogue, Failure> {
        let backends = lock(&self.backends).clone();
        for backend in backends.values() {
            backend.note_caller(cx);
        }
        self.servers().refresh(lists).await.map_err(gateway_failure)
    }

    /// Tells callers of changed lists.
    fn apply(&self, changes: Vec<CatalogueChange>) {
        self.renew_backends();
        let mut notifications = Vec::new();
        for change in changes {
            let notification = match change {
                CatalogueChange::Tools(..) => Notification::tools_changed(),
                CatalogueChange::Prompts(..) => Notification::prompts_changed(),
                CatalogueChange::Resources(server, _) | CatalogueChange::ResourceTemplates(server, _) => {
                    self.catch_up_on_subscriptions(&server);
                    Notification::resources_changed()
                }
                CatalogueChange::Failed(..) | CatalogueChange::FileError(_) => {
                    tracing::warn!(target: "mcp", "{change}");
                    continue;
                }
                _ => continue,
            };
            if !notifications.contains(&notification) {
                notifications.push(notification);
            }
        }
        for notification in notifications {
            self.settings.notifier.notify(notification);
        }
    }

    /// The first server that lists the URI, else those with a template that begins like it, else all with
    /// resources: a tool may link to one that is in no list.
    async fn servers_for_uri(&self, cx: &Context, uri: &str) -> Result<Vec<String>, Failure> {
        let mut catalogue = self.servers().catalogue();
        if !catalogue.servers().any(|server| lists_uri(server, uri)) {
            catalogue = self.refresh(cx, &[List::Resources, List::ResourceTemplates]).await?;
        }
        let has_resources =
            |server: &&Listing| server.info().is_some_and(|it| it.capabilities().resources().is_some());
        let groups: [Vec<&Listing>; 3] = [
            catalogue.servers().filter(|server| lists_uri(server, uri)).take(1).collect(),
            catalogue.servers().filter(|server| has_template_for(server, uri)).collect(),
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
                Err(failure) if failure.is_about_unknown_subject() => drop(last.get_or_insert(Err(failure))),
                // Reading again does no harm, and some servers answer an unknown URI with any error.
                Err(failure) if cx.request().method() == "resources/read" && !failure.is_input_required() => {
                    last = Some(Err(failure));
                }
                outcome => return Some(outcome),
            }
        }
        last
    }
}

fn set(cx: &Context) -> Result<&Set, Failure> {
    cx.state::<Arc<Set>>().map(|set| &**set)
}

fn lists_uri(server: &Listing, uri: &str) -> bool {
    server.lists().resources().iter().any(|it| it.uri() == uri)
        || server.lists().resource_templates().iter().any(|it| it.uri_template() == uri)
}

/// Whether one of the server's templates begins like the URI.
fn has_template_for(server: &Listing, uri: &str) -> bool {
    let mut templates = server.lists().resource_templates().iter();
    templates.any(|it| uri.starts_with(it.uri_template().split('{').next().unwrap_or_default()))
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

/// In 2025-11-25 a new task is the result's member `task`.
fn with_outer_task_id(result: Object, server: &str) -> Object {
    if let Some(task) =
        result.get("task").and_then(Json::to_object).filter(|task| task.get("taskId").is_some())
    {
        return result.with("task", with_outer_task_id(task, server));
    }
    match result.get("taskId").and_then(Json::to_str).map(|id| outer_name(server, &id)) {
        Some(id) => result.with("taskId", id),
        None => result,
    }
}

fn unknown(kind: &str, name: &str) -> Failure {
    Failure::invalid_params(format!("Unknown {kind}: {}", name.chars().take(200).collect::<String>()))
}
