//! A lint on the source of `mcp-proto`: under no feature does it reach a clock, randomness, a file, a socket, a
//! process or a global, and it hides nothing for the drivers' sake.
//!
//! The crate is `no_std`, so it can reach the system only through a path that begins with `std`, or a dependency.

use std::fs;
use std::path::{Path, PathBuf};

/// Every use of `std` that is allowed: the file, and how the path begins.
const STD_PATHS: &[(&str, &str)] = &[
    ("server/sync.rs", "sync::Mutex"),
    ("server/sync.rs", "sync::RwLock"),
    ("server/sync.rs", "sync::PoisonError"),
    ("server/sync.rs", "panic::catch_unwind"),
    ("server/service/router/tools.rs", "sync::OnceLock"),
    // Types in the signatures of an endpoint's resolver and Unix socket.
    ("client/http/endpoint/network.rs", "io::{Error as IoError, Result as IoResult};"),
    ("client/http/endpoint/network.rs", "path::{Path, PathBuf};"),
    // The one exception: `Variables::from_env` is released, so it stays. Nothing else in the crate calls it.
    ("config/variables.rs", "env::{current_dir, var};"),
    ("config/variables.rs", "path::MAIN_SEPARATOR"),
];

/// The methods by which a `Path` reaches the file system.
const PATH_METHODS: &str =
    "exists try_exists metadata symlink_metadata canonicalize read_dir read_link is_file is_dir is_symlink";

/// They compute, and do no IO as they are configured.
const DEPENDENCIES: &str = "base64 bytes critical-section granit-parser hmac httparse iri-string jsonschema memchr \
    miniz_oxide p256 portable-atomic-util schemars serde serde_json serde_path_to_error sha2 shlex tracing";

fn crate_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../mcp-proto")
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

fn is_pure(file: &Path, line: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '\'' | '"');
    let has_word = |word| line.split(|c| !is_word(c)).any(|it| it == word);
    let is_allowed = |rest: &str| {
        let path = rest.strip_prefix("::").unwrap_or_default();
        STD_PATHS.iter().any(|(place, start)| file.ends_with(place) && path.starts_with(start))
    };
    let is_std_allowed =
        !has_word("std") || line == "extern crate std;" || line.split("std").skip(1).all(is_allowed);
    // A static with a literal is a constant that has an address.
    let is_global = has_word("static") && !line.contains(": Json = Json::literal(");
    let reads_files = file.ends_with("client/http/endpoint/network.rs")
        && PATH_METHODS.split(' ').any(|method| line.contains(&format!(".{method}(")));
    let reads_variables = line.contains("from_env(") && line != "pub fn from_env() -> Self {";
    is_std_allowed && !is_global && !reads_files && !reads_variables && !line.contains("doc(hidden")
}

#[test]
fn the_source_reaches_nothing_of_the_system() {
    let files = files_in(&crate_folder().join("src"));
    assert!(files.len() > 100);
    for file in files {
        for line in fs::read_to_string(&file).unwrap().lines().map(str::trim) {
            assert!(line.starts_with("//") || is_pure(&file, line), "{}: {line}", file.display());
        }
    }
    assert!(
        fs::read_to_string(crate_folder().join("src/lib.rs"))
            .unwrap()
            .lines()
            .any(|line| line == "#![no_std]")
    );
}

#[test]
fn the_lint_finds_each_kind_of_impurity() {
    for line in [
        "let now = std::time::Instant::now();",
        "use std::{fs, sync::Mutex};",
        "use std as system;",
        "extern crate std as system;",
        "use std::io;",
        "static COUNT: AtomicUsize = AtomicUsize::new(0);",
        "if path.exists() {",
        "let variables = Variables::from_env();",
        "#[doc(hidden)]",
    ] {
        assert!(!is_pure(Path::new("src/client/http/endpoint/network.rs"), line), "{line}");
    }
}

#[test]
fn it_has_only_known_dependencies_and_no_private_feature() {
    let output = std::process::Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
        .output()
        .unwrap();
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let package = packages.iter().find(|package| package["name"] == "mcp-proto").unwrap();
    for dependency in package["dependencies"].as_array().unwrap().iter().filter(|it| it["kind"] != "dev") {
        assert!(DEPENDENCIES.split(' ').any(|known| dependency["name"] == known), "{}", dependency["name"]);
    }
    for package in packages {
        for feature in package["features"].as_object().unwrap().keys() {
            assert!(!feature.starts_with('_'), "{} has the feature {feature}", package["name"]);
        }
    }
}
