//! Picking an editor and outliving it, with the test playing the editors.

mod common;

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use common::*;

struct Editor {
    path: PathBuf,
    listener: UnixListener,
}

impl Editor {
    /// Listens in `directory` as if started on that day of January 2020.
    fn start(home: &Home, directory: &Path, name: &str, day: u8) -> Self {
        let path = directory.join(format!("{name}.sock"));
        let listener = UnixListener::bind(&path).unwrap();
        let stamp = format!("202001{day:02}0000");
        let mut touch = home.command("/bin/sh");
        touch
            .args(["-c", r#"command -p touch -t "$@""#, "sh", &stamp])
            .arg(&path);
        assert_eq!(run(&mut touch), Ended::quietly_with(""));
        Self { path, listener }
    }

    fn crash(self) {
        drop(self.listener);
        wait_until("the socket to die", || {
            UnixStream::connect(&self.path).is_err()
        });
    }

    fn line(&self) -> String {
        format!("{}\n", self.path.display())
    }
}

/// A relay that has found the only editor.
fn session(home: &Home, mut relay: Command) -> (Process, Editor, UnixStream) {
    let editor = Editor::start(home, &home.sockets(), "first", 1);
    let relay = Process::spawn(&mut relay);
    let connection = accept(&editor.listener);
    (relay, editor, connection)
}

#[test]
fn live_editors_are_listed_newest_first() {
    let home = Home::new();
    let start = |name, day| Editor::start(&home, &home.sockets(), name, day);
    let (new, old) = (start("new", 2), start("old", 1));
    start("dead", 3).crash();
    fs::write(home.sockets().join("file.sock"), "").unwrap();
    fs::create_dir(home.sockets().join("spawned")).unwrap();
    let _spawned = start("spawned/child", 4);

    let listing = format!("new\t{}old\t{}", new.line(), old.line());
    assert_eq!(
        run(&mut home.relay(&["list"])),
        Ended::quietly_with(&listing)
    );
    assert_eq!(
        run(&mut home.relay(&["--print-socket"])),
        Ended::quietly_with(&new.line())
    );
}

#[test]
fn the_enclosing_editor_wins_while_it_is_live() {
    let home = Home::new();
    let newest = Editor::start(&home, &home.sockets(), "newest", 2);
    let enclosing = Editor::start(&home, &home.join("tmp"), "enclosing", 1);
    let mut pick = home.relay(&["--print-socket"]);
    pick.env("NEOMACS_MCP_SOCKET", &enclosing.path);
    assert_eq!(run(&mut pick).stdout, enclosing.line());
    enclosing.crash();
    assert_eq!(run(&mut pick).stdout, newest.line());
}

#[test]
fn the_directory_can_be_moved() {
    let home = Home::new();
    let usual = Editor::start(&home, &home.sockets(), "usual", 2);
    let moved = Editor::start(&home, &home.join("tmp"), "moved", 1);
    fs::set_permissions(home.join("tmp"), PermissionsExt::from_mode(0o700)).unwrap();
    for (value, editor) in [
        (home.join("tmp"), &moved),
        ("~/tmp".into(), &moved),
        ("".into(), &usual),
    ] {
        let ended = run(home
            .relay(&["--print-socket"])
            .env("NEOMACS_MCP_DIR", value));
        assert_eq!(ended.stdout, editor.line());
    }
}

#[test]
fn a_directory_open_to_others_is_refused() {
    let home = Home::new();
    let _editor = Editor::start(&home, &home.sockets(), "editor", 1);
    fs::set_permissions(home.sockets(), PermissionsExt::from_mode(0o750)).unwrap();
    for arguments in [&[][..], &["list"], &["--print-socket"]] {
        run(&mut home.relay(arguments)).assert(1, "open to other users; close it with chmod 700");
    }
}

#[test]
fn with_no_editor_and_no_emacs_the_relay_says_so() {
    let home = Home::new();
    run(&mut home.relay(&[])).assert(1, "no emacs or neomacs is on PATH");
    run(home.relay(&[]).env("EMACS", "/missing")).assert(1, "EMACS is /missing");
    run(&mut home.relay(&["--print-socket"])).assert(1, "M-x neomacs-mcp-start");
    run(&mut home.relay(&["list"])).assert(0, "no editor is running");
}

#[test]
fn an_obstacle_is_named_and_passed_over() {
    let home = Home::new();
    // To root no file is forbidden, but a socket of the wrong type is.
    let _other = UnixDatagram::bind(home.sockets().join("other.sock")).unwrap();
    for arguments in [&[][..], &["call", "identity"], &["--print-socket"]] {
        run(&mut home.relay(arguments)).assert(1, "other.sock: Protocol wrong type");
    }
    let editor = Editor::start(&home, &home.sockets(), "editor", 1);
    assert_eq!(
        run(&mut home.relay(&["--print-socket"])).stdout,
        editor.line()
    );
}

#[test]
fn without_an_emacs_to_stand_in_a_crash_ends_the_relay() {
    let home = Home::new();
    let (relay, editor, connection) = session(&home, home.relay(&[]));
    editor.crash();
    drop(connection);
    relay.ended().assert(1, "the editor is gone");
}

#[test]
fn a_crash_in_the_middle_of_messages_leaves_none_broken() {
    let home = Home::new();
    let (mut relay, editor, mut connection) = session(&home, home.relay_with_emacs(&[]));
    let second = request(2, "prompts/get", r#"{"name":"workflow"}"#);
    let sent = request(1, "resources/read", "{}") + &second[..20];
    relay.send(&sent);
    assert_eq!(
        read_all((&connection).take(sent.len() as u64)),
        sent.as_bytes()
    );
    connection
        .write_all(br#"{"jsonrpc":"2.0","id":1,"res"#)
        .unwrap();
    editor.crash();
    drop(connection);
    let reply = relay.receive();
    assert!(
        reply.starts_with(r#"{"jsonrpc":"2.0","id":1,"error""#),
        "{reply}"
    );
    assert_has(&reply, "the outcome of this request is unknown");
    relay.send(&second[20..]);
    let reply = relay.reply();
    assert_eq!(field(&reply, "id"), "2");
    assert_has(&reply, "No editor is running");
}

#[test]
fn a_crash_after_the_last_request_answers_it() {
    let home = Home::new();
    let (mut relay, editor, connection) = session(&home, home.relay_with_emacs(&[]));
    relay.send(&(request(1, "ping", "{}") + &request(2, "tools/call", "{}")));
    relay.close_stdin();
    read_all(&connection);
    let pong = "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n";
    (&connection).write_all(pong.as_bytes()).unwrap();
    editor.crash();
    drop(connection);
    let ended = relay.ended();
    let rest = ended.stdout.strip_prefix(pong).unwrap();
    assert_eq!((ended.status, rest.lines().count()), (Some(0), 1));
    assert_eq!(field(rest, "id"), "2");
    assert_has(rest, "is unknown");
}

#[test]
fn emacs_is_found_among_the_applications() {
    let home = Home::new();
    fs::create_dir_all(home.join("Applications/Emacs.app/Contents/MacOS")).unwrap();
    home.script("Applications/Emacs.app/Contents/MacOS/Emacs", "echo found");
    assert_eq!(
        run(&mut home.relay(&["doctor"])),
        Ended::quietly_with("found\n")
    );
}

#[test]
fn open_and_hook_launch_nothing_without_an_editor() {
    let home = Home::new();
    let emacs = home.script("emacs", ": >launched");
    for arguments in [&["open", "file"][..], &["open"], &["hook"]] {
        let mut relay = Process::spawn(home.relay(arguments).env("EMACS", &emacs));
        if arguments == ["hook"] {
            relay.send(&"more than a pipe holds".repeat(10_000));
        }
        assert_eq!(relay.finish(), Ended::quietly_with(""));
    }
    assert!(!home.join("launched").exists());
}

#[test]
fn open_and_hook_give_up_on_a_silent_editor() {
    let home = Home::new();
    let socket = home.sockets().join("editor.sock");
    let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    fs::write(socket.with_extension("sock.intro"), "").unwrap();
    let relays = [&["hook"][..], &["open", "file"]].map(|it| Process::spawn(&mut home.relay(it)));
    for relay in relays {
        assert_eq!(relay.finish(), Ended::quietly_with(""));
    }
    // The next hook will not wait as long, unless the editor has woken up.
    let memo = socket.with_extension("sock.silent");
    assert!(memo.exists());
    assert_eq!(run(&mut home.relay(&["hook"])), Ended::quietly_with(""));
    assert!(memo.exists());
}
