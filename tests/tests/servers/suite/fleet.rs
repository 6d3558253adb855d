//! Twenty processes of every kind, which are killed, redeployed and reconfigured between turns.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use mcp_tests::deployment::Deployment;
use serde_json::Value;

use super::*;

const PROGRAM: &str = env!("CARGO_BIN_EXE_deployed-server");

struct Fleet {
    folder: Folder,
    members: Vec<Member>,
}

struct Member {
    name: String,
    deployment: Deployment,
    /// For a server on HTTP, its address and its process. The set starts the others.
    web: Option<(String, Option<Child>)>,
    /// Further members of its entry. `None` leaves the entry out.
    settings: Option<Value>,
    is_up: bool,
}

impl Fleet {
    fn start() -> Self {
        let mut fleet = Self { folder: Folder::new(), members: Vec::new() };
        for index in 0..20 {
            let [is_web, has_sessions, notifies] = [1, 2, 4].map(|bit| index & bit != 0);
            // Nothing but a failed call could show that a silent server on HTTP broke a long hint.
            let ttl_seconds = if index >= 8 && (notifies || !is_web) { 3600 } else { 0 };
            fleet.members.push(Member {
                name: format!("s{index:02}"),
                deployment: Deployment { version: 0, has_sessions, notifies, ttl_seconds },
                web: is_web.then(|| ("127.0.0.1:0".into(), None)),
                settings: Some(json!({})),
                is_up: false,
            });
            fleet.deploy(index);
        }
        fleet
    }

    /// Puts the next version in place.
    fn deploy(&mut self, index: usize) {
        let member = &mut self.members[index];
        (member.deployment.version, member.is_up) = (member.deployment.version + 1, true);
        let file = self.folder.save(&member.name, serde_json::to_vec(&member.deployment).unwrap());
        let Some((address, process)) = &mut member.web else { return };
        stop(process);
        let mut command = std::process::Command::new(PROGRAM);
        let command = command.arg(file).arg(&address).stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = process.insert(command.spawn().unwrap());
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        *address = url.split('/').nth(2).unwrap().into();
    }

    /// Keeps it from starting.
    fn break_down(&mut self, index: usize) {
        let member = &mut self.members[index];
        member.is_up = false;
        self.folder.save(&member.name, "no deployment");
        member.web.iter_mut().for_each(|(_, process)| stop(process));
    }

