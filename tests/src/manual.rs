//! Makes each Rust block of the README and the manual a documentation test.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../", $path))]
            struct $name;
        )*

        #[cfg(test)]
        const PAGES: &[&str] = &[$($path),*];
    };
}

pages! {
    Readme: "README.md",
    Agents: "docs/agents.md",
    Apps: "docs/apps.md",
    Authorization: "docs/authorization.md",
    Bridge: "docs/bridge.md",
    Client: "docs/client.md",
    Composing: "docs/composing.md",
    Config: "docs/config.md",
    Dpop: "docs/dpop.md",
    FromRmcp: "docs/from-rmcp.md",
    Identities: "docs/identities.md",
    Models: "docs/models.md",
    Replicas: "docs/replicas.md",
    Schemas: "docs/schemas.md",
    Server: "docs/server.md",
    Serving: "docs/serving.md",
    Skills: "docs/skills.md",
    Tasks: "docs/tasks.md",
    ToolCallSession: "docs/tool-call-session.md",
    Transports: "docs/transports.md",
    Watching: "docs/watching.md",
}

#[test]
fn no_rust_block_is_left_out() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    for page in std::fs::read_dir(root.join("docs")).unwrap().map(Result::unwrap) {
        let (path, text) =
            (format!("docs/{}", page.file_name().display()), std::fs::read_to_string(page.path()));
        for block in text.unwrap().split("```rust").skip(1) {
            let (fence, code) = block.split_once('\n').unwrap();
            assert!(
                PAGES.contains(&path.as_str()),
                "{path} has Rust blocks: add it to the pages in {}",
                file!()
            );
            // rmcp is no dependency of this workspace.
            let is_rmcps = code.starts_with("use rmcp::");
            assert!(is_rmcps || !fence.contains("ignore"), "{path} has a Rust block that is not compiled");
        }
    }
}
