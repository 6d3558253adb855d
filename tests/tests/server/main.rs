//! The servers of both drivers, over real sockets and pipes.

mod drivers;
mod hyper_only;
mod matrix;
mod raw;
mod sockets;
mod tasks;
