//! The command line.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroU64;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::Result;
use crate::relay::Timeouts;

pub const USAGE: &str = "\
Usage: neomacs-mcp [--socket PATH | --headless [--obarray]] [--timeout-ms N]
                   [--drain-timeout S] [--write-timeout S]
       neomacs-mcp setup [--client NAMES] [--init] [--allow-all] [--dry-run] [--remove]
       neomacs-mcp call [--socket PATH | --headless] TOOL [JSON]
       neomacs-mcp doctor | list | open PATH... | hook
       neomacs-mcp --print-socket | --help | --version";

pub const DETAILS: &str = "\
Lets an MCP client work in the Emacs that you are using. Without a command, it
serves MCP on stdio from the newest editor that has run `neomacs-mcp-start'.

Commands:
  setup    Install the Lisp, and register with the MCP clients that it finds
  doctor   Check the installation, and say how to fix what is wrong
  list     Print the instance and socket of each live editor
  call     Call one tool with a JSON object of arguments, and print its result
  open     Tell the editor that these files changed
  hook     Pass a client's hook event from stdin to the editor, and print its answer

Options:
  --socket PATH      Use the editor at this socket, and no other
  --headless         Use a private `emacs -Q' that ends with this process
  --obarray          Have that one offer Lisp functions as tools
  --drain-timeout S  Seconds to wait for replies after stdin ends [60]
  --write-timeout S  Seconds that a write may make no progress [600]
  --timeout-ms N     Set both of those, in milliseconds
  --print-socket     Print the socket of the editor that would be used

Options of setup:
  --client NAMES     Any of claude,codex,pi,gemini, in place of those found
  --init             Add the lines to the Emacs init file without asking
  --allow-all        Let clients run every tool unasked, not only the read-only ones
  --dry-run          Say what would change, and change nothing
  --remove           Take back what setup did

Environment:
  EMACS               The editor to launch [emacs, else neomacs]
  NEOMACS_MCP_DIR     Where editors listen [~/.local/state/neomacs-mcp]
  NEOMACS_MCP_SOCKET  The editor to prefer while it is live";

pub enum Command {
    Serve(Target, Timeouts),
    /// The operands are the tool and, if given, its arguments.
    Call(Target, Timeouts, Vec<OsString>),
    /// Lisp reads these options.
    Setup(Vec<OsString>),
    Doctor,
    List,
    PrintSocket,
    Open(Vec<OsString>),
    Hook,
    Help,
    Version,
}

#[derive(PartialEq)]
pub enum Target {
    Discover,
    Socket(PathBuf),
    Headless { obarray: bool },
}

pub fn parse(words: &[OsString]) -> Result<Command> {
    if words
        .iter()
        .take_while(|word| *word != "--")
        .any(|word| word == "--help" || word == "-h")
    {
        return Ok(Command::Help);
    }
    let rest = words.get(1..).unwrap_or_default();
    let alone = |command| {
        rest.first()
            .map_or(Ok(command), |word| Err(unexpected(word)))
    };
    match words.first().and_then(|word| word.to_str()) {
        Some("--version" | "-V") => alone(Command::Version),
        Some("--print-socket") => alone(Command::PrintSocket),
        Some("list") => alone(Command::List),
        Some("doctor") => alone(Command::Doctor),
        Some("setup") => Ok(Command::Setup(rest.into())),
        // These two never fail, since that would disturb the agent whose hook runs them.
        Some("hook") => Ok(Command::Hook),
        Some("open") => Ok(Command::Open(
            rest.iter().filter(|word| *word != "--").cloned().collect(),
        )),
        _ => parse_serve_or_call(words),
    }
}

fn parse_serve_or_call(words: &[OsString]) -> Result<Command> {
    let mut target = Target::Discover;
    let mut timeouts = Timeouts {
        drain: Duration::from_secs(60),
        write: Duration::from_secs(600),
    };
    let mut obarray = false;
    let mut operands = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let mut parts = word
            .as_bytes()
            .splitn(2, |byte| *byte == b'=')
            .map(OsStr::from_bytes);
        let (name, attached) = (
            parts.next().and_then(OsStr::to_str).unwrap_or(""),
            parts.next(),
        );
        let mut value = || {
            let value = attached.or_else(|| words.next().map(OsString::as_os_str));
            value
                .filter(|value| !value.is_empty())
                .ok_or_else(|| format!("{name} needs a value"))
        };
        match name {
            "--socket" | "--headless" if target != Target::Discover => {
                return Err("give only one of --socket and --headless".into());
            }
            "--socket" => target = Target::Socket(value()?.into()),
            "--headless" if attached.is_none() => target = Target::Headless { obarray: false },
            "--obarray" if attached.is_none() => obarray = true,
            "--drain-timeout" => timeouts.drain = seconds(name, value()?)?,
            "--write-timeout" => timeouts.write = seconds(name, value()?)?,
            "--timeout-ms" => {
                timeouts.drain = milliseconds(name, value()?)?;
                timeouts.write = timeouts.drain;
            }
            _ if name.starts_with('-') => return Err(unexpected(word)),
            _ => operands.push(word.clone()),
        }
    }
    match target {
        Target::Headless { .. } => target = Target::Headless { obarray },
        _ if obarray => return Err("--obarray needs --headless".into()),
        _ => {}
    }
    match operands.as_slice() {
        [] => Ok(Command::Serve(target, timeouts)),
        [command, ..] if command != "call" => Err(unexpected(command)),
        [_] => Err("call needs the name of a tool".into()),
        [_, _, _, extra, ..] => Err(unexpected(extra)),
        [_, operands @ ..] => Ok(Command::Call(target, timeouts, operands.into())),
    }
}

fn seconds(option: &str, value: &OsStr) -> Result<Duration> {
    let number = value.to_str().and_then(|text| text.parse().ok());
    number
        .and_then(|number| Duration::try_from_secs_f64(number).ok())
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| {
            format!(
                "{option} needs a positive number of seconds, not {}",
                value.display()
            )
        })
}

fn milliseconds(option: &str, value: &OsStr) -> Result<Duration> {
    let number: Option<NonZeroU64> = value.to_str().and_then(|text| text.parse().ok());
    number
        .map(|number| Duration::from_millis(number.get()))
        .ok_or_else(|| format!("{option} needs a positive integer, not {}", value.display()))
}

fn unexpected(word: &OsStr) -> String {
    format!("unexpected argument {}", word.display())
}
