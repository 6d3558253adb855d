//! Decodes arguments, with errors that a model can act on.

#[cfg(feature = "router-alloc")]
use alloc::format;
use alloc::string::String;

use serde::de::DeserializeOwned;

use crate::Json;
use crate::base::excerpt;

/// Decodes an object, or says in a model's terms what is wrong with it.
pub(crate) fn decode_arguments<T: DeserializeOwned>(json: &Json) -> Result<T, String> {
    // serde reads `()` from `null` alone.
    if size_of::<T>() == 0
        && let Ok(nothing) = serde_json::from_slice(b"null")
    {
        return Ok(nothing);
    }
    serde_json::from_slice(json.as_bytes()).map_err(|cause| {
        let why = describe(&cause);
        // It may quote a whole string, and so may the error of the second reading.
        drop(cause);
        // Keeping track of the path allocates, so only a second reading does it.
        #[cfg(feature = "router-alloc")]
        if let Err(located) = serde_path_to_error::deserialize::<_, T>(
            &mut serde_json::Deserializer::from_slice(json.as_bytes()),
        ) {
            return describe_at(located);
        }
        why
    })
}

/// The position is left out: it is in text that the model never sees.
fn describe(cause: &serde_json::Error) -> String {
    let why = crate::base::start_of(cause);
    excerpt(why.rsplit_once(" at line ").map_or(&*why, |(why, _)| why).as_bytes())
}

/// Names the member that is wrong, and says why.
#[cfg(feature = "router-alloc")]
pub(crate) fn describe_at(error: serde_path_to_error::Error<serde_json::Error>) -> String {
    let why = describe(error.inner());
    match error.path().iter().next() {
        Some(_) => format!("{}: {why}", excerpt(format!("{}", error.path()).as_bytes())),
        None => why,
    }
}
