//! The way of a request through one router that has layers: after its middleware, through its filters, and to its
//! own handler or into a mounted router.
//!
//! Routing is recursive: a request enters a mounted router at its first middleware, and so comes back to
//! [`Next::start`].

mod filter;
mod gather;

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::future::poll_fn;
use core::task::Poll;

use super::compose::{Mount, Subject};
use super::layered::run_plain;
#[cfg(feature = "skills")]
use super::skills;
use super::{Context, HandlerId, Next, Role, Router, SESSION_METHODS, SUBSCRIPTION_METHODS};
use crate::Object;
use crate::model::names::method;
use crate::model::{Prompt, Reference, Resource, ResourceTemplate, Tool};
use crate::server::any_reply::Handled;
use crate::server::service::BoxFuture;
use crate::server::sync::catch_panic;
use crate::server::{AnyReply, Failure};

impl Next {
    /// Runs the rest with the context that the middleware was given, or one made from it.
    ///
    /// Dropping the future drops an async handler. A plain one runs on, and sees that it is
    /// [cancelled](Context::is_cancelled) once the call has ended. A handler's panic comes back as a failure.
    pub fn run(self, cx: Context) -> impl Future<Output = Result<AnyReply, Failure>> + Send + 'static {
        self.start(cx)
    }

    /// Boxed, since a mounted router comes back here.
    pub(crate) fn start(self, cx: Context) -> BoxFuture<Handled> {
        Box::pin(async move {
            let outcome = match cx.router().middleware.get(self.index) {
                Some(middleware) => {
                    let own = cx.clone().for_middleware(Some(self.index));
                    middleware.start(own, Self { index: self.index + 1 }).await
                }
                None => dispatch(&cx.clone().for_middleware(None)).await,
            };
            outcome.map(|reply| reply.with_type_of(cx.request().method()))
        })
    }
}

async fn dispatch(cx: &Context) -> Handled {
    let request = cx.request();
    request.check_params()?;
    match request.method() {
        method::LIST_TOOLS => gather::serve::<Tool>(cx).await,
        method::LIST_PROMPTS => gather::serve::<Prompt>(cx).await,
        method::LIST_RESOURCES => gather::serve::<Resource>(cx).await,
        method::LIST_TEMPLATES => gather::serve::<ResourceTemplate>(cx).await,
        method::CALL_TOOL => {
            filter::check_call(cx).await?;
            forward(cx, Subject::Tool(&request.name())).await
        }
        method::GET_PROMPT => forward(cx, Subject::Prompt(&request.name())).await,
        method::READ_RESOURCE => forward(cx, Subject::Resource(&request.uri())).await,
        method::COMPLETE => complete(cx).await,
        name if SESSION_METHODS.contains(&name) => approve(cx).await,
        #[cfg(feature = "skills")]
        name if cx.router().serves_skills(name) => skills::serve(cx).await,
        name => forward(cx, Subject::Method(name)).await,
    }
}

/// Passes the request to whichever router has its subject.
async fn forward(cx: &Context, subject: Subject<'_>) -> Handled {
    let mounts = cx.router().mounts_to_try(subject);
    if !mounts.is_empty() {
        return try_each(cx, subject, &mounts).await;
    }
    let Some(mount) = cx.router().mount_for(subject) else { return run_own(cx).await };
    let inner = match mount.inside(subject) {
        Some(Subject::Tool(name) | Subject::Prompt(name)) if !mount.prefix.is_empty() => {
            cx.clone().with_params(cx.request().params().clone().with("name", name))
        }
        _ => cx.clone(),
    };
    mount.enter(inner).await
}

/// Asks the routers that may have the subject until one has. If none has, a refusal or an outage is the answer, as
/// the subject may be behind it.
async fn try_each(cx: &Context, subject: Subject<'_>, mounts: &[Mount]) -> Handled {
    let (router, mut failures) = (cx.router(), Vec::new());
    let mut turns: Vec<Option<&Mount>> = mounts.iter().map(Some).collect();
    if router.methods.contains_key(cx.request().method()) && matches!(subject, Subject::Method(_)) {
        // The id of one of this router's own tasks is shown to no other.
        turns.insert(0, None);
    } else if router.own_claim(subject).is_some() {
        turns.push(None);
    }
    for turn in turns {
        let outcome = match turn {
            Some(mount) => mount.enter(cx.clone()).await,
            None => run_own(cx).await,
        };
        match outcome {
            Err(failure) if may_try_another(&failure, subject) => failures.push(failure),
            outcome => return outcome,
        }
    }
    let most_informative = failures.into_iter().min_by_key(Failure::is_about_unknown_subject);
    Err(most_informative.unwrap_or_else(|| Failure::method_not_found(cx.request().method())))
}

