//! `mcp-redis` with a real server. Those that need one are ignored unless `tests/replicas/store` runs them.

#[allow(dead_code, unused)]
#[path = "../server/drivers.rs"]
mod drivers;
#[allow(dead_code)]
#[path = "../client/private_ca.rs"]
mod private_ca;
mod servers;
mod stores;
mod valkey;
