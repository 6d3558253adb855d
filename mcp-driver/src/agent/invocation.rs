//! What hooks see of a call, and what they say.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_llm::Route;

use crate::model::{CallToolResult, Tool};
use crate::{Json, Request};

type Adjustment = Arc<dyn Fn(Request<CallToolResult>) -> Request<CallToolResult> + Send + Sync>;

/// A model's call of a tool, on its way to the server.
#[derive(Clone)]
pub struct Invocation {
    id: String,
    route: Route,
    has_changed: bool,
    arguments: Json,
    adjustments: Vec<Adjustment>,
}

/// What a hook says of a call. [`Invocation::allow`] and [`Invocation::deny`] make one.
#[derive(Debug)]
#[must_use]
pub struct Decision(pub(super) Result<Invocation, String>);

impl Invocation {
    pub(super) fn new(id: &str, route: Route, has_changed: bool) -> Self {
        Self {
            id: id.into(),
            arguments: route.arguments().clone(),
            route,
            has_changed,
            adjustments: Vec::new(),
        }
    }

    /// The id that the model gave the call. It is also the [tag](crate::InputCall::tag) of the server's questions,
    /// after the conversation's [prefix](super::Tools::with_tag_prefix).
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The server's name in the set, which the server cannot choose.
    pub fn server(&self) -> &str {
        self.route.server()
    }

    /// The tool as it was listed when the model was shown it. Its annotations are the server's own claims.
    pub fn tool(&self) -> &Tool {
        self.route.original()
    }

    /// Whether the server is known to list the tool differently by now, so that its annotations may be out of date.
    pub fn has_changed(&self) -> bool {
        self.has_changed
    }

    /// The arguments as the server will get them.
    pub fn arguments(&self) -> &Json {
        &self.arguments
    }

    /// Replaces the arguments.
    #[must_use]
    pub fn with_arguments(self, arguments: impl Into<Json>) -> Self {
        Self { arguments: arguments.into(), ..self }
    }

    /// Gives this call a timeout of its own. It starts once every hook has allowed the call.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        self.adjust_request(move |request| request.with_timeout(timeout))
    }

    /// Sets [an HTTP header](Request::with_header) for this call. The call fails if the server is not on HTTP.
    #[must_use]
    pub fn with_header(self, name: &str, value: &str) -> Self {
        let (name, value) = (name.to_owned(), value.to_owned());
        self.adjust_request(move |request| request.with_header(&name, &value))
    }

    /// Sets any other option of the request. Several apply in order.
    #[must_use]
    pub fn adjust_request(
        mut self,
        adjust: impl Fn(Request<CallToolResult>) -> Request<CallToolResult> + Send + Sync + 'static,
    ) -> Self {
        self.adjustments.push(Arc::new(adjust));
        self
    }

    /// Lets the call go ahead as it is now.
    pub fn allow(self) -> Decision {
        Decision(Ok(self))
    }

    /// Keeps the call from being sent. The model is told the reason.
    pub fn deny(self, reason: impl Into<String>) -> Decision {
        Decision(Err(reason.into()))
    }

    pub(super) fn request(&self, tag_prefix: &str, input_timeout: Duration) -> Request<CallToolResult> {
        let request = Request::call_tool(self.route.tool(), &self.arguments);
        let request = request.with_tag(format!("{tag_prefix}{}", self.id)).with_input_timeout(input_timeout);
        self.adjustments.iter().fold(request, |request, adjust| adjust(request))
    }
}

/// Arguments and headers may be secret, and do not show.
impl fmt::Debug for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Invocation")
            .field("id", &self.id)
            .field("server", &self.server())
            .field("tool", &self.route.tool())
            .finish_non_exhaustive()
    }
}
