//! Strict mode. A schema is read into a graph of shapes, and both the strict schema and the translation of
//! arguments come from that graph, so the two cannot disagree.

mod build;
mod conjunction;
mod containers;
mod decode;
mod emit;
mod encode;
mod limits;
mod mismatch;
mod shape;
mod unions;

pub(crate) use shape::Shapes;

use crate::Options;
use crate::schema::repair::repair;
use crate::schema::{Result, Work};
use crate::value::Value;

pub(crate) fn convert(schema: &Value, options: &Options, work: &mut Work) -> Result<(Value, Shapes)> {
    let mut shapes = build::build(&repair(schema, options, work)?, work)?;
    unions::settle(&mut shapes, work)?;
    limits::fit_enums(&mut shapes, options, work)?;
    let schema = emit::emit(&shapes, options, work)?;
    Ok((limits::fit_schema(schema, options, work)?, shapes))
}
