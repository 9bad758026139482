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
mod journal;
mod printout;
mod relay;
mod serve;
mod socket;
mod suspension;

use std::ffi::OsString;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;
use std::{env, iter};

use args::{Command, DETAILS, Target, USAGE};
use discovery::{Editor, editor_sockets, first_live};
use emacs::Emacs;
use error::{Context, Result, warn};
use printout::Printout;
use relay::Timeouts;

// With GCC's unwinder built in, a launch or hook has one shared library less to load.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[link(name = "gcc_eh")]
unsafe extern "C" {}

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
        Command::Serve(target, timeouts) => serve::serve(&target, timeouts)?,
        Command::Call(target, timeouts, operands) => return call(&target, timeouts, &operands),
        Command::Setup(options) => return setup(&options),
        Command::Doctor => return Emacs::find()?.run("doctor", &[]),
        Command::List => list()?,
        Command::PrintSocket => {
            print_line(first_live(editor_sockets()?)?.socket.as_os_str().as_bytes())?
        }
        Command::Open(files) => hook::open(&files),
        Command::Hook => hook::hook(),
        Command::Help => print_line(format!("{USAGE}\n\n{DETAILS}").as_bytes())?,
        Command::Version => {
            print_line(concat!("neomacs-mcp ", env!("CARGO_PKG_VERSION")).as_bytes())?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn call(target: &Target, timeouts: Timeouts, operands: &[OsString]) -> Result<ExitCode> {
    let (editor, _private) = serve::connect(target)?;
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

fn list() -> Result<()> {
    let mut sockets = editor_sockets()?.into_iter();
    let first = first_live(&mut sockets).inspect_err(|cause| warn(cause));
    let mut editors = iter::successors(first.ok(), |_| first_live(&mut sockets).ok());
    editors.try_for_each(|Editor { socket, .. }| {
        let instance = socket.file_stem().unwrap_or_default();
        print_line(&[instance.as_bytes(), b"\t", socket.as_os_str().as_bytes()].concat())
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
