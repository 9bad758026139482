//! A home directory of its own for each test, and the built binary running in it.

#![allow(dead_code, reason = "each test file uses its own part of this")]

use std::fs::{self, DirBuilder, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, thread};

use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `probe` gives a value.
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "timed out waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

/// The editor under test: `EMACS`, or else the `emacs` on `PATH`.
pub fn emacs() -> PathBuf {
    let name = env::var_os("EMACS").unwrap_or("emacs".into());
    let path = env::var_os("PATH").unwrap();
    let found = env::split_paths(&path)
        .map(|it| it.join(&name))
        .find(|it| it.is_file());
    found.expect("these tests need Emacs")
}

pub struct Home(TempDir);

impl Home {
    /// The space and the accent are there to trip up quoting and decoding.
    pub fn new() -> Self {
        // The usual temporary directory of macOS leaves too little room for a socket's name.
        let home = Self(
            tempfile::Builder::new()
                .prefix("é ")
                .tempdir_in("/tmp")
                .unwrap(),
        );
        fs::create_dir(home.join("tmp")).unwrap();
        home
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The directory in which editors listen by default.
    pub fn sockets(&self) -> PathBuf {
        let directory = self.join(".local/state/neomacs-mcp");
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&directory)
            .unwrap();
        directory
    }

    /// Writes a shell script and returns its path.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.join(name);
        // A file that this process has open for writing may be inherited by
        // another test's fork, and could then not be executed.
        let mut writer = Command::new("/bin/sh");
        writer
            .args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" >"$0""#])
            .arg(&path)
            .arg(body);
        assert!(writer.status().unwrap().success());
        fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        path
    }

    /// `program` with piped stdio, given only `HOME` and an empty `PATH`.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .env("HOME", self.0.path())
            .env("PATH", "")
            .current_dir(self.0.path());
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn relay(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_neomacs-mcp"));
        command.args(arguments);
        command
    }

    /// A relay that can launch Emacs, and keeps its temporary files in this home.
    pub fn relay_with_emacs(&self, arguments: &[&str]) -> Command {
        let mut command = self.relay(arguments);
        command
            .env("EMACS", emacs())
            .env("TMPDIR", self.join("tmp"));
        command
    }
}

/// The next connection, which fails the test instead of hanging it.
pub fn accept(listener: &UnixListener) -> UnixStream {
    listener.set_nonblocking(true).unwrap();
    let (stream, _) = wait_for("a connection", || listener.accept().ok());
    stream.set_nonblocking(false).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

/// Reads one line and nothing beyond it.
pub fn read_line(source: impl Read) -> String {
    let mut line = String::new();
    BufReader::with_capacity(1, source)
        .read_line(&mut line)
        .unwrap();
    line
}

pub fn read_all(mut source: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes).unwrap();
    bytes
}

/// A process that is killed if its test fails.
pub struct Process(pub Child);

#[derive(Debug, PartialEq)]
pub struct Ended {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    pub fn quietly_with(stdout: &str) -> Self {
        Self {
            status: Some(0),
            stdout: stdout.into(),
            stderr: String::new(),
        }
    }

