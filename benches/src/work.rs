//! What is asked, and what the answers hold. It is the same for every side.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const IMAGE_SIZE: usize = 4 << 20;
pub const TOOL_COUNT: usize = 500;
const HIT_COUNT: usize = 16;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Ask {
    /// `echo` sends a word back.
    Word,
    /// The floor's `echo` gives this many bytes of prose.
    Prose(usize),
    /// `image` gives a picture in Base64.
    Image,
    /// `search` takes 1 KiB of nested arguments, and gives 8 KiB of structured content, and the same as text.
    Search,
    /// `tools/list` gives many tools.
    List,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Work {
    pub ask: Ask,
    pub calls: usize,
    pub in_flight: usize,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Echo {
    pub text: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Query {
    pub number: usize,
    question: String,
    filters: Vec<Filter>,
    page: Page,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Filter {
    field: String,
    any_of: Vec<String>,
    is_required: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Page {
    start: u32,
    size: u32,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Hits {
    number: usize,
    hits: Vec<Hit>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Hit {
    id: String,
    score: f64,
    tags: Vec<String>,
    passage: String,
}

impl Echo {
    pub fn word(number: usize) -> Self {
        Self { text: format!("word-{number}") }
    }
}

impl Query {
    pub fn new(number: usize) -> Self {
        let filter = |index| Filter {
            field: format!("metadata.field_{index}"),
            any_of: (0..4).map(|value| format!("value-{index}-{value}")).collect(),
            is_required: index % 2 == 0,
        };
        let filters = (0..7).map(filter).collect();
        Self { number, question: prose(160), filters, page: Page { start: 0, size: 16 } }
    }

    pub fn answer(self) -> Hits {
        static HITS: LazyLock<Vec<Hit>> = LazyLock::new(|| {
            let hit = |index| Hit {
                id: format!("document-{index:08}"),
                score: 1.0 / (index + 3) as f64,
                tags: ["manual", "public", "english"].map(String::from).into(),
                passage: prose(390),
            };
            (0..HIT_COUNT).map(hit).collect()
        });
        Hits { number: self.number, hits: HITS.clone() }
    }
}

/// Prose with a line break and a pair of quotes in every 81 bytes, all of which JSON escapes.
pub fn prose(size: usize) -> String {
    let line = "The \"quick\" brown fox jumps over the lazy dog, and then it does so once again...\n";
    let mut text = line.repeat(size / line.len() + 1);
    text.truncate(size);
    text
}

pub fn image() -> String {
    static IMAGE: LazyLock<String> = LazyLock::new(|| "iVBORw0KGgo+/AAA".repeat(IMAGE_SIZE / 16));
    IMAGE.clone()
}

/// Each tool's name, description and input schema.
pub fn tools() -> impl Iterator<Item = (String, String, Value)> {
    let schema = json!({
        "type": "object",
        "properties": {
            "project": { "type": "string", "description": "The name of the project, or its id" },
            "state": { "type": "string", "enum": ["open", "closed", "all"], "description": "Which to include" },
            "labels": { "type": "array", "items": { "type": "string" }, "description": "All of these must be set" },
            "limit": { "type": "integer", "minimum": 1, "maximum": 100, "description": "The most to give" },
        },
        "required": ["project"],
    });
    (0..TOOL_COUNT).map(move |index| (format!("tool_{index:03}"), prose(160), schema.clone()))
}

/// Checks the answer to the call that has this number.
pub fn check_text(ask: Ask, number: usize, text: &str) {
    match ask {
        Ask::Prose(size) => assert!(text.len() == size && text.starts_with("The \"quick\"")),
        _ => assert_eq!(text.strip_prefix("word-").and_then(|digits| digits.parse().ok()), Some(number)),
    }
}

pub fn check_image(data: &str) {
    assert!(data.len() == IMAGE_SIZE && data.ends_with("AAA"));
}

pub fn check_hits(number: usize, hits: &Hits) {
    assert_eq!((hits.number, hits.hits.len()), (number, HIT_COUNT));
}

pub fn check_tools<'a>(names: impl Iterator<Item = &'a str>) {
    assert_eq!(names.filter(|name| name.starts_with("tool_")).count(), TOOL_COUNT);
}
