//! The tool with which a model finds the tools that did not fit into its request.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::cmp::Reverse;

use mcp_proto::model::{CallToolResult, Tool};
use mcp_proto::{Error, ErrorKind, Json};

use super::entry::Entry;
use super::names::NameTable;
use super::selection::{Choice, Selection};
use crate::lists::distinct;
use crate::value::{Value, object};
use crate::words::{quoted_list, shortened};
use crate::{Function, Options};

const MAX_RESULTS: usize = 8;
/// How much is read: the words of a query, and the characters of a query or of a tool's name or description.
const MAX_TERMS: usize = 16;
const MAX_CHARACTERS: usize = 2000;
/// How much more a word counts in a tool's name than in its description.
const NAME_WEIGHT: u64 = 3;

pub(super) fn function(choice: &Choice, names: &NameTable, options: &Options) -> Result<Function, Error> {
    let mut description = String::from(
        "Finds and loads more tools. Only some tools are loaded, so search before you conclude that none fits. \
         What it finds can be called in your next turn.",
    );
    let servers =
        distinct(choice.hidden.iter().map(|entry| entry.server.as_str()).filter(|it| !it.is_empty()));
    if !servers.is_empty() {
        description += &format!(" There are more tools of {}.", quoted_list(servers));
    }
    let query = object! {"type": "string", "description": "Keywords for what the tool does, or its name"};
    let schema =
        object! {"type": "object", "properties": object! {"query": query}, "required": Vec::from(["query"])};
    let tool = Tool::new(names.first_free("", "search_tools", options))
        .with_description(description)
        .with_input_schema(schema.to_json());
    // It is plain so that it uses none of a request's budget.
    Function::new(&tool, &options.clone().with_strict(false))
}

pub(super) fn answer(
    choice: &Choice,
    arguments: &Json,
    selection: &mut Selection,
) -> Result<CallToolResult, Error> {
    let arguments = Value::read(arguments)?;
    let query = arguments.str("query").ok_or_else(|| {
        Error::new(ErrorKind::Invalid, "`query` must be a string. Correct it and search again.")
    })?;
    // Tools that are shown count too. Otherwise the best one could give its place to a worse one.
    let mut found = ranked(choice.shown.iter().chain(&choice.hidden).map(|entry| &**entry).collect(), query);
    let (matches, room) = (found.len(), choice.is_pinned.iter().filter(|is_pinned| !**is_pinned).count());
    found.truncate(room.min(MAX_RESULTS));
    if found.is_empty() {
        return Ok(CallToolResult::new(["No tool matches. Try other words."]));
    }
    selection.remember(&Vec::from_iter(found.iter().map(|entry| entry.name())));

    let mut text = String::from("You can call these tools now:");
    for entry in &found {
        text += &format!("\n- {}", entry.name());
        let summary = prose(&entry.tool).flat_map(str::lines).map(str::trim).find(|line| !line.is_empty());
        text.extend(summary.map(|summary| format!(": {}", shortened(summary))));
    }
    if matches > found.len() {
        text += &format!("\n{} more match less well. Use other words to find those.", matches - found.len());
    }
    Ok(CallToolResult::new([text]))
}

/// The tools that match, the best first. A word counts for more the fewer tools have it.
fn ranked<'a>(entries: Vec<&'a Entry>, query: &str) -> Vec<&'a Entry> {
    let words_of_query = words(query);
    let mut terms = distinct(words_of_query.iter().map(String::as_str));
    terms.truncate(MAX_TERMS);
    let weights: Vec<Vec<u64>> = entries.iter().map(|entry| weights(entry, &terms)).collect();
    let rarity = |term: usize| {
        let having = weights.iter().filter(|weights| weights[term] > 0).count();
        u64::from((2 * entries.len() / having.max(1)).max(2).ilog2())
    };
    let rarities: Vec<u64> = (0..terms.len()).map(rarity).collect();
    let named: Vec<&str> =
        query.split([' ', ',', '`', '\n']).filter(|it| !it.is_empty()).take(MAX_TERMS).collect();

    let mut scored = Vec::new();
    for (entry, weights) in entries.iter().zip(&weights) {
        let score: u64 = weights.iter().zip(&rarities).map(|(weight, rarity)| weight * rarity).sum();
        let is_named = (named.contains(&entry.name()), query.trim() == entry.tool.name());
        if score > 0 || is_named != (false, false) {
            scored.push((Reverse((is_named, score)), *entry));
        }
    }
    // Of two that match equally, the shorter name has less in it that was not asked for.
    scored.sort_by_key(|&(score, entry)| (score, entry.name().len(), entry.name()));
    scored.into_iter().map(|(_, entry)| entry).collect()
}

/// How well a tool matches each term.
fn weights(entry: &Entry, terms: &[&str]) -> Vec<u64> {
    let name = [words(&entry.server), words(entry.tool.name())].concat();
    let prose: Vec<String> = prose(&entry.tool).flat_map(words).collect();
    let has = |words: &[String], term| u64::from(words.iter().any(|word| matches(word, term)));
    terms.iter().map(|term| NAME_WEIGHT * has(&name, term) + has(&prose, term)).collect()
}

fn prose(tool: &Tool) -> impl Iterator<Item = &str> {
    tool.description().into_iter().chain(tool.title())
}

/// Whether two words are the same but for a short ending, such as `issue` and `issues`.
fn matches(a: &str, b: &str) -> bool {
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let is_ending = |rest: &str| rest.len() <= 3 && rest.chars().all(char::is_alphabetic);
    a == b || (short.len() >= 3 && long.strip_prefix(short).is_some_and(is_ending))
}

/// In lower case, and split inside `camelCase` too. Chinese and Japanese have no spaces, so each character is a word.
fn words(text: &str) -> Vec<String> {
    let stands_alone = |c: char| ('\u{3040}'..='\u{9fff}').contains(&c);
    let (mut words, mut last) = (Vec::<String>::new(), ' ');
    for c in text.chars().take(MAX_CHARACTERS) {
        let is_case_change = last.is_lowercase() && c.is_uppercase();
        let goes_on = last.is_alphanumeric() && !is_case_change && !stands_alone(last) && !stands_alone(c);
        match words.last_mut() {
            _ if !c.is_alphanumeric() => {}
            Some(word) if goes_on => word.extend(c.to_lowercase()),
            _ => words.push(c.to_lowercase().collect()),
        }
        last = c;
    }
    words
}
