//! Serving skills: what is valid, what can be reached, and how routers with skills join.

use mcp_proto::model::{CacheScope, ListSkillsResult, Skill};
use mcp_proto::server::*;
use mcp_proto::{Bytes, Object, json};
use serde_json::Value;

use crate::harness::*;

fn main_file(name: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}\n---\nDo it.\n")
}

/// Each path is a skill's folder, or a file if it has a dot.
fn skills(paths: &[&str]) -> Skills {
    let file = |path: &&str| match path.contains('.') {
        true => (path.to_string(), "text".into()),
        false => (format!("{path}/SKILL.md"), main_file(path.rsplit('/').next().unwrap())),
    };
    Skills::from_files(paths.iter().map(file)).unwrap()
}

fn offering(paths: &[&str]) -> Router {
    Router::new().with_skills(skills(paths))
}

/// The URIs of a list without their scheme, over all its pages.
fn listed(server: &mut Harness, method: &str, mut params: Value) -> Vec<String> {
    let mut uris = Vec::new();
    loop {
        let page = &server.ask(method, params.clone())["result"];
        let items = page["skills"].as_array().or(page["resources"].as_array()).unwrap();
        uris.extend(items.iter().map(|item| item["uri"].as_str().unwrap().replace("skill://", "")));
        params["cursor"] = page["nextCursor"].clone();
        if params["cursor"].is_null() {
            return uris;
        }
    }
}

fn frontmatter(fields: &str) -> Result<Value, String> {
    let text = format!("---\nname: a\ndescription: d\n{fields}\n---\n");
    let skills = Skills::from_files([("a/SKILL.md", text)]).map_err(|error| error.to_string())?;
    Ok(skills.entries()[0].frontmatter().decode::<Value>().unwrap()["x"].clone())
}

#[test]
fn an_entry_has_every_file_with_its_digest_and_a_nested_skill_has_its_own_too() {
    let files: [(_, Bytes); 5] = [
        ("a/SKILL.md", main_file("a").into()),
        ("a/b/SKILL.md", main_file("b").into()),
        ("a/b/é #1+.bin", b"\xff\0"[..].into()),
        ("a/template/SKILL.md", "abc".into()),
        ("ab/SKILL.md", main_file("ab").into()),
    ];
    let mut server = Harness::of(Router::new().with_skills(Skills::from_files(files).unwrap()));
    let capabilities = &server.ask("server/discover", json!({}))["result"]["capabilities"];
    assert_eq!(
        capabilities["extensions"]["io.modelcontextprotocol/skills"],
        json!({ "directoryRead": true })
    );
    assert!(capabilities["resources"].is_object());
    assert_eq!(listed(&mut server, "skills/list", json!({})), ["a/SKILL.md", "a/b/SKILL.md", "ab/SKILL.md"]);

    let result = &server.ask("skills/get", json!({ "uri": "skill://a/SKILL.md" }))["result"];
    assert_eq!((&result["ttlMs"], &result["cacheScope"]), (&json!(0), &json!("private")));
    assert_eq!(result["skill"]["frontmatter"], json!({ "name": "a", "description": "About a" }));
    let files = result["skill"]["resources"].as_array().unwrap();
    // The digest of "abc" is the first example of FIPS 180.
    let digest = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(files[3..], [json!({ "uri": "skill://a/template/SKILL.md", "digest": digest, "size": 3 })]);
    assert_eq!(files[2]["uri"], "skill://a/b/%C3%A9%20%231+.bin");
    let contents = &server.ask("resources/read", json!({ "uri": files[2]["uri"] }))["result"]["contents"][0];
    assert_eq!(
        (&contents["blob"], &contents["mimeType"]),
        (&json!("/wA="), &json!("application/octet-stream"))
    );
}

#[test]
fn only_the_exact_uri_of_a_file_a_skill_or_a_folder_finds_it() {
    let mut server = Harness::of(offering(&["team/a", "team/a/x/y.md", "team/b"]));
    let mut children = |uri: &str| listed(&mut server, "resources/directory/read", json!({ "uri": uri }));
    assert_eq!(children("skill://team"), ["team/a", "team/b"]);
    assert_eq!(children("skill://team/a"), ["team/a/SKILL.md", "team/a/x"]);
    let odd = ["team/a/../b/SKILL.md", "team/a/%2e%2e/b/SKILL.md", "team%2Fa/SKILL.md", "team/a/", "", "/"];
    for method in ["skills/get", "resources/read", "resources/directory/read"] {
        let other_kind = if method == "resources/read" { "team/a" } else { "team/a/x/y.md" };
        for path in odd.into_iter().chain([other_kind]) {
            let reply = server.ask(method, json!({ "uri": format!("skill://{path}") }));
            assert_eq!(reply["error"]["code"], -32602, "{method} {path}");
        }
    }
    assert_eq!(server.ask("skills/get", json!({}))["error"]["message"], "params.uri must be a string");
}

