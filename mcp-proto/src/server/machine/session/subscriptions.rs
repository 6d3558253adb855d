//! Change notifications: `subscriptions/listen`, and the subscriptions of a session, which hears of every list.

use alloc::format;
use alloc::string::String;
use core::mem;

use super::notifications::encode_notification;
use super::{Output, Session, StreamId};
use crate::base::ObjectWriter;
use crate::codec::jsonrpc::RequestId;
use crate::model::names::{meta, method};
use crate::model::{Capabilities, Notification, Subscription};
#[cfg(all(feature = "router-alloc", feature = "tasks"))]
use crate::server::CallId;
use crate::server::machine::response::end_of_subscription;
use crate::server::{Failure, Identity, Limits, Request};
use crate::{Json, Object};

/// One `subscriptions/listen` request.
#[derive(Debug)]
pub(super) struct Listener {
    pub(super) id: RequestId,
    pub(super) stream_id: StreamId,
    pub(super) wants: Subscription,
    #[cfg(all(feature = "router-alloc", feature = "tasks"))]
    pub(super) call: CallId,
}

impl Session {
    pub(super) fn listen(
        &mut self,
        identity: &Identity,
        limits: &Limits,
        stream_id: StreamId,
        request: &Request,
    ) -> Result<(), Failure> {
        let asked: Option<Subscription> = request.params().read("notifications");
        let asked = asked.ok_or_else(|| Failure::invalid_params("params.notifications must be an object"))?;
        #[cfg(feature = "tasks")]
        {
            use crate::model::task::{EXTENSION, FILTER};
            // Only a client with the extension may ask (Tasks extension, "Task Status Notifications").
            let wants_tasks = asked.extra.has(FILTER) && identity.capabilities.has_extension(EXTENSION);
            if wants_tasks && !request.client_capabilities().has_extension(EXTENSION) {
                return Err(Failure::needs_extension(EXTENSION));
            }
        }
        let Capabilities { tools, prompts, resources, .. } = &identity.capabilities;
        let wants = Subscription {
            tools: asked.tools.filter(|&asked| asked && offers(tools, "listChanged")),
            prompts: asked.prompts.filter(|&asked| asked && offers(prompts, "listChanged")),
            resources: asked.resources.filter(|&asked| asked && offers(resources, "listChanged")),
            uris: asked.uris.filter(|_| offers(resources, "subscribe")),
            extra: Object::new(),
        };
        #[cfg(all(feature = "router-alloc", feature = "tasks"))]
        let wants = match asked.extra.get(crate::model::task::FILTER) {
            Some(ids) if identity.follows_tasks_of(request) => {
                wants.with_extra(crate::model::task::FILTER, Json::of(ids))
            }
            _ => wants,
        };
        self.check_room(limits, request.id.as_json().as_bytes().len() + stored_size(wants.uris()))?;
        // A copy, so that an idle stream does not hold on to the buffer that its request came in.
        let id = RequestId::new(Json::of(&request.id)).unwrap_or_else(|| request.id.clone());
        // It comes first, and names the part of the filter that we honour (2026-07-28, Subscriptions,
        // "Acknowledgment").
        let acknowledgement = encode_notification(method::ACKNOWLEDGED, |params| {
            write_subscription_id(params, &id, &Object::new());
            params.member("notifications", &wants);
        });
        self.output.push((stream_id, Output::Essential(acknowledgement)));
        self.listeners.reserve_exact(1);
        self.listeners.push(Listener {
            id,
            stream_id,
            wants,
            #[cfg(all(feature = "router-alloc", feature = "tasks"))]
            call: request.call,
        });
        Ok(())
    }

    /// `resources/subscribe` and `resources/unsubscribe`.
    pub(super) fn subscribe(
        &mut self,
        identity: &Identity,
        limits: &Limits,
        request: &Request,
    ) -> Result<Object, Failure> {
        if self.is_per_request || !offers(&identity.capabilities.resources, "subscribe") {
            return Err(Failure::method_not_found(request.method()));
        }
        let uri = request.params().read::<String>("uri");
        let uri = uri.ok_or_else(|| Failure::invalid_params("params.uri must be a string"))?;
        self.uris.retain(|other| *other != uri);
        if request.method() == method::SUBSCRIBE {
            self.check_room(limits, stored_size(core::slice::from_ref(&uri)))?;
            self.uris.push(uri);
        }
        Ok(Object::new())
    }

