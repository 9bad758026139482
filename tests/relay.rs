//! `neomacs-mcp --socket PATH`, with the test playing both client and editor.

mod common;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Command;
use std::thread;
use std::time::Duration;

use common::*;

/// A relay and the editor's end of its socket.
fn connect(configure: impl FnOnce(&mut Command) -> &mut Command) -> (Process, UnixStream) {
    let home = Home::new();
    let listener = UnixListener::bind(home.join("editor")).unwrap();
    let relay = Process::spawn(configure(&mut home.relay(&["--socket", "editor"])));
    (relay, accept(&listener))
}

/// Writes until the reader is gone.
fn flood(mut sink: impl Write + Send + 'static) {
    thread::spawn(move || io::copy(&mut io::repeat(b'x'), &mut sink));
}

#[test]
fn late_replies_arrive_after_stdin_ends() {
    let (mut relay, mut editor) = connect(|it| it);
    relay.send("question\n");
    relay.close_stdin();
    assert_eq!(read_all(&editor), b"question\n");
    editor.write_all(b"answer\n").unwrap();
    drop(editor);
    assert_eq!(relay.ended(), Ended::quietly_with("answer\n"));
}

#[test]
fn a_last_line_without_newline_is_sent_as_it_is_and_reported() {
    let (mut relay, editor) = connect(|it| it);
    relay.send("one\ntwo");
    relay.close_stdin();
    assert_eq!(read_all(editor), b"one\ntwo");
    relay.ended().assert(0, "no newline");
}

#[test]
fn stdin_may_be_a_file() {
    let home = Home::new();
    fs::write(home.join("requests"), "one\r\n\ntwo\n").unwrap();
    let (relay, editor) = connect(|it| it.stdin(File::open(home.join("requests")).unwrap()));
    assert_eq!(read_all(editor), b"one\r\n\ntwo\n");
    assert_eq!(relay.ended(), Ended::quietly_with(""));
}

#[test]
fn stdio_may_be_one_socket_even_a_nonblocking_one() {
    let (mut client, stdio) = UnixStream::pair().unwrap();
    stdio.set_nonblocking(true).unwrap();
    let stdio = OwnedFd::from(stdio);
    let (relay, mut editor) = connect(|it| it.stdin(stdio.try_clone().unwrap()).stdout(stdio));
    editor.write_all(b"notice\n").unwrap();
    assert_eq!(read_line(&client), "notice\n");
    client.write_all(b"question\n").unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    assert_eq!(read_all(editor), b"question\n");
    assert_eq!(relay.ended(), Ended::quietly_with(""));
}

#[test]
fn draining_ends_at_its_deadline() {
    let (relay, _editor) = connect(|it| it.arg("--drain-timeout=0.05"));
    relay.finish().assert(1, "--drain-timeout");
}

#[test]
fn an_editor_that_does_not_read_is_named() {
    let (mut relay, _editor) = connect(|it| it.args(["--write-timeout", "0.2"]));
    flood(relay.0.stdin.take().unwrap());
    relay.ended().assert(1, "the editor stalled");
}

#[test]
fn one_option_sets_both_deadlines() {
    let (relay, _editor) = connect(|it| it.arg("--timeout-ms=50"));
    relay.finish().assert(1, "50ms after stdin ended");
    let (relay, editor) = connect(|it| it.args(["--timeout-ms", "200"]));
    flood(editor);
    relay.ended().assert(1, "the client stalled");
}

#[test]
fn a_client_that_does_not_read_is_named() {
    let (relay, editor) = connect(|it| it.args(["--write-timeout", "0.2"]));
    flood(editor);
    relay.ended().assert(1, "the client stalled");
}

#[test]
fn silence_is_not_a_stall() {
    let (mut relay, editor) = connect(|it| it.args(["--write-timeout=0.5", "--drain-timeout=0.1"]));
    relay.send("one\n");
    assert_eq!(read_line(&editor), "one\n");
    // The passing of time is the input here.
    thread::sleep(Duration::from_millis(700));
    relay.send("two\n");
    assert_eq!(read_line(&editor), "two\n");
}

#[test]
fn the_relay_flushes_and_exits_when_the_editor_closes() {
    let (relay, mut editor) = connect(|it| it);
    editor.write_all(b"last words").unwrap();
    drop(editor);
    assert_eq!(relay.ended(), Ended::quietly_with("last words"));
}

#[test]
fn a_closed_stdout_ends_the_relay_quietly() {
    let (mut relay, editor) = connect(|it| it);
    relay.0.stdout.take();
    flood(editor);
    assert_eq!(relay.ended(), Ended::quietly_with(""));
}

