use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;

/// Who is calling, as the authentication hook decided.
///
/// Sessions and signed request state belong to the id, so it must tell callers apart and stay the same when
/// a caller's token is renewed. `Debug` does not show it, so it may be a key.
#[derive(Clone)]
pub struct Principal {
    id: String,
    pub(crate) scopes: Vec<String>,
    data: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Principal {
    /// The caller with this id.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), scopes: Vec::new(), data: Vec::new() }
    }

    /// Attaches whatever else handlers should know, such as a token's claims. It keeps one value of each
    /// type: the last.
    #[must_use]
    pub fn with_data(mut self, data: impl Any + Send + Sync) -> Self {
        self.data.push(Arc::new(data));
        self
    }

    /// Sets the scopes that the caller holds. List the narrower ones that a broad one implies, too.
    #[must_use]
    pub fn with_scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { scopes: scopes.into_iter().map(Into::into).collect(), ..self }
    }

    /// Whether the caller holds this scope.
    pub fn has_scope(&self, scope: &str) -> bool {
        self.scopes.iter().any(|held| held == scope)
    }

    /// The id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The `T` that was attached.
    pub fn data<T: Any>(&self) -> Option<&T> {
        self.data.iter().rev().find_map(|data| data.downcast_ref())
    }
}

impl fmt::Debug for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Principal").finish_non_exhaustive()
    }
}
