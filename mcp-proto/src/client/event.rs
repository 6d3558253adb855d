use crate::model::{InputRequest, Notification, Progress};
use crate::{Error, Object};

/// Names a call for as long as it runs, however often it is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub(crate) u64);

/// Names a server's request until it is answered or withdrawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputId(pub(crate) u64);

/// What a [`Client`](super::Client) tells its application.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// A call ended. Every accepted call gets exactly one of these. The result converts `into` the
    /// type that its [`Request`](super::Request) names.
    Finished(CallId, Result<Object, Error>),
    /// A call that asked for progress made some.
    Progress(CallId, Progress),
    /// The server has news.
    Notification(Notification),
    /// The server has news of a [forwarded](super::Request::forwarded) call, for its caller alone.
    CallNotification(CallId, Notification),
    /// The server needs input. Give it with [`Client::answer`](super::Client::answer).
    InputRequested(InputId, InputRequest),
    /// The server no longer needs that input.
    InputWithdrawn(InputId),
    /// Something was skipped or failed without harming a call, such as a line that is no message.
    ///
    /// Each is one line of at most 1,000 characters. Past 32 in a minute, they are only counted.
    Warning(Error),
}
