//! Extensions, and handlers for the server's own methods.

use alloc::boxed::Box;
use alloc::string::String;

use serde::de::DeserializeOwned;

use super::{Context, NotificationContext, Role, Router};
use crate::codec::jsonrpc::Invocation;
use crate::model::Capabilities;
use crate::model::names::method;
use crate::server::machine::decode_arguments;
use crate::server::{Failure, Outcome, Reply};
use crate::{Json, Object};

impl Router {
    /// Serves a method of an extension, or takes over one of the router's own, such as a list with cursors
    /// of its own. The handler gets the parameters as `P`.
    ///
    /// For `resources/subscribe`, `resources/unsubscribe`, `subscriptions/listen`, `logging/setLevel`, `ping` and
    /// `server/discover`, the handler runs first. If it fails, the request is refused. If it succeeds, the
    /// server does its own part too, and the handler's members replace those of the server's result. Taking
    /// over `initialize` is a mistake.
    #[track_caller]
    pub fn method<P, R, M>(
        mut self,
        name: impl Into<String>,
        handler: impl Fn(P, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        P: DeserializeOwned,
        R: Outcome<M, Value: Reply>,
    {
        let name = name.into();
        match name.as_str() {
            // A session must exist before the next message is read, and a handler may take any time.
            method::INITIALIZE => {
                return self.with_mistake(
                    "initialize cannot have a handler: ServerOptions sets what it says and who may connect"
                        .into(),
                );
            }
            method::SUBSCRIBE | method::UNSUBSCRIBE => self = self.offer_resources(),
            _ => {}
        }
        let id = self.add(|cx| params(cx), handler, |result, _| Ok(result));
        self.handlers[id.0].role = Role::Method;
        self.serve(name, id)
    }

    /// Serves the methods that have no handler. The handler gets the parameters as `P`, and finds the method in
    /// [`Context::request`]. Where joined routers each have one, they are tried in turn until one knows the method.
    #[track_caller]
    pub fn other_methods<P, R, M>(mut self, handler: impl Fn(P, Context) -> R + Send + Sync + 'static) -> Self
    where
        P: DeserializeOwned,
        R: Outcome<M, Value: Reply>,
    {
        let id = self.add(|cx| params(cx), handler, |result, _| Ok(result));
        self.handlers[id.0].role = Role::Method;
        match self.other_methods.replace(id) {
            Some(first) => self.with_clash("other_methods", first, id),
            None => self.with_layers(),
        }
    }

    /// Declares each of these capabilities in place of what the router would say of it. Once the router is inside
    /// another, only its extensions and the capabilities that this library does not know count.
    pub fn with_capabilities(mut self, mut capabilities: Capabilities) -> Self {
        for (identifier, settings) in capabilities.extensions.take().unwrap_or_default().iter() {
            self = self.with_extension(identifier, settings.to_object().unwrap_or_default());
        }
        for (name, settings) in Json::from(capabilities).to_object().unwrap_or_default().iter() {
            self.declared.insert(String::from(name), settings.clone());
        }
        self
    }

    /// Hears the notifications that the protocol does not act on itself. The handler must not block.
    pub fn on_notification(
        mut self,
        handler: impl Fn(&Invocation, &NotificationContext) + Send + Sync + 'static,
    ) -> Self {
        self.on_notification.push(Box::new(handler));
        self
    }

    /// Declares an extension among the server's capabilities. Settings add to those that it has already.
    pub fn with_extension(mut self, identifier: impl Into<String>, settings: Object) -> Self {
        let identifier = identifier.into();
        let mut all: Object = self.extensions.read(&identifier).unwrap_or_default();
        for (name, value) in settings.iter() {
            all.insert(String::from(name), value.clone());
        }
        self.extensions.insert(identifier, all);
        self
    }
}

fn params<P: DeserializeOwned>(cx: &Context) -> Result<P, Failure> {
    decode_arguments(&Json::of(cx.request().params())).map_err(|why| cx.request().bad_arguments(&why))
}
