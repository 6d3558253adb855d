//! The router for one server, whose names, lists and cursors pass as they are.

use std::sync::Arc;

use mcp_proto::server::{Context, Failure, Invocation, NotificationContext, Router};

use super::backend::{AnyClient, Backend, Settings};
use super::call::forward;
use super::pool::Pool;
use crate::model::{Capabilities, Subscription};
use crate::{Object, Request};

struct One {
    shared: Arc<Backend>,
    pool: Option<Arc<Pool>>,
    settings: Settings,
}

pub(super) fn router(client: AnyClient, pool: Option<Arc<Pool>>, settings: Settings) -> Router {
    let one = Arc::new(One { shared: Backend::new(client, settings.clone(), None), pool, settings });
    one.shared.follow(true);
    let declared = one.shared.client().server().map(|server| server.capabilities().clone());
    let lacks =
        |has: fn(&Capabilities) -> Option<&Object>| declared.as_ref().is_some_and(|it| has(it).is_none());

    let mut methods = Vec::new();
    for (has, names) in [
        (Capabilities::tools as fn(&Capabilities) -> Option<&Object>, &["tools/list", "tools/call"][..]),
        (Capabilities::prompts, &["prompts/list", "prompts/get"]),
        (Capabilities::resources, &["resources/list", "resources/templates/list", "resources/read"]),
        (Capabilities::completions, &["completion/complete"]),
    ] {
        methods.extend(names.iter().filter(|_| !lacks(has)));
    }
    let mut router =
        methods.into_iter().fold(Router::new(), |router, name: &&str| router.method(*name, pass_on));
    if !lacks(Capabilities::resources) {
        router = router.method("resources/subscribe", subscribe).method("subscriptions/listen", subscribe);
    }
    let for_notifications = Arc::clone(&one);
    router
        .other_methods(pass_on)
        .on_notification(move |notification, cx| for_notifications.notify(notification, cx))
        .with_capabilities(declared.unwrap_or_default())
        .with_notifier(one.settings.notifier.clone())
        .with_state(one)
}

async fn pass_on((): (), cx: Context) -> Result<Object, Failure> {
    let (one, params) = (cx.state::<Arc<One>>()?, cx.request().params().clone());
    if cx.request().method() == "tools/call" {
        one.shared.check_headers(&cx, &cx.request().name()).await?;
    }
    match one.pool.as_ref().map(|pool| pool.lease(&cx, &one.settings)).transpose()?.flatten() {
        Some(lease) => lease.finish(forward(lease.backend(), &cx, params).await),
        None => forward(&one.shared, &cx, params).await,
    }
}

async fn subscribe((): (), cx: Context) -> Result<Object, Failure> {
    let one = cx.state::<Arc<One>>()?;
    let lease = one.pool.as_ref().map(|pool| pool.lease(&cx, &one.settings)).transpose()?.flatten();
    let backend = lease.as_ref().map_or(&one.shared, |lease| lease.backend());
    backend.subscribe(wanted_resources(&cx)).await.map(|()| Object::new())
}

/// The resources that a `resources/subscribe` or a `subscriptions/listen` names.
pub(super) fn wanted_resources(cx: &Context) -> Vec<String> {
    let request = cx.request();
    match request.params().get("notifications").and_then(|wanted| wanted.decode::<Subscription>().ok()) {
        Some(wanted) => wanted.uris().into(),
        None => Vec::from_iter(Some(request.uri().into_owned()).filter(|uri| !uri.is_empty())),
    }
}

impl One {
    fn notify(&self, notification: &Invocation, cx: &NotificationContext) {
        let backend = match (&self.pool, cx.session()) {
            (Some(pool), Some(session)) => pool.backend_of(&session),
            _ => Some(Arc::clone(&self.shared)),
        };
        if let Some(backend) = backend.filter(|_| notification.method() != "notifications/progress") {
            backend.send_in_background(Request::notification(
                notification.method().to_owned(),
                notification.params(),
            ));
        }
    }
}
