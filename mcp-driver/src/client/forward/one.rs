//! The router for one server, whose names, lists and cursors pass as they are.

use std::sync::Arc;

use mcp_proto::server::{Context, Failure, Invocation, NotificationContext, Router};

use super::backend::{AnyClient, Backend, Settings};
use super::call::forward;
use super::open_call::can_ask;
use super::pool::{Lease, Pool};
use crate::model::{Capabilities, Feature};
use crate::{Object, Request};

struct One {
    shared: Arc<Backend>,
    pool: Option<Arc<Pool>>,
    settings: Settings,
}

pub(super) fn router(client: AnyClient, pool: Option<Arc<Pool>>, settings: Settings) -> Router {
    let one = Arc::new(One { shared: Backend::new(client, settings.clone(), None), pool, settings });
    one.shared.start_relaying(true);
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
        .method("logging/setLevel", set_log_level)
        .other_methods(pass_on)
        .on_notification(move |notification, cx| for_notifications.notify(notification, cx))
        .with_capabilities(declared.unwrap_or_default())
        .with_notifier(one.settings.notifier.clone())
        .with_state(one)
}

async fn pass_on((): (), cx: Context) -> Result<Object, Failure> {
    let one = cx.state::<Arc<One>>()?;
    if cx.request().method() == "tools/call" {
        one.shared.check_headers(&cx, &cx.request().name()).await?;
    }
    let lease = one.lease(&cx)?;
    forward(one.backend(&lease), &cx, cx.request().params().clone()).await
}

async fn subscribe((): (), cx: Context) -> Result<Object, Failure> {
    let one = cx.state::<Arc<One>>()?;
    let (lease, uris) = (one.lease(&cx)?, cx.request().uris());
    let backend = one.backend(&lease);
    match backend.subscribe(uris.clone()).await {
        // A listen holds for as much as the server supports (2026-07-28 basic/patterns/subscriptions, "Acknowledgment").
        Err(failure)
            if failure.is_about_unknown_subject() && cx.request().method() == "subscriptions/listen" =>
        {
            if uris.len() > 1 {
                for uri in uris {
                    let _may_be_refused = backend.subscribe(vec![uri]).await;
                }
            }
        }
        outcome => outcome?,
    }
    Ok(Object::new())
}

/// A caller that only listens makes no later request that could carry its level.
async fn set_log_level(params: Object, cx: Context) -> Result<Object, Failure> {
    let (one, level) = (cx.state::<Arc<One>>()?, params.get("level").and_then(|level| level.decode().ok()));
    one.backend(&one.lease(&cx)?).lower_log_level(level).await;
    Ok(Object::new())
}

impl One {
    /// A stateless caller needs a client of its own only where an older server might ask it something.
    fn lease(&self, cx: &Context) -> Result<Option<Lease>, Failure> {
        let is_older =
            || self.shared.client().server().is_none_or(|it| it.protocol_version().has(Feature::Sessions));
        let pool = self.pool.as_ref().filter(|_| cx.session().is_some() || can_ask(cx) && is_older());
        pool.map(|pool| pool.lease(cx, &self.settings)).transpose()
    }

    fn backend<'a>(&'a self, lease: &'a Option<Lease>) -> &'a Arc<Backend> {
        lease.as_ref().map_or(&self.shared, Lease::backend)
    }

    fn notify(&self, notification: &Invocation, cx: &NotificationContext) {
        let backend = match (&self.pool, cx.session()) {
            (Some(pool), Some(session)) => pool.backend_of(&session),
            _ => Some(Arc::clone(&self.shared)),
        };
        // Some servers run a request that has no id, and no guard has seen this.
        let is_for_server =
            notification.method().strip_prefix("notifications/").is_some_and(|it| it != "progress");
        if let Some(backend) = backend.filter(|_| is_for_server) {
            backend.send_in_background(Request::notification(
                notification.method().to_owned(),
                notification.params(),
            ));
        }
    }
}
