//! The benchmarks. `table` starts a process for each side of each row, and `sides` is what those run.

pub mod meter;
pub mod sides;
pub mod table;
mod wire;
pub mod work;
