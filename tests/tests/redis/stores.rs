//! The traits' duties, and connecting.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use mcp_proto::json;
use mcp_proto::server::{Failure, RecordStore, StoredTask, TaskStore};
use mcp_redis::Redis;
use mcp_transport_blocking::plug_ins::block_on;

use crate::private_ca::Authority;
use crate::valkey::{Valkey, eventually, free_port};

const MINUTE: Duration = Duration::from_secs(60);

fn task(id: &str, owner: Option<&str>, version: u64, ttl_ms: Option<u64>) -> StoredTask {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let stored = json!({
        "format": 1, "task": { "taskId": id, "ttlMs": ttl_ms }, "owner": owner, "version": version,
        "createdAtMs": now, "call": {}, "answers": {}, "rounds": 0,
    });
    StoredTask::from_bytes(stored.to_string().as_bytes()).unwrap()
}

fn why<T>(outcome: Result<T, Failure>) -> String {
    outcome.err().unwrap().message().into()
}

fn try_out(store: &Redis) -> Result<bool, Failure> {
    block_on(store.read("a", MINUTE)).map(|record| record.is_some())
}

#[test]
fn a_mistake_in_the_url_is_named_and_no_secret_is_shown() {
    for (url, words) in [
        ("", "must be like"),
        ("secret@host:6379", "must be like"),
        ("https://user:secret@host", "must be like"),
        ("redis://user:secret@host/first", "must be like"),
        ("redis://user:123#secret@host", "%23"),
        ("redis://:se/secret@host", "%2F"),
        ("rediss://:secret@host/#insecure", "always checked"),
    ] {
        let error = Redis::new(url).unwrap_err();
        assert!(error.to_string().contains(words) && !format!("{error:?}").contains("secret"), "{error:?}");
    }
    for url in ["redis://secret:secret@host:7/2", " valkey://:secret@host:7/2\r\n"] {
        let shown = format!("{:?}", Redis::new(url).unwrap());
        assert!(shown.contains("host:7/2") && !shown.contains("secret"), "{shown}");
    }
    let tls = || Redis::new("rediss://host").unwrap();
    assert!(
        tls().with_only_root_certificates("ca.pem").unwrap_err().to_string().contains("BEGIN CERTIFICATE")
    );
    let pem = Authority::new().pem();
    assert!(tls().with_client_certificate(&pem, "").unwrap_err().to_string().contains("private key"));
    let plain = Redis::new("redis://host").unwrap().with_only_root_certificates(&pem);
    assert!(plain.unwrap_err().to_string().contains("rediss://"));
}

#[test]
#[ignore = "needs valkey-server"]
fn of_writers_with_one_version_exactly_one_succeeds() {
    let valkey = Valkey::new();
    let store = valkey.store().with_connections(4);
    block_on(store.create(&task("a", None, 0, Some(60_000)))).unwrap();
    // Past 9, so that one version is the beginning of another.
    for version in 0..12 {
        let write = |writer: u8| {
            let has_record = block_on(store.write("record", version, &[writer, 0xff], MINUTE)).unwrap();
            (has_record, block_on(store.replace(&task("a", None, version + 1, None))).unwrap())
        };
        let outcomes = thread::scope(|scope| {
            Vec::from_iter((0..6).map(|writer| scope.spawn(move || write(writer))))
                .into_iter()
                .map(|it| it.join().unwrap())
                .collect::<Vec<_>>()
        });
        let winners = Vec::from_iter((0..6).filter(|&writer| outcomes[usize::from(writer)].0));
        assert_eq!((winners.len(), outcomes.iter().filter(|outcome| outcome.1).count()), (1, 1));
        assert_eq!(block_on(store.read("record", MINUTE)).unwrap(), Some((version, vec![winners[0], 0xff])));
    }
    assert!(!block_on(store.write("record", 2, b"", MINUTE)).unwrap());
    assert!(!block_on(store.replace(&task("unknown", None, 1, None))).unwrap());
    assert_eq!(block_on(store.load("a")).unwrap().unwrap().version(), 12);
    block_on(store.delete("record")).unwrap();
    assert_eq!(block_on(store.read("record", MINUTE)).unwrap(), None);
}

