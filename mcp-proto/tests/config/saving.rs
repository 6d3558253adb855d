//! The ways in which editors and people save a file.

use proptest::prelude::*;

use crate::*;

const FILE: &str = r#"// Servers
{
  "mcpServers": {
    /* "old": {"command": "gone"},
    */
    "café 🙂": {
      "command": "x", // "args": ["gone"],
      "args": ["https://a//b", "/* kept */", ",]", "a\\", "\"//",],
    },
    "bad": {},
    // "last": {"command": "gone"}
  },
}
"#;

fn assert_reads_the_same(bytes: impl AsRef<[u8]>) {
    let entries = read(bytes);
    assert_eq!(entries[0], r#"café 🙂 = x ["https://a//b", "/* kept */", ",]", "a\\", "\"//"]"#);
    assert!(entries.len() == 2 && entries[1].starts_with(r#"server "bad" at line 10"#), "{entries:?}");
}

#[test]
fn every_unicode_encoding_and_line_end_reads_the_same() {
    for line_end in ["\n", "\r\n", "\r"] {
        for mark in ["", "\u{feff}"] {
            let text = format!("{mark}{}", FILE.replace('\n', line_end));
            assert_reads_the_same(&text);
            assert_reads_the_same(Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
            assert_reads_the_same(Vec::from_iter(text.encode_utf16().flat_map(u16::to_be_bytes)));
            assert_reads_the_same(Vec::from_iter(text.chars().flat_map(|c| u32::from(c).to_le_bytes())));
            assert_reads_the_same(Vec::from_iter(text.chars().flat_map(|c| u32::from(c).to_be_bytes())));
        }
    }
}

#[test]
fn any_spacing_reads_the_same() {
    for indent in ["", "\t", "\u{a0}\u{a0}", "\u{3000}", "\u{200b} "] {
        assert_reads_the_same(FILE.replace("  ", indent));
    }
    assert_reads_the_same(FILE.trim_end());
    assert_reads_the_same(format!("{FILE}\n\n\u{1a}"));
}

#[test]
fn what_cannot_be_read_gets_its_cause_and_place() {
    for (file, start, end) in [
        (&b"{\n\"caf\xe9\": {}}"[..], "line 2, column 5", "not valid UTF-8; save the file as UTF-8"),
        (b"\xff\xfe{\0}", "line 1, column 2", "not valid UTF-16; save the file as UTF-8"),
        (
            br#"{"a": {"command": "C:\Users\x"}}"#,
            "line 1, column 23",
            "write each backslash of a Windows path twice",
        ),
        ("{\"é\": {}\n \"b\": {}}".as_bytes(), "line 2, column 2", "a comma is missing before this"),
        ("{\"é\": “x”}".as_bytes(), "line 1, column 7", "only straight double quotes"),
        (b"{'a': {}}", "line 1, column 2", "only straight double quotes"),
        (br#"{"a": NaN}"#, "line 1, column 7", "put text in double quotes"),
        (b"{\n# note\n}", "line 2, column 1", "comments start with //"),
        (b"{ /* note }", "line 1, column 3", "never closed"),
        (b"{\"a\": \"x\n}", "line 1", "a closing quote is missing, or a tab is inside quotes"),
        (b"{\"a\": {", "line 1", "before all quotes and brackets are closed"),
        (br#""mcpServers": {}"#, "line 1, column 13", "put { and } around the whole text"),
        (b"mcpServers:\n  a:\n", "line 1", "only JSON is read, and it starts with {"),
        (b" // nothing\n", "the file is empty", "comments"),
        (b"[]", "the file must hold a JSON object", "}}"),
        (br#"{"command": "x"}"#, "the server needs a name", "}}"),
        (br#"{"theme": "dark"}"#, "the file lists no servers", "`context_servers`"),
        (br#"{"mcpServers": "x"}"#, "`mcpServers` must be an object", "server"),
    ] {
        let message = ConfigFile::parse(file).unwrap_err().to_string();
        assert!(message.starts_with(start) && message.ends_with(end), "{message}");
    }
}

#[test]
fn deep_nesting_is_no_danger() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    assert_eq!(place(&server(&format!(r#"{{"command": "x", "unknown": {deep}}}"#))), "x []");
}

proptest! {
    #[test]
    fn any_strings_survive_beside_comments(args: Vec<String>, comment in "[^*\r\n]*") {
        let args: Vec<String> = args.iter().map(|arg| format!("-{}", arg.replace('{', ""))).collect();
        let list: String = args.iter().map(|arg| format!("{}, /*{comment}*/ //{comment}\n", mcp_proto::json!(arg))).collect();
        prop_assert_eq!(place(&server(&format!(r#"{{"command": "x", "args": [{list}]}}"#))), format!("x {args:?}"));
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_with_words(at in 0..FILE.len(), cut in 0..4usize, bytes: [u8; 2]) {
        let mut file = FILE.as_bytes().to_vec();
        file.splice(at..(at + cut).min(FILE.len()), bytes);
        match ConfigFile::parse(&file) {
            Ok(_) => prop_assert!(read(&file).len() <= 3),
            Err(error) => prop_assert!(error.to_string().starts_with("line ") || error.to_string().starts_with("the ")),
        }
    }
}
