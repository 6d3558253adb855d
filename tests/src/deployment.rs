//! One version of a server that is deployed again and again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mcp_proto::model::{CacheScope, Notification, Tool};
use mcp_proto::{ErrorCode, Json, Object, RpcError};
use mcp_transport_blocking::server::{Notifier, Router, Server};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Deployment {
    pub version: u32,
    pub has_sessions: bool,
    pub notifies: bool,
    pub ttl_seconds: u64,
}

impl Deployment {
    /// `pid` never changes, `about` changes with each version, and the last is new in each.
    pub fn tools(&self) -> [Tool; 4] {
        let about = Tool::new("about").with_description(format!("Version {}", self.version));
        [Tool::new("pid"), Tool::new("grow"), about, Tool::new(format!("only_in_{}", self.version))]
    }

    /// Its tool `grow` adds the tool `grown`.
    pub fn server(&self) -> Server {
        let ([pid, grow, about, newest], version) = (self.tools(), self.version);
        let (notifier, has_grown) = (Notifier::new(), Arc::new(AtomicBool::new(false)));
        let (own_notifier, own_flag) = (notifier.clone(), has_grown.clone());
        let mut router = Router::new()
            .tool_with(pid, |_: Json, _| Ok(std::process::id().to_string()))
            .tool_with(grow, move |_: Json, _| {
                own_flag.store(true, Ordering::SeqCst);
                own_notifier.notify(Notification::tools_changed());
                Ok(())
            })
            .tool_with(about, move |_: Json, _| Ok(version.to_string()))
            .tool_with(newest, |_: Json, _| Ok(()))
            .list_tools(move |mut tools, _| {
                tools.extend(has_grown.load(Ordering::SeqCst).then(|| Tool::new("grown")));
                Ok(tools)
            })
            .with_cache_hint(Duration::from_secs(self.ttl_seconds), CacheScope::Private);
        if self.notifies {
            router = router.with_notifier(notifier);
        }
        if self.has_sessions {
            let unknown = || RpcError::new(ErrorCode::METHOD_NOT_FOUND, "Method not found");
            router = router.method("server/discover", move |_: Json, _| Err::<Object, _>(unknown().into()));
        }
        Server::new("deployed", version.to_string(), router)
    }
}
