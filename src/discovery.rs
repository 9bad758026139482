//! Finds the editors that the user is running, from `HOME` alone.

use std::cmp::Reverse;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use crate::error::{Context, Result};
use crate::socket::{self, Connection, HOW_TO_START};

/// How long an editor may take to show that it is not suspended.
pub const PATIENCE: Duration = Duration::from_secs(2);

unsafe extern "C" {
    safe fn geteuid() -> u32;
}

/// The value of an environment variable. An empty one counts as unset.
pub fn path_from_env(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

pub fn home() -> Result<PathBuf> {
    env::home_dir().ok_or_else(|| "there is no home directory; set HOME".into())
}

/// An editor that listens. One that is suspended may take no connection.
pub struct Editor {
    pub socket: PathBuf,
    pub connection: Result<Connection>,
}

/// Connects to the first of `sockets` that is live, or says why none is.
pub fn first_live(sockets: impl IntoIterator<Item = PathBuf>) -> Result<Editor> {
    let mut cause = format!("no editor is running; {HOW_TO_START}");
    for socket in sockets {
        let connection = match Connection::within(PATIENCE, &socket) {
            Ok(connection) => Ok(connection),
            Err(error) => match error.kind() {
                ErrorKind::TimedOut => Err(socket::explain(&socket, &error)),
                ErrorKind::ConnectionRefused | ErrorKind::NotFound => continue,
                _ => {
                    cause = socket::explain(&socket, &error);
                    continue;
                }
            },
        };
        return Ok(Editor { socket, connection });
    }
    Err(cause)
}

/// The sockets at which an editor of the user's may be live, the preferred one first.
pub fn editor_sockets() -> Result<Vec<PathBuf>> {
    let enclosing = path_from_env("NEOMACS_MCP_SOCKET");
    let mut others = sockets_in(&directory()?)?;
    others.retain(|path| Some(path) != enclosing.as_ref());
    others.sort_by_cached_key(|path| Reverse(fs::metadata(path).and_then(|it| it.modified()).ok()));
    let candidates = enclosing.into_iter().chain(others);
    let is_mine = |path: &PathBuf| socket::metadata(path).is_some_and(|it| it.uid() == geteuid());
    Ok(candidates.filter(is_mine).collect())
}

fn directory() -> Result<PathBuf> {
    match path_from_env("NEOMACS_MCP_DIR") {
        // A client's JSON or TOML entry passes through no shell, and Emacs expands the tilde.
        Some(path) => match path.strip_prefix("~") {
            Ok(rest) => Ok(home()?.join(rest)),
            Err(_) => Ok(path),
        },
        None => Ok(home()?.join(".local/state/neomacs-mcp")),
    }
}

fn sockets_in(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.context(format_args!("cannot read {}", directory.display()))?,
    };
    ensure_private(directory)?;
    let paths = entries.flatten().map(|entry| entry.path());
    let sockets = paths.filter(|path| path.extension().is_some_and(|suffix| suffix == "sock"));
    Ok(sockets.collect())
}

/// Fails unless `directory` is the user's and closed to others, who could plant files in it.
pub fn ensure_private(directory: &Path) -> Result<()> {
    let name = directory.display();
    let metadata = fs::metadata(directory).context(format_args!("cannot read {name}"))?;
    if metadata.uid() != geteuid() {
        Err(format!(
            "{name} belongs to another user; remove it, or make it yours with chown"
        ))
    } else if metadata.mode() & 0o077 != 0 {
        Err(format!(
            "{name} is open to other users; close it with chmod 700"
        ))
    } else {
        Ok(())
    }
}
