//! A set that is made from code.

use std::net::TcpListener;
use std::time::Duration;

use mcp_proto::model::{Notification, Prompt, Resource, ResourceTemplate};
use mcp_transport_blocking::server::{Notifier, Router};

use super::*;

fn scripted(name: &str) -> ServerConfig {
    ServerConfig::new(name, Command::new(SCRIPTED))
}

#[test]
fn a_dead_or_silent_server_hides_no_other() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = ServersConfig::new()
        .with_server(ServerConfig::new("dead", Command::new("/no/such/program")))
        .with_server(scripted("fine"))
        .with_server(ServerConfig::new("silent", format!("http://{}/mcp", silent.local_addr().unwrap())))
        .with_server(ServerConfig::new("wrong", "no URL"));
    let servers = start(config.with_timing(Timing::new().with_max_wait(Duration::from_millis(50))));
    refresh(&servers);
    let expected = [
        ("dead", State::Failed),
        ("fine", State::Ready),
        ("silent", State::Connecting),
        ("wrong", State::Failed),
    ];
    until(&servers, |catalogue| states(catalogue) == expected);

    let catalogue = refresh(&servers);
    let server = |name| catalogue.server(name).unwrap();
    assert_eq!(server("fine").lists().tools().len(), 2);
    assert_eq!(server("dead").last_error().unwrap().kind(), ErrorKind::Spawn);
    assert_eq!(servers.client("wrong").unwrap_err().kind(), ErrorKind::Invalid);
    assert!(
        lines(&catalogue.changes_since(&Catalogue::default()))[0].starts_with("server \"dead\" failed: ")
    );
}

#[test]
fn a_lazy_server_starts_at_its_first_call_or_refresh() {
    let servers =
        start(["a", "b", "c"].map(scripted).into_iter().fold(patient().lazy(), ServersConfig::with_server));
    wait(servers.client("a").unwrap().call_tool("echo", ())).unwrap();
    let catalogue = wait(servers.refresh_server("b", &[List::Tools])).unwrap();
    assert_eq!(states(&catalogue), [("a", State::Ready), ("b", State::Ready), ("c", State::Idle)]);
    assert_eq!(Vec::from_iter(catalogue.servers().map(|server| server.lists().tools().len())), [0, 2, 0]);
}

#[test]
fn servers_are_inserted_restarted_removed_and_closed() {
    let servers = start(patient());
    let pid = |name| wait(servers.client(name).unwrap().call_tool("pid", ())).unwrap().text().into_owned();
    wait(servers.insert(scripted("a"))).unwrap();
    wait(servers.insert(scripted("b"))).unwrap();
    let (first, before) = (pid("a"), refresh(&servers));
    wait(servers.restart("a")).unwrap();
    assert_ne!(pid("a"), first);
    assert!(wait(servers.restart("nobody")).unwrap_err().to_string().contains("\"nobody\""));

    wait(servers.remove("b")).unwrap();
    let after = refresh(&servers);
    assert_eq!(
        lines(&after.changes_since(&before)),
        ["server \"b\" was removed", "tools of \"b\": 0 added, 2 removed, 0 changed"]
    );

    let call = servers.client("a").unwrap().as_ref().start(Request::call_tool("hang", ())).unwrap();
    wait(servers.close());
    let cut = mcp_transport_blocking::plug_ins::block_on(call).unwrap_err();
    for error in [cut, servers.client("a").unwrap_err(), wait(servers.refresh(&[List::Tools])).unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::Closed);
    }
    assert!(wait(servers.next_after(&after)).is_none());
}

#[test]
fn prompts_and_resources_are_followed_too() {
    let (notifier, version) = (Notifier::new(), std::sync::Arc::new(std::sync::Mutex::new("old")));
    let current = || {
        let version = version.clone();
        move || *version.lock().unwrap()
    };
    let (a, b, c) = (current(), current(), current());
    let router = Router::new()
        .list_prompts(move |_, _| Ok(vec![Prompt::new(a())]))
        .list_resources(move |_, _| Ok(vec![Resource::new("a://1", b())]))
        .list_resource_templates(move |_, _| Ok(vec![ResourceTemplate::new("a://{n}", c())]));
    let (_listener, server) = serve("s", router.with_notifier(notifier.clone()));
    let servers = start(patient().with_server(server));
    let before = wait(servers.refresh(&[List::Prompts, List::Resources, List::ResourceTemplates])).unwrap();

    *version.lock().unwrap() = "new";
    notifier.notify(Notification::prompts_changed());
    notifier.notify(Notification::resources_changed());
    let after = until(&servers, |catalogue| {
        let lists = catalogue.server("s").unwrap().lists();
        [lists.prompts()[0].name(), lists.resources()[0].name(), lists.resource_templates()[0].name()]
            == ["new"; 3]
    });
    let mut changes = after.changes_since(&before);
    changes.retain(|change| !matches!(change, CatalogueChange::State(..)));
    let expected = [
        "prompts of \"s\": 1 added, 1 removed, 0 changed",
        "resources of \"s\": 0 added, 0 removed, 1 changed",
        "resource templates of \"s\": 0 added, 0 removed, 1 changed",
    ];
    assert_eq!(lines(&changes), expected);
}

#[test]
fn a_reported_error_has_a_list_fetched_again() {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    let listings = AtomicUsize::new(0);
    let router = server::Router::new()
        .list_tools(move |_, _| Ok(vec![model::Tool::new(format!("tool{}", listings.fetch_add(1, SeqCst)))]))
        .with_cache_hint(PATIENCE * 10, model::CacheScope::Private);
    let (_server, config) = serve("s", router);
    let servers = start(patient().with_server(config));
    let name = |catalogue: &Catalogue| catalogue.server("s").unwrap().lists().tools()[0].name().to_owned();
    let first = name(&refresh(&servers));

    let error = wait(servers.client("s").unwrap().call_tool("gone", ())).unwrap_err();
    servers.report_error("s", List::Tools, &error);
    until(&servers, |catalogue| name(catalogue) != first);
}
