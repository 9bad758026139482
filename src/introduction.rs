//! Tells an editor what only the relay knows, in one line ahead of the client's bytes.
//!
//! The line is `neomacs-mcp KEY=VALUE...`, with percent-encoded values. Its reader is
//! `neomacs-mcp-agent.el`, which ignores keys that it does not know.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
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

/// The file that an endpoint keeps beside its socket.
pub fn invitation(socket: &Path) -> io::Result<PathBuf> {
    let mut invitation = socket.canonicalize()?.into_os_string();
    invitation.push(".intro");
    Ok(invitation.into())
}

/// An invitation that is older than the socket is left from a crash.
fn is_invited(socket: &Path) -> io::Result<bool> {
    Ok(fs::metadata(invitation(socket)?)?.modified()? >= fs::metadata(socket)?.modified()?)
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
