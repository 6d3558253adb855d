//! Properties of the conversion, judged by an independent validator.

use std::cell::Cell;

use mcp_llm::{Api, ChangeKind, Function, Options};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::Value;

use crate::generate::{self, Values};
use crate::support::*;

/// Each case builds several validators, so a plain `cargo test` draws only the first quarter.
fn config() -> Config {
    let config = Config { failure_persistence: None, ..Config::default() };
    if std::env::var_os("MCP_ALL_CASES").is_some() { config } else { Config { cases: 64, ..config } }
}

pub fn seeded(seed: u8) -> TestRunner {
    TestRunner::new_with_rng(Config::default(), TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
}

/// Sends valid arguments through a function and back, until it has `wanted` or gives up. Says how many.
pub fn check_valid_arguments(schema: &Value, function: &Function, wanted: usize, seed: u8) -> usize {
    let (original, closed) = (validator(schema), validator(&generate::closed(schema)));
    let strict = validator(&parameters(function));
    let mut values = Values { root: schema, runner: &mut seeded(seed) };
    let valid = (0..wanted * 10)
        .map(|_| values.next())
        .filter(|value| original.is_valid(value) && closed.is_valid(value));
    valid.take(wanted).inspect(|arguments| drop(round_trip(function, &strict, arguments))).count()
}

fn schemas(api: Api) -> BoxedStrategy<Value> {
    match api {
        Api::Chat => generate::schema().boxed(),
        _ => prop_oneof![generate::schema(), generate::schema().prop_map(generate::with_odd_keys)].boxed(),
    }
}

/// Runs `check` on the functions of generated schemas, and says how many it checked for each on average.
fn for_functions(options: Options, check: impl Fn(&Value, &Function, u8) -> usize) -> f64 {
    let (count, checked) = (Cell::new(0), Cell::new(0));
    let mut runner = TestRunner::new(config());
    let outcome = runner.run(&(schemas(options.api()), any::<u8>()), |(schema, seed)| {
        count.set(count.get() + 1);
        checked.set(checked.get() + check(&schema, &convert(&schema, &options), seed));
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    checked.get() as f64 / f64::from(count.get())
}

/// The same for those that can be strict.
fn for_strict_functions(api: Api, check: impl Fn(&Value, &Function, u8) -> usize) -> f64 {
    // `false` can land on a required property.
    let causes = if api == Api::Chat {
        &["can satisfy"][..]
    } else {
        &["can satisfy", "recurs", "a whole request", "levels"]
    };
    for_functions(Options::new().with_api(api).with_strict(true), |schema, function, seed| {
        if !function.is_strict() {
            let reason = function.changes()[0].detail();
            assert!(causes.iter().any(|cause| reason.contains(cause)), "{reason}");
            return 0;
        }
        if api == Api::Chat {
            assert_strict_subset(&parameters(function));
        }
        check(schema, function, seed)
    })
}

#[test]
fn valid_arguments_encode_to_what_the_strict_schema_accepts_and_decode_to_themselves() {
    for (api, least) in [(Api::Chat, 6.0), (Api::Anthropic, 3.0)] {
        let average = for_strict_functions(api, |schema, function, seed| {
            check_valid_arguments(schema, function, 12, seed)
        });
        assert!(average > least, "{api:?}: only {average} valid arguments a schema");
    }
}

#[test]
fn valid_arguments_survive_the_plain_modes_of_claude_and_gemini() {
    for api in [Api::Anthropic, Api::Gemini] {
        let average = for_functions(Options::new().with_api(api), |schema, function, seed| {
            check_valid_arguments(schema, function, 6, seed)
        });
        assert!(average > 3.0, "{api:?}: only {average} valid arguments a schema");
    }
}

#[test]
fn a_schema_that_changes_has_a_report() {
    for api in [Api::Chat, Api::Anthropic, Api::Gemini] {
        let (mut runner, schemas) = (seeded(0), prop_oneof![schemas(api), generate::malformed_schema()]);
        for schema in (0..200).map(|_| generate::sample(&schemas, &mut runner)) {
            let function = convert(&schema, &Options::new().with_api(api));
            assert_eq!(function.changes().is_empty(), parameters(&function) == schema, "{api:?}: {schema}");
        }
    }
}

#[test]
fn what_the_strict_schema_accepts_decodes_to_valid_arguments_unless_the_report_says_otherwise() {
    let check = |schema: &Value, function: &Function, seed| {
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
    };
    for api in [Api::Chat, Api::Anthropic] {
        let average = for_strict_functions(api, check);
        assert!(average > 0.5, "{api:?}: only {average} arguments a schema");
    }
}

proptest! {
    #![proptest_config(config())]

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
        for options in [Options::new(), Options::gemini(), Options::new().with_api(Api::Anthropic), Options::new().with_api(Api::Gemini)] {
            let parameters = parameters(&convert(&schema, &options));
            prop_assert!(parameters["type"] == "object" && parameters["properties"].is_object());
        }
    }
}
