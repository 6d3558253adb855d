//! What a server can ask of a client.

use alloc::string::String;
use alloc::vec::Vec;

use super::names::method;
use super::{Capabilities, ElicitRequest, SamplingRequest, record};
use crate::base::{FromJson, ObjectWriter, ToJson};
use crate::{Json, Object};

/// Input that a server needs from the client.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum InputRequest {
    /// Ask the user, and answer with an [`ElicitResult`](super::ElicitResult).
    Elicitation(ElicitRequest),
    /// Run the model, and answer with a [`SamplingResult`](super::SamplingResult).
    Sampling(SamplingRequest),
    /// Answer with a [`ListRootsResult`]. The parameters hold `_meta` at most.
    Roots(Object),
    /// A method of an extension, and its parameters.
    Custom(String, Object),
}

record! {
    /// A result that asks for another round of the same request (2026-07-28 basic/patterns/mrtr).
    ///
    /// A client deals with it by itself, so only code that reads raw messages meets one.
    pub struct InputRequired {
        /// The [`InputRequest`]s, each under a key of the server's choice.
        requests: [Option<Object>] = "inputRequests",
        /// What the client must send back unchanged.
        state: [Option<String>] = "requestState",
    }

    /// A folder or file that a server may work in.
    pub struct Root {
        /// A `file://` URI.
        uri: [String] = "uri",
        /// The name for people.
        name / with_name: [Option<String>] = "name",
    }

    /// The result of `roots/list`.
    pub struct ListRootsResult {
        /// The roots.
        roots / with_roots: [Vec<Root>] = "roots",
    }
}

impl Root {
    /// The root at this `file://` URI.
    pub fn new(uri: impl Into<String>) -> Self {
        Self { uri: uri.into(), ..Self::default() }
    }
}

impl InputRequest {
    pub(crate) fn new(name: &str, params: Object) -> Self {
        match name {
            method::ELICIT => Self::Elicitation(params.into()),
            method::SAMPLE => Self::Sampling(params.into()),
            method::LIST_ROOTS => Self::Roots(params),
            _ => Self::Custom(name.into(), params),
        }
    }

    /// The method on the wire.
    pub fn method(&self) -> &str {
        match self {
            Self::Elicitation(_) => method::ELICIT,
            Self::Sampling(_) => method::SAMPLE,
            Self::Roots(_) => method::LIST_ROOTS,
            Self::Custom(name, _) => name,
        }
    }

    /// Whether a client with these capabilities may be asked this.
    pub(crate) fn is_offered_by(&self, client: &Capabilities) -> bool {
        match self {
            Self::Elicitation(request) => client.elicitation().is_some_and(|modes| match request.mode() {
                // Before there were modes, empty settings meant forms.
                None | Some("form") => modes.has("form") || !modes.has("url"),
                Some(mode) => modes.has(mode),
            }),
            Self::Sampling(request) => {
                client.sampling().is_some_and(|sampling| !request.involves_tools() || sampling.has("tools"))
            }
            Self::Roots(_) => client.roots().is_some(),
            Self::Custom(..) => true,
        }
    }

    pub(crate) fn write_members(&self, object: &mut ObjectWriter<'_>) {
        object.member("method", self.method());
        match self {
            Self::Elicitation(params) => object.member("params", params),
            Self::Sampling(params) => object.member("params", params),
            Self::Roots(params) | Self::Custom(_, params) => {
                object.member("params", &(!params.is_empty()).then_some(params));
            }
        }
    }
}

impl FromJson for InputRequest {
    fn from_json(json: &Json) -> Option<Self> {
        let request = json.to_object()?;
        Some(Self::new(&request.get("method")?.to_str()?, request.read("params").unwrap_or_default()))
    }
}

impl ToJson for InputRequest {
    fn write(&self, out: &mut Vec<u8>) {
        ObjectWriter::write(out, |object| self.write_members(object));
    }
}

record!(@serde InputRequest);
