//! The three methods, for one router and those inside it. Each inner one answers through its own middleware.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::convert::identity;

use super::Index;
use crate::Object;
use crate::base::{FromJson, excerpt};
use crate::model::names::method;
use crate::model::{CacheScope, GetSkillResult, ListSkillsResult, Resource, Skill};
use crate::server::any_reply::Handled;
use crate::server::service::router::compose::{Claim, Mount, Subject};
use crate::server::service::router::lists::MAX_PAGES;
use crate::server::{Context, Failure};

pub(crate) async fn serve(cx: &Context) -> Handled {
    cx.run.set_before_handler(false);
    match cx.request().method() {
        method::LIST_SKILLS => list(cx).await,
        method::GET_SKILL => get(cx, &uri(cx)?).await,
        _ => read_directory(cx, &uri(cx)?).await,
    }
}

async fn list(cx: &Context) -> Handled {
    let (mut mounted, mut is_partial) = (BTreeMap::new(), false);
    for mount in mounts_to_ask(cx) {
        match gather::<Skill>(cx, &mount, method::LIST_SKILLS, "skills").await {
            Ok(skills) => {
                skills.into_iter().filter(|it| reads_go_to(cx, &mount, &it.uri)).for_each(|skill| {
                    mounted.entry(skill.uri.clone()).or_insert(skill);
                })
            }
            Err(failure) => is_partial |= leave_out(cx, method::LIST_SKILLS, &failure),
        }
    }
    let mut page = cx.router().page(cx.router().own_skills().chain(mounted.values()), Skill::clone, cx)?;
    limit_caching(cx, is_partial, &mut page.ttl_ms, &mut page.cache_scope);
    Ok(page.into())
}

async fn get(cx: &Context, uri: &str) -> Handled {
    let mut found = cx.router().state::<Index>().and_then(|index| index.skills.get(uri)).cloned();
    let mut mounts = mounts_to_ask(cx).into_iter().filter(|mount| reads_go_to(cx, mount, uri));
    while found.is_none()
        && let Some(mount) = mounts.next()
    {
        match mount.enter(cx.clone()).await {
            Ok(reply) => found = reply.to_object().read("skill"),
            Err(failure) if failure.is_about_unknown_subject() => {}
            Err(failure) => return Err(failure),
        }
    }
    let skill = found.ok_or_else(|| unknown("skill", uri))?;
    // An entry may be cached as its list may.
    let ListSkillsResult { mut ttl_ms, mut cache_scope, .. } =
        cx.router().page([].iter(), Skill::clone, cx)?;
    limit_caching(cx, false, &mut ttl_ms, &mut cache_scope);
    Ok(GetSkillResult { skill, ttl_ms, cache_scope, extra: Object::new() }.into())
}

/// A folder above the skills may hold those of several routers.
async fn read_directory(cx: &Context, uri: &str) -> Handled {
    let mut children = cx.router().state::<Index>().and_then(|index| index.folders.get(uri)).cloned();
    let (mut is_partial, mut outage) = (false, None);
    for mount in mounts_to_ask(cx) {
        match gather::<Resource>(cx, &mount, method::READ_DIRECTORY, "resources").await {
            Ok(more) => {
                let children = children.get_or_insert_default();
                for child in more {
                    children.entry(child.uri.clone()).or_insert(child);
                }
            }
            Err(failure) if leave_out(cx, method::READ_DIRECTORY, &failure) => {
                is_partial = true;
                outage = outage.or((!failure.is_refusal()).then_some(failure));
            }
            Err(_) => {}
        }
    }
    // The folder may be in a router that has failed. A caller who is refused does not learn whether it is there.
    let children = children.ok_or_else(|| outage.unwrap_or_else(|| unknown("directory", uri)))?;
    let mut page = cx.router().page(children.into_values(), identity, cx)?;
    limit_caching(cx, is_partial, &mut page.ttl_ms, &mut page.cache_scope);
    Ok(page.into())
}

/// Those with skills, and those that may answer the method themselves, as one that forwards does.
fn mounts_to_ask(cx: &Context) -> Vec<Mount> {
    let name = cx.request().method();
    let may_answer = |it: &&Mount| it.router.serves_skills(name) || it.claim(Subject::Method(name)).is_some();
    cx.router().mounts().iter().filter(may_answer).cloned().collect()
}

/// Whether no other router has a better claim to the file. An entry is of no use with another's files.
fn reads_go_to(cx: &Context, mount: &Mount, uri: &str) -> bool {
    let claim = mount.claim(Subject::Resource(uri));
    claim == Some(Claim::Added) || claim.is_some() && claim >= cx.router().claim(Subject::Resource(uri))
}

/// Reads all pages of a mounted router's list.
async fn gather<T: FromJson>(
    cx: &Context,
    mount: &Mount,
    name: &'static str,
    list: &str,
) -> Result<Vec<T>, Failure> {
    let (mut items, mut params) = (Vec::new(), cx.request().params().clone());
    params.remove("cursor");
    for _ in 0..MAX_PAGES {
        let page = mount.enter(cx.clone().with_params(params.clone())).await?.to_object();
        items.extend(page.read::<Vec<T>>(list).unwrap_or_default());
        let Some(cursor) = page.read::<String>("nextCursor") else { return Ok(items) };
        params.insert("cursor", cursor);
    }
    Err(Failure::internal(format!("{name} has more than {MAX_PAGES} pages")))
}

/// One router's refusal or failure must not hide what the others have. Says whether something may be missing.
fn leave_out(_cx: &Context, _method: &'static str, failure: &Failure) -> bool {
    let is_missing = !failure.is_about_unknown_subject();
    #[cfg(feature = "tracing")]
    if is_missing {
        _cx.run.report_left_out(_method, failure);
    }
    is_missing
}

/// What an application's handler has added may depend on the caller.
fn limit_caching(cx: &Context, is_partial: bool, ttl_ms: &mut Option<u64>, scope: &mut Option<CacheScope>) {
    let subject = Subject::Method(cx.request().method());
    if cx.router().mounts().iter().any(|mount| mount.claim(subject).is_some()) {
        *scope = Some(CacheScope::Private);
    }
    if is_partial {
        *ttl_ms = Some(0);
    }
}

fn uri(cx: &Context) -> Result<String, Failure> {
    cx.request().params().read("uri").ok_or_else(|| Failure::invalid_params("params.uri must be a string"))
}

/// It is -32602 in every revision (Skills extension, "Error Handling").
fn unknown(what: &str, uri: &str) -> Failure {
    Failure::invalid_params(format!("No {what} is served at {}", excerpt(uri.as_bytes())))
}
