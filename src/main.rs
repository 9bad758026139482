//! Relays an MCP client's stdio to the endpoint inside Emacs.
//!
//! This program moves bytes, finds sockets and launches Emacs. All JSON, and so
//! all of MCP, is left to the Lisp.

mod args;
mod bundle;
mod discovery;
mod emacs;
mod error;
mod relay;
mod socket;

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::time::Duration;
use std::{env, thread};

use args::{Command, DETAILS, Target, USAGE};
use discovery::live_editors;
use emacs::{Emacs, PrivateEditor};
use error::{Context, Result, warn};
use relay::{Requests, Timeouts};
use socket::{Connection, HOW_TO_START};

/// How long `open` and `hook` may hold up the agent that runs them.
const NOTIFY_TIMEOUT: Duration = Duration::from_secs(3);

fn main() -> ExitCode {
    let words: Vec<_> = env::args_os().skip(1).collect();
    match args::parse(&words).map(run) {
        Ok(Ok(status)) => status,
        Ok(Err(failure)) => {
            warn(&failure);
            ExitCode::FAILURE
        }
        Err(mistake) => {
            warn(&format!("{mistake}\n{USAGE}"));
            ExitCode::from(2)
        }
    }
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Serve(target, timeouts) => serve(&target, timeouts)?,
        Command::Call {
            target,
            tool,
            arguments,
        } => {
            let arguments = [vec![tool, arguments], target.to_options()].concat();
            return Emacs::find()?.run("call", &arguments);
        }
        Command::Setup(options) => return Emacs::find()?.run_uncached("setup", &options),
        Command::Doctor => return Emacs::find()?.run_uncached("doctor", &[]),
        Command::List => list()?,
        Command::PrintSocket => print_line(picked_socket()?.as_os_str().as_bytes())?,
        Command::Open(files) => notify("open", files.join(OsStr::new("\0")).as_bytes()),
        Command::Hook => notify("hook", io::stdin()),
        Command::Help => print_line(format!("{USAGE}\n\n{DETAILS}").as_bytes())?,
        Command::Version => {
            print_line(concat!("neomacs-mcp ", env!("CARGO_PKG_VERSION")).as_bytes())?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn serve(target: &Target, timeouts: Timeouts) -> Result<()> {
    let mut unsent = Some(Requests::from_stdin()?);
    while let Some(requests) = unsent {
        let (editor, _private) = connect(target)?;
        unsent = relay::run(requests, &editor, timeouts)?;
    }
    Ok(())
}

fn connect(target: &Target) -> Result<(Connection, Option<PrivateEditor>)> {
    let (connection, private) = match target {
        Target::Socket(path) => return Ok((Connection::to(path)?, None)),
        Target::Headless => Emacs::find()?.serve("headless")?,
        Target::Discover => match live_editors()?.next() {
            Some((_, connection)) => return Ok((connection, None)),
            None => Emacs::find()
                .map_err(|cause| format!("{}. Nor can one be launched: {cause}", no_editor()))?
                .serve("stand-in")?,
        },
    };
    Ok((connection, Some(private)))
}

fn no_editor() -> String {
    format!("no editor is running; {HOW_TO_START}")
}

fn picked_socket() -> Result<PathBuf> {
    live_editors()?
        .next()
        .map(|(path, _)| path)
        .ok_or_else(no_editor)
}

fn list() -> Result<()> {
    let mut editors = live_editors()?.peekable();
    if editors.peek().is_none() {
        warn(&no_editor());
    }
    editors.try_for_each(|(path, _)| {
        let instance = path.file_stem().unwrap_or_default();
        print_line(&[instance.as_bytes(), b"\t", path.as_os_str().as_bytes()].concat())
    })
}

/// Runs `open` or `hook` if an editor is live. Whatever happens, the agent goes on.
fn notify(subcommand: &str, mut input: impl Read) {
    thread::spawn(|| {
        thread::sleep(NOTIFY_TIMEOUT);
        process::exit(0);
    });
    let mut attempt = || {
        // Read in any case, or the client's write would fail.
        let mut bytes = Vec::new();
        input.read_to_end(&mut bytes).context("cannot read stdin")?;
        let socket = live_editors()?.next().map(|(path, _)| path);
        socket.map_or(Ok(()), |socket| {
            Emacs::find()?.notify(subcommand, &socket, &bytes)
        })
    };
    attempt().unwrap_or_else(|failure| warn(&failure));
}

fn print_line(line: &[u8]) -> Result<()> {
    match io::stdout().write_all(&[line, b"\n"].concat()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}
