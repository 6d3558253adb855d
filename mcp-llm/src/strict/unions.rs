//! Makes every union reversible: what the model writes for one branch must not read as another.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::vec::Vec;

use super::shape::{ARGUMENTS, Branch, Id, KEY, Kind, ROOT, Record, Shapes, VALUE};
use crate::report::ChangeKind::Encoded;
use crate::schema::types::Types;
use crate::schema::{Names, Refusal, Result, Work};

/// How deep two shapes are compared before they are assumed to clash or overlap.
const COMPARISON_DEPTH: u8 = 4;

pub(super) fn disambiguate(shapes: &mut Shapes, work: &mut Work) -> Result<()> {
    let records = shapes.all.iter().filter_map(|shape| match &shape.kind {
        Kind::Object(record) => Some(record),
        _ => None,
    });
    let fields = records.flat_map(|record| &record.fields).map(|field| field.name.as_str());
    // A key that we add is no other key of the tool, so it alone tells what an object stands for.
    let mut names = Names::avoiding(fields.chain([KEY, VALUE, ARGUMENTS]));
    shapes.null_key = names.fresh("set_to_null");
    shapes.more_keys = names.fresh("additional_properties");

    let mut disambiguator =
        Disambiguator { shapes, work, names, open: BTreeSet::new(), done: BTreeSet::new() };
    let all = disambiguator.shapes.reachable(ROOT);
    all.iter().try_for_each(|&id| disambiguator.visit(id))?;
    all.iter().try_for_each(|&id| disambiguator.loosen_overlapping(id))
}

struct Disambiguator<'s> {
    shapes: &'s mut Shapes,
    work: &'s mut Work,
    names: Names,
    open: BTreeSet<Id>,
    done: BTreeSet<Id>,
}

impl Disambiguator<'_> {
    /// Tags a union after the unions among its branches, and finds out which shapes take a bare null.
    fn visit(&mut self, id: Id) -> Result<()> {
        if self.done.contains(&id) {
            return Ok(());
        }
        if !self.open.insert(id) {
            return Err(Refusal(format!("the union at {} is one of its own branches", self.shapes[id].path)));
        }
        self.shapes[id].nullable = match &self.shapes[id].kind {
            Kind::Scalar(types, _) => *types == Types::NULL,
            Kind::Union(branches) => {
                let mut branches = branches.clone();
                self.work.enter()?;
                branches.iter().try_for_each(|branch| self.visit(branch.shape))?;
                self.work.leave();
                self.tag(id, &mut branches)?;
                let nullable =
                    branches.iter().any(|branch| branch.tag.is_none() && self.shapes[branch.shape].nullable);
                self.shapes[id].kind = Kind::Union(branches);
                nullable
            }
            _ => false,
        };
        self.done.insert(id);
        Ok(())
    }

    fn tag(&mut self, id: Id, branches: &mut [Branch]) -> Result<()> {
        let mut compare = Comparison { shapes: self.shapes, work: self.work };
        let mut clashing = Vec::new();
        for (index, branch) in branches.iter().enumerate() {
            // A scalar is written as it is, so the tag goes on the branch that clashes with it.
            if compare.is_verbatim(branch.shape, 0)? {
                continue;
            }
            let others = branches.iter().filter(|other| other.shape != branch.shape);
            if any(others, |other| compare.clash(branch.shape, other.shape, COMPARISON_DEPTH))? {
                clashing.push(index);
            }
        }
        for index in clashing {
            let tag = self.names.fresh(match &self.shapes[branches[index].shape].kind {
                Kind::Text(_) => "as_json",
                Kind::Array(_) | Kind::Tuple(_) => "as_list",
                Kind::Pairs(_) => "as_map",
                Kind::Object(_) => "as_object",
                _ => "as_option",
            });
            let detail = format!("a branch that could be taken for another is written inside `{tag}`");
            self.work.report(Encoded, &self.shapes[id].path, detail)?;
            branches[index].tag = Some(tag);
        }
        Ok(())
    }

    /// Encoding takes the first branch that has a value's form. Where only a constraint such as `pattern` would
    /// send the value on to a later branch, the earlier one's constraints move into its description.
    fn loosen_overlapping(&mut self, id: Id) -> Result<()> {
        let Kind::Union(branches) = &self.shapes[id].kind else { return Ok(()) };
        let mut compare = Comparison { shapes: self.shapes, work: self.work };
        let mut verbatim = Vec::new();
        for branch in branches {
            verbatim.push(branch.tag.is_none() && compare.is_verbatim(branch.shape, COMPARISON_DEPTH)?);
        }
        if !verbatim.contains(&false) {
            return Ok(());
        }
        let mut loose = BTreeSet::new();
        for (index, first) in branches.iter().enumerate() {
            compare.work.spend(branches.len() / 8)?;
            let later = (index + 1..branches.len()).filter(|&later| !(verbatim[index] && verbatim[later]));
            if any(later, |later| compare.overlap(first.shape, branches[later].shape, COMPARISON_DEPTH))? {
                let reachable = compare.shapes.reachable(first.shape);
                compare.work.spend(16 * reachable.len())?;
                loose.extend(reachable);
            }
        }
        for id in loose {
            let shape = &mut self.shapes[id];
            for (keyword, value) in core::mem::take(&mut shape.constraints) {
                shape.notes.push(self.work.note(&shape.path, &keyword, &value)?);
            }
        }
        Ok(())
    }
}