#[test]
fn a_mistake_names_its_file_and_its_cause() {
    let valid = || ("a/SKILL.md".to_owned(), main_file("a"));
    let beside = |path: &str| vec![valid(), (path.into(), String::new())];
    let alone = |path: &str, text: &str| vec![(path.to_owned(), text.to_owned())];
    let many = (0..512).map(|number| (format!("a/{number}"), String::new())).chain([valid()]);
    let long = format!("---\nname: a\ndescription: {}\n---", "é".repeat(1025));
    for (files, words) in [
        (beside("a/../secret"), "\"a/../secret\": a path must"),
        (beside("a\\b"), "a path must"),
        (beside("/a/b"), "a path must"),
        (beside("b/notes.md"), "\"b/notes.md\": it is in no folder"),
        (beside("a/SKILL.md"), "given twice"),
        (beside("a/SKILL.md/x"), "both a file and a folder"),
        (alone("SKILL.md", &main_file("a")), "in no folder"),
        (alone("b/SKILL.md", &main_file("a")), "its name is \"a\""),
        (alone("A/SKILL.md", &main_file("A")), "lowercase"),
        (alone("a--b/SKILL.md", &main_file("a--b")), "single hyphens"),
        (alone("a/SKILL.md", "---\nname: a\n---"), "needs a description"),
        (alone("a/SKILL.md", &long), "1024 characters"),
        (alone("a/SKILL.md", "# Title"), "first line must be ---"),
        (alone("a/SKILL.md", "---\nname: a"), "no line of ---"),
        (alone("a/SKILL.md", "---\n---"), "it must be fields"),
        (many.collect(), "513 files"),
        (vec![valid(), ("a/large".into(), " ".repeat(16 << 20))], "16777216 bytes"),
    ] {
        let error = Skills::from_files(files).unwrap_err().to_string();
        assert!(error.contains(words), "{words}: {error}");
    }
}

#[test]
fn front_matter_has_the_types_of_yaml_1_2() {
    let texts = ["yes", "no", "2026-01-01", "1.2.3", "1_000", "0b1", "inf", "nan", "0x", "-0x1", ".", "1e"];
    for text in texts {
        assert_eq!(frontmatter(&format!("x: {text}")), Ok(json!(text)));
    }
    for (yaml, value) in [
        (
            "[~, null, True, false, 007, -3, +4, 0x1F, 0o17]",
            json!([null, null, true, false, 7, -3, 4, 31, 15]),
        ),
        ("[1.5, .5, '1', \"true\", '']", json!([1.5, 0.5, "1", "true", ""])),
        ("", json!(null)),
        ("{1: a, null: {b: []}} # note", json!({ "1": "a", "null": { "b": [] } })),
        (">-\n  one\n  two", json!("one two")),
        ("|\n  12\n  ---", json!("12\n---\n")),
    ] {
        assert_eq!(frontmatter(&format!("x: {yaml}")), Ok(value), "{yaml}");
    }
}

#[test]
fn front_matter_that_is_ambiguous_or_huge_is_refused() {
    for (yaml, words) in [
        ("x: Use when: asked", "line 4 of its front matter"),
        ("name: b", "\"name\" twice"),
        ("x: &a [1]\ny: *a", "line 5 of its front matter: aliases"),
        ("x: !!binary aGk=", "tags"),
        ("x: {{name}}", "a key must be text"),
        ("x: .inf", "no number .inf"),
        ("x: 1e999", "no number 1e999"),
        ("--- {x: 1}", "second document"),
        ("...\nx: 1", "second document"),
        (&format!("x: {}{}", "[".repeat(40), "]".repeat(40)), "32 levels"),
        (&format!("x:\n{}", "- ".repeat(30_000)), "front matter"),
        (&format!("x: {}", "a".repeat(65_536)), "65536 bytes"),
    ] {
        assert!(frontmatter(yaml).is_err_and(|why| why.contains(words)), "{words}: {:?}", frontmatter(yaml));
    }
}

#[test]
fn a_file_as_editors_save_it_has_the_same_front_matter_and_is_served_unchanged() {
    let clean = "---\nname: a\ndescription: |\n  One\n  two\n---\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    for text in [windows, clean.replace('\n', "\r"), clean.replace("---", "--- \t"), clean.trim_end().into()]
    {
        let skills = Skills::from_files([("a/SKILL.md", text.clone())]).unwrap();
        assert_eq!(skills.entries()[0].description(), "One\ntwo\n");
        let mut server = Harness::of(Router::new().with_skills(skills));
        let read = server.ask("resources/read", json!({ "uri": "skill://a/SKILL.md" }));
        assert_eq!(read["result"]["contents"][0]["text"], text);
    }
    let wide: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(Skills::from_files([("a/SKILL.md", wide)]).unwrap_err().to_string().contains("not UTF-8"));
}

