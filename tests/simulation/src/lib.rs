//! The real client and server machines, joined on a virtual clock by a network that fails.
//!
//! proptest draws a [`plan::Plan`], the `world` plays it, and the `ledger` holds every call to the promises in
//! `docs/guarantees.md`. A failure shrinks to the smallest plan that shows it.

mod authority;
mod duct;
mod host;
mod ledger;
pub mod plan;
mod store;
mod tools;
mod wire;
pub mod workloads;
mod world;

pub use ledger::Tally;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
pub use world::play;

/// Plays `runs` plans that follow from `seed`. The error holds the broken promise and its plan.
pub fn simulate(seed: u64, runs: u32) -> Result<Tally, String> {
    let config =
        Config { cases: runs, max_shrink_iters: 20_000, failure_persistence: None, ..Config::default() };
    let mut dice = plan::Dice(seed);
    let seed = [dice.roll().to_le_bytes(), dice.roll().to_le_bytes()];
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::XorShift, seed.as_flattened()));
    let total = std::cell::RefCell::new(Tally::default());
    let outcome = runner.run(&plan::plans(), |plan| {
        let tally = play(&plan);
        total.borrow_mut().add(&tally);
        Ok(())
    });
    outcome.map(|()| total.take()).map_err(|failure| failure.to_string())
}
