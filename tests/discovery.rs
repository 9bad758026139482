//! Picking an editor and outliving it, with the test playing the editors.

mod common;

use std::fs;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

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

    /// Returns once the relay has taken note, which it shows by closing its end.
    fn leave(self, connection: UnixStream) {
        fs::remove_file(self.path).unwrap();
        connection.shutdown(Shutdown::Write).unwrap();
        assert_eq!(read_all(connection), b"");
    }

    fn line(&self) -> String {
        format!("{}\n", self.path.display())
    }
}

/// A relay that has found the only editor.
fn session(home: &Home) -> (Process, Editor, UnixStream) {
    let editor = Editor::start(home, &home.sockets(), "first", 1);
    let relay = Process::spawn(&mut home.relay(&[]));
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
fn the_next_request_goes_to_the_next_editor_once() {
    let home = Home::new();
    let (mut relay, mut editor, mut connection) = session(&home);
    for day in 2..5 {
        editor.leave(connection);
        // The same name each time, as after `neomacs-mcp-stop` and `neomacs-mcp-start`.
        editor = Editor::start(&home, &home.sockets(), "first", day);
        relay.send(&format!("question {day}\n"));
        connection = accept(&editor.listener);
        assert_eq!(read_line(&connection), format!("question {day}\n"));
        connection.write_all(b"answer\n").unwrap();
        assert_eq!(relay.receive(), "answer\n");
    }
    editor.leave(connection);
    assert_eq!(relay.finish(), Ended::quietly_with(""));
}

#[test]
fn a_crash_ends_the_relay() {
    let home = Home::new();
    let (relay, editor, connection) = session(&home);
    editor.crash();
    drop(connection);
    relay.ended().assert(1, "the editor crashed");
}

#[test]
fn leaving_in_the_middle_of_a_request_ends_the_relay() {
    let home = Home::new();
    let (mut relay, editor, connection) = session(&home);
    relay.send("whole\nhalf");
    assert_eq!(read_all((&connection).take(10)), b"whole\nhalf");
    editor.leave(connection);
    relay.ended().assert(1, "in the middle of a message");
}

#[test]
fn leaving_in_the_middle_of_a_reply_ends_the_relay() {
    let home = Home::new();
    let (relay, editor, mut connection) = session(&home);
    connection.write_all(b"half").unwrap();
    editor.leave(connection);
    relay.ended().assert(1, "in the middle of a message");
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
}
