//! Tells an editor what only the relay knows, in one line ahead of the client's bytes.
//!
//! The line is `neomacs-mcp KEY=VALUE...`, with percent-encoded values. Its reader is
//! `neomacs-mcp-agent.el`, which ignores keys that it does not know.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use crate::socket::Connection;

/// Sends the working directory and `facts`, if `editor` takes an introduction.
///
/// Returns whether it was sent. A broken connection shows in whatever is sent next.
pub fn send(editor: &Connection, facts: &[(&str, &[u8])]) -> bool {
    let mut facts = facts.to_vec();
    let directory = env::current_dir();
    if let Ok(directory) = &directory {
        facts.push(("directory", directory.as_os_str().as_bytes()));
    }
    is_invited(&editor.path).unwrap_or(false)
        && (&editor.stream).write_all(line(&facts).as_bytes()).is_ok()
}

/// Introduces the relay, and fails unless `editor` greets it within `patience`.
///
/// Returns the editor's executable, or nothing for a server that takes no introduction.
pub fn greet(editor: &Connection, patience: Duration) -> io::Result<Option<PathBuf>> {
    if !is_invited(&editor.path).unwrap_or(false) {
        return Ok(None);
    }
    editor.stream.set_read_timeout(Some(patience))?;
    send(editor, &[("greet", b"")]);
    let mut line = Vec::new();
    BufReader::new(&editor.stream).read_until(b'\n', &mut line)?;
    let executable = line.strip_suffix(b"\n");
    let executable = executable.ok_or(io::ErrorKind::UnexpectedEof)?;
    editor.stream.set_read_timeout(None)?;
    Ok(Some(OsStr::from_bytes(executable).into()))
}

/// Whether the editor at `socket` takes a new connection, and greets it within `patience`.
pub fn is_awake(socket: &Path, patience: Duration) -> bool {
    Connection::within(patience, socket).is_ok_and(|editor| greet(&editor, patience).is_ok())
}

/// The file with `suffix` that belongs to `socket`.
pub fn beside(socket: &Path, suffix: &str) -> io::Result<PathBuf> {
    let mut file = socket.canonicalize()?.into_os_string();
    file.push(suffix);
    Ok(file.into())
}

/// An endpoint keeps an invitation beside its socket. One that is older is left from a crash.
fn is_invited(socket: &Path) -> io::Result<bool> {
    Ok(fs::metadata(beside(socket, ".intro")?)?.modified()? >= fs::metadata(socket)?.modified()?)
}

fn line(facts: &[(&str, &[u8])]) -> String {
    let mut line = String::from("neomacs-mcp");
    for (key, value) in facts {
        line += &format!(" {key}=");
        for &byte in *value {
            if byte.is_ascii_alphanumeric() || b"/-._".contains(&byte) {
                line.push(byte.into());
            } else {
                line += &format!("%{byte:02X}");
            }
        }
    }
    line + "\n"
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_value_can_end_its_pair_or_the_line() {
        assert_eq!(
            super::line(&[("directory", b"/a b/c=%\n\xff"), ("empty", b"")]),
            "neomacs-mcp directory=/a%20b/c%3D%25%0A%FF empty=\n"
        );
    }
}
