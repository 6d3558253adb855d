//! Listing skills, and holding their files to their entries.

use mcp_proto::client::{Config, Request};
use mcp_proto::model::{GetSkillResult, ListSkillsResult, ReadResourceResult, ResourceContents, Skill};
use mcp_proto::{Delivery, ErrorKind, Json, json};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::scene::{Scene, discovered};

const MAIN: &str = "---\nname: a\ndescription: d\nmetadata: {version: 1.0, tags: [x]}\n---\nBody\n";

fn file(uri: &str, text: &str) -> Value {
    let digits: String = Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect();
    json!({ "uri": uri, "digest": format!("sha256:{digits}"), "size": text.len() })
}

fn entry() -> Value {
    json!({
        "uri": "git://host/a/SKILL.md",
        "frontmatter": { "description": "d", "name": "a", "metadata": { "tags": ["x"], "version": 1 } },
        "resources": [file("git://host/a/SKILL.md", MAIN), file("git://host/a/docs/my%20notes.md", "abc")],
    })
}

fn changed(pointer: &str, value: Value) -> Value {
    let mut entry = entry();
    *entry.pointer_mut(pointer).unwrap() = value;
    entry
}

fn skill(entry: Value) -> Skill {
    Json::from(entry).decode().unwrap()
}

fn connected(settings: Value) -> Scene {
    let (mut scene, mut server) = (Scene::http(Config::new()), discovered());
    server["capabilities"]["extensions"] = json!({ "io.modelcontextprotocol/skills": settings });
    scene.call(Request::connect());
    scene.answer("server/discover", server);
    scene
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, mcp_proto::Error>, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == ErrorKind::Verification && error.to_string().contains(words), "{error:?}");
}

#[test]
fn nothing_is_sent_that_the_server_has_not_declared() {
    let mut scene = Scene::http(Config::new());
    let call = scene.call(Request::list_skills());
    scene.answer("server/discover", discovered());
    assert_eq!(scene.failure(call, ErrorKind::Unsupported, "skills").delivery(), Delivery::NotSent);
    scene.expect_silence();

    let mut scene = connected(json!({}));
    let call = scene.call(Request::read_directory("git://host/a"));
    scene.failure(call, ErrorKind::Unsupported, "directories");
    scene.expect_silence();

    let mut scene = connected(json!({ "directoryRead": true }));
    let call = scene.call(Request::read_directory("git://host/a"));
    scene.answer("resources/directory/read", json!({ "resources": [{ "uri": "1" }], "nextCursor": "c" }));
    let second = scene.answer("resources/directory/read", json!({ "resources": [{ "uri": "2" }] }));
    assert_eq!((&second.params()["uri"], &second.params()["cursor"]), (&json!("git://host/a"), &json!("c")));
    assert_eq!(scene.result(call).get("resources").unwrap().to_array().unwrap().len(), 2);
}

#[test]
fn an_invalid_entry_is_left_out_of_a_list_and_fails_a_get() {
    for (invalid, words) in [
        (changed("/resources", json!(null)), "a list or \"dynamic\""),
        (changed("/resources", json!("other")), "a list or \"dynamic\""),
        (changed("/resources", json!([])), "lack its SKILL.md"),
        (changed("/resources/1", json!(7)), "not in its folder"),
        (changed("/resources/1/uri", json!("git://host/ab/x")), "not in its folder"),
        (changed("/resources/1/uri", json!("git://host/a/%2e%2e/b/x")), "not in its folder"),
        (changed("/resources/1/uri", json!("git://host/a/..%5Cx")), "not in its folder"),
        (changed("/resources/1/uri", json!("git://host/a/SKILL%2Emd")), "twice"),
        (changed("/resources/1/size", json!(-1)), "needs a size"),
        (changed("/resources/1/digest", json!("md5:00")), "SHA-256"),
        (changed("/frontmatter/name", json!("b")), "its name is \"b\""),
        (changed("/frontmatter/description", json!(1)), "description"),
    ] {
        let mut scene = connected(json!({}));
        let list = scene.call(Request::list_skills());
        scene.answer("skills/list", json!({ "skills": [invalid], "nextCursor": "2" }));
        scene.answer("skills/list", json!({ "skills": [entry()] }));
        assert_eq!(ListSkillsResult::from(scene.result(list)).into_skills(), [skill(entry())]);
        assert!(scene.warnings()[0].contains(words), "{:?}", scene.warnings());
        let get = scene.call(Request::get_skill("git://host/a/SKILL.md"));
        scene.answer("skills/get", json!({ "skill": invalid }));
        scene.failure(get, ErrorKind::Protocol, words);
        scene.expect_silence();
        assert_refused(skill(invalid).locate("SKILL.md"), words);
    }
}

