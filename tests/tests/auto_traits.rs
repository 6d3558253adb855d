//! A private field can take `Send` or `Sync` from a public type, and with it break its users.

macro_rules! assert_shareable {
    ($($($module:ident)::+ { $($type:ty),* })*) => {$(
        const _: () = {
            use $($module)::+::*;
            const fn is_shareable<T: Send + Sync>() {}
            $(is_shareable::<$type>();)*
        };
    )*};
}

macro_rules! assert_for_driver {
    ($driver:ident) => {
        assert_shareable! {
            $driver { Call<Object>, Canceller, Client, ClientBuilder, Connections, InputContext, Notifications, ToolCallSession }
            $driver::agent { Decision, Invocation, Tools, Turn }
            $driver::servers { Catalogue, CatalogueChange, Listing, Servers, ServersConfig }
            $driver::auth { DeviceCode, FileStore, LoginRequest, Logout, LoopbackRedirect, MemoryStore, OAuth }
            $driver::server { Listener, Peer, Server, SharedServer }
        }
    };
}

assert_for_driver!(mcp_transport_blocking);
assert_for_driver!(mcp_transport_tokio);

assert_shareable! {
    mcp_transport_tokio::server { HttpService, ResponseBody }
    mcp_driver { Call<Object>, Channel, Client, ClientBuilder, Connections, Notifications, ResponseSink, ToolCallSession }
    mcp_proto { Error, Instant, Json, Object, RpcError }
    mcp_proto::client { Client, Command, Config, Endpoint, Event, ExchangeEnd, HttpAction, Limits, Request<()>, Target }
    mcp_proto::client::auth { AuthAction, AuthAnswer, Credentials }
    mcp_proto::codec { Frame, Headers, Url, http1::Decoder<http1::RequestHead>, http1::ResponseHead, sse::Parser }
    mcp_proto::config { ConfigFile, Entry, RagflowExport, ServerConfig, Variables }
    mcp_proto::model { CallToolResult, InputRequest, Notification, ServerInfo, Task, Tool, ToolOutcome }
    mcp_proto::server { Connection, Context, Event, Failure, HttpResponse, Identity, Limits, MemoryTaskStore }
    mcp_proto::server { NotificationContext, Notifier, Principal, ProtectedResource, Rejection, Request, Router }
    mcp_proto::server { ServerOptions, StoredTask, Tasks }
    mcp_proto::watch { Counts, TraceContext, Tracing }
    mcp_proto::tool_session { SessionConfig }
    mcp_openai { Assembler, Change, Function, Options, Outputs, Reply, Route, ToolCall, Toolbox }
    mcp_llm { Offer, Selection }
}