/// A resource may be read twice, so any real failure moves on. Another request does only if it has certainly not run.
fn may_try_another(failure: &Failure, subject: Subject<'_>) -> bool {
    match subject {
        Subject::Resource(_) => !failure.is_unfinished(),
        _ => failure.is_about_unknown_subject() || failure.is_refusal(),
    }
}

/// Completion goes to the innermost router that has a handler for it and holds the prompt or the template.
async fn complete(cx: &Context) -> Handled {
    let (router, params) = (cx.router(), cx.request().params());
    let reference: Reference = params.read("ref").unwrap_or_default();
    let subject =
        reference.name().map_or(Subject::Template(reference.uri().unwrap_or_default()), Subject::Prompt);
    let owner = router.mount_for(subject).filter(|mount| completes(mount, subject));
    let Some(mount) = owner.or_else(|| completion_only_mount(router)) else { return run_own(cx).await };
    let inner = match (mount.inside(subject), params.read::<Object>("ref")) {
        (Some(Subject::Prompt(name)), Some(reference)) => {
            cx.clone().with_params(params.clone().with("ref", reference.with("name", name)))
        }
        _ => cx.clone(),
    };
    mount.enter(inner).await
}

fn completes(mount: &Mount, subject: Subject<'_>) -> bool {
    let deeper = |subject| mount.router.mount_for(subject).is_some_and(|inner| completes(&inner, subject));
    mount.router.has_own_handler(method::COMPLETE)
        || completion_only_mount(&mount.router).is_some()
        || mount.inside(subject).is_some_and(deeper)
}

/// A merged router that holds nothing but a handler for the others' prompts and templates.
fn completion_only_mount(router: &Router) -> Option<Mount> {
    let is_completion_only = |mount: &&Mount| {
        let has = |list| mount.router.methods.contains_key(list);
        let is_bare = mount.prefix.is_empty() && !has(method::LIST_PROMPTS) && !has(method::LIST_RESOURCES);
        is_bare && mount.router.has_own_handler(method::COMPLETE) && !router.has_own_handler(method::COMPLETE)
    };
    router.mounts().iter().find(is_completion_only).cloned()
}

/// A method that the session acts on itself needs the approval of every router that it concerns.
async fn approve(cx: &Context) -> Handled {
    let (router, name, mut members) = (cx.router(), cx.request().method(), Object::new());
    let mut add = |reply: AnyReply| {
        for (name, value) in reply.to_object().iter() {
            members.insert(String::from(name), value.clone());
        }
    };
    if router.has_own_handler(name) {
        add(run_own(cx).await?);
    }
    let uris = SUBSCRIPTION_METHODS.contains(&name).then(|| cx.request().uris());
    for mount in router.mounts().iter().filter(|mount| is_concerned(router, mount, name, uris.as_deref())) {
        add(mount.enter(cx.clone()).await?);
    }
    Ok(members.into())
}

/// Whether the mounted router must approve the request. One with resources, and its middleware, sees the subscriptions
/// to its own resources and no others. `uris` is `None` unless the request is about subscriptions.
fn is_concerned(router: &Router, mount: &Mount, name: &str, uris: Option<&[String]>) -> bool {
    let has_handler = mount.router.any_handler(name);
    let Some(uris) = uris.filter(|_| mount.router.methods.contains_key(method::LIST_RESOURCES)) else {
        return has_handler;
    };
    uris.iter().map(|uri| Subject::Resource(uri)).any(|uri| match router.claim(uri) {
        None => has_handler,
        best => mount.claim(uri) == best,
    })
}

/// Runs the handler that the context's router itself has for the request.
async fn run_own(cx: &Context) -> Handled {
    let (as_sent, mcp_headers) = cx.as_sent();
    let id = cx.router().find_handler(cx.request(), as_sent, mcp_headers)?;
    // A filter looks a tool up in the list before its call may go on.
    if cx.request().method() == as_sent.method() {
        cx.run.set_before_handler(false);
    }
    let handler = cx.router().handler(id);
    let mut running = match handler.is_plain {
        true => run_plain(cx, handler_starter(cx.clone(), id)).await?,
        false => catch_panic(handler_starter(cx.clone(), id)).ok_or_else(Failure::panicked)?,
    };
    let reply = poll_fn(|task| {
        catch_panic(|| running.as_mut().poll(task)).unwrap_or_else(|| Poll::Ready(Err(Failure::panicked())))
    });
    match (reply.await, handler.role) {
        (Ok(reply), Role::Method) => Ok(filter::filter_own_list(cx, reply)),
        (outcome, _) => outcome,
    }
}

/// A plain handler does all its work in this function, and the future only writes its value out.
fn handler_starter(cx: Context, id: HandlerId) -> impl FnOnce() -> BoxFuture<Handled> + Send {
    move || (cx.router().handler(id).start)(cx.clone())
}
