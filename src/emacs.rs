//! Launches batch Emacs on the bundled Lisp.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::path::{self, Component, Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use crate::bundle::{self, CachedLisp};
use crate::discovery::path_from_env;
use crate::error::{Context, Result};
use crate::socket::Connection;

const LAUNCH_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Emacs(PathBuf);

impl Emacs {
    /// The editor that `EMACS` names, else `emacs`, else `neomacs`.
    pub fn find() -> Result<Self> {
        // In term-mode, EMACS can hold "30.2 (term:0.96)" for the sake of old shells.
        let chosen =
            path_from_env("EMACS").filter(|name| !name.to_string_lossy().contains("(term:"));
        let executable = match chosen {
            Some(name) => find_program(&name)
                .ok_or_else(|| format!("EMACS is {}, which is not a program", name.display())),
            None => find_program("emacs".as_ref())
                .or_else(|| find_program("neomacs".as_ref()))
                .ok_or_else(|| "no emacs or neomacs is on PATH; install one, or set EMACS".into()),
        };
        executable.map(Self)
    }

    /// Runs a subcommand that is written in Lisp, on this process's own stdio.
    pub fn run(&self, subcommand: &str, arguments: &[OsString]) -> Result<ExitCode> {
        self.run_from(
            &CachedLisp::for_emacs(&self.0)?.directory,
            subcommand,
            arguments,
        )
    }

    /// Like `run`, but keeps out of the cache, so that the home directory stays untouched.
    pub fn run_uncached(&self, subcommand: &str, arguments: &[OsString]) -> Result<ExitCode> {
        let lisp = Scratch::new()?;
        bundle::unpack(&lisp.0).context("cannot unpack the Lisp")?;
        self.run_from(&lisp.0, subcommand, arguments)
    }

    fn run_from(&self, lisp: &Path, subcommand: &str, arguments: &[OsString]) -> Result<ExitCode> {
        let status = self.subcommand(lisp, subcommand, arguments)?.status();
        let status = status.context(format_args!("cannot run {}", self.0.display()))?;
        Ok(status
            .code()
            .map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
    }

    /// Runs a subcommand that tells the editor at `socket` about the files in `input`.
    pub fn notify(&self, subcommand: &str, socket: &Path, input: &[u8]) -> Result<()> {
        let lisp = CachedLisp::for_emacs(&self.0)?;
        // Batch Emacs cannot read stdin to its end when that is a socket.
        let scratch = Scratch::new()?;
        let file = scratch.0.join("input");
        fs::write(&file, input).context("cannot pass the input to Emacs")?;
        let command =
            self.subcommand(&lisp.directory, subcommand, &[socket.into(), file.into()])?;
        Tethered::spawn(&command, scratch, io::stderr().into())?.wait();
        Ok(())
    }

    /// Starts a private editor as `role`, which is `headless` or `stand-in`.
    pub fn serve(&self, role: &str) -> Result<(Connection, PrivateEditor)> {
        let lisp = CachedLisp::for_emacs(&self.0)?;
        let scratch = Scratch::new()?;
        let socket = scratch.0.join("editor.sock");
        let command = self.subcommand(&lisp.directory, role, &[socket.clone().into()])?;
        let mut server = Tethered::spawn(&command, scratch, io::stderr().into())?;
        let compiler = self.compile_in_background(&lisp);
        let launched = Instant::now();
        while !server.has_ended() && launched.elapsed() < LAUNCH_TIMEOUT {
            if let Ok(connection) = Connection::to(&socket) {
                let _parts = (server, compiler, lisp);
                return Ok((connection, PrivateEditor { _parts }));
            }
            thread::sleep(Duration::from_millis(1));
        }
        let name = self.0.display();
        Err(format!(
            "{name} did not start to serve; check it, or set EMACS to another editor"
        ))
    }

    /// Speeds up later launches. If it fails or is cut short, the next launch goes on with it.
    fn compile_in_background(&self, lisp: &CachedLisp) -> Option<(Tethered, File)> {
        let (sources, claim) = lisp.claim_uncompiled()?;
        let scratch = Scratch::new().ok()?;
        let mut command = self.batch(&lisp.directory);
        command.args(["-f", "batch-byte-compile"]).args(sources);
        // Loading Org makes a temporary directory, which a compiler that is cut short leaves.
        command.env("TMPDIR", &scratch.0);
        Some((
            Tethered::spawn(&command, scratch, Stdio::null()).ok()?,
            claim,
        ))
    }

    fn batch(&self, lisp: &Path) -> Command {
        let mut command = Command::new(&self.0);
        command.args(["-Q", "--batch", "-L"]).arg(lisp);
        command
    }

    /// The other end of this command line is `neomacs-mcp-cli-main`.
    fn subcommand(&self, lisp: &Path, name: &str, arguments: &[OsString]) -> Result<Command> {
        let relay = this_program().context("cannot find this program's own path")?;
        let mut command = self.batch(lisp);
        command.args(["-l", "neomacs-mcp-cli", "-f", "neomacs-mcp-cli-main", "--"]);
        command.arg(relay).arg(&self.0).arg(name).args(arguments);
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
    _parts: (Tethered, Option<(Tethered, File)>, CachedLisp),
}

/// A process that ends with the relay, however the relay ends.
struct Tethered {
    shell: Child,
    _scratch: Scratch,
}

impl Tethered {
    /// Only the relay holds the other end of this shell's stdin, so `read` returns even
    /// after SIGKILL. Batch Emacs dies of SIGPIPE unless it inherits it ignored.
    const SUPERVISOR: &str = r#"
        scratch=$1; shift
        trap '' PIPE
        exec 3<&0 </dev/null >&2
        "$@" 3<&- & child=$!
        exec >/dev/null 2>&1
        { read -r _ <&3; kill "$child"; command -p sleep 2; kill -s KILL "$child"; } &
        wait "$child"
        command -p rm -rf -- "$scratch"
        kill -s KILL -- "-$$"
    "#;

    /// Starts `command` with all its output going to `log`. `scratch` is removed after it.
    fn spawn(command: &Command, scratch: Scratch, log: Stdio) -> Result<Self> {
        let shell = Command::new("/bin/sh")
            .args(["-c", Self::SUPERVISOR, "neomacs-mcp"])
            .arg(&scratch.0)
            .arg(command.get_program())
            .args(command.get_args())
            .envs(
                command
                    .get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            )
            // The shell must outlive a signal to the relay's group, and kills its own.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(log)
            .spawn()
            .context("cannot run /bin/sh")?;
        Ok(Self {
            shell,
            _scratch: scratch,
        })
    }

    fn wait(mut self) {
        let _tether = self.shell.stdin.take();
        let _ = self.shell.wait();
    }

    fn has_ended(&mut self) -> bool {
        !matches!(self.shell.try_wait(), Ok(None))
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        // Waiting closes the shell's stdin first.
        let _ = self.shell.wait();
    }
}

/// A private temporary directory.
struct Scratch(PathBuf);

impl Scratch {
    fn new() -> Result<Self> {
        let parent = path_from_env("TMPDIR").unwrap_or_else(|| "/tmp".into());
        let path = parent.join(format!(
            "neomacs-mcp-{:08x}",
            RandomState::new().hash_one(()) as u32
        ));
        let attempt = format_args!("cannot make a directory in {} (TMPDIR)", parent.display());
        DirBuilder::new()
            .mode(0o700)
            .create(&path)
            .context(attempt)?;
        Ok(Self(path))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
