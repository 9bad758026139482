//! Child processes that end with the relay, and their temporary directories.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::discovery::path_from_env;
use crate::error::{Context, Result};

/// A process that ends with the relay, however the relay ends.
pub struct Tethered {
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
    pub fn spawn(command: &Command, scratch: Scratch, log: Stdio) -> Result<Self> {
        let shell = Command::new("/bin/sh")
            .args(["-c", Self::SUPERVISOR, "neomacs-mcp"])
            .arg(&scratch.path)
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

    pub fn has_ended(&mut self) -> bool {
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
pub struct Scratch {
    pub path: PathBuf,
}

impl Scratch {
    pub fn new() -> Result<Self> {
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
        Ok(Self { path })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}