    fn check_room(&self, limits: &Limits, more: usize) -> Result<(), Failure> {
        let listened =
            self.listeners.iter().map(|it| it.id.as_json().as_bytes().len() + stored_size(it.wants.uris()));
        let limit = limits.client_state;
        if stored_size(&self.uris) + listened.sum::<usize>() + more > limit {
            return Err(Failure::invalid_params(format!(
                "subscriptions are past the limit of {limit} bytes"
            )));
        }
        Ok(())
    }

    #[cfg(feature = "router-alloc")]
    pub(crate) fn subscribed_resources(&self) -> impl Iterator<Item = &String> {
        self.listeners.iter().flat_map(|listener| listener.wants.uris()).chain(&self.uris)
    }

    pub(super) fn stop_listening(&mut self, id: &RequestId) {
        #[cfg(all(feature = "router-alloc", feature = "tasks"))]
        self.stop_following(|listener| listener.id == *id);
        if let Some(index) = self.listeners.iter().position(|listener| listener.id == *id) {
            let listener = self.listeners.remove(index);
            self.end_stream(listener.stream_id, None);
        }
    }

    /// A response tells the client that the end was meant (2026-07-28, Subscriptions, "Graceful Closure").
    pub(super) fn end_subscriptions(&mut self, identity: &Identity) {
        #[cfg(all(feature = "router-alloc", feature = "tasks"))]
        self.stop_following(|_| true);
        for Listener { id, stream_id, .. } in mem::take(&mut self.listeners) {
            self.end_stream(stream_id, Some(end_of_subscription(&id, identity)));
            // Only a byte stream carries this. An HTTP stream has ended with the response.
            self.send_notification(stream_id, method::CANCELLED, |params| {
                write_subscription_id(params, &id, &Object::new());
                params.member("requestId", &id);
            });
        }
    }

    /// Tells the client, in every way that it has asked to hear of this.
    pub(crate) fn notify(&mut self, identity: &Identity, notification: &Notification) {
        let name = notification.method();
        let Capabilities { tools, prompts, resources, logging, .. } = &identity.capabilities;
        let is_for_session = self.client.as_ref().is_some_and(|client| match notification {
            Notification::ResourceUpdated(update) => self.uris.contains(&update.uri),
            Notification::ToolsChanged(_) => offers(tools, "listChanged"),
            Notification::PromptsChanged(_) => offers(prompts, "listChanged"),
            Notification::ResourcesChanged(_) => offers(resources, "listChanged"),
            Notification::Log(message) => logging.is_some() && message.level().severity() >= client.log_level,
            Notification::Custom(..) => true,
        });
        if is_for_session {
            self.send_notification(StreamId::MAIN, name, |params| {
                notification.write_members(params, &|_| true)
            });
        }
        let listeners = mem::take(&mut self.listeners);
        for Listener { id, stream_id, wants, .. } in &listeners {
            let (is_wanted, extra) = match notification {
                Notification::ToolsChanged(list) => (wants.tools.is_some(), &list.extra),
                Notification::PromptsChanged(list) => (wants.prompts.is_some(), &list.extra),
                Notification::ResourcesChanged(list) => (wants.resources.is_some(), &list.extra),
                Notification::ResourceUpdated(update) => (wants.uris().contains(&update.uri), &update.extra),
                // A filter cannot ask for these, so they must not be sent (2026-07-28, Subscriptions,
                // "Opening a Stream").
                Notification::Log(_) | Notification::Custom(..) => break,
            };
            if is_wanted {
                self.send_notification(*stream_id, name, |params| {
                    write_subscription_id(params, id, &extra.read("_meta").unwrap_or_default());
                    notification.write_members(params, &|name| name != "_meta");
                });
            }
        }
        self.listeners = listeners;
    }
}

fn offers(settings: &Option<Object>, what: &str) -> bool {
    settings.as_ref().and_then(|it| it.read(what)) == Some(true)
}

/// Subscriptions can share a byte stream, so each notification names its own (2026-07-28, Subscriptions,
/// "Receiving Notifications").
pub(super) fn write_subscription_id(
    params: &mut ObjectWriter<'_>,
    subscription: &RequestId,
    others: &Object,
) {
    params.object("_meta", |object| {
        object.member(meta::SUBSCRIPTION_ID, subscription);
        object.extend(others, |name| name != meta::SUBSCRIPTION_ID);
    });
}

fn stored_size(uris: &[String]) -> usize {
    uris.iter().map(|uri| size_of::<String>() + uri.len()).sum()
}
