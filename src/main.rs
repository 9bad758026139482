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
mod hook;
mod introduction;
mod printout;
mod relay;
mod socket;

use std::env;
use std::ffi::OsString;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use args::{Command, DETAILS, Target, USAGE};
use discovery::live_editors;
use emacs::{Emacs, PrivateEditor, Role};
use error::{Context, Result, warn};
use printout::Printout;
use relay::{Requests, Timeouts, blocking_file};
use socket::{Connection, HOW_TO_START};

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
        Command::Open(files) => hook::open(&files),
        Command::Hook => hook::hook(),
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
        Target::Headless { obarray: false } => Emacs::find()?.serve(Role::Headless)?,
        Target::Headless { obarray: true } => Emacs::find()?.serve(Role::Obarray)?,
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
    introduction::send(&editor, &[("command", b"call")]);
    let words: Vec<_> = operands.iter().map(|word| word.to_string_lossy()).collect();
    let params = ["name", "json"]
        .into_iter()
        .zip(words.iter().map(|it| &**it));
    let params: Vec<_> = params.collect();
    match printout::request(&editor, "neomacs/call", &params, timeouts.drain)? {
        // The tool was not called.
        Printout { status: 2, text } => Err(String::from_utf8_lossy(&text).into()),
        Printout { status, text } => print(&text).map(|()| status.into()),
    }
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

fn print_line(line: &[u8]) -> Result<()> {
    print(&[line, b"\n"].concat())
}

fn print(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}