#[test]
fn each_bad_path_has_its_own_message() {
    let home = Home::new();
    drop(UnixListener::bind(home.join("dead")).unwrap());
    fs::write(home.join("file"), "kept").unwrap();
    // Another test's fork may hold the listener for a moment.
    wait_until("the socket to die", || {
        UnixStream::connect(home.join("dead")).is_err()
    });
    for (path, complaint) in [
        (
            "missing",
            "missing does not exist; run M-x neomacs-mcp-start",
        ),
        ("dead", "dead is a dead socket"),
        ("file", "file is not a socket"),
        ("tmp", "tmp is not a socket"),
        ("file/below", "cannot connect to file/below"),
        (&"x".repeat(200), "too long for a socket (200 bytes)"),
    ] {
        let ended = run(&mut home.relay(&["--socket", path]));
        ended.assert(1, complaint);
        assert_eq!(ended.stdout, "");
    }
    assert_eq!(fs::read(home.join("file")).unwrap(), b"kept");
}

#[test]
fn bad_arguments_get_the_usage() {
    let home = Home::new();
    for (arguments, complaint) in [
        ("--sock", "unexpected argument --sock"),
        ("serve", "unexpected argument serve"),
        ("list all", "unexpected argument all"),
        ("--socket", "--socket needs a value"),
        ("--socket=", "--socket needs a value"),
        ("--headless=no", "unexpected argument --headless=no"),
        ("--socket a --headless", "only one of"),
        ("--drain-timeout 0", "positive number of seconds, not 0"),
        ("--drain-timeout -1", "not -1"),
        ("--write-timeout NaN", "not NaN"),
        ("--write-timeout 1e99", "not 1e99"),
        ("--timeout-ms 0", "positive integer, not 0"),
        ("--timeout-ms 1.5", "not 1.5"),
        ("--obarray", "--obarray needs --headless"),
        ("call", "name of a tool"),
        ("call tool {} more", "unexpected argument more"),
    ] {
        let ended = run(home.relay(&[]).args(arguments.split(' ')));
        ended.assert(2, complaint);
        assert_has(&ended.stderr, "Usage:");
        assert_eq!(ended.stdout, "");
    }
}

#[test]
fn help_and_version_go_to_stdout() {
    let home = Home::new();
    let version = format!("neomacs-mcp {}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(
        run(&mut home.relay(&["--version"])),
        Ended::quietly_with(&version)
    );
    for arguments in [&["--help"][..], &["setup", "-h"]] {
        let ended = run(&mut home.relay(arguments));
        assert_eq!(ended.status, Some(0));
        assert_has(&ended.stdout, "--drain-timeout S  Seconds");
    }
}

/// A linear congruential generator, so that a failure can be repeated from its seed.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }

    /// A size from 1 byte to 256 KB, with every magnitude equally likely.
    fn size(&mut self) -> usize {
        let magnitude = self.below(19);
        1 + self.below(1 << magnitude)
    }

    fn write_to(mut self, mut sink: impl Write) -> Vec<u8> {
        let mut written = Vec::new();
        for _ in 0..self.below(40) {
            let piece: Vec<_> = (0..self.size()).map(|_| self.below(256) as u8).collect();
            sink.write_all(&piece).unwrap();
            written.extend(piece);
        }
        written
    }

    fn read_from(mut self, mut source: impl Read) -> Vec<u8> {
        let mut bytes = Vec::new();
        while source
            .by_ref()
            .take(self.size() as u64)
            .read_to_end(&mut bytes)
            .unwrap()
            > 0
        {}
        bytes
    }
}

#[test]
fn any_bytes_in_any_pieces_pass_unchanged_both_ways_at_once() {
    for seed in 0..24 {
        let (mut relay, editor) = connect(|it| it);
        let (stdin, stdout) = (
            relay.0.stdin.take().unwrap(),
            relay.0.stdout.take().unwrap(),
        );
        let random = |role: u64| Random((seed * 4 + role) << 32);
        thread::scope(|scope| {
            let asked = scope.spawn(|| random(0).write_to(stdin));
            let heard = scope.spawn(|| random(1).read_from(&editor));
            let delivered = scope.spawn(|| random(2).read_from(stdout));
            let answered = random(3).write_to(&editor);
            assert!(
                heard.join().unwrap() == asked.join().unwrap(),
                "requests, seed {seed}"
            );
            editor.shutdown(Shutdown::Write).unwrap();
            assert!(
                delivered.join().unwrap() == answered,
                "replies, seed {seed}"
            );
        });
        assert_eq!(relay.ended().status, Some(0), "seed {seed}");
    }
}