#[test]
fn a_get_gives_only_the_skill_that_was_asked_for_and_a_page_only_itself() {
    let mut scene = connected(json!({}));
    let [right, wrong] = ["git://host/a/SKILL.md", "git://other/a/SKILL.md"].map(|uri| {
        let call = scene.call(Request::get_skill(uri));
        scene.answer("skills/get", json!({ "skill": entry() }));
        call
    });
    assert_eq!(GetSkillResult::from(scene.result(right)).into_skill().name(), "a");
    scene.failure(wrong, ErrorKind::Protocol, "not the one");
    let page = scene.call(Request::list_skills().page(None));
    scene.answer("skills/list", json!({ "skills": [], "nextCursor": "2" }));
    assert_eq!(ListSkillsResult::from(scene.result(page)).next_cursor(), Some("2"));
}

#[test]
fn a_path_leads_only_to_a_listed_file() {
    let (skill, notes) = (skill(entry()), "git://host/a/docs/my%20notes.md");
    for path in ["docs/my notes.md", "./docs/my%20notes.md", "x/../docs/my notes.md", notes] {
        assert_eq!(skill.locate(path).unwrap(), notes);
    }
    assert_refused(skill.locate("docs/new.md"), "not among the files");
    for path in ["../a/SKILL.md", "/SKILL.md", "/../SKILL.md", "git://host/b/x", "file:///etc/hosts", ""] {
        assert_refused(skill.locate(path), "not in the skill's folder");
    }
}

#[test]
fn size_digest_and_front_matter_must_all_agree() {
    let (skill, notes) = (skill(entry()), "docs/my notes.md");
    skill.verify("SKILL.md", MAIN.as_bytes()).unwrap();
    assert_refused(skill.verify(notes, b"abcd"), "has 4 bytes");
    assert_refused(skill.verify(notes, b"abd"), "digest");
    let blob = |base64| ReadResourceResult::new([ResourceContents::from_blob("any", base64)]);
    assert_eq!(skill.unpack(notes, &blob("YWJj")).unwrap(), b"abc");
    assert_refused(skill.unpack(notes, &blob("YWJk")), "digest");
    assert_eq!(skill.unpack(notes, &blob("YWJk")).unwrap_err().delivery(), Delivery::MaybeRan);
    assert_refused(skill.unpack(notes, &ReadResourceResult::default()), "neither text nor Base64");

    for (from, to, words) in [
        ("description: d", "description: other", "\"description\""),
        ("name: a", "name: a\nallowed-tools: Bash", "\"allowed-tools\""),
        ("metadata", "# metadata", "\"metadata\""),
        ("1.0", "'1'", "\"metadata\""),
        ("[x]", "[x, y]", "\"metadata\""),
        ("---\nname", "name", "first line"),
    ] {
        let text = MAIN.replace(from, to);
        let skill = self::skill(changed("/resources/0", file(skill.uri(), &text)));
        assert_refused(skill.verify("SKILL.md", text.as_bytes()), words);
    }
}

#[test]
fn a_dynamic_skill_is_held_to_its_folder_and_front_matter() {
    let skill = skill(changed("/resources", json!("dynamic")));
    assert!(skill.is_dynamic() && skill.files().is_empty() && skill.fingerprint().is_none());
    assert_eq!(skill.locate("new #1/%2e%2e").unwrap(), "git://host/a/new%20%231/%252e%252e");
    assert_refused(skill.locate("git://host/a/%2e%2e/b"), "not in the skill's folder");
    skill.verify("new.md", b"anything").unwrap();
    skill.verify("SKILL.md", MAIN.replace("Body", "Other").as_bytes()).unwrap();
    assert_refused(skill.verify("./SKILL.md", MAIN.replace(": d", ": e").as_bytes()), "front matter");
    assert_refused(skill.verify("new.md", &vec![0; (16 << 20) + 1]), "limit");
}

#[test]
fn the_fingerprint_changes_with_any_file_but_not_with_their_order() {
    let (before, files) = (skill(entry()).fingerprint().unwrap(), &entry()["resources"]);
    let after = |files| skill(changed("/resources", files)).fingerprint().unwrap();
    assert_eq!(after(json!([files[1], files[0]])), before);
    assert_ne!(after(json!([files[0]])), before);
    assert_ne!(after(json!([files[0], file("git://host/a/docs/my%20notes.md", "abd")])), before);
    assert_ne!(after(json!([files[0], file("git://host/a/renamed.md", "abc")])), before);
}
