use alloc::borrow::Cow;

use crate::Object;
use crate::model::names::method;
use crate::model::{LogLevel, Subscription};

/// What a request asks for. Most variants get their messages only once the revision is known.
#[derive(Clone)]
pub(super) enum Action {
    /// A request with this method and these parameters, in every revision.
    Send(Cow<'static, str>, Object),
    /// A notification.
    Notify(Cow<'static, str>, Object),
    Connect,
    Ping,
    SetLogLevel(LogLevel),
    Subscribe(Subscription),
    Unsubscribe(Subscription),
    #[cfg(feature = "auth")]
    LogOut,
}

impl Action {
    /// The method, or else words for an error message.
    pub(super) fn name(&self) -> &str {
        match self {
            Self::Send(method, _) | Self::Notify(method, _) => method,
            Self::Connect => "connecting",
            Self::Ping => method::PING,
            Self::SetLogLevel(_) => method::SET_LOG_LEVEL,
            Self::Subscribe(_) => "subscribing",
            Self::Unsubscribe(_) => "unsubscribing",
            #[cfg(feature = "auth")]
            Self::LogOut => "logging out",
        }
    }
}
