//! Serves the client on stdio, for as long as it stays.
//!
//! The relay talks to the user's editor directly. Once that is missing, or suspended when the client
//! writes, a stand-in takes the conversation for good, and forwards to whichever editor is live.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use crate::args::Target;
use crate::discovery::{PATIENCE, editor_sockets, first_live};
use crate::emacs::{Emacs, PrivateEditor, Role};
use crate::error::{Context, Result};
use crate::introduction;
use crate::journal::Journal;
use crate::relay::{Parting, Relay, Timeouts, blocking_file};
use crate::socket::Connection;
use crate::suspension::Lookout;

pub fn serve(target: &Target, timeouts: Timeouts) -> Result<()> {
    let (editor, _private) = match target {
        Target::Discover => match greet_preferred(PATIENCE) {
            Ok((editor, executable)) => return outlast(editor, executable, timeouts),
            Err(cause) => match Emacs::find().and_then(|emacs| emacs.serve(Role::StandIn)) {
                Ok((stand_in, private)) => (stand_in, Some(private)),
                // A slow editor is better than none.
                Err(error) => {
                    let (editor, executable) = greet_preferred(timeouts.write)
                        .map_err(|_| format!("{cause}. Nor can one be launched: {error}"))?;
                    return outlast(editor, executable, timeouts);
                }
            },
        },
        _ => connect(target)?,
    };
    introduction::send(&editor, &[]);
    let mut relay = Relay::start(stdin()?, editor.stream, None, None, timeouts);
    relay.deliver(stdout()?).map(drop)
}

/// Connects to `target` itself, and never to a stand-in.
pub fn connect(target: &Target) -> Result<(Connection, Option<PrivateEditor>)> {
    let (connection, private) = match target {
        Target::Socket(path) => return Ok((Connection::to(path)?, None)),
        Target::Discover => return Ok((first_live(editor_sockets()?)?.connection?, None)),
        Target::Headless { obarray: false } => Emacs::find()?.serve(Role::Headless)?,
        Target::Headless { obarray: true } => Emacs::find()?.serve(Role::Obarray)?,
    };
    Ok((connection, Some(private)))
}

fn greet_preferred(patience: Duration) -> Result<(Connection, Option<PathBuf>)> {
    let editor = first_live(editor_sockets()?)?.connection?;
    let executable = introduction::greet(&editor, patience)
        .map_err(|_| "the editor does not answer; it may be suspended")?;
    Ok((editor, executable))
}

/// Serves from `editor`, which runs `executable` if it has said so, and then from a stand-in.
fn outlast(editor: Connection, executable: Option<PathBuf>, timeouts: Timeouts) -> Result<()> {
    let journal = Journal::new(executable.is_some());
    let lookout = executable.as_ref().and_then(|_| Lookout::at(&editor.path));
    let mut relay = Relay::start(stdin()?, editor.stream, Some(journal), lookout, timeouts);
    match relay.deliver(stdout()?)? {
        Parting::ClientLeft => return Ok(()),
        // A crash closes the connection just as an editor that has answered everything does.
        Parting::AfterInput if introduction::is_awake(&editor.path, PATIENCE) => return Ok(()),
        _ => {}
    }
    let mut private = None;
    let handed_over = relay.hand_over(|entries| {
        let emacs = executable.as_deref().and_then(Emacs::at);
        let (stand_in, process) = emacs.map_or_else(Emacs::find, Ok)?.serve(Role::StandIn)?;
        private = Some(process);
        let file = stand_in.path.with_file_name("journal");
        fs::write(&file, entries).context("cannot write the journal")?;
        introduction::send(&stand_in, &[("journal", file.as_os_str().as_bytes())]);
        Ok(stand_in.stream)
    });
    handed_over
        .map_err(|cause| format!("the editor is gone, and nothing can stand in: {cause}"))?;
    relay.deliver(stdout()?).map(drop)
}

fn stdin() -> Result<fs::File> {
    blocking_file(io::stdin()).context("cannot use stdin")
}

fn stdout() -> Result<fs::File> {
    blocking_file(io::stdout()).context("cannot use stdout")
}
