//! Our side of `tests/interop/skills/run`.
//!
//! `serve DRIVER FOLDER` offers the folder's skills over stdio. `read DRIVER FOLDER URL` checks that the server there
//! has just those skills, with the same front matter and bytes.

use mcp_transport_blocking::model::Skill;
use mcp_transport_blocking::server::{Router, read_skills};
use mcp_transport_blocking::{self as blocking, Error, Request};
use mcp_transport_tokio as on_tokio;

fn main() -> Result<(), Error> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (skills, runtime) = (read_skills(&arguments[2])?, tokio::runtime::Runtime::new().unwrap());
    let router = Router::new().with_skills(skills.clone()).with_page_size(2);
    match (&*arguments[0], &*arguments[1]) {
        ("serve", "blocking") => blocking::server::Server::new("skills", "1", router).serve_stdio(),
        ("serve", _) => runtime.block_on(on_tokio::server::Server::new("skills", "1", router).serve_stdio()),
        (_, "blocking") => {
            let client = blocking::Client::connect(&arguments[3])?;
            runtime.block_on(read(client.as_ref(), skills.entries()))
        }
        _ => runtime.block_on(async {
            read(on_tokio::Client::connect(&arguments[3]).await?.as_ref(), skills.entries()).await
        }),
    }
}

async fn read(client: &mcp_driver::Client, expected: &[Skill]) -> Result<(), Error> {
    let listed = client.list_skills().await?;
    assert_eq!(listed.len(), expected.len());
    for ours in expected {
        let theirs = client.get_skill(ours.uri()).await?;
        assert!(listed.contains(&theirs));
        assert_eq!(theirs.fingerprint(), ours.fingerprint());
        for file in theirs.files() {
            ours.verify(file.uri(), &client.read_skill_file(&theirs, file.uri()).await?)?;
        }
        let children = client.send(Request::read_directory(theirs.root())).await?;
        assert!(children.resources().iter().any(|child| child.uri() == ours.uri()));
    }
    Ok(())
}
