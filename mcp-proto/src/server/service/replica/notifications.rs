//! Change notifications, for the clients of every replica.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;

use super::{EVERYONE, Replica, kind, message, owner_hash};
use crate::base::ObjectWriter;
use crate::model::Notification;
use crate::server::service::session::SharedSession;
use crate::{Json, Object};

impl Replica {
    /// Tells the other replicas. With a principal's id, it is for that caller alone.
    pub(crate) fn publish_notification(&self, notification: &Notification, caller: Option<&str>) {
        let mut params = Vec::new();
        ObjectWriter::write(&mut params, |members| notification.write_members(members, &|_| true));
        let message = message(kind::NOTIFICATION)
            .with("method", notification.method())
            .with("params", Json::parse(params).unwrap_or_default())
            .with("isForAll", caller.is_none())
            .with("owner", owner_hash(caller));
        self.publish_soon(EVERYONE, message);
    }

    pub(super) fn handle_notification(&self, message: &Object) -> Option<()> {
        let notification = Notification::new(&message.read::<String>("method")?, message.read("params")?);
        let (is_for_all, owner): (bool, String) = (message.read("isForAll")?, message.read("owner")?);
        self.service
            .notify(&notification, |session| is_for_all || owner_hash(session.owner.as_deref()) == owner);
        Some(())
    }

    /// Tells each client that all it has subscribed to has changed, as nobody knows what has.
    pub(super) fn announce_every_change(&self) {
        for session in self.service.0.registry.all() {
            self.announce_every_change_to(&session);
        }
    }

    pub(super) fn announce_every_change_to(&self, session: &SharedSession) {
        session.update(&self.service, |state| {
            let uris: BTreeSet<_> = state.machine.subscribed_resources().cloned().collect();
            let lists = [
                Notification::tools_changed(),
                Notification::prompts_changed(),
                Notification::resources_changed(),
            ];
            for notification in lists.into_iter().chain(uris.into_iter().map(Notification::resource_updated))
            {
                state.notify(&self.service, &notification);
            }
        });
    }
}
