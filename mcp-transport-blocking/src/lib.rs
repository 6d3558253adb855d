//! Model Context Protocol clients and servers.
