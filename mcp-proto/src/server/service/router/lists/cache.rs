//! Writes a list that cannot change only once for each revision.

use alloc::vec::Vec;

use crate::Object;
use crate::model::Version;
use crate::server::any_reply::Handled;
use crate::server::sync::Mutex;
use crate::server::{AnyReply, Context};

/// The members of the first page. It stays small, as only requests of known revisions reach a router.
#[derive(Default)]
pub(super) struct Cache(Mutex<Vec<(Version, Object)>>);

impl Cache {
    /// `page` makes the reply from the router's own items.
    pub(super) fn serve(&self, cx: &Context, page: impl FnOnce() -> Handled) -> Handled {
        let (router, version) = (cx.router(), cx.request().protocol_version());
        // Layers may change the list, and look at its type. Firmware has no heap to spare for a copy.
        let is_fixed = router.layers.is_none() && !router.is_mounted && cfg!(feature = "std");
        if !is_fixed || cx.request().params().has("cursor") {
            return page();
        }
        let find = |pages: &[(Version, Object)]| pages.iter().position(|(known, _)| known == version);
        if let Some(members) = self.0.with(|pages| Some(pages[find(pages)?].1.clone())) {
            return Ok(AnyReply::new(members));
        }
        let mut reply = page()?;
        reply.parts_mut().downgrade(version);
        let written = (version.clone(), reply.to_object());
        self.0.with(|pages| pages.extend(find(pages).is_none().then_some(written)));
        Ok(reply)
    }
}