/// Compares pairs of shapes. Where it cannot tell, it assumes that they clash or overlap.
struct Comparison<'s> {
    shapes: &'s Shapes,
    work: &'s mut Work,
}

impl Comparison<'_> {
    /// Whether the model writes the shape's values just as the server gets them, looking `depth` containers in.
    fn is_verbatim(&mut self, id: Id, depth: u8) -> Result<bool> {
        self.work.spend(4)?;
        let kind = &self.shapes[id].kind;
        let depth = match kind {
            Kind::Scalar(..) => return Ok(true),
            Kind::Union(branches) if branches.iter().all(|branch| branch.tag.is_none()) => depth,
            Kind::Array(_) if depth > 0 => depth - 1,
            Kind::Object(Record { fields, rest: None })
                if depth > 0 && !fields.iter().any(|f| self.shapes.omits_with_null(f)) =>
            {
                depth - 1
            }
            _ => return Ok(false),
        };
        Ok(!any(kind.children(), |child| Ok(!self.is_verbatim(child, depth)?))?)
    }

    /// Whether the model can write something that fits both shapes and decodes differently for each.
    fn clash(&mut self, a: Id, b: Id, depth: u8) -> Result<bool> {
        self.work.spend(4)?;
        let shapes = self.shapes;
        if a == b || depth == 0 {
            return Ok(a != b);
        }
        match (&shapes[a].kind, &shapes[b].kind) {
            (Kind::Union(branches), _) => {
                let bare = branches.iter().filter(|branch| branch.tag.is_none());
                self.work.enter()?;
                let clash = any(bare, |branch| self.clash(branch.shape, b, depth));
                self.work.leave();
                clash
            }
            (_, Kind::Union(_)) => self.clash(b, a, depth),
            (Kind::Text(_), Kind::Scalar(types, _)) | (Kind::Scalar(types, _), Kind::Text(_)) => {
                Ok(*types == Types::STRING)
            }
            (Kind::Array(a), Kind::Array(b)) | (Kind::Pairs(a), Kind::Pairs(b)) => {
                self.clash(*a, *b, depth - 1)
            }
            (Kind::Array(_), Kind::Pairs(_)) | (Kind::Pairs(_), Kind::Array(_)) => Ok(true),
            (Kind::Object(a), Kind::Object(b)) | (Kind::Tuple(a), Kind::Tuple(b)) => {
                self.records_clash(a, b, depth)
            }
            (Kind::Object(a), Kind::Tuple(b)) | (Kind::Tuple(a), Kind::Object(b)) => self.share_keys(a, b),
            _ => Ok(false),
        }
    }

    /// Whether one object can have the keys of both records.
    fn share_keys(&mut self, a: &Record, b: &Record) -> Result<bool> {
        self.work.spend(4 * (a.fields.len() + b.fields.len()))?;
        let allows = |record, other| {
            let keys: BTreeSet<&str> = self.shapes.keys(record).collect();
            self.shapes.required_keys(other).all(|key| keys.contains(key))
        };
        Ok(allows(a, b) && allows(b, a))
    }

    fn records_clash(&mut self, a: &Record, b: &Record, depth: u8) -> Result<bool> {
        if !self.share_keys(a, b)? {
            return Ok(false);
        }
        self.work.spend(a.fields.len().saturating_mul(b.fields.len()) / 8)?;
        let pairs = || a.fields.iter().filter_map(|field| Some((field, b.field(&field.name)?)));
        let discriminates = |(x, y): (_, _)| self.are_distinct_scalars(x, y);
        if any(
            pairs().filter(|(x, y)| x.required && y.required).map(|(x, y)| (x.shape, y.shape)),
            discriminates,
        )? {
            return Ok(false);
        }
        // What is a field in one is the rest in the other, or null is a value in one and an omission in the other.
        let has_other_fields =
            a.rest.or(b.rest).is_some() && pairs().count() < a.fields.len().max(b.fields.len());
        if has_other_fields
            || pairs().any(|(x, y)| self.shapes.omits_with_null(x) != self.shapes.omits_with_null(y))
        {
            return Ok(true);
        }
        let shapes = pairs().map(|(x, y)| (x.shape, y.shape)).chain(a.rest.zip(b.rest));
        any(shapes, |(x, y)| self.clash(x, y, depth - 1))
    }

    fn are_distinct_scalars(&mut self, a: Id, b: Id) -> Result<bool> {
        Ok(self.is_verbatim(a, 0)? && self.is_verbatim(b, 0)? && !self.overlap(a, b, 1)?)
    }

    /// Whether one value for the server can have the form of both shapes.
    fn overlap(&mut self, a: Id, b: Id, depth: u8) -> Result<bool> {
        self.work.spend(4)?;
        match (&self.shapes[a].kind, &self.shapes[b].kind) {
            _ if a == b || depth == 0 => Ok(true),
            (Kind::Union(branches), _) => {
                self.work.enter()?;
                let overlap = any(branches, |branch| self.overlap(branch.shape, b, depth));
                self.work.leave();
                overlap
            }
            (_, Kind::Union(_)) => self.overlap(b, a, depth),
            (Kind::Scalar(_, Some(a)), Kind::Scalar(_, Some(b))) => {
                self.work.spend(a.values.len().saturating_mul(b.values.len()))?;
                Ok(a.values.iter().any(|a| b.values.iter().any(|b| a.same(b))))
            }
            (Kind::Object(a), Kind::Object(b)) => {
                Ok(!self.excludes(a, b, depth)? && !self.excludes(b, a, depth)?)
            }
            (a, b) => Ok(a.types().intersects(b.types())),
        }
    }

    /// Whether `a` requires a field that `b` does not take in that form.
    fn excludes(&mut self, a: &Record, b: &Record, depth: u8) -> Result<bool> {
        any(a.fields.iter().filter(|field| field.required), |field| {
            self.work.spend(1 + b.fields.len() / 8)?;
            match b.field(&field.name) {
                Some(other) => Ok(!self.overlap(field.shape, other.shape, depth - 1)?),
                None => Ok(b.rest.is_none()),
            }
        })
    }
}

fn any<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    items.into_iter().try_fold(false, |found, item| Ok(found || test(item)?))
}
