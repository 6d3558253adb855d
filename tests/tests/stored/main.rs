//! The files beside this one were written by the first release, a25f7b2. They have to keep opening whole.

mod credentials;
mod tasks;
