/// A product whose files mean something else than the same text does elsewhere. Other files need no dialect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// Cline and Roo Code: `timeout` is in seconds.
    Cline,
    /// Gemini CLI: `timeout` is in milliseconds, and `$NAME` is a variable too.
    Gemini,
    /// RAGFlow's export. No entry may start a program, and variables come from the entry alone, never from the
    /// resolver. Choose it for any file that someone else uploads.
    Ragflow,
}
