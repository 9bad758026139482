//! Connects to an editor's socket, and explains why that failed.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::{Path, PathBuf};

use crate::error::Result;

pub const HOW_TO_START: &str = "run M-x neomacs-mcp-start in Emacs";

pub struct Connection {
    pub stream: UnixStream,
    pub path: PathBuf,
    /// Present if another editor may take over when this one leaves.
    discovered: Option<SocketFile>,
}

impl Connection {
    /// Connects to the one editor that the relay will serve.
    pub fn to(path: &Path) -> Result<Self> {
        let stream = UnixStream::connect(path).map_err(|error| explain(path, &error))?;
        Ok(Self::over(stream, path))
    }

    pub fn over(stream: UnixStream, path: &Path) -> Self {
        Self {
            stream,
            path: path.into(),
            discovered: None,
        }
    }

    /// Connects to an editor that another may replace, if it is live.
    pub fn to_discovered(file: SocketFile) -> Option<Self> {
        let stream = UnixStream::connect(&file.path).ok()?;
        Some(Self {
            stream,
            path: file.path.clone(),
            discovered: Some(file),
        })
    }

    pub fn is_replaceable(&self) -> bool {
        self.discovered.is_some()
    }

    /// An editor that has answered everything removes its socket before it closes.
    pub fn left_in_good_order(&self) -> bool {
        self.discovered
            .as_ref()
            .is_some_and(|file| SocketFile::at(&file.path).as_ref() != Some(file))
    }
}

/// One socket file, as distinct from a later one of the same name.
#[derive(Clone, PartialEq)]
pub struct SocketFile {
    pub path: PathBuf,
    pub owner: u32,
    /// Seconds and nanoseconds.
    pub modified: (i64, i64),
    inode: u64,
}

impl SocketFile {
    pub fn at(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        metadata.file_type().is_socket().then(|| Self {
            path: path.into(),
            owner: metadata.uid(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            inode: metadata.ino(),
        })
    }
}

fn explain(path: &Path, error: &io::Error) -> String {
    let name = path.display();
    if SocketAddr::from_pathname(path).is_err() {
        let length = path.as_os_str().len();
        format!("{name} is too long for a socket ({length} bytes); keep the path under 104")
    } else if error.kind() == ErrorKind::NotFound {
        format!("{name} does not exist; {HOW_TO_START}, or see `neomacs-mcp list`")
    } else if path.exists() && SocketFile::at(path).is_none() {
        format!("{name} is not a socket; pass the path that neomacs-mcp-start returned")
    } else if error.kind() == ErrorKind::ConnectionRefused {
        format!("{name} is a dead socket: no editor is listening; {HOW_TO_START}")
    } else {
        format!("cannot connect to {name}: {error}; check the path and its permissions")
    }
}
