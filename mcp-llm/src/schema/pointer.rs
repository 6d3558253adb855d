//! Finding what a `$ref` names, always inside the schema itself.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use percent_encoding::percent_decode_str;

use super::keyword::{Holds, holds};
use super::{Result, Work};
use crate::value::Value;

/// A subschema and the JSON pointer to it, which starts with `#`.
#[derive(Clone)]
pub(crate) struct Located<'a> {
    pub(crate) schema: &'a Value,
    pub(crate) path: String,
}

impl<'a> Located<'a> {
    pub(crate) fn root(schema: &'a Value) -> Self {
        Self { schema, path: "#".into() }
    }

    /// The member or item named by one unescaped step of a pointer.
    pub(crate) fn child(&self, step: &str) -> Option<Self> {
        let (schema, path) = match self.schema {
            Value::Array(items) => {
                let index: usize = step.parse().ok()?;
                (items.get(index)?, format!("{}/{index}", self.path))
            }
            other => (other.get(step)?, join(&self.path, step)),
        };
        Some(Self { schema, path })
    }

    /// The items of the list, or the values of the map, under `keyword`.
    pub(crate) fn children(&self, keyword: &str) -> impl DoubleEndedIterator<Item = Self> + use<'a> {
        let parent = join(&self.path, keyword);
        let items =
            self.schema.list(keyword).iter().enumerate().map(|(index, item)| (index.to_string(), item));
        let members = self.schema.entries(keyword).iter().map(|(name, value)| (name.clone(), value));
        items.chain(members).map(move |(step, schema)| Self { schema, path: join(&parent, &step) })
    }

    /// Follows a pointer such as `/$defs/User`.
    fn follow(&self, pointer: &str) -> Option<Self> {
        let mut steps = pointer.split('/');
        steps.next().filter(|start| start.is_empty())?;
        steps.try_fold(self.clone(), |at, step| at.child(&unescape(step)))
    }

    /// Tells one subschema from another without comparing them.
    pub(crate) fn identity(&self) -> usize {
        core::ptr::from_ref(self.schema).addr()
    }
}

pub(crate) fn join(path: &str, step: &str) -> String {
    format!("{path}/{}", step.replace('~', "~0").replace('/', "~1"))
}

pub(crate) fn unescape(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}

pub(crate) fn last_step(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(crate) fn decode(reference: &str) -> String {
    percent_decode_str(reference).decode_utf8_lossy().into_owned()
}

/// What the `$ref` of `schema` names in a repaired `root`, where every reference is a pointer.
pub(crate) fn target<'a>(root: &'a Value, schema: &Value) -> Option<Located<'a>> {
    Located::root(root).follow(decode(schema.str("$ref")?).strip_prefix('#')?)
}

/// Whether `path` runs through well-formed subschemas only, so that a repair leaves it where it is.
pub(crate) fn is_subschema(root: &Value, path: &str) -> bool {
    let mut steps = path.split('/').skip(1).map(unescape);
    let mut at = Located::root(root);
    while let Some(keyword) = steps.next() {
        let Some(value) = at.child(&keyword).filter(|_| at.schema.is_object()) else { return false };
        let next = match (holds(&keyword), value.schema) {
            (Holds::Schema, Value::Object(_)) => Some(value),
            (Holds::SchemaList, Value::Array(_)) | (Holds::SchemaMap, Value::Object(_)) => {
                steps.next().and_then(|step| value.child(&step))
            }
            _ => None,
        };
        let Some(next) = next else { return false };
        at = next;
    }
    true
}

/// Resolves references as servers write them: pointers, anchors and the `$id`s of embedded schemas.
pub(crate) struct Resolver<'a> {
    root: Located<'a>,
    /// Subschemas by `#anchor` or `$id`, collected when first needed.
    labels: Option<BTreeMap<String, Located<'a>>>,
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(root: &'a Value) -> Self {
        Self { root: Located::root(root), labels: None }
    }

    /// What `reference`, written in the subschema at `path`, names.
    pub(crate) fn resolve(
        &mut self,
        reference: &str,
        path: &str,
        work: &mut Work,
    ) -> Result<Option<Located<'a>>> {
        let (document, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let fragment = decode(fragment);
        if !fragment.is_empty() && !fragment.starts_with('/') {
            let known = document.is_empty() || self.document(document, work)?.is_some();
            return Ok(self.labels(work)?.get(&format!("#{fragment}")).filter(|_| known).cloned());
        }
        if !document.is_empty() {
            return Ok(self.document(document, work)?.and_then(|document| document.follow(&fragment)));
        }
        let mut scopes = Vec::from([self.root.clone()]);
        for step in path.split('/').skip(1) {
            work.spend((path.len() + fragment.len()) / 8)?;
            scopes.extend(scopes.last().and_then(|parent| parent.child(&unescape(step))));
        }
        // A pointer starts at the nearest `$id`, or else at the root. Generators that paste one schema into
        // another leave its pointers as they were, so every enclosing schema is tried after those.
        let is_document =
            |scope: &&Located<'_>| scope.schema.str("$id").is_some_and(|id| !id.starts_with('#'));
        let documents = scopes.iter().rev().filter(is_document);
        let found =
            documents.chain([&self.root]).chain(scopes.iter().rev()).find_map(|at| at.follow(&fragment));
        Ok(found.or_else(|| match fragment.strip_prefix("/definitions/") {
            Some(rest) => self.root.follow(&format!("/$defs/{rest}")),
            None => self.root.follow(&format!("/definitions/{}", fragment.strip_prefix("/$defs/")?)),
        }))
    }

    fn document(&mut self, uri: &str, work: &mut Work) -> Result<Option<Located<'a>>> {
        let labels = self.labels(work)?;
        Ok(labels.get(uri).or_else(|| labels.get(last_step(uri))).cloned())
    }

    fn labels(&mut self, work: &mut Work) -> Result<&BTreeMap<String, Located<'a>>> {
        let mut pending = Vec::from_iter(self.labels.is_none().then(|| self.root.clone()));
        let labels = self.labels.get_or_insert_default();
        while let Some(at) = pending.pop() {
            let anchors = ["$anchor", "$dynamicAnchor"].into_iter().filter_map(|key| at.schema.str(key));
            let ids = ["$id", "id"].into_iter().filter_map(|key| at.schema.str(key));
            // A relative reference gives only the end of an `$id`.
            let ids = ids.map(|id| id.trim_end_matches('#')).flat_map(|id| [id, last_step(id)]);
            for label in anchors.map(|anchor| format!("#{anchor}")).chain(ids.map(String::from)) {
                labels.entry(label).or_insert_with(|| at.clone());
            }
            for (keyword, _) in at.schema.members() {
                let single = at.child(keyword).filter(|_| holds(keyword) == Holds::Schema);
                let several = matches!(holds(keyword), Holds::SchemaList | Holds::SchemaMap);
                for child in at.children(keyword).filter(|_| several).chain(single) {
                    work.spend(child.path.len())?;
                    pending.push(child);
                }
            }
        }
        Ok(labels)
    }
}
