//! The lists of a router that has layers: gathering the items of mounted routers, and looking one item up.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::run_own;
use crate::Object;
use crate::server::any_reply::Handled;
use crate::server::service::router::compose::{Claim, Mount};
use crate::server::service::router::lists::{Listed, Listing, MAX_PAGES};
use crate::server::{Context, Failure};

/// Answers a request for a list.
pub(super) async fn serve<T: Listed>(cx: &Context) -> Handled {
    let listing = gather::<T>(cx).await;
    run_own(&cx.clone().with_state(listing)).await
}

/// The first item that passes `is_wanted` in this router's list for the caller, before its filters.
pub(super) async fn find_own<T: Listed>(
    cx: &Context,
    is_wanted: impl Fn(&T) -> bool,
) -> Result<Option<T>, Failure> {
    let router = cx.router();
    let is_among_others = !router.methods.contains_key(T::METHOD) && router.other_methods.is_some();
    if !router.has_own_handler(T::METHOD) && !is_among_others {
        return Ok(None);
    }
    let listing = Listing { is_lookup: true, ..gather::<T>(cx).await };
    let mut pages = Pages::new(cx.clone().with_state(listing), None);
    pages.find(is_wanted).await
}

/// The same in the list of a mounted router, under the names that its items have outside.
pub(super) async fn find_mounted<T: Listed>(
    cx: &Context,
    mount: &Mount,
    is_wanted: impl Fn(&T) -> bool,
) -> Result<Option<T>, Failure> {
    Pages::new(cx.clone(), Some(mount)).find(is_wanted).await
}

async fn gather<T: Listed>(cx: &Context) -> Listing<T> {
    let (router, mut listing) = (cx.router(), Listing::default());
    for mount in router.mounts().iter() {
        // A request for the item would go elsewhere if another router had a better claim.
        let is_served = |item: &T| {
            let claim = mount.claim(item.subject());
            claim == Some(Claim::Added) || claim >= router.claim(item.subject())
        };
        match Pages::new(cx.clone(), Some(mount)).all().await {
            Ok(items) => listing.mounted.extend(items.into_iter().filter(is_served)),
            // One router's refusal or failure must not hide what the others have.
            Err(_failure) => {
                #[cfg(feature = "tracing")]
                cx.run.report_left_out(T::METHOD, &_failure);
                listing.is_partial = true;
            }
        }
    }
    listing
}

/// Reads a list on behalf of a call, page by page.
struct Pages<'a> {
    cx: Context,
    /// Whose list it is. `None` stands for the context's own router.
    mount: Option<&'a Mount>,
    count: usize,
    /// The parameters that ask for the next page, while there is one.
    next: Option<Object>,
}

impl<'a> Pages<'a> {
    fn new(cx: Context, mount: Option<&'a Mount>) -> Self {
        Self { cx, mount, count: 0, next: Some(Object::new()) }
    }

    async fn all<T: Listed>(&mut self) -> Result<Vec<T>, Failure> {
        let mut all = Vec::new();
        while let Some(items) = self.next().await? {
            all.extend(items);
        }
        Ok(all)
    }

    async fn find<T: Listed>(&mut self, is_wanted: impl Fn(&T) -> bool) -> Result<Option<T>, Failure> {
        while let Some(items) = self.next::<T>().await? {
            if let Some(found) = items.into_iter().find(&is_wanted) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    async fn next<T: Listed>(&mut self) -> Result<Option<Vec<T>>, Failure> {
        let has_list = self.mount.is_none_or(|mount| mount.router.methods.contains_key(T::METHOD));
        let Some(params) = self.next.take().filter(|_| has_list) else { return Ok(None) };
        self.count += 1;
        if self.count > MAX_PAGES {
            return Err(Failure::internal(format!("{} has more than {MAX_PAGES} pages", T::METHOD)));
        }
        let cx = self.cx.clone().with_request(self.cx.request().as_method(T::METHOD, params, Object::new()));
        let reply = match self.mount {
            Some(mount) => mount.enter(cx).await?,
            None => run_own(&cx).await?,
        };
        let (mut items, cursor): (Vec<T>, Option<String>) = T::split(reply.into_typed());
        if let Some(mount) = self.mount.filter(|mount| !mount.prefix.is_empty()) {
            items.iter_mut().filter_map(T::prefixed_name).for_each(|name| *name = mount.outside(name));
        }
        // An empty cursor is a cursor too (2026-07-28, Pagination, "Implementation Guidelines").
        self.next = cursor.map(|cursor| Object::new().with("cursor", cursor));
        Ok(Some(items))
    }
}
