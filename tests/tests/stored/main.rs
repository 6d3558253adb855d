//! The files beside this one were written by the first release, a25f7b2, but for `credentials-dpop.json`, which has the
//! form of a bound grant. They have to keep opening whole.

mod credentials;
mod tasks;
