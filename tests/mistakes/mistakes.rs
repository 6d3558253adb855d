//! Holds the compiler's messages for the mistakes that authors of servers make most.
//!
//! After a change, `TRYBUILD=overwrite` writes them anew. Read them as a newcomer would before you commit them.

#[test]
#[ignore = "each compiler has its own words, so .ci/run runs this with the one that they were written for"]
fn common_mistakes_get_messages_that_help() {
    trybuild::TestCases::new().compile_fail("cases/*.rs");
}
