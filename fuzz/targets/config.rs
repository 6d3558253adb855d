//! A config file reads the same in UTF-16, a value is never read as a template, and an uploaded file can
//! neither start a program nor read a variable.

#![no_main]

use mcp_proto::client::Target;
use mcp_proto::config::{ConfigFile, Dialect, RagflowExport, Variable, Variables};

fn outline(file: &ConfigFile) -> Vec<(&str, usize, usize, bool)> {
    file.entries().iter().map(|it| (it.name(), it.line(), it.column(), it.is_enabled())).collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(file) = ConfigFile::parse(bytes) else { return };
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    if let Some(text) = text {
        let wide: Vec<u8> =
            [0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
        assert_eq!(outline(&ConfigFile::parse(wide).unwrap()), outline(&file));
    }

    let can_name_trap = text.is_none_or(|text| text.contains("TRAP") || text.contains("\\u"));
    let variables = Variables::new(move |variable| {
        assert!(can_name_trap || variable != Variable::Env("TRAP"), "a value was read as a template");
        (variable != Variable::Env("UNSET")).then(|| "a${TRAP}".into())
    });
    for server in file.entries().iter().filter_map(|entry| entry.resolve(&variables).ok()) {
        let Target::Http(endpoint) = server.target() else { continue };
        assert!(endpoint.headers().iter().all(|(_, value)| !value.contains(&b'\n')));
        let mut export = RagflowExport::new();
        if export.add(&server).is_ok() {
            let again =
                ConfigFile::parse(export.to_json().as_bytes()).unwrap().with_dialect(Dialect::Ragflow);
            let again = again.entries()[0].resolve(&Variables::default()).unwrap();
            let Target::Http(same) = again.target() else { panic!("an export starts a program") };
            assert_eq!(same.url().unwrap().as_str(), endpoint.url().unwrap().as_str());
        }
    }

    let forbidden = Variables::new(|variable| panic!("an uploaded file read {variable:?}"));
    for entry in file.with_dialect(Dialect::Ragflow).entries() {
        assert!(!entry.resolve(&forbidden).is_ok_and(|server| matches!(server.target(), Target::Process(_))));
    }
});