    /// Kills a process that the set has started. One on HTTP has ended already.
    fn kill(&self, index: usize, pids: &BTreeMap<String, String>) {
        let Member { name, web: None, .. } = &self.members[index] else { return };
        let script = format!("kill -s KILL {}", pids[name]);
        assert!(std::process::Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    fn save_config(&self) -> std::path::PathBuf {
        let entries = self.members.iter().filter_map(|member| {
            let mut entry = member.settings.clone()?;
            match &member.web {
                Some((address, _)) => entry["url"] = format!("http://{address}/mcp").into(),
                None => entry["command"] = json!([PROGRAM, self.folder.path(&member.name)]),
            }
            Some((member.name.clone(), entry))
        });
        self.folder.save_config(entries.collect())
    }

    fn serving(&self) -> impl Iterator<Item = &Member> {
        let is_on = |settings: &Value| settings["disabled"] != true;
        self.members.iter().filter(move |member| member.is_up && member.settings.as_ref().is_some_and(is_on))
    }

    /// Whether a turn shows just the tools that are deployed.
    fn is_shown_by(&self, turn: &Turn) -> bool {
        let mut expected = Vec::new();
        for member in self.serving() {
            let mut tools = member.deployment.tools().to_vec();
            tools.retain(|tool| member.settings.as_ref().unwrap()["excludeTools"][0] != tool.name());
            let listing = turn.catalogue().server(&member.name).unwrap();
            if listing.lists().tools() != tools || listing.state() != State::Ready {
                return false;
            }
            expected.extend(tools.iter().map(|tool| format!("{}__{}", member.name, tool.name())));
        }
        shown(turn) == expected
    }

    /// Takes turns until the set has noticed what happened, checks that each server answers in its version, and
    /// gives the last turn with each server's process.
    fn settle(&self, tools: &mut Tools) -> (Turn, BTreeMap<String, String>) {
        let mut turn = wait(tools.turn()).unwrap();
        eventually(|| {
            turn = wait(tools.turn()).unwrap();
            self.is_shown_by(&turn)
        });
        let mut ask = |tool| {
            let names = Vec::from_iter(self.serving().map(|member| format!("{}__{tool}", member.name)));
            run(tools, &turn, &Vec::from_iter(names.iter().map(|name| (name.as_str(), "{}"))))
        };
        assert_eq!(ask("about"), Vec::from_iter(self.serving().map(|it| it.deployment.version.to_string())));
        let pids = self.serving().map(|member| member.name.clone()).zip(ask("pid")).collect();
        (turn, pids)
    }
}

fn stop(process: &mut Option<Child>) {
    if let Some(mut child) = process.take() {
        child.kill().and_then(|()| child.wait()).unwrap();
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.members.iter_mut().flat_map(|member| &mut member.web).for_each(|(_, process)| stop(process));
    }
}

fn tool_changes(before: &Turn, after: &Turn) -> Vec<String> {
    let mut changes = after.catalogue().changes_since(before.catalogue());
    changes.retain(|change| matches!(change, CatalogueChange::Tools(..)));
    lines(&changes)
}

fn expected(indices: impl IntoIterator<Item = usize>, counts: &str) -> Vec<String> {
    indices.into_iter().map(|index| format!("tools of \"s{index:02}\": {counts}")).collect()
}

#[test]
fn the_catalogue_of_twenty_processes_stays_right() {
    let mut fleet = Fleet::start();
    let config = Config::new().with_limits(Limits::new().with_restarts(1000));
    let servers = patient().with_file(fleet.save_config(), Variables::default());
    let servers = wait(Client::builder().config(config).start_servers(servers)).unwrap();
    let mut tools = Tools::new(&servers, Options::new());
    assert!(fleet.is_shown_by(&wait(tools.turn()).unwrap()));
    let (first, pids) = fleet.settle(&mut tools);
    for (listing, member) in first.catalogue().servers().zip(&fleet.members) {
        let is_stateless = listing.info().unwrap().protocol_version().as_str() == "2026-07-28";
        assert_eq!(is_stateless, !member.deployment.has_sessions);
    }

    // Every server is redeployed. Only the tools that are new or have changed are converted.
    for index in 0..20 {
        fleet.deploy(index);
        fleet.kill(index, &pids);
    }
    let (redeployed, pids) = fleet.settle(&mut tools);
    assert_eq!(tool_changes(&first, &redeployed), expected(0..20, "1 added, 1 removed, 1 changed"));
    assert!(tools.conversions() <= 80 + 10 * 2 + 10 * 4, "{}", tools.conversions());

    // One of each kind stays dead, and the others are left alone.
    for index in 0..8 {
        fleet.break_down(index);
        fleet.kill(index, &pids);
    }
    let (broken, survivors) = fleet.settle(&mut tools);
    assert_eq!(tool_changes(&redeployed, &broken), expected(0..8, "0 added, 4 removed, 0 changed"));
    assert!(survivors.iter().all(|(name, pid)| pids[name] == *pid));
    assert!(
        broken
            .catalogue()
            .servers()
            .take(8)
            .all(|it| it.state() == State::Failed && it.last_error().is_some())
    );

    // They come back without a turn.
    (0..8).for_each(|index| fleet.deploy(index));
    until(&servers, |catalogue| catalogue.servers().all(|server| server.state() == State::Ready));
    let (mended, pids) = fleet.settle(&mut tools);
    assert_eq!(tool_changes(&broken, &mended), expected(0..8, "4 added, 0 removed, 0 changed"));

    // The very next turn follows the file, and only the entries that differ get a new process.
    fleet.members[8].settings = None;
    fleet.members[10].settings = Some(json!({ "disabled": true }));
    fleet.members[12].settings = Some(json!({ "excludeTools": ["grow"] }));
    fleet.members[14].settings = Some(json!({ "env": { "MODE": "new" } }));
    fleet.save_config();
    assert!(fleet.is_shown_by(&wait(tools.turn()).unwrap()));
    let (reconfigured, new_pids) = fleet.settle(&mut tools);
    let gone =
        [expected([8, 10], "0 added, 4 removed, 0 changed"), expected([12], "0 added, 1 removed, 0 changed")];
    assert_eq!(tool_changes(&mended, &reconfigured), gone.concat());
    let touched = Vec::from_iter(pids.keys().filter(|name| new_pids.get(*name) != Some(&pids[*name])));
    assert_eq!(touched, ["s08", "s10", "s12", "s14"]);
    eventually(|| touched.iter().all(|name| !is_running(&pids[*name])));

    // Those that promise notifications are followed without a turn.
    for name in ["s04", "s05", "s06", "s07", "s13"] {
        run(&mut tools, &reconfigured, &[(&format!("{name}__grow"), "{}")]);
        until(&servers, |catalogue| catalogue.server(name).unwrap().lists().tools().len() == 5);
    }

    wait(servers.close());
    assert!(fleet.serving().all(|member| is_running(&new_pids[&member.name]) == member.web.is_some()));
}
