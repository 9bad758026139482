//! Launches batch Emacs on the bundled Lisp.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Component, Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use crate::bundle::{self, CachedLisp};
use crate::child::{Scratch, Tethered};
use crate::discovery::{home, path_from_env};
use crate::error::{Context, Result};
use crate::socket::Connection;

const LAUNCH_TIMEOUT: Duration = Duration::from_secs(60);

/// What a private editor is started for.
#[derive(Clone, Copy)]
pub enum Role {
    /// It runs the tools itself.
    Headless,
    /// Like `Headless`, with Lisp functions as further tools.
    Obarray,
    /// It answers while none of the user's editors can, and forwards to one that can.
    StandIn,
}

impl Role {
    fn subcommand(self) -> &'static str {
        match self {
            Self::Headless => "headless",
            Self::Obarray => "obarray",
            Self::StandIn => "stand-in",
        }
    }
}

pub struct Emacs {
    executable: PathBuf,
}

impl Emacs {
    pub fn at(executable: &Path) -> Option<Self> {
        find_program(executable).map(|executable| Self { executable })
    }

    /// The editor that `EMACS` names, else `emacs`, else `neomacs`, else a macOS application.
    pub fn find() -> Result<Self> {
        // In term-mode, EMACS can hold "30.2 (term:0.96)" for the sake of old shells.
        let chosen =
            path_from_env("EMACS").filter(|name| !name.to_string_lossy().contains("(term:"));
        let executable = match chosen {
            Some(name) => find_program(&name)
                .ok_or_else(|| format!("EMACS is {}, which is not a program", name.display())),
            None => find_program("emacs".as_ref())
                .or_else(|| find_program("neomacs".as_ref()))
                .or_else(find_application)
                .ok_or_else(|| "no emacs or neomacs is on PATH; install one, or set EMACS".into()),
        };
        executable.map(|executable| Self { executable })
    }

    /// Runs a subcommand that is written in Lisp, on this process's own stdio.
    pub fn run(&self, subcommand: &str, arguments: &[OsString]) -> Result<ExitCode> {
        self.run_from(
            &CachedLisp::for_emacs(&self.executable)?.directory,
            subcommand,
            arguments,
        )
    }

    /// Like `run`, but keeps out of the cache, so that the home directory stays untouched.
    pub fn run_uncached(&self, subcommand: &str, arguments: &[OsString]) -> Result<ExitCode> {
        let lisp = Scratch::new()?;
        bundle::unpack(&lisp.path).context("cannot unpack the Lisp")?;
        self.run_from(&lisp.path, subcommand, arguments)
    }

    fn run_from(&self, lisp: &Path, subcommand: &str, arguments: &[OsString]) -> Result<ExitCode> {
        let status = self.subcommand(lisp, subcommand, arguments)?.status();
        let status = status.context(format_args!("cannot run {}", self.executable.display()))?;
        Ok(status
            .code()
            .map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
    }

    /// Starts a private editor and connects to it.
    pub fn serve(&self, role: Role) -> Result<(Connection, PrivateEditor)> {
        let lisp = CachedLisp::for_emacs(&self.executable)?;
        let scratch = Scratch::new()?;
        let socket = scratch.path.join("editor.sock");
        let command =
            self.subcommand(&lisp.directory, role.subcommand(), &[socket.clone().into()])?;
        let mut server = Tethered::spawn(&command, scratch, io::stderr().into())?;
        let compiler = self.compile_in_background(&lisp);
        let launched = Instant::now();
        while !server.has_ended() && launched.elapsed() < LAUNCH_TIMEOUT {
            if let Ok(connection) = Connection::to(&socket) {
                let editor = PrivateEditor {
                    _server: server,
                    _compiler: compiler,
                    _lisp: lisp,
                };
                return Ok((connection, editor));
            }
            thread::sleep(Duration::from_millis(1));
        }
        let name = self.executable.display();
        Err(format!(
            "{name} did not start to serve; check it, or set EMACS to another editor"
        ))
    }

    /// Speeds up later launches. If it fails or is cut short, the next launch goes on with it.
    fn compile_in_background(&self, lisp: &CachedLisp) -> Option<Compiler> {
        let (sources, claim) = lisp.claim_uncompiled()?;
        let scratch = Scratch::new().ok()?;
        let mut command = self.batch(&lisp.directory);
        command.args(["-f", "batch-byte-compile"]).args(sources);
        // Loading Org makes a temporary directory, which a compiler that is cut short leaves.
        command.env("TMPDIR", &scratch.path);
        Some(Compiler {
            _process: Tethered::spawn(&command, scratch, Stdio::null()).ok()?,
            _claim: claim,
        })
    }

    fn batch(&self, lisp: &Path) -> Command {
        let mut command = Command::new(&self.executable);
        command.args(["-Q", "--batch", "-L"]).arg(lisp);
        command
    }

    /// The other end of this command line is `neomacs-mcp-batch-main`.
    fn subcommand(&self, lisp: &Path, name: &str, arguments: &[OsString]) -> Result<Command> {
        let relay = this_program().context("cannot find this program's own path")?;
        let mut command = self.batch(lisp);
        command.args([
            "-l",
            "neomacs-mcp-batch",
            "-f",
            "neomacs-mcp-batch-main",
            "--",
        ]);
        command
            .arg(relay)
            .arg(&self.executable)
            .arg(name)
            .args(arguments);
        Ok(command)
    }
}

/// The path by which this program was run, since a link outlasts upgrades and its target may not.
fn this_program() -> io::Result<PathBuf> {
    let real = env::current_exe()?.canonicalize()?;
    let invoked = env::args_os().next();
    Ok(invoked
        .and_then(|name| find_program(name.as_ref()))
        .filter(|path| !path.components().any(|part| part == Component::ParentDir))
        .filter(|path| path.canonicalize().is_ok_and(|target| target == real))
        .unwrap_or(real))
}

/// An Emacs that is dragged into a folder of applications puts nothing on `PATH`.
fn find_application() -> Option<PathBuf> {
    let mut roots = home().into_iter().chain(["/".into()]);
    roots.find_map(|root| find_program(&root.join("Applications/Emacs.app/Contents/MacOS/Emacs")))
}

/// Looks a program up as a shell does. Links stay unresolved, since they outlast upgrades.
fn find_program(name: &Path) -> Option<PathBuf> {
    let is_executable =
        |file: &PathBuf| fs::metadata(file).is_ok_and(|it| it.is_file() && it.mode() & 0o111 != 0);
    if name.to_string_lossy().contains('/') {
        return path::absolute(name).ok().filter(is_executable);
    }
    // A relative entry would run whatever the client's project has under that name.
    let path = env::var_os("PATH")?;
    let directories = env::split_paths(&path).filter(|directory| directory.is_absolute());
    directories
        .map(|directory| directory.join(name))
        .find(is_executable)
}

/// A headless or stand-in Emacs with all that it needs. Dropping it ends the editor.
pub struct PrivateEditor {
    _server: Tethered,
    _compiler: Option<Compiler>,
    _lisp: CachedLisp,
}

/// An Emacs that compiles the cached Lisp, and the lock that keeps others from doing so.
struct Compiler {
    _process: Tethered,
    _claim: File,
}
