//! Several schemas for one value, and what they say together.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;

use crate::schema::keyword::validates;
use crate::schema::pointer::Located;
use crate::schema::types::Types;
use crate::value::Value;

/// Schemas that must all hold for one value.
#[derive(Clone, Default)]
pub(super) struct Conjunction<'a> {
    pub(super) parts: Vec<Located<'a>>,
    /// The `anyOf` and `oneOf` lists of which a branch is already among the parts.
    pub(super) decided: Vec<usize>,
    /// How many of the first parts have their annotations on an enclosing union.
    pub(super) annotated: usize,
    pub(super) path: String,
}

impl<'a> Conjunction<'a> {
    pub(super) fn has(&self, keyword: &str) -> bool {
        self.parts.iter().any(|part| part.schema.has(keyword))
    }

    pub(super) fn each(&self, keyword: &str) -> impl Iterator<Item = Located<'a>> {
        self.parts.iter().filter_map(move |part| part.child(keyword))
    }

    pub(super) fn keywords(&self) -> impl Iterator<Item = (&Located<'a>, &'a str, &'a Value)> {
        self.parts.iter().flat_map(|part| {
            part.schema.members().iter().map(move |(key, value)| (part, key.as_str(), value))
        })
    }

    /// The `anyOf` and `oneOf` lists that are still open, with the part that each is in.
    pub(super) fn choices(&self) -> impl Iterator<Item = (&Located<'a>, &'static str)> {
        let lists = self.parts.iter().flat_map(|part| [(part, "anyOf"), (part, "oneOf")]);
        lists.filter(|(part, keyword)| {
            part.child(keyword).is_some_and(|list| !self.decided.contains(&list.identity()))
        })
    }

    fn declares_properties(&self) -> bool {
        self.parts.iter().any(|part| !part.schema.entries("properties").is_empty())
    }

    /// Whether a choice only says which of the object's keys go together, and so gives it no other form.
    fn is_condition(&self, part: &Located<'_>, keyword: &str) -> bool {
        fn only_about_keys(schema: &Value) -> bool {
            schema.members().iter().all(|(keyword, value)| match keyword.as_str() {
                "required" | "not" | "minProperties" | "maxProperties" | "dependentRequired" => true,
                "type" => value.as_str() == Some("object"),
                "anyOf" | "oneOf" | "allOf" => schema.list(keyword).iter().all(only_about_keys),
                other => !validates(other),
            })
        }
        self.declares_properties() && part.schema.list(keyword).iter().all(only_about_keys)
    }

    /// Whether an `anyOf` offers groups of keys that may also be given together, unlike a union of object types.
    fn offers_groups(&self, part: &Located<'_>, is_root: bool) -> bool {
        let is_one_object = is_root || self.declares_properties();
        let is_group = |branch: &Value| {
            branch.members().iter().all(|(keyword, value)| match keyword.as_str() {
                "properties" | "required" => true,
                "type" => is_one_object && value.as_str() == Some("object"),
                other => !validates(other),
            }) && (branch.has("properties") || branch.has("required"))
        };
        let branches = part.schema.list("anyOf");
        let schemas = self.parts.iter().map(|part| part.schema).chain(branches);
        let mut names = schemas.flat_map(|schema| schema.entries("properties")).map(|(name, _)| name);
        let mut seen = BTreeSet::new();
        branches.len() > 1 && branches.iter().all(is_group) && names.all(|name| seen.insert(name))
    }

    /// The first choice that gives a value one of several forms.
    pub(super) fn next_choice(&self, is_root: bool) -> Option<(&Located<'a>, &'static str)> {
        self.choices().find(|&(part, keyword)| {
            !(self.is_condition(part, keyword) || (keyword == "anyOf" && self.offers_groups(part, is_root)))
        })
    }

    /// Whether it has properties, counting those of choices that stay open.
    pub(super) fn has_fields(&self) -> bool {
        let mut branches = self.choices().flat_map(|(part, keyword)| part.schema.list(keyword));
        self.declares_properties() || branches.any(|branch| !branch.entries("properties").is_empty())
    }

    /// `false`, or `{"not": {}}` as zod writes it.
    pub(super) fn is_unsatisfiable(&self) -> bool {
        let never =
            |schema: &Value| *schema == Value::Bool(false) || schema.get("not").is_some_and(admits_anything);
        self.parts.iter().any(|part| never(part.schema))
    }

    /// The types that every part allows, if any part says.
    pub(super) fn declared_types(&self) -> Option<Types> {
        self.parts.iter().filter_map(|part| Types::of_schema(part.schema)).reduce(|a, b| a & b)
    }

    /// The types that the keywords of a schema without `type` are about.
    pub(super) fn implied_types(&self) -> Types {
        let implied =
            |keywords: &[&str], types| keywords.iter().any(|keyword| self.has(keyword)).then_some(types);
        let object = implied(&["properties", "patternProperties"], Types::OBJECT);
        let array = implied(&["items", "prefixItems"], Types::ARRAY);
        object.into_iter().chain(array).reduce(|a, b| a | b).unwrap_or(Types::ANY)
    }
}

pub(super) fn admits_anything(schema: &Value) -> bool {
    *schema != Value::Bool(false) && !schema.members().iter().any(|(keyword, _)| validates(keyword))
}
