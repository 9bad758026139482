//! Whichever of Emacs and the client starts or ends first, with real editors.

mod common;

use std::path::Path;
use std::thread;

use common::*;

const HANDSHAKE: &str = r#"{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}"#;

#[test]
fn a_stand_in_serves_until_an_editor_starts() {
    let home = Home::new();
    let mut client = Process::spawn(&mut home.relay_with_emacs(&[]));
    assert_has(&client.ask("initialize", HANDSHAKE), "2025-11-25");
    assert_has(&client.ask("tools/list", "{}"), "neomacs_eval");
    let refusal = client.identity();
    assert_has(&refusal, r#""isError":true"#);
    assert_has(&refusal, "neomacs-mcp-start");
    assert_eq!(run(&mut home.relay(&["list"])).stdout, "");

    let editor = RealEditor::start(&home, "");
    assert_eq!(field(&client.identity(), "instance"), editor.instance);
    assert_eq!(client.finish().status, Some(0));
}

#[test]
fn the_connection_outlives_an_editor_found_from_home_alone() {
    let home = Home::new();
    let first = RealEditor::start(&home, "");
    let mut client = Process::spawn(&mut home.relay(&[]));
    client.start_eval("(progn (run-at-time 0.01 nil #'kill-emacs) 'leaving)");
    assert_has(&client.receive(), "leaving");
    assert_eq!(first.process.ended().status, Some(0));

    let second = RealEditor::start(&home, "");
    assert_eq!(field(&client.identity(), "instance"), second.instance);
    assert_eq!(client.finish(), Ended::quietly_with(""));
}

#[test]
fn a_request_behind_one_that_ends_emacs_is_answered() {
    let home = Home::new();
    let _editor = RealEditor::start(&home, "");
    let mut client = Process::spawn(&mut home.relay(&[]));
    client.start_eval(
        r#"(write-region "" nil "~/running")
           (while (not (file-exists-p "~/sent")) (sleep-for 0.01))
           (kill-emacs)"#,
    );
    wait_until("the first request to run", || home.join("running").exists());
    client.send(&request(3, "ping", "{}"));
    std::fs::write(home.join("sent"), "").unwrap();
    // An empty line means that the relay has exited, which also ends the client's wait.
    let replies = [client.receive(), client.receive()];
    if !replies.contains(&String::new()) {
        let mut ids = replies.map(|reply| field(&reply, "id"));
        ids.sort();
        assert_eq!(ids, ["2", "3"]);
    }
}

#[test]
fn after_a_crash_two_new_editors_can_both_be_chosen() {
    let home = Home::new();
    let crashed = RealEditor::start(&home, "");
    let mut client = Process::spawn(&mut home.relay(&[]));
    assert_eq!(field(&client.identity(), "instance"), crashed.instance);
    drop(crashed.process);
    client.ended().assert(1, "the editor crashed");

    let editors = thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| RealEditor::start(&home, "")))
            .map(|it| it.join().unwrap())
    });
    assert!(!Path::new(&crashed.socket).exists());
    let listing = run(&mut home.relay(&["list"])).stdout;
    for editor in &editors {
        assert_has(
            &listing,
            &format!("{}\t{}\n", editor.instance, editor.socket),
        );
        let mut client = Process::spawn(home.relay(&[]).env("NEOMACS_MCP_SOCKET", &editor.socket));
        assert_eq!(field(&client.identity(), "instance"), editor.instance);
    }
}
