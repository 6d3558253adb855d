//! Properties of the conversion, judged by an independent validator.

use std::cell::Cell;

use mcp_llm::{ChangeKind, Function, Options};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::Value;

use crate::generate::{self, Values};
use crate::support::*;

pub fn seeded(seed: u8) -> TestRunner {
    TestRunner::new_with_rng(Config::default(), TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
}

/// Sends valid arguments through a strict function and back, until it has `wanted` or gives up. Says how many.
pub fn check_valid_arguments(schema: &Value, function: &Function, wanted: usize, seed: u8) -> usize {
    let (original, closed) = (validator(schema), validator(&generate::closed(schema)));
    let strict = validator(&parameters(function));
    let mut values = Values { root: schema, runner: &mut seeded(seed) };
    let valid = (0..wanted * 10)
        .map(|_| values.next())
        .filter(|value| original.is_valid(value) && closed.is_valid(value));
    valid.take(wanted).inspect(|arguments| drop(round_trip(function, &strict, arguments))).count()
}

/// Runs `check` on the generated schemas that can be strict, and says how many it checked for each on average.
fn for_strict_functions(check: impl Fn(&Value, &Function, u8) -> usize) -> f64 {
    let (schemas, checked) = (Cell::new(0), Cell::new(0));
    let mut runner = TestRunner::new(Config { failure_persistence: None, ..Config::default() });
    let outcome = runner.run(&(generate::schema(), any::<u8>()), |(schema, seed)| {
        let function = convert(&schema, &Options::new().with_strict(true));
        schemas.set(schemas.get() + 1);
        if function.is_strict() {
            assert_strict_subset(&parameters(&function));
            checked.set(checked.get() + check(&schema, &function, seed));
        } else {
            // `false` can land on a required property.
            assert!(function.changes()[0].detail().contains("can satisfy"), "{:?}", function.changes());
        }
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    checked.get() as f64 / f64::from(schemas.get())
}

#[test]
fn valid_arguments_encode_to_what_the_strict_schema_accepts_and_decode_to_themselves() {
    let average =
        for_strict_functions(|schema, function, seed| check_valid_arguments(schema, function, 12, seed));
    assert!(average > 6.0, "only {average} valid arguments a schema");
}

#[test]
fn what_the_strict_schema_accepts_decodes_to_valid_arguments_unless_the_report_says_otherwise() {
    let average = for_strict_functions(|schema, function, seed| {
        let loosens = |change: &mcp_llm::Change| match change.kind() {
            ChangeKind::Described => !change.detail().starts_with("`default`"),
            kind => kind == ChangeKind::Loosened,
        };
        if function.changes().iter().any(loosens) {
            return 0;
        }
        let parameters = parameters(function);
        let (original, strict) = (validator(schema), validator(&parameters));
        let mut values = Values { root: &parameters, runner: &mut seeded(seed) };
        let written = (0..30).map(|_| values.next()).filter(|written| strict.is_valid(written));
        let decoded = written.filter_map(|written| match function.decode(&written.to_string()) {
            Ok(decoded) => Some(value(&decoded)),
            Err(error) => {
                // What no schema can rule out.
                let causes = ["JSON", "repeats the key", "its own field", "a later item"];
                assert!(causes.iter().any(|cause| error.to_string().contains(cause)), "{error}: {written}");
                None
            }
        });
        decoded.inspect(|decoded| assert!(original.is_valid(decoded), "{decoded} in {schema}")).count()
    });
    assert!(average > 0.5, "only {average} arguments a schema");
}

proptest! {
    #![proptest_config(Config { failure_persistence: None, ..Config::default() })]

    #[test]
    fn plain_mode_accepts_all_valid_arguments(schema in generate::schema(), seed: u8) {
        let function = plain(&schema);
        let (original, closed) = (validator(&schema), validator(&generate::closed(&schema)));
        let converted = validator(&parameters(&function));
        let mut values = Values { root: &schema, runner: &mut seeded(seed) };
        for arguments in (0..12).map(|_| values.next()).filter(|v| original.is_valid(v) && closed.is_valid(v)) {
            prop_assert!(converted.is_valid(&arguments), "{arguments} in {}", function.parameters());
            prop_assert_eq!(value(&function.decode(&arguments.to_string()).unwrap()), arguments);
        }
    }

    #[test]
    fn a_malformed_schema_still_gives_a_function(schema in generate::malformed_schema()) {
        let function = convert(&schema, &Options::new().with_strict(true));
        if function.is_strict() {
            assert_strict_subset(&parameters(&function));
        }
        for options in [Options::new(), Options::gemini()] {
            let parameters = parameters(&convert(&schema, &options));
            prop_assert!(parameters["type"] == "object" && parameters["properties"].is_object());
        }
    }
}
