//! The servers of both drivers, over real sockets and pipes.

mod apps;
mod drivers;
mod entrances;
mod forwarding;
mod forwarding_by_hand;
mod hyper_only;
mod in_memory;
mod lifetimes;
mod matrix;
#[cfg(feature = "smol")]
mod on_smol;
mod plain_handlers;
mod raw;
mod skills;
mod sockets;
mod tasks;
