//! The model APIs that this crate speaks.

/// Which API a value is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Api {
    /// OpenAI's Chat Completions, which most compatible endpoints speak too.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages, for Claude.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
}