#[test]
fn joined_routers_make_one_list_and_one_tree() {
    let inner = Router::new().mount("deep", offering(&["team/c"]));
    let router = offering(&["team/a"]).with_skills(skills(&["b"])).merge(inner).merge(offering(&["team/d"]));
    let mut server = Harness::of(router.with_page_size(1).with_cache_hint(seconds(5), CacheScope::Public));
    let all = ["b/SKILL.md", "team/a/SKILL.md", "team/c/SKILL.md", "team/d/SKILL.md"];
    assert_eq!(listed(&mut server, "skills/list", json!({})), all);
    let team = listed(&mut server, "resources/directory/read", json!({ "uri": "skill://team" }));
    assert_eq!(team, ["team/a", "team/c", "team/d"]);
    for path in all {
        let result = &server.ask("skills/get", json!({ "uri": format!("skill://{path}") }))["result"];
        assert_eq!(result["skill"]["uri"], format!("skill://{path}"));
        assert_eq!((&result["ttlMs"], &result["cacheScope"]), (&json!(5000), &json!("public")));
    }
    for twice in [offering(&["a"]).merge(offering(&["a"])), offering(&["a"]).with_skills(skills(&["a"]))] {
        let error = service(twice, ServerOptions::new()).unwrap_err().to_string();
        assert!(error.contains("skill://a/SKILL.md\" twice") && error.contains(file!()), "{error}");
    }
}

#[test]
fn middleware_guards_and_filters_the_skills_of_its_own_router() {
    let guarded = offering(&["secret"])
        .with_middleware(async |_: Context, _: Next| Err::<AnyReply, _>(Failure::refused("staff only")));
    let filtered = offering(&["listed", "unlisted"]).with_middleware(async |cx: Context, next: Next| {
        let mut reply = next.run(cx).await?;
        if let Some(list) = reply.get_mut::<ListSkillsResult>() {
            let kept: Vec<Skill> = list.skills().iter().filter(|it| it.name() == "listed").cloned().collect();
            *list = list.clone().with_skills(kept);
        }
        Ok(reply)
    });
    let router = Router::new().merge(guarded).merge(filtered).with_cache_hint(seconds(5), CacheScope::Public);
    let mut server = Harness::of(router);
    assert_eq!(listed(&mut server, "skills/list", json!({})), ["listed/SKILL.md"]);
    let list = &server.ask("skills/list", json!({}))["result"];
    assert_eq!((&list["ttlMs"], &list["cacheScope"]), (&json!(0), &json!("private")));
    assert!(server.ask("skills/get", json!({ "uri": "skill://unlisted/SKILL.md" }))["result"].is_object());
    for method in ["skills/get", "resources/read"] {
        let reply = server.ask(method, json!({ "uri": "skill://secret/SKILL.md" }));
        assert_eq!(reply["error"]["message"], "staff only");
    }
    let folder = server.ask("resources/directory/read", json!({ "uri": "skill://secret" }));
    assert_eq!(folder["error"]["code"], -32602);
}

#[test]
fn a_folder_of_a_router_that_is_down_is_not_called_unknown() {
    let down =
        offering(&["a"]).with_middleware(async |_: Context, _: Next| Err::<AnyReply, _>("it is down".into()));
    let mut server = Harness::of(Router::new().merge(down));
    let folder = server.ask("resources/directory/read", json!({ "uri": "skill://a" }));
    assert_eq!(
        (&folder["error"]["code"], &folder["error"]["message"]),
        (&json!(-32603), &json!("it is down"))
    );
}

#[test]
fn handlers_of_ones_own_join_the_list_or_serve_it_alone() {
    let daily = json!({ "uri": "skill://daily/SKILL.md", "resources": "dynamic" });
    let own = || {
        let list = Object::new().with("skills", json!([daily]));
        Router::new()
            .method("skills/list", move |(), _| Ok(list.clone()))
            .method("resources/read", |(), _| Ok(Object::new()))
    };
    let mut server = Harness::of(offering(&["a"]).merge(own()));
    assert_eq!(listed(&mut server, "skills/list", json!({})), ["a/SKILL.md", "daily/SKILL.md"]);
    let mut server = Harness::of(Router::new().merge(own()));
    assert_eq!(listed(&mut server, "skills/list", json!({})), ["daily/SKILL.md"]);
    assert_eq!(server.ask("skills/get", json!({}))["error"]["code"], -32601);
}

#[test]
fn a_live_router_replaces_skills_if_the_server_has_declared_them() {
    let live = LiveRouter::new();
    let mut server = Harness::of(Router::new().with_skills(Skills::default()).merge(live.clone()));
    assert!(listed(&mut server, "skills/list", json!({})).is_empty());
    for name in ["a", "b"] {
        live.insert("skills", offering(&[name])).unwrap();
        assert_eq!(listed(&mut server, "skills/list", json!({})), [format!("{name}/SKILL.md")]);
        assert_eq!(listed(&mut server, "resources/list", json!({})), [format!("{name}/SKILL.md")]);
    }
    let error = service(live.into(), ServerOptions::new()).unwrap_err();
    assert!(error.to_string().contains("with_skills"));

    let live = LiveRouter::new();
    let _server = Harness::of(live.clone().into());
    assert!(live.insert("skills", offering(&["a"])).unwrap_err().to_string().contains("with_skills"));
}
