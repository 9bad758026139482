//! `hook` and `open`, which an agent runs in the middle of its work.
//!
//! Whatever goes wrong, they print nothing and succeed within three seconds.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use std::{env, fs, process, thread};

use crate::discovery::{editor_sockets, first_live};
use crate::introduction;
use crate::printout::{self, Printout};
use crate::socket::Connection;

/// `neomacs-mcp-hook.el` counts on this much time.
const PATIENCE: Duration = Duration::from_millis(2800);
/// How long each of several editors may take to note an event.
const GRACE: Duration = Duration::from_millis(1500);
/// The same for one that was silent last time. A suspended editor must not slow every tool down.
const SHORT_GRACE: Duration = Duration::from_millis(100);
/// What `neomacs-mcp-client-files.el` needs, to tell an agent's scratch files from the user's.
const VARIABLES: [&str; 5] = [
    "TMPDIR",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "PI_CODING_AGENT_DIR",
];

/// Passes the event on stdin to the editors, and prints the answer.
pub fn hook() {
    let sockets = editor_sockets().unwrap_or_default();
    exit_in_time(sockets.first().filter(|_| sockets.len() == 1).cloned());
    let time = SystemTime::now().duration_since(UNIX_EPOCH);
    // Read in any case, or the client's write would fail.
    let mut payload = Vec::new();
    let _ = io::stdin().read_to_end(&mut payload);
    let event = Arc::new(Event {
        payload: String::from_utf8_lossy(&payload).into(),
        time: time.unwrap_or_default().as_secs_f64().to_string(),
    });
    let answer = match sockets.as_slice() {
        [only] => {
            exit_if_still_silent(only.clone());
            event.send(only, "both")
        }
        several => most_concerned(&event, several).and_then(|it| event.send(it, "answer")),
    };
    if let Some(Printout { text, .. }) = answer {
        let _ = io::stdout().write_all(&text);
    }
}

/// Tells the preferred editor that `files` have changed.
pub fn open(files: &[OsString]) {
    exit_in_time(None);
    let Ok(editor) = editor_sockets().and_then(|all| first_live(all)?.connection) else {
        return;
    };
    introduce(&editor, "open");
    let files = files.iter().filter_map(|file| path::absolute(file).ok());
    let names = files.map(|file| printout::quote(&file.to_string_lossy()));
    let members = format!(r#""files":[{}]"#, Vec::from_iter(names).join(","));
    let reply = printout::send(&editor, "neomacs/filesChanged", &members, PATIENCE);
    let _ = reply.and_then(|mut reply| printout::read_line(&mut reply));
}

/// Exits when the time is up, which is then the fault of the editor at `socket`.
fn exit_in_time(socket: Option<PathBuf>) {
    thread::spawn(|| {
        thread::sleep(PATIENCE);
        socket.inspect(|it| note_silence(it, true));
        process::exit(0);
    });
}

/// Exits soon if the editor at `socket` was silent last time and shows no sign of life.
fn exit_if_still_silent(socket: PathBuf) {
    if was_silent(&socket) {
        thread::spawn(move || match introduction::is_awake(&socket, SHORT_GRACE) {
            true => note_silence(&socket, false),
            false => process::exit(0),
        });
    }
}

fn was_silent(socket: &Path) -> bool {
    introduction::beside(socket, ".silent").is_ok_and(|memo| memo.exists())
}

fn note_silence(socket: &Path, is_silent: bool) {
    let _ = introduction::beside(socket, ".silent").and_then(|memo| match is_silent {
        true => fs::write(memo, ""),
        false => fs::remove_file(memo),
    });
}

fn introduce(editor: &Connection, command: &str) -> bool {
    let values = VARIABLES.map(|name| (name, env::var_os(name).unwrap_or_default()));
    let mut facts = Vec::from_iter(values.iter().map(|(name, it)| (*name, it.as_bytes())));
    facts.push(("command", command.as_bytes()));
    introduction::send(editor, &facts)
}

struct Event {
    payload: String,
    /// Seconds since the epoch. A suspended editor hears of the event much later.
    time: String,
}

impl Event {
    /// Has the editor at `socket` take `step`, which is `note`, `answer` or `both`.
    fn send(&self, socket: &Path, step: &str) -> Option<Printout> {
        let editor = Connection::to(socket).ok()?;
        let params = [
            ("step", step),
            ("time", &self.time),
            ("event", &self.payload),
        ];
        introduce(&editor, "hook")
            .then(|| printout::request(&editor, "neomacs/hook", &params, PATIENCE).ok())?
    }
}

/// Has each editor note `event`, and returns the first of those that rank it highest.
fn most_concerned<'a>(event: &Arc<Event>, sockets: &'a [PathBuf]) -> Option<&'a PathBuf> {
    let start = Instant::now();
    let asked = Vec::from_iter(sockets.iter().map(|socket| {
        let (sender, rank) = mpsc::channel();
        let (event, copy) = (event.clone(), socket.clone());
        thread::spawn(move || event.send(&copy, "note").map(|it| sender.send(it.status)));
        (socket, rank)
    }));
    let ranked = asked.into_iter().filter_map(|(socket, rank)| {
        let was_silent = was_silent(socket);
        let grace = if was_silent { SHORT_GRACE } else { GRACE };
        let rank = rank.recv_timeout(grace.saturating_sub(start.elapsed()));
        let is_silent = rank == Err(mpsc::RecvTimeoutError::Timeout);
        if is_silent != was_silent {
            note_silence(socket, is_silent);
        }
        Some((socket, rank.ok()?))
    });
    let best = ranked.min_by_key(|&(_, rank)| Reverse(rank));
    best.map(|(socket, _)| socket)
}
