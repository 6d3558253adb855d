//! Skills from a folder, and through a gateway, between the clients and servers of both drivers.

use std::fs;
use std::path::{Path, PathBuf};

use mcp_proto::ErrorKind;
use mcp_proto::model::{Resource, Skill};
use mcp_proto::server::{Router, Skills};
use mcp_transport_blocking::server::{Forwarder, Server, TestCaller, read_skills, test_client};
use mcp_transport_blocking::{Client, Request};
use mcp_transport_tokio as on_tokio;

use crate::drivers::RUNTIME;

const MAIN: &str = "---\nname: notes\ndescription: Takes notes\n---\n";

/// A folder with the skill `skills/team/notes`, and a secret beside `skills`.
struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        let folder =
            Self(Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}", std::process::id())));
        folder.write("secret", "secret");
        folder.write("skills/team/notes/SKILL.md", MAIN);
        folder.write("skills/team/notes/docs/a b.md", "text");
        folder
    }

    fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.0.join(path).parent().unwrap()).unwrap();
        fs::write(self.0.join(path), text).unwrap();
    }

    fn failure(&self, path: &str) -> String {
        read_skills(self.0.join(path)).unwrap_err().to_string()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).unwrap();
    }
}

fn serving(skills: Skills) -> Client {
    test_client(Router::new().with_skills(skills), TestCaller::new()).unwrap()
}

#[test]
fn a_folder_gives_its_skills_and_nothing_hidden_or_beside_them() {
    let folder = Folder::new("skills-hidden");
    for path in ["README.md", ".old/notes/SKILL.md", "team/notes/.env", "team/notes/docs/.git/config"] {
        folder.write(&format!("skills/{path}"), "secret");
    }
    folder.write("skills/team/notes/__pycache__/a.pyc", "secret");
    for (path, root) in [("skills", "skill://team/notes"), ("skills/team/notes/.", "skill://notes")] {
        let client = serving(read_skills(folder.0.join(path)).unwrap());
        let resources = client.list_resources().unwrap();
        let uris: Vec<_> = resources.iter().map(Resource::uri).collect();
        assert_eq!(uris, [format!("{root}/SKILL.md"), format!("{root}/docs/a%20b.md")]);
        for path in [".env", "../../../secret", "%2e%2e/%2e%2e/%2e%2e/secret", "..%2F..%2F..%2Fsecret"] {
            assert!(
                client
                    .read_resource(&format!("{root}/{path}"))
                    .unwrap_err()
                    .to_string()
                    .contains("not found")
            );
        }
    }
}

#[test]
fn a_wrong_folder_is_named() {
    let folder = Folder::new("skills-wrong");
    assert!(folder.failure("absent").contains("absent"));
    assert!(folder.failure("skills/team/notes/docs").contains("no SKILL.md"));
    folder.write("skills/other/SKILL.md", MAIN);
    assert!(folder.failure("skills").contains("\"other/SKILL.md\": its name is \"notes\""));
    folder.write(&format!("skills/{}x", "d/".repeat(33)), "");
    assert!(folder.failure("skills").contains("32 levels"));
}

#[cfg(unix)]
#[test]
fn no_link_is_followed() {
    let folder = Folder::new("skills-links");
    folder.write("skills/team/notes/.env", "secret");
    folder.write("outside/notes/SKILL.md", MAIN);
    for (link, target) in [
        ("team/notes/link", "../../../secret"),
        ("team/notes/link", ".env"),
        ("team/notes/docs/link", ".."),
        ("link", "../outside"),
    ] {
        let link = folder.0.join("skills").join(link);
        std::os::unix::fs::symlink(target, &link).unwrap();
        assert!(folder.failure("skills").contains("link\": it is a symbolic link"), "{target}");
        fs::remove_file(link).unwrap();
    }
}

#[test]
fn a_changed_file_is_served_once_it_is_read_again_and_then_fails_the_old_entry() {
    let folder = Folder::new("skills-changed");
    let before = serving(read_skills(folder.0.join("skills")).unwrap());
    let skill = before.get_skill("skill://team/notes/SKILL.md").unwrap();
    folder.write("skills/team/notes/docs/a b.md", "next");
    assert_eq!(before.read_skill_file(&skill, "docs/a b.md").unwrap(), b"text");

    let after = serving(read_skills(folder.0.join("skills")).unwrap());
    assert_eq!(after.read_skill_file(&skill, "docs/a b.md").unwrap_err().kind(), ErrorKind::Verification);
    let skill = after.get_skill(skill.uri()).unwrap();
    assert_eq!(after.read_skill_file(&skill, "docs/a b.md").unwrap(), b"next");
}

#[test]
fn tokio_and_the_shared_client_read_them_too() {
    let folder = Folder::new("skills-tokio");
    let router = Router::new().with_skills(on_tokio::server::read_skills(folder.0.join("skills")).unwrap());
    RUNTIME.block_on(async {
        let client = on_tokio::server::test_client(router, TestCaller::new()).await.unwrap();
        let shared: &mcp_driver::Client = client.as_ref();
        let skill = &client.list_skills().await.unwrap()[0];
        assert_eq!(shared.list_skills().await.unwrap(), [client.get_skill(skill.uri()).await.unwrap()]);
        assert_eq!(&shared.get_skill(skill.uri()).await.unwrap(), skill);
        assert_eq!(client.read_skill_file(skill, "SKILL.md").await.unwrap(), MAIN.as_bytes());
        assert_eq!(shared.read_skill_file(skill, "docs/a b.md").await.unwrap(), b"text");
    });
}

#[test]
fn a_gateway_passes_them_on_alone_or_beside_its_own() {
    let behind = Server::new("behind", "1", mcp_tests::fixture::router().with_page_size(1));
    let behind = behind.bind("127.0.0.1:0").unwrap();
    let own = || Router::new().with_skills(Skills::from_files([("notes/SKILL.md", MAIN)]).unwrap());
    for (router, names) in
        [(Router::new(), &["refunds", "greeting"][..]), (own(), &["notes", "refunds", "greeting"])]
    {
        let forwarder = Forwarder::new(Client::builder().for_forwarding().connect(behind.url()).unwrap());
        let client = test_client(router.mount("behind", forwarder), TestCaller::new()).unwrap();
        assert_eq!(client.list_skills().unwrap().iter().map(Skill::name).collect::<Vec<_>>(), names);
        let skill = client.get_skill("skill://billing/refunds/SKILL.md").unwrap();
        assert_eq!(client.read_skill_file(&skill, "logo.png").unwrap(), b"\x89PNG\r\n\x1a\n\0");
        assert_eq!(client.send(Request::read_directory(skill.root())).unwrap().resources().len(), 3);
    }
}
