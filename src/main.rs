//! Relays an MCP client's stdio to the endpoint inside Emacs.
//!
//! This program moves bytes, finds sockets and launches Emacs. All JSON, and so
//! all of MCP, is left to the Lisp.

mod args;
mod bundle;
mod child;
mod discovery;
mod emacs;
mod error;
mod introduction;
mod relay;
mod socket;

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::{self, ExitCode};
use std::time::Duration;
use std::{env, thread};

use args::{Command, DETAILS, Target, USAGE};
use discovery::live_editors;
use emacs::{Emacs, PrivateEditor, Role};
use error::{Context, Result, warn};
use relay::{Requests, Timeouts, blocking_file};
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
        Command::Call(target, timeouts, operands) => return call(&target, timeouts, &operands),
        Command::Setup(options) => return setup(&options),
        Command::Doctor => return Emacs::find()?.run("doctor", &[]),
        Command::List => list()?,
        Command::PrintSocket => print_line(picked_editor()?.path.as_os_str().as_bytes())?,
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
    let stdin = blocking_file(io::stdin()).context("cannot use stdin")?;
    let mut unsent = Some(Requests::new(stdin));
    while let Some(requests) = unsent {
        let (editor, _private) = connect(target)?;
        let stdout = blocking_file(io::stdout()).context("cannot use stdout")?;
        introduction::send(&editor, &[]);
        unsent = relay::run(requests, stdout, &editor, timeouts)?;
    }
    Ok(())
}

fn connect(target: &Target) -> Result<(Connection, Option<PrivateEditor>)> {
    let (connection, private) = match target {
        Target::Socket(path) => return Ok((Connection::to(path)?, None)),
        Target::Headless => Emacs::find()?.serve(Role::Headless)?,
        Target::Discover => match live_editors()?.next() {
            Some(connection) => return Ok((connection, None)),
            None => Emacs::find()
                .map_err(|cause| format!("{}. Nor can one be launched: {cause}", no_editor()))?
                .serve(Role::StandIn)?,
        },
    };
    Ok((connection, Some(private)))
}

fn call(target: &Target, timeouts: Timeouts, operands: &[OsString]) -> Result<ExitCode> {
    let (editor, _private) = match target {
        // A stand-in could only say that there is no editor.
        Target::Discover => (picked_editor()?, None),
        _ => connect(target)?,
    };
    let patience = timeouts.drain.as_secs_f64().to_string();
    Emacs::find()?.run(
        "call",
        &[&[editor.path.into(), patience.into()], operands].concat(),
    )
}

fn setup(options: &[OsString]) -> Result<ExitCode> {
    // Batch Emacs cannot tell whether someone is there to answer.
    let attended = io::stdin().is_terminal() && io::stdout().is_terminal();
    let mode = if attended { "attended" } else { "unattended" };
    Emacs::find()?.run_uncached("setup", &[&[mode.into()], options].concat())
}

fn no_editor() -> String {
    format!("no editor is running; {HOW_TO_START}")
}

fn picked_editor() -> Result<Connection> {
    live_editors()?.next().ok_or_else(no_editor)
}

fn list() -> Result<()> {
    let mut editors = live_editors()?.peekable();
    if editors.peek().is_none() {
        warn(&no_editor());
    }
    editors.try_for_each(|Connection { path, .. }| {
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
        let socket = live_editors()?.next().map(|editor| editor.path);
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
