//! `mcpctl skills`.

use mcp_tests::fixture;
use mcp_transport_blocking::model::ReadResourceResult;
use mcp_transport_blocking::server::{Context, Next, Router, Skills};
use mcp_transport_blocking::{Json, json};

use crate::support::{Folder, fails, mcpctl, parse, printed, serve};

#[test]
fn it_lists_shows_and_reads() {
    let ((url, _server), folder) = (serve(fixture::router()), Folder::new("save-skill"));
    let list = printed(&["skills", &url]);
    assert!(list.ends_with("greeting  skill://greeting/SKILL.md         1      Greets\n"), "{list}");
    assert_eq!(parse(&printed(&["skills", &url, "--json"]))[0]["frontmatter"]["metadata"]["version"], "1.0");
    let shown = printed(&["skills", &url, "refunds"]);
    assert!(shown.contains("license      MIT\n") && shown.contains("letters/no%20refund.md  11"), "{shown}");
    assert_eq!(printed(&["skills", &url, "refunds", "letters/no refund.md"]), "We regret.\n");
    assert!(printed(&["skills", &url, "skill://greeting/SKILL.md", "SKILL.md"]).ends_with("Say hello.\n"));
    assert!(mcpctl(&["skills", &url, "refunds", "logo.png"]).2.contains("not shown: 9 bytes"));
    printed(&["skills", &url, "refunds", "logo.png", "--save", folder.path()]);
    assert_eq!(folder.names(), ["resource-1.png"]);
    fails(&["skills", &url, "refunds", "other.md"], 1, "not among the files");
    fails(&["skills", &url, "absent"], 1, "lists no skill absent");
    fails(&["skills", &url, "--protocol", "2025-11-25"], 1, "skills on revision 2025-11-25");
}

#[test]
fn it_prints_no_changed_file_and_picks_no_namesake() {
    let main = "---\nname: a\ndescription: d\n---\n";
    let skills = Skills::from_files([("one/a/SKILL.md", main), ("two/a/SKILL.md", main)]).unwrap();
    let router = Router::new().with_skills(skills).with_middleware(async |cx: Context, next: Next| {
        let mut reply = next.run(cx).await?;
        if let Some(result) = reply.get_mut::<ReadResourceResult>() {
            *result = Json::from(json!({ "contents": [{ "uri": "", "text": "changed" }] })).decode()?;
        }
        Ok(reply)
    });
    let (url, _server) = serve(router);
    fails(&["skills", &url, "a"], 2, "skill://one/a/SKILL.md, skill://two/a/SKILL.md");
    let (status, stdout, stderr) = mcpctl(&["skills", &url, "skill://one/a/SKILL.md", "SKILL.md", "--json"]);
    assert_eq!((status, &*stdout), (1, ""));
    assert_eq!(parse(stderr.lines().last().unwrap())["kind"], "verification");
}

#[test]
fn it_saves_the_verified_bytes_and_no_others_that_come_with_them() {
    let main = "---\nname: a\ndescription: d\n---\n";
    let router = Router::new().with_skills(Skills::from_files([("a/SKILL.md", main)]).unwrap());
    let (url, _server) = serve(router.method("resources/read", move |(), _| {
        Ok(Json::from(json!({ "contents": [{ "text": main, "blob": "YWJj" }] }))
            .decode::<ReadResourceResult>()?)
    }));
    let folder = Folder::new("save-verified");
    let shown = parse(&printed(&["skills", &url, "a", "SKILL.md", "--json", "--save", folder.path()]));
    assert_eq!(shown, json!({ "uri": "skill://a/SKILL.md", "text": main }));
    assert_eq!(std::fs::read_to_string(format!("{}/{}", folder.path(), folder.names()[0])).unwrap(), main);
}
