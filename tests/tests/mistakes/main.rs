//! Holds the compiler's messages for the mistakes that authors of servers make most.

#[test]
#[ignore = "each compiler has its own words, so .ci/run runs this with the one that they were written for"]
fn common_mistakes_get_messages_that_help() {
    trybuild::TestCases::new().compile_fail("tests/mistakes/cases/*.rs");
}
