//! Masking for the application's own log.

use super::Client;

impl Client {
    /// Replaces the credentials that this client knows with `***`, as in its errors.
    ///
    /// Results and notifications arrive as the server wrote them, so pass them through this before you log them.
    pub fn mask(&self, text: &str) -> String {
        self.0.0.read(|state| state.machine.mask(text.as_bytes()))
    }
}
