//! Strict mode. A schema is read into a graph of shapes, and both the strict schema and the translation of
//! arguments come from that graph, so the two cannot disagree.

mod build;
mod conjunction;
mod containers;
mod cost;
mod decode;
mod emit;
mod encode;
mod limits;
mod mismatch;
mod shape;
mod unions;

use alloc::format;

pub(crate) use shape::Shapes;

use crate::Options;
use crate::rules::Cost;
use crate::schema::repair::repair;
use crate::schema::{Refusal, Result, Work};
use crate::value::Value;

pub(crate) fn convert(schema: &Value, options: &Options, work: &mut Work) -> Result<(Value, Shapes, Cost)> {
    let Some(rules) = &options.rules().strict else {
        return Err(Refusal(format!("{} has no strict mode", options.rules().vendor)));
    };
    let options = &options.clone().with_inline_refs(options.inline_refs || !rules.has_references);
    let mut shapes = build::build(&repair(schema, options, work)?, rules, work)?;
    unions::disambiguate(&mut shapes, work)?;
    limits::fit_enums(&mut shapes, options, work)?;
    let schema = limits::fit_schema(emit::emit(&shapes, options, work)?, options, work)?;
    let cost = cost::of(&schema);
    if let Some(budget) = rules.budget.filter(|budget| budget.minus(cost).is_none()) {
        return Err(Refusal(format!(
            "it has {} optional parameters and {} unions, and a whole request may have {} and {}",
            cost.optional, cost.unions, budget.optional, budget.unions
        )));
    }
    Ok((schema, shapes, cost))
}
