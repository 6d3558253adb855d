//! Lists: their pages are joined, and their bad or repeated items left out (2026-07-28
//! server/utilities/pagination).

use alloc::format;
use alloc::string::String;

use super::Engine;
use super::call::Retried;
use crate::base::{Cursor, excerpt};
use crate::client::CallId;
use crate::client::action::Action;
use crate::codec::jsonrpc::memory;
use crate::model::names::method;
use crate::{Delivery, Error, ErrorKind, Json, Object};

/// The member that holds a list's items, and the member that tells one item from another.
fn shape_of(method: &str) -> Option<(&'static str, &'static str)> {
    match method {
        method::LIST_TOOLS => Some(("tools", "name")),
        method::LIST_PROMPTS => Some(("prompts", "name")),
        method::LIST_RESOURCES => Some(("resources", "uri")),
        method::LIST_TEMPLATES => Some(("resourceTemplates", "uriTemplate")),
        _ => None,
    }
}

impl Engine {
    pub(super) fn on_complete(&mut self, id: CallId, result: Object) {
        #[cfg(feature = "skills")]
        if self.calls.get(id).is_some_and(|call| call.options.is_of_skills) {
            return self.on_skills_result(id, result);
        }
        let Some((list, identity)) = self.calls.get(id).and_then(|call| shape_of(call.action.name())) else {
            return self.finish(id, Ok(result));
        };
        self.on_page(id, result, list, identity);
    }

    pub(super) fn on_page(&mut self, id: CallId, result: Object, list: &'static str, identity: &str) {
        match self.add_page(id, result, list, identity) {
            Ok(None) => self.send_again(id),
            Ok(Some(whole)) => self.finish(id, Ok(whole)),
            Err(error) => self.finish(id, Err(error.with_delivery(Delivery::MaybeRan))),
        }
    }

    /// Gives the whole list once this page was the last.
    fn add_page(
        &mut self,
        id: CallId,
        mut page: Object,
        list: &'static str,
        identity: &str,
    ) -> Result<Option<Object>, Error> {
        let mut pages = self.calls.get_mut(id).and_then(|call| call.pages.take()).unwrap_or_default();
        pages.size += page.iter().map(|(_, value)| value.as_bytes().len()).sum::<usize>();
        if let Some(ttl) = page.get("ttlMs").filter(|ttl| !ttl.is_null()) {
            let ttl = crate::base::FromJson::from_json(ttl).unwrap_or(0);
            pages.shortest_ttl = Some(pages.shortest_ttl.map_or(ttl, |shortest: u64| shortest.min(ttl)));
        }
        let known = pages.items.len();
        let add_item = |cursor: &mut Cursor<'_>| {
            let (item, members) = cursor.value_and_members();
            match self.check_item(&item, members.unwrap_or_default(), list, identity) {
                Ok(name) => pages.items.extend(pages.identities.insert(name).then_some(item)),
                Err(why) => {
                    self.warn(Error::new(ErrorKind::Protocol, format!("skipped one of the {list}: {why}")))
                }
            }
        };
        if let Some(items) = page.remove(list).filter(|items| !items.is_null()) {
            let no_list = || Error::new(ErrorKind::Protocol, format!("the server's {list} are no list"));
            Cursor::new(&items).items(add_item).ok_or_else(no_list)?;
        }

        let limits = &self.config.limits;
        let too_much =
            |what| Err(Error::new(ErrorKind::Limit, format!("the list of {list} is past the {what}")));
        if pages.size > limits.message_size {
            return too_much(format!("size limit of {} bytes", limits.message_size));
        }
        let Some(call) = self.calls.get_mut(id) else { return Ok(None) };
        if call.options.all_pages
            && let Some(cursor) = page.remove("nextCursor").and_then(cursor_text)
            // A scroll handle stays the same from page to page. A repeated empty cursor means "no more".
            && (pages.cursors.insert(cursor.clone()) || (pages.items.len() > known && !cursor.is_empty()))
            && let Action::Send(_, params) = &mut call.action
        {
            pages.count += 1;
            if pages.count >= limits.pages {
                return too_much(format!("limit of {} pages", limits.pages));
            }
            params.insert("cursor", cursor);
            // Each page may be retried, but one that always ends the server must not restart the list for ever.
            let outcome = call.retried.outcome && pages.has_restarted;
            call.retried = Retried { session: call.retried.session, outcome, ..Retried::default() };
            call.pages = Some(pages);
            return Ok(None);
        }
        if let Some(ttl) = pages.shortest_ttl {
            page.insert("ttlMs", ttl);
        }
        let items = Json::from(pages.items);
        // Each page had an allowance of its own, but the application reads them all at once.
        if pages.count > 0 {
            memory::check_value(items.as_bytes(), limits.memory_allowance)?;
        }
        Ok(Some(page.with(list, items)))
    }

    /// Gives the name or URI of an item, or says why it must be left out.
    #[cfg_attr(not(feature = "http"), expect(unused_variables))]
    fn check_item(
        &mut self,
        item: &Json,
        members: Object,
        list: &str,
        identity: &str,
    ) -> Result<String, String> {
        let name: String = members
            .read(identity)
            .ok_or_else(|| format!("{} has no {identity}", excerpt(item.as_bytes())))?;
        #[cfg(feature = "http")]
        if list == "tools" {
            self.learn_header_parameters(&name, &members)
                .map_err(|why| format!("{}: {why}", excerpt(name.as_bytes())))?;
        }
        #[cfg(feature = "skills")]
        if list == "skills" {
            super::skills::check(&members.into())?;
        }
        Ok(name)
    }
}

/// A cursor is any string, the empty one too. Some servers give a number.
fn cursor_text(cursor: Json) -> Option<String> {
    match cursor.as_bytes() {
        [b'0'..=b'9', ..] => Some(cursor.as_text().into()),
        _ => cursor.to_str().map(String::from),
    }
}