    #[track_caller]
    pub fn assert(&self, status: i32, complaint: &str) {
        assert_eq!(self.status, Some(status), "{self:?}");
        assert_has(&self.stderr, complaint);
    }
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn send(&mut self, text: &str) {
        self.0
            .stdin
            .as_mut()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    /// The next line on stdout, which is empty at its end.
    pub fn receive(&mut self) -> String {
        let stdout = self
            .0
            .stdout
            .as_ref()
            .unwrap()
            .as_fd()
            .try_clone_to_owned()
            .unwrap();
        let (sender, line) = mpsc::channel();
        thread::spawn(move || sender.send(read_line(File::from(stdout))));
        line.recv_timeout(PATIENCE).expect("a line on stdout")
    }

    pub fn close_stdin(&mut self) {
        self.0.stdin.take();
    }

    /// Waits for the process to end of its own accord, with stdin as it is.
    pub fn ended(mut self) -> Ended {
        let status = wait_for("the process to end", || self.0.try_wait().unwrap()).code();
        let text =
            |bytes: Option<Vec<u8>>| String::from_utf8_lossy(&bytes.unwrap_or_default()).into();
        let stdout = text(self.0.stdout.take().map(read_all));
        Ended {
            status,
            stdout,
            stderr: text(self.0.stderr.take().map(read_all)),
        }
    }

    pub fn finish(mut self) -> Ended {
        self.close_stdin();
        self.ended()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Runs `command` with nothing on stdin.
pub fn run(command: &mut Command) -> Ended {
    Process::spawn(command).finish()
}

/// One line of JSON-RPC.
pub fn request(id: u32, method: &str, params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#) + "\n"
}

/// The string or number that follows `key` in `json`, which may itself be within a string.
#[track_caller]
pub fn field(json: &str, key: &str) -> String {
    let json = json.replace('\\', "");
    let (_, rest) = json
        .split_once(&format!("\"{key}\":"))
        .unwrap_or_else(|| panic!("no {key} in {json}"));
    rest.trim_start_matches([' ', '"'])
        .split(['"', ',', '}'])
        .next()
        .unwrap()
        .into()
}

/// The client's side of MCP.
impl Process {
    pub fn ask(&mut self, method: &str, params: &str) -> String {
        self.send(&request(1, method, params));
        self.reply()
    }

    /// The next reply. Notifications before it are passed over.
    pub fn reply(&mut self) -> String {
        let mut lines = std::iter::repeat_with(|| self.receive());
        lines
            .find(|line| !line.contains(r#""method":"notifications/"#))
            .unwrap()
    }

    pub fn identity(&mut self) -> String {
        self.ask("tools/call", r#"{"name":"neomacs_identity"}"#)
    }

    /// Sends `code` for evaluation as request 2, without waiting for the reply.
    pub fn start_eval(&mut self, code: &str) {
        let instance = field(&self.identity(), "instance");
        let arguments = format!(r#"{{"instance":"{instance}","code":{code:?},"timeout":50}}"#);
        let params = format!(r#"{{"name":"neomacs_eval","arguments":{arguments}}}"#);
        self.send(&request(2, "tools/call", &params));
    }
}

/// A real Emacs that listens where the relay looks.
pub struct RealEditor {
    pub process: Process,
    pub socket: String,
    pub instance: String,
}

impl RealEditor {
    /// Starts one on the checkout's Lisp, running `prelude` before it listens.
    pub fn start(home: &Home, prelude: &str) -> Self {
        let lisp = concat!(env!("CARGO_MANIFEST_DIR"), "/lisp");
        let start = format!("(progn {prelude} (neomacs-mcp-start))");
        Self::start_with(home, &["-L", lisp, "-l", "neomacs-mcp", "--eval", &start])
    }

    /// Starts one that `arguments` make listen.
    pub fn start_with(home: &Home, arguments: &[&str]) -> Self {
        let serve = r#"(progn (with-temp-file (format "~/editor-%d" (emacs-pid))
                                (insert neomacs-mcp-instance))
                              (while t (accept-process-output nil 60)))"#;
        let mut command = home.command("/bin/sh");
        command
            .args(["-c", r#"trap '' PIPE; exec "$@""#, "sh"])
            .arg(emacs());
        command
            .args(["-Q", "--batch"])
            .args(arguments)
            .args(["--eval", serve]);
        let mut process = Process::spawn(&mut command);
        let sign = home.join(&format!("editor-{}", process.0.id()));
        let read_sign = || fs::read_to_string(&sign).ok().filter(|it| !it.is_empty());
        wait_until("the editor", || {
            read_sign().is_some() || process.0.try_wait().unwrap().is_some()
        });
        let Some(instance) = read_sign() else {
            panic!("{:?}", process.ended())
        };
        let socket = format!("{}/{instance}.sock", home.sockets().display());
        Self {
            process,
            socket,
            instance,
        }
    }
}

/// The names in `directory`, sorted, without the hidden ones.
pub fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries
        .map(|it| it.file_name().to_string_lossy().into())
        .collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    names
}
