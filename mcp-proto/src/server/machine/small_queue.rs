use alloc::boxed::Box;
use alloc::collections::VecDeque;

/// A queue that allocates only for its second item. Most exchanges carry one call and one reply.
#[derive(Debug)]
pub(crate) struct SmallQueue<T> {
    /// `None` only when `rest` is empty.
    first: Option<T>,
    #[expect(clippy::box_collection, reason = "a session has many queues, and most never use this")]
    rest: Option<Box<VecDeque<T>>>,
}

impl<T> Default for SmallQueue<T> {
    fn default() -> Self {
        Self { first: None, rest: None }
    }
}

impl<T> SmallQueue<T> {
    pub(crate) fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.rest.as_ref().map_or(0, |rest| rest.len())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    pub(crate) fn push(&mut self, item: T) {
        match self.first {
            None => self.first = Some(item),
            Some(_) => self.rest.get_or_insert_default().push_back(item),
        }
    }

    #[cfg(feature = "router-alloc")]
    pub(crate) fn put_back(&mut self, item: T) {
        if let Some(second) = self.first.replace(item) {
            self.rest.get_or_insert_default().push_front(second);
        }
    }

    pub(crate) fn pop(&mut self) -> Option<T> {
        core::mem::replace(&mut self.first, self.rest.as_mut().and_then(|rest| rest.pop_front()))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.first.iter().chain(self.rest.as_deref().map(VecDeque::iter).unwrap_or_default())
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.first.iter_mut().chain(self.rest.as_deref_mut().map(VecDeque::iter_mut).unwrap_or_default())
    }

    pub(crate) fn find(&mut self, is_it: impl Fn(&T) -> bool) -> Option<&mut T> {
        self.iter_mut().find(|item| is_it(item))
    }

    /// Takes out the oldest item that matches.
    pub(crate) fn take(&mut self, is_it: impl Fn(&T) -> bool) -> Option<T> {
        let position = self.iter().position(is_it)?;
        match position.checked_sub(1) {
            None => self.pop(),
            Some(index) => self.rest.as_mut()?.remove(index),
        }
    }
}