#[test]
#[ignore = "needs valkey-server"]
fn every_key_has_the_prefix_and_the_format_and_expires() {
    let valkey = Valkey::new();
    let store = valkey.store().with_prefix("app");
    block_on(async {
        store.create(&task("endless", None, 0, None)).await?;
        store.create(&task("a", Some("ann"), 0, Some(60_000))).await?;
        store.replace(&task("a", Some("ann"), 1, Some(60_000))).await?;
        store.write("first", 0, b"", Duration::from_secs(5)).await?;
        store.read("first", MINUTE).await?;
        store.write("second", 0, b"", Duration::MAX).await?;
        store.write("second", 1, b"", MINUTE).await
    })
    .unwrap();
    let (minute, ages) = (30..=60, 900_000_000..=1_000_000_000);
    let keys = [("task:a", &minute), ("tasks:ann", &minute), ("first", &minute), ("second", &minute)];
    for (key, ttl) in keys.into_iter().chain([("task:endless", &ages), ("tasks", &ages)]) {
        assert!(ttl.contains(&valkey.run(&format!("TTL app:1:{key}")).parse::<i64>().unwrap()), "{key}");
    }
    assert_eq!(valkey.run("DBSIZE"), "6");
    assert!(block_on(valkey.store().load("a")).unwrap().is_none());
}

#[test]
#[ignore = "needs valkey-server"]
fn tasks_count_against_the_limits_of_all_replicas_until_they_expire() {
    let valkey = Valkey::new();
    let create = |id, owner, ttl| {
        block_on(valkey.store().with_task_limit(3).with_caller_limit(1).create(&task(
            id,
            owner,
            0,
            Some(ttl),
        )))
    };
    create("a", Some("ann"), 60_000).unwrap();
    assert!(why(create("b", Some("ann"), 60_000)).contains("limit of 1 tasks for one caller"));
    create("c", Some("bob"), 100).unwrap();
    eventually(|| create("d", Some("bob"), 60_000).ok());
    assert_eq!(valkey.run("EXISTS mcp:1:task:b mcp:1:task:c"), "0");
    create("e", None, 60_000).unwrap();
    assert!(why(create("f", None, 60_000)).contains("limit of 3 tasks;"));
    assert_eq!(valkey.run("ZCARD mcp:1:tasks"), "3");
}

#[test]
#[ignore = "needs valkey-server"]
fn a_full_store_and_a_foreign_key_are_named() {
    let valkey = Valkey::new();
    let store = valkey.store();
    valkey.run("SET mcp:1:a words");
    assert!(why(try_out(&store)).contains("holds something else"));
    valkey.run("CONFIG SET maxmemory 1");
    assert_eq!(why(block_on(store.create(&task("a", None, 0, None)))), "it is out of memory");
    valkey.run("CONFIG SET maxmemory 0");
    block_on(store.create(&task("a", None, 0, None))).unwrap();
}

#[test]
#[ignore = "needs valkey-server"]
fn a_password_works_and_stays_out_of_the_log() {
    struct Log(Arc<Mutex<Vec<u8>>>);
    impl io::Write for Log {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let log = Arc::new(Mutex::new(Vec::new()));
    let written = Arc::clone(&log);
    tracing_subscriber::fmt().with_writer(move || Log(Arc::clone(&written))).init();

    let valkey =
        Valkey::with("--requirepass right/secret --user app on >own-secret ~mcp:* &mcp:* +@all", &[]);
    let store = |user| Redis::new(format!("redis://{user}127.0.0.1:{}", valkey.port)).unwrap();
    for user in [":right%2Fsecret@", "app:own-secret@"] {
        assert_eq!(try_out(&store(user)).ok(), Some(false));
    }
    for user in ["", ":wrong-secret@", "app:wrong-secret@"] {
        assert_eq!(why(try_out(&store(user))), "it refuses this server's credentials", "{user}");
    }
    let log = String::from_utf8(log.lock().unwrap().clone()).unwrap();
    assert_eq!(log.matches(&format!("127.0.0.1:{}/0", valkey.port)).count(), 3, "{log}");
    assert!(!log.contains("secret"), "{log}");
}

#[test]
#[ignore = "needs valkey-server"]
fn tls_checks_both_certificates() {
    let (authority, port) = (Authority::new(), free_port());
    let (server, client) = (authority.issue(), authority.issue());
    let _valkey = Valkey::with(
        &format!("--tls-port {port} --tls-cert-file cert --tls-key-file key --tls-ca-cert-file ca"),
        &[("cert", &server.certificate), ("key", &server.key), ("ca", &authority.pem())],
    );
    let store = || Redis::new(format!("rediss://127.0.0.1:{port}")).unwrap();
    let as_on_windows = |pem: &str| format!("\u{feff}{}\r\n", pem.replace('\n', "\r\n"));
    for save in [str::to_owned, as_on_windows] {
        let known = store().with_client_certificate(save(&client.certificate), save(&client.key)).unwrap();
        let known = known.with_only_root_certificates(save(&authority.pem())).unwrap();
        assert!(!eventually(|| try_out(&known).ok()));
    }
    let known = || store().with_client_certificate(&client.certificate, &client.key).unwrap();
    for wrong in [
        known(),
        known().with_only_root_certificates(Authority::new().pem()).unwrap(),
        store().with_only_root_certificates(authority.pem()).unwrap(),
    ] {
        assert!(try_out(&wrong).is_err());
    }
}
