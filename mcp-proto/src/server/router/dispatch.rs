//! The way of a request through one router that has layers: after its middleware, through its filters, and to its
//! own handler or into a mounted router.

use alloc::string::String;
use core::future::poll_fn;
use core::task::Poll;

use super::compose::{Mount, Subject};
use super::{BoxFuture, Handled, HandlerId, Next, Role, SESSION_METHODS, filter, lists};
use crate::Object;
use crate::model::names::method;
use crate::model::{Prompt, Reference, Resource, ResourceTemplate, Tool};
use crate::server::service::layered::run_plain;
use crate::server::sync::catch_panic;
use crate::server::{AnyReply, Context, Failure};

pub(super) async fn dispatch(cx: &Context) -> Handled {
    let request = cx.request();
    request.check_params()?;
    match request.method() {
        method::LIST_TOOLS => lists::serve::<Tool>(cx).await,
        method::LIST_PROMPTS => lists::serve::<Prompt>(cx).await,
        method::LIST_RESOURCES => lists::serve::<Resource>(cx).await,
        method::LIST_TEMPLATES => lists::serve::<ResourceTemplate>(cx).await,
        method::CALL_TOOL => {
            filter::check_call(cx).await?;
            forward(cx, Subject::Tool(&request.name())).await
        }
        method::GET_PROMPT => forward(cx, Subject::Prompt(&request.name())).await,
        method::READ_RESOURCE => forward(cx, Subject::Resource(&request.uri())).await,
        method::COMPLETE => complete(cx).await,
        name if SESSION_METHODS.contains(&name) => approve(cx).await,
        name => forward(cx, Subject::Method(name)).await,
    }
}

/// Passes the request to whichever router has its subject.
async fn forward(cx: &Context, subject: Subject<'_>) -> Handled {
    let mut unknown = None;
    for mount in cx.router().mounts_to_try(subject) {
        match enter(&mount, cx.clone()).await {
            Err(failure) if failure.is_about_unknown_subject() => unknown = Some(failure),
            outcome => return outcome,
        }
    }
    if let Some(failure) = unknown.filter(|_| cx.router().own_claim(subject).is_none()) {
        return Err(failure);
    }
    let Some(mount) = cx.router().mount_for(subject) else { return run_own(cx).await };
    let inner = match mount.inside(subject) {
        Some(Subject::Tool(name) | Subject::Prompt(name)) if !mount.prefix.is_empty() => {
            cx.clone().with_params(cx.request().params().clone().with("name", name))
        }
        _ => cx.clone(),
    };
    enter(&mount, inner).await
}

/// Completion goes to the innermost router that has a handler for it and holds the prompt or the template.
async fn complete(cx: &Context) -> Handled {
    let (router, params) = (cx.router(), cx.request().params());
    let reference: Reference = params.read("ref").unwrap_or_default();
    let subject =
        reference.name().map_or(Subject::Template(reference.uri().unwrap_or_default()), Subject::Prompt);
    // A merged router may also hold nothing but a handler for the others' prompts.
    let is_spare = |mount: &&Mount| {
        let has = |list| mount.router.methods.contains_key(list);
        let is_bare = mount.prefix.is_empty() && !has(method::LIST_PROMPTS) && !has(method::LIST_RESOURCES);
        is_bare && mount.router.has_own_handler(method::COMPLETE) && !router.has_own_handler(method::COMPLETE)
    };
    let owner = router.mount_for(subject).filter(|mount| completes(mount, subject));
    let Some(mount) = owner.or_else(|| router.mounts().iter().find(is_spare).cloned()) else {
        return run_own(cx).await;
    };
    let inner = match (mount.inside(subject), params.read::<Object>("ref")) {
        (Some(Subject::Prompt(name)), Some(reference)) => {
            cx.clone().with_params(params.clone().with("ref", reference.with("name", name)))
        }
        _ => cx.clone(),
    };
    enter(&mount, inner).await
}

fn completes(mount: &Mount, subject: Subject<'_>) -> bool {
    let deeper = |subject| mount.router.mount_for(subject).is_some_and(|inner| completes(&inner, subject));
    mount.router.has_own_handler(method::COMPLETE) || mount.inside(subject).is_some_and(deeper)
}

/// A method that the session acts on itself needs the approval of every router that has a handler for it.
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
    for mount in router.mounts().iter() {
        if mount.router.any_handler(name) {
            add(enter(mount, cx.clone()).await?);
        }
    }
    Ok(members.into())
}

/// Runs the request of `cx` through a mounted router, from its middleware on.
pub(super) async fn enter(mount: &Mount, cx: Context) -> Handled {
    Next::FIRST.start(cx.with_router(mount.router.clone())).await
}

/// Runs the handler that the context's router itself has for the request.
pub(super) async fn run_own(cx: &Context) -> Handled {
    let (as_sent, mcp_headers) = cx.as_sent();
    let id = cx.router().find_handler(cx.request(), as_sent, mcp_headers)?;
    // A filter looks a tool up in the list before its call may go on.
    if cx.request().method() == as_sent.method() {
        cx.0.watch.set_short_of_handler(false);
    }
    let handler = cx.router().handler(id);
    let mut running = match handler.is_plain {
        true => run_plain(cx, start_later(cx.clone(), id)).await?,
        false => catch_panic(start_later(cx.clone(), id)).ok_or_else(Failure::panicked)?,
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
fn start_later(cx: Context, id: HandlerId) -> impl FnOnce() -> BoxFuture<Handled> + Send {
    move || (cx.router().handler(id).start)(cx.clone())
}
