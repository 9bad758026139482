//! Connects to an editor's socket, and explains why that failed.

use std::io::{self, ErrorKind};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use crate::error::Result;

pub const HOW_TO_START: &str = "run M-x neomacs-mcp-start in Emacs";

pub struct Connection {
    pub stream: UnixStream,
    pub path: PathBuf,
}

impl Connection {
    pub fn to(path: &Path) -> Result<Self> {
        Self::open(path.into()).map_err(|error| explain(path, &error))
    }

    /// Linux blocks a connection to a suspended editor once its backlog is full.
    pub fn within(patience: Duration, path: &Path) -> io::Result<Self> {
        let (sender, connection) = mpsc::channel();
        let path = path.into();
        thread::spawn(move || sender.send(Self::open(path)));
        let connection = connection.recv_timeout(patience);
        connection.unwrap_or_else(|_| Err(ErrorKind::TimedOut.into()))
    }

    fn open(path: PathBuf) -> io::Result<Self> {
        UnixStream::connect(&path).map(|stream| Self { stream, path })
    }
}

pub fn metadata(path: &Path) -> Option<fs::Metadata> {
    fs::metadata(path)
        .ok()
        .filter(|it| it.file_type().is_socket())
}

pub fn explain(path: &Path, error: &io::Error) -> String {
    let name = path.display();
    if SocketAddr::from_pathname(path).is_err() {
        let length = path.as_os_str().len();
        format!("{name} is too long for a socket ({length} bytes); keep the path under 104")
    } else if error.kind() == ErrorKind::NotFound {
        format!("{name} does not exist; {HOW_TO_START}, or see `neomacs-mcp list`")
    } else if path.exists() && metadata(path).is_none() {
        format!("{name} is not a socket; pass the path that neomacs-mcp-start returned")
    } else if error.kind() == ErrorKind::ConnectionRefused {
        format!("{name} is a dead socket: no editor is listening; {HOW_TO_START}")
    } else if error.kind() == ErrorKind::TimedOut {
        format!("the editor at {name} takes no connection; it may be suspended")
    } else {
        format!("cannot connect to {name}: {error}; check its permissions, and any sandbox")
    }
}
