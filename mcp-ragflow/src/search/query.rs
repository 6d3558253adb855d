//! The arguments of a retrieval, which are also the body of the request to RAGFlow.
//!
//! Doc comments here become the schema's descriptions, so they are written for models.

use std::ops::Not;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::MetadataFilter;
use super::{Count, Fraction, PageNumber, bounded};

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
pub struct Query {
    /// What to look for, as a question or a few words.
    pub question: String,
    /// The ids of the datasets to search. Leave it out to search them all.
    #[serde(default, deserialize_with = "bounded::list", skip_serializing_if = "Vec::is_empty")]
    pub dataset_ids: Vec<String>,
    /// Search only these documents of those datasets.
    #[serde(default, deserialize_with = "bounded::list", skip_serializing_if = "Vec::is_empty")]
    pub document_ids: Vec<String>,
    /// Which page of the ranking to return.
    #[serde(default)]
    pub page: PageNumber,
    /// Chunks on a page. Each can be long, so start small.
    #[serde(default)]
    pub page_size: Count<10, 100>,
    /// Leave out chunks that score below this.
    #[serde(default)]
    pub similarity_threshold: Fraction<20>,
    /// How much of the score comes from meaning. The rest comes from matching words.
    #[serde(default)]
    pub vector_similarity_weight: Fraction<30>,
    /// Have a language model add keywords to the question, which takes longer.
    #[serde(default)]
    pub keyword: bool,
    /// How many candidates to consider before ranking.
    #[serde(default)]
    pub top_k: Count<1024, 1024>,
    /// The id of a model to rank the candidates with.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rerank_id: String,
    /// Read dataset names and document metadata anew. Otherwise they may be five minutes old.
    #[serde(default, skip_serializing)]
    #[schemars(!skip_serializing)]
    pub force_refresh: bool,
    /// Search only documents whose meta_fields match. It has no effect together with document_ids.
    #[serde(default, skip_serializing_if = "MetadataFilter::is_empty")]
    pub metadata_condition: MetadataFilter,
    /// Also search with the question translated into these languages, such as "English" or "Chinese".
    #[serde(default, deserialize_with = "bounded::list", skip_serializing_if = "Vec::is_empty")]
    pub cross_languages: Vec<String>,
    /// Add a chunk from the datasets' knowledge graph, for questions that link several facts.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub use_kg: bool,
    /// Use the documents' tables of contents to find related chunks.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub toc_enhance: bool,
    /// Give each chunk a copy of its text in which the matching words are marked.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub highlight: bool,
}
