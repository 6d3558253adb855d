//! The forms that a value can take in strict mode.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

use crate::schema::types::Types;
use crate::value::{Members, Value};

/// The two fields of an entry in a list of pairs.
pub(super) const KEY: &str = "key";
pub(super) const VALUE: &str = "value";
/// The one field of the root when the arguments themselves are not a plain object.
pub(super) const ARGUMENTS: &str = "arguments";

pub(super) type Id = usize;

/// The shape of the arguments as a whole, which is the first to be built.
pub(super) const ROOT: Id = 0;

/// The shapes of one tool. They refer to each other by [`Id`], in cycles if the schema is recursive.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shapes {
    pub(super) all: Vec<Shape>,
    /// Whether the model leaves an optional field out. Otherwise it writes every field, and null for one that it omits.
    pub(super) has_optional: bool,
    /// `{null_key: null}` stands for null where null itself stands for an omitted field.
    pub(super) null_key: String,
    /// The field for an object's undeclared keys.
    pub(super) more_keys: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Shape {
    pub(super) kind: Kind,
    /// Where in the tool's schema it comes from.
    pub(super) path: String,
    /// `title` and `description`.
    pub(super) prose: Members,
    /// What is added to the description.
    pub(super) notes: Vec<String>,
    /// The constraints that strict mode has, such as `minimum`. The API enforces them; we never evaluate them.
    pub(super) constraints: Members,
    /// Whether the model can write a bare `null` for it.
    pub(super) nullable: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) enum Kind {
    /// No value is valid.
    #[default]
    Never,
    /// One type other than array and object, written as it is.
    Scalar(Types, Option<Literals>),
    /// Any value of these types, written as JSON text in a string.
    Text(Types),
    Array(Id),
    /// An object with any keys, written as a list of pairs.
    Pairs(Id),
    Object(Record),
    /// An array with a schema for each position, written as an object.
    Tuple(Record),
    Union(Vec<Branch>),
}

#[derive(Clone, Debug)]
pub(super) struct Literals {
    pub(super) values: Vec<Value>,
    /// `enum` or `const`; none once the values have moved into the description.
    pub(super) keyword: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(super) struct Record {
    pub(super) fields: Vec<Field>,
    /// What holds everything after the fields: pairs for an object, an array for a tuple.
    pub(super) rest: Option<Id>,
}

#[derive(Clone, Debug)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) shape: Id,
    pub(super) required: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Branch {
    pub(super) shape: Id,
    /// The branch is written as `{tag: value}` where it could be taken for another.
    pub(super) tag: Option<String>,
}

impl Record {
    pub(super) fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }
}

impl Kind {
    pub(super) fn union(shapes: impl IntoIterator<Item = Id>) -> Self {
        Self::Union(shapes.into_iter().map(|shape| Branch { shape, tag: None }).collect())
    }

    pub(super) fn children(&self) -> Vec<Id> {
        match self {
            Self::Never | Self::Scalar(..) | Self::Text(_) => Vec::new(),
            Self::Array(item) | Self::Pairs(item) => Vec::from([*item]),
            Self::Object(record) | Self::Tuple(record) => {
                record.fields.iter().map(|field| field.shape).chain(record.rest).collect()
            }
            Self::Union(branches) => branches.iter().map(|branch| branch.shape).collect(),
        }
    }

    /// The types that the server may get.
    pub(super) fn types(&self) -> Types {
        match self {
            Self::Never => Types::NONE,
            Self::Scalar(types, _) | Self::Text(types) => *types,
            Self::Array(_) | Self::Tuple(_) => Types::ARRAY,
            Self::Pairs(_) | Self::Object(_) => Types::OBJECT,
            Self::Union(_) => Types::ANY,
        }
    }
}

impl Shapes {
    pub(super) fn add(&mut self, path: &str, kind: Kind) -> Id {
        self.all.push(Shape { kind, path: path.into(), ..Shape::default() });
        self.all.len() - 1
    }

    pub(super) fn is_never(&self, id: Id) -> bool {
        matches!(self[id].kind, Kind::Never)
    }

    /// Whether the arguments go inside the field [`ARGUMENTS`], as the root has to be an object.
    pub(super) fn is_wrapped(&self) -> bool {
        !matches!(self[ROOT].kind, Kind::Object(_))
    }

    /// The name and the shape of the field for what follows a record's own fields.
    pub(super) fn rest(&self, record: &Record) -> Option<(&str, Id)> {
        let rest = record.rest?;
        Some((if matches!(self[rest].kind, Kind::Pairs(_)) { &self.more_keys } else { "more_items" }, rest))
    }

    /// The keys that the model writes for a record.
    pub(super) fn keys<'a>(&'a self, record: &'a Record) -> impl Iterator<Item = &'a str> {
        record.fields.iter().map(|field| field.name.as_str()).chain(self.rest(record).map(|(key, _)| key))
    }

    /// Those of the keys that the model always writes.
    pub(super) fn required_keys<'a>(&'a self, record: &'a Record) -> impl Iterator<Item = &'a str> {
        let fields = record.fields.iter().filter(|field| self.is_always_written(field));
        fields.map(|field| field.name.as_str()).chain(self.rest(record).map(|(key, _)| key))
    }

    fn is_always_written(&self, field: &Field) -> bool {
        field.required || !self.has_optional
    }

    /// Whether null stands for leaving the field out.
    pub(super) fn omits_with_null(&self, field: &Field) -> bool {
        !field.required && !self.has_optional
    }

    pub(crate) fn has_parameters(&self) -> bool {
        !self[ROOT].kind.children().is_empty()
    }

    pub(super) fn reachable(&self, from: Id) -> BTreeSet<Id> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from([from]));
        while let Some(id) = pending.pop() {
            if found.insert(id) {
                pending.extend(self[id].kind.children());
            }
        }
        found
    }
}

impl Index<Id> for Shapes {
    type Output = Shape;

    fn index(&self, id: Id) -> &Shape {
        &self.all[id]
    }
}

impl IndexMut<Id> for Shapes {
    fn index_mut(&mut self, id: Id) -> &mut Shape {
        &mut self.all[id]
    }
}
