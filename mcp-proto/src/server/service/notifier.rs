use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;

use super::session::SharedSession;
use super::{Core, Service};
use crate::model::Notification;
use crate::server::sync::Mutex;

/// Tells clients of changes, from anywhere in the program. Clones share it.
///
/// Give a clone to [`Router::with_notifier`](crate::server::Router::with_notifier). Each client hears only
/// what it has subscribed to, and unless replicas share a store, only from the process that it is connected to.
#[derive(Clone, Debug, Default)]
pub struct Notifier(Arc<Mutex<Vec<Weak<Core>>>>);

impl Notifier {
    /// A notifier that no router has yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Tells every client. It never waits for one.
    pub fn notify(&self, notification: Notification) {
        self.send(&notification, None);
    }

    /// Tells the clients whose [`Principal`](crate::server::Principal) has this id.
    pub fn notify_caller(&self, principal_id: &str, notification: Notification) {
        self.send(&notification, Some(principal_id));
    }

    /// The resources that some client of this process is subscribed to, so that you need watch no others.
    pub fn subscribed_resources(&self) -> BTreeSet<String> {
        let mut all = BTreeSet::new();
        for session in self.services().iter().flat_map(|service| service.0.registry.all()) {
            session.with(|state| all.extend(state.machine.subscribed_resources().cloned()));
        }
        all
    }

    pub(super) fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn attach(&self, service: Weak<Core>) {
        self.0.with(|services| {
            services.retain(|service| service.strong_count() > 0);
            services.push(service);
        });
    }

    pub(super) fn services(&self) -> Vec<Service> {
        self.0.with(|all| all.iter().filter_map(Weak::upgrade).map(Service).collect())
    }

    fn send(&self, notification: &Notification, caller: Option<&str>) {
        for service in self.services() {
            service.notify(notification, |session| caller.is_none() || session.owner.as_deref() == caller);
            #[cfg(feature = "replicas")]
            service.replica().inspect(|replica| replica.publish_notification(notification, caller));
        }
    }
}

impl Service {
    pub(super) fn notify(&self, notification: &Notification, is_for: impl Fn(&SharedSession) -> bool) {
        for session in self.0.registry.all().into_iter().filter(|session| is_for(session)) {
            session.update(self, |state| state.notify(self, notification));
        }
    }
}
