//! Takes JSON text apart, and checks it in the same pass (RFC 8259).

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;

use bytes::Bytes;

use super::skip::{Container, Fault, RemainingLimits, trim};
use super::{Json, Object, Text, strings};

/// A place in UTF-8 text, before a value.
///
/// A method that looks for one kind of value gives `None` for any other, and stays where it is. After a fault the
/// cursor is at the end of the text, so all reading ends, and what was read must be thrown away.
#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    document: &'a Bytes,
    rest: &'a [u8],
    remaining: RemainingLimits,
    fault: Option<Fault>,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(json: &'a Json) -> Self {
        Self::with_limits(json.bytes(), usize::MAX, usize::MAX)
    }

    /// For text that has not been checked. `items` counts object members and array items, at all levels together.
    pub(crate) fn with_limits(document: &'a Bytes, levels: usize, items: usize) -> Self {
        Self { document, rest: document, remaining: RemainingLimits { levels, items }, fault: None }
    }

    /// Says whether all that was read was valid, and nothing follows it.
    pub(crate) fn finish(self) -> Result<(), Fault> {
        let is_at_end = trim(self.rest).is_empty();
        self.fault.or((!is_at_end).then_some(Fault::Syntax)).map_or(Ok(()), Err)
    }

    /// Goes through the array that is here. `read` is called before each item, and must read it.
    pub(crate) fn items(&mut self, mut read: impl FnMut(&mut Self)) -> Option<()> {
        let mut has_next = self.enter(Container::Array)?;
        while has_next {
            read(self);
            has_next = self.advance(Container::Array);
        }
        Some(())
    }

    /// Reads the array that is here, each item with `read`. An item for which it gives nothing is left out.
    pub(crate) fn array<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        self.items(|cursor| {
            // The decoder's memory limit counts on a long list of large items having no spare room.
            if size_of::<T>() > size_of::<Json>() && items.len() == 4 && items.capacity() == 4 {
                items.reserve_exact(cursor.clone().count_items());
            }
            items.extend(read(cursor));
        })?;
        Some(items)
    }

    /// Goes through the object that is here. `read` gets each name, and must read the value.
    pub(crate) fn members(&mut self, mut read: impl FnMut(Cow<'a, [u8]>, &mut Self)) -> Option<()> {
        let mut has_next = self.enter(Container::Object)?;
        while has_next {
            let name = self.string_bytes().unwrap_or_else(|| self.fail(Fault::Syntax));
            self.expect(b':');
            read(name, self);
            has_next = self.advance(Container::Object);
        }
        Some(())
    }

    /// Reads the object that is here, and leaves its values unparsed.
    pub(crate) fn object(&mut self) -> Option<Object> {
        self.object_with(|_, value| Some(value.value()))
    }

    /// The same with `read` for each value. A member for which it gives nothing is left out.
    pub(crate) fn object_with(
        &mut self,
        mut read: impl FnMut(&[u8], &mut Self) -> Option<Json>,
    ) -> Option<Object> {
        let mut members = Vec::new();
        self.members(|name, cursor| {
            if let Some(value) = read(&name, cursor) {
                members.push((Text::within(cursor.document, name), value));
            }
        })?;
        Some(Object::of(members))
    }

    /// Reads the string that is here.
    pub(crate) fn string(&mut self) -> Option<Cow<'a, str>> {
        match self.string_bytes()? {
            Cow::Borrowed(bytes) => core::str::from_utf8(bytes).ok().map(Cow::Borrowed),
            Cow::Owned(bytes) => String::from_utf8(bytes).ok().map(Cow::Owned),
        }
    }

    /// The same for a short one, which shares the document's bytes.
    pub(crate) fn text(&mut self) -> Option<Text> {
        Some(Text::within(self.document, self.string_bytes()?))
    }

    /// Reads whatever is here, and leaves it unparsed.
    pub(crate) fn value(&mut self) -> Json {
        Json::within(self.document, self.skip())
    }

    /// Reads whatever is here as its members, which only an object has, and gives it unparsed as well.
    pub(crate) fn value_and_members(&mut self) -> (Json, Option<Object>) {
        let start = trim(self.rest);
        let members = self.object_or_skip();
        (Json::within(self.document, &start[..start.len() - self.rest.len()]), members)
    }

    /// Reads the object that is here, and passes any other value.
    pub(crate) fn object_or_skip(&mut self) -> Option<Object> {
        self.object().or_else(|| {
            self.skip();
            None
        })
    }

    /// Passes whatever is here, and gives its text.
    pub(crate) fn skip(&mut self) -> &'a [u8] {
        let start = trim(self.rest);
        match self.remaining.skip_value(start) {
            Ok(rest) => {
                self.rest = rest;
                &start[..start.len() - rest.len()]
            }
            Err(fault) => self.fail(fault),
        }
    }

    fn count_items(mut self) -> usize {
        let is_last = |_: &usize| {
            self.skip();
            !self.advance(Container::Array)
        };
        (1..).find(is_last).unwrap_or(0)
    }

    #[inline]
    fn string_bytes(&mut self) -> Option<Cow<'a, [u8]>> {
        self.take(b'"').then_some(())?;
        let (text, rest) = strings::read(self.rest).or_else(|| self.fail(Fault::Syntax))?;
        self.rest = rest;
        Some(text)
    }

    /// Enters a container of this kind, and says whether it has an entry. An empty one is left again.
    #[inline]
    fn enter(&mut self, container: Container) -> Option<bool> {
        let start = Some(trim(self.rest)).filter(|start| Container::opened_by(start) == Some(container))?;
        self.rest = &start[1..];
        if self.remaining.levels == 0 {
            return Some(self.fail(Fault::TooDeep));
        }
        if self.take(container.end()) {
            return Some(false);
        }
        self.remaining.levels -= 1;
        Some(self.count_entry())
    }

    /// After an entry, says whether another follows, and leaves the container if not.
    #[inline]
    fn advance(&mut self, container: Container) -> bool {
        if self.take(b',') {
            return self.count_entry();
        }
        self.expect(container.end());
        self.remaining.levels = self.remaining.levels.saturating_add(1);
        false
    }

    fn count_entry(&mut self) -> bool {
        self.remaining.count_item().map_or_else(|fault| self.fail(fault), |()| true)
    }

    fn expect(&mut self, byte: u8) {
        if !self.take(byte) {
            self.fail(Fault::Syntax)
        }
    }

    /// Passes `byte` if it comes next, white space aside.
    #[inline]
    fn take(&mut self, byte: u8) -> bool {
        trim(self.rest).strip_prefix(&[byte]).map(|rest| self.rest = rest).is_some()
    }

    /// Gives an empty value, for the caller to go on with.
    #[cold]
    fn fail<T: Default>(&mut self, fault: Fault) -> T {
        self.fault.get_or_insert(fault);
        self.rest = &[];
        T::default()
    }
}
