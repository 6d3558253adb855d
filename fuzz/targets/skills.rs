//! A `SKILL.md` that a server takes passes a client's checks, and its front matter reads the same once it is written
//! as JSON. No path leads out of a skill's folder.

#![no_main]

use mcp_proto::model::Skill;
use mcp_proto::server::Skills;
use mcp_proto::{Json, json};

fn entry(file: &[u8]) -> Option<Skill> {
    Some(Skills::from_files([("a/SKILL.md", file.to_vec())]).ok()?.entries()[0].clone())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(skill) = entry(bytes) {
        let sent: Skill = Json::from(skill).decode().unwrap();
        sent.verify("SKILL.md", bytes).unwrap();
        assert!(sent.verify("SKILL.md", &[bytes, b" "].concat()).is_err());

        // JSON is YAML, but for some characters and for the length of a key.
        let fields = Json::from(sent.frontmatter().clone());
        if let Some(again) = entry(format!("---\n{fields}\n---").as_bytes()).filter(|_| bytes.is_ascii()) {
            let value = |skill: &Skill| skill.frontmatter().decode::<serde_json::Value>().unwrap();
            assert_eq!(value(&again), value(&sent));
        }
    }

    let text = String::from_utf8_lossy(bytes);
    let frontmatter = json!({ "name": "a", "description": "d" });
    let dynamic = json!({ "uri": "skill://a/SKILL.md", "frontmatter": frontmatter, "resources": "dynamic" });
    let sent = Json::parse(bytes.to_vec()).and_then(|json| json.decode::<Skill>());
    for skill in sent.into_iter().chain(Json::from(dynamic).decode()) {
        let listed = skill.files();
        for uri in listed.iter().map(|file| file.uri()).chain([&*text]).filter_map(|it| skill.locate(it).ok())
        {
            let path = uri.strip_prefix(skill.root()).unwrap().to_ascii_lowercase().replace("%2e", ".");
            assert!(path.starts_with('/') && !path.replace("%2f", "/").split('/').any(|part| part == ".."));
        }
    }
});
