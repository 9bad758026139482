//! Whichever of Emacs and the client starts or ends first, with real editors.

mod common;

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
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
    assert_eq!(client.finish().status, Some(0));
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
    let mut ids = [client.reply(), client.reply()].map(|reply| field(&reply, "id"));
    ids.sort();
    assert_eq!(ids, ["2", "3"]);
}

#[test]
fn after_a_crash_two_new_editors_can_both_be_chosen() {
    let home = Home::new();
    let crashed = RealEditor::start(&home, "");
    let mut client = Process::spawn(&mut home.relay(&[]));
    assert_eq!(field(&client.identity(), "instance"), crashed.instance);
    drop(crashed.process);

    let editors = thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(|| RealEditor::start(&home, "")))
            .map(|it| it.join().unwrap())
    });
    assert!(!Path::new(&crashed.socket).exists());
    let reached = field(&client.identity(), "instance");
    assert!(editors.iter().any(|editor| editor.instance == reached));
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

// Elsewhere a full backlog refuses connections.
#[cfg(target_os = "linux")]
#[test]
fn a_suspended_editor_with_a_full_backlog_hangs_nothing() {
    let home = Home::new();
    let editor = RealEditor::start(&home, "");
    let signal = |name: &str| {
        let script = format!("kill -s {name} {}", editor.process.0.id());
        run(home.command("/bin/sh").args(["-c", &script])).assert(0, "");
    };
    signal("STOP");
    // The rest follow once it resumes, and then all close at once.
    let (socket, count) = (editor.socket.clone(), Arc::new(AtomicU32::new(0)));
    let counter = count.clone();
    thread::spawn(move || {
        while counter.load(SeqCst) < 200 && UnixStream::connect(&socket).is_ok() {
            counter.fetch_add(1, SeqCst);
        }
    });
    wait_until("a full backlog", || count.load(SeqCst) >= 128);
    let [list, call, hook] = [&["list"][..], &["call", "identity"], &["hook"]]
        .map(|words| Process::spawn(&mut home.relay(words)));
    let mut client = Process::spawn(&mut home.relay_with_emacs(&[]));
    assert_has(&client.ask("initialize", HANDSHAKE), "2025-11-25");
    assert_has(&client.identity(), "is suspended");
    assert_has(&list.finish().stdout, &editor.instance);
    call.finish().assert(1, "may be suspended");
    assert_eq!(hook.finish(), Ended::quietly_with(""));

    signal("CONT");
    wait_until("the editor to be reached", || {
        client.identity().contains("endpointGeneration")
    });
    let memo = format!("{}.silent", editor.socket);
    wait_until("hooks to wait for it again", || {
        run(&mut home.relay(&["hook"]));
        !Path::new(&memo).exists()
    });
}
