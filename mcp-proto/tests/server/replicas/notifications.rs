use mcp_proto::model::Notification;

use super::*;

#[test]
fn a_change_reaches_the_subscribers_of_every_replica_once() {
    let mut cluster = Cluster::new(3);
    let mut streams = [0, 1, 2].map(|replica| cluster.send(replica, listen()));
    cluster.notifiers[1].notify(Notification::resource_updated("test://b"));
    cluster.notifiers[1].notify(Notification::resource_updated("test://a"));
    cluster.notifiers[1].notify(Notification::tools_changed());
    for stream in &mut streams {
        cluster.read(stream);
        assert_eq!(
            methods(stream),
            ["subscriptions/acknowledged", "resources/updated", "tools/list_changed"]
        );
        assert_eq!(stream.messages()[1]["params"]["uri"], "test://a");
    }
    assert_eq!(cluster.requests(), ["publish"]);
}

#[test]
fn one_callers_change_reaches_only_that_caller_and_keeps_its_id_out_of_the_store() {
    let mut cluster = Cluster::with(2, with_tokens);
    let session = cluster.open_session(0, "secret-of-ann");
    let mut streams = [
        cluster.send(1, listen().by("secret-of-ann")),
        cluster.send(1, get(&session).by("secret-of-ann")),
        cluster.send(1, listen().by("bob")),
    ];
    cluster.notifiers[0].notify_caller("secret-of-ann", Notification::tools_changed());
    let heard = streams.each_mut().map(|stream| {
        cluster.read(stream);
        methods(stream).iter().filter(|method| *method == "tools/list_changed").count()
    });
    assert_eq!(heard, [1, 1, 0]);
    assert!(!cluster.store.data().seen.contains("secret-of-ann"));
}

#[test]
fn subscribers_hear_of_everything_if_their_replica_or_the_sender_was_cut_off() {
    for cut_off in [0, 1] {
        let mut cluster = Cluster::new(2);
        let mut stream = cluster.send(1, listen());
        cluster.store.set_health(cut_off, Health::Down);
        cluster.notifiers[0].notify(Notification::tools_changed());
        cluster.advance(seconds(5));
        cluster.read(&mut stream);
        assert_eq!(methods(&stream).len(), 1);
        cluster.store.set_health(cut_off, Health::Up);
        cluster.advance(seconds(5));
        cluster.read(&mut stream);
        assert_eq!(methods(&stream)[1..], ["tools/list_changed", "resources/updated"]);
    }
}

#[test]
fn a_flood_of_changes_is_bounded_and_ends_in_news_of_everything() {
    let small = || limited(Limits::new().with_body_budget(1000));
    let mut cluster = Cluster::with(2, small);
    let mut stream = cluster.send(1, listen());
    for _ in 0..1000 {
        cluster.notifiers[0].notify(Notification::resource_updated("test://a"));
    }
    cluster.advance(seconds(3));
    cluster.read(&mut stream);
    let heard = methods(&stream);
    assert!(heard.len() < 20 && heard.ends_with(&["tools/list_changed".into(), "resources/updated".into()]));
}

#[test]
fn a_message_that_means_nothing_is_ignored() {
    let mut cluster = Cluster::new(1);
    let mut stream = cluster.send(0, listen());
    let inbox = cluster.store.data().links[0].1.clone().unwrap();
    let change = r#""method":"notifications/tools/list_changed","params":{},"isForAll":true,"owner":"""#;
    for message in ["", "{", "[1]", r#"[{"from":"é","kind":"later"}]"#, r#"[{"from":"x","kind":"post"}]"#] {
        inbox.deliver(message.into());
    }
    inbox.deliver(format!(r#"[null,{{"from":"x","kind":"notification","later":1,{change}}}]"#).into());
    cluster.read(&mut stream);
    assert_eq!(methods(&stream)[1..], ["tools/list_changed"]);
}

#[test]
fn a_shutdown_waits_until_the_others_have_been_told() {
    let mut cluster = Cluster::new(1);
    cluster.notifiers[0].notify(Notification::tools_changed());
    cluster.on(0).service.drain();
    assert!(cluster.on(0).service.poll_idle(&mut task()).is_pending());
    cluster.settle();
    assert!(cluster.on(0).service.poll_idle(&mut task()).is_ready() && cluster.requests() == ["publish"]);
}
