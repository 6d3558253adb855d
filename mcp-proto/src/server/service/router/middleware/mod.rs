//! Code that runs around every handler of a router.

mod rate_limit;
mod timeout;

pub use rate_limit::RateLimit;
pub use timeout::Timeout;

use alloc::boxed::Box;
use core::pin::Pin;

use super::{Context, Router};
use crate::server::any_reply::Handled;
use crate::server::{AnyReply, Failure};

/// Runs around the handlers of a router, plain and async ones alike. Give it to [`Router::with_middleware`].
///
/// It can refuse a request, [change it](Context::with_arguments), and look at or change the outcome. An async
/// function or closure of a [`Context`] and a [`Next`] is one:
///
/// ```
/// use mcp_proto::server::{Context, Failure, Next, Router};
///
/// let router = Router::new().with_middleware(async |cx: Context, next: Next| {
///     if !cx.principal().is_some_and(|caller| caller.has_scope("admin")) {
///         return Err(Failure::refused("only administrators may do this"));
///     }
///     next.run(cx).await
/// });
/// ```
///
/// It sees every request but `initialize`, also one with an unknown name or bad arguments. It runs each time that
/// the handler does: again after a question to the client, and again as a task. Pass on a failure that
/// [is unfinished](Failure::is_unfinished) as it is.
///
/// It must not block, and is dropped when its call is cancelled.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not middleware",
    label = "this is no async function of a `Context` and a `Next`",
    note = "write `async |cx: Context, next: Next| next.run(cx).await`",
    note = "one that uses captured values clones them into its future: \
            `move |cx: Context, next: Next| {{ let db = db.clone(); async move {{ … }} }}`"
)]
pub trait Middleware: Send + Sync + 'static {
    /// Answers a request, usually with what `next.run(cx)` gives.
    fn handle(&self, cx: Context, next: Next) -> impl Future<Output = Result<AnyReply, Failure>> + Send;
}

impl<F, R> Middleware for F
where
    F: Fn(Context, Next) -> R + Send + Sync + 'static,
    R: Future<Output = Result<AnyReply, Failure>> + Send,
{
    fn handle(&self, cx: Context, next: Next) -> impl Future<Output = Handled> + Send {
        self(cx, next)
    }
}

/// [`Middleware`] with its future boxed.
pub(super) trait AnyMiddleware: Send + Sync {
    fn start(&self, cx: Context, next: Next) -> Pin<Box<dyn Future<Output = Handled> + Send + '_>>;
}

impl<M: Middleware> AnyMiddleware for M {
    fn start(&self, cx: Context, next: Next) -> Pin<Box<dyn Future<Output = Handled> + Send + '_>> {
        Box::pin(self.handle(cx, next))
    }
}

/// What comes after one [`Middleware`]: the router's later ones, its filters and the handler.
#[derive(Debug)]
pub struct Next {
    /// The position of the next middleware in the context's router.
    pub(super) index: usize,
}

impl Next {
    pub(crate) const FIRST: Self = Self { index: 0 };
}

impl Router {
    /// Runs `middleware` around every handler of this router and of those mounted in it, whenever they were added.
    /// The first middleware is the outermost.
    pub fn with_middleware(mut self, middleware: impl Middleware) -> Self {
        self.middleware.push(Box::new(middleware));
        self.with_layers()
    }
}
