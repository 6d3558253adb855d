//! The plug points of `mcp-driver`, as the author of a plug-in meets them.

mod dialer;
mod flawed_http;
mod helpers;
mod kit;
mod locks;
