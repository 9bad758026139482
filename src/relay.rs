//! Copies bytes between the client and one editor.
//!
//! Each direction has a thread that blocks in `read` and `write`. The calling
//! thread keeps the deadlines, because a pipe has no write timeout, and a message
//! in transit never wakes it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Context, Result, warn};
use crate::socket::Connection;

const READ_SIZE: usize = 64 * 1024;
/// A blocking write shows no progress until all of it is done, so it must be small.
const WRITE_SIZE: usize = 16 * 1024;

#[derive(Clone, Copy)]
pub struct Timeouts {
    /// How long replies may still arrive after stdin has ended.
    pub drain: Duration,
    /// How long a write may make no progress.
    pub write: Duration,
}

/// What the client has sent and no editor has been given yet.
pub struct Requests<R>(BufReader<R>);

impl<R: Read> Requests<R> {
    pub fn new(source: R) -> Self {
        Self(BufReader::with_capacity(READ_SIZE, source))
    }
}

/// Relays until the client or the editor is done.
///
/// If the editor is replaceable and leaves in good order, this waits for the
/// client's next request and returns it unsent.
pub fn run<R: Read + Send + 'static>(
    requests: Requests<R>,
    replies: impl Write + Send + 'static,
    editor: &Connection,
    timeouts: Timeouts,
) -> Result<Option<Requests<R>>> {
    let link = Arc::new(Link {
        socket: editor.stream.try_clone().context("cannot use the socket")?,
        sending: Mutex::new(Sending::BetweenLines),
        to_editor: WriteClock::default(),
        to_client: WriteClock::default(),
    });
    let (sender, events) = mpsc::channel();
    let (upstream, upstream_sender) = (link.clone(), sender.clone());
    thread::spawn(move || {
        // The event goes first, or the editor's close could overtake it.
        let _ = upstream_sender.send(upstream.send_requests(requests));
        let _ = upstream.socket.shutdown(Shutdown::Write);
    });
    let downstream = link.clone();
    thread::spawn(move || sender.send(downstream.deliver_replies(replies)));

    let mut input_ended = None;
    let mut failure = None;
    loop {
        match link.next_event(&events, input_ended, timeouts)? {
            Event::InputEnded(result) => {
                input_ended = Some(Instant::now());
                failure = result.err();
            }
            Event::EditorClosed { mid_line }
                if input_ended.is_none() && editor.is_replaceable() =>
            {
                link.retire(editor, mid_line)?;
            }
            Event::EditorClosed { .. } => return failure.map_or(Ok(None), Err),
            Event::Finished(result) => return result,
        }
    }
}

/// How one of the two threads ended.
enum Event<R> {
    /// Nothing more will be sent, but replies are still due.
    InputEnded(Result<()>),
    /// All that the editor sent has been delivered.
    EditorClosed { mid_line: bool },
    /// There is nothing left to wait for.
    Finished(Result<Option<Requests<R>>>),
}

#[derive(Clone, Copy, PartialEq)]
enum Sending {
    BetweenLines,
    MidLine,
    Retired,
}

/// What the three threads share.
struct Link {
    socket: UnixStream,
    /// Locked throughout each write, so that a line cannot slip past `retire`.
    sending: Mutex<Sending>,
    to_editor: WriteClock,
    to_client: WriteClock,
}

impl Link {
    fn send_requests<R: Read>(&self, mut requests: Requests<R>) -> Event<R> {
        loop {
            let chunk = match requests.0.fill_buf().context("cannot read stdin") {
                Ok(chunk) => chunk,
                Err(error) => return Event::Finished(Err(error)),
            };
            let mut sending = self.sending.lock().unwrap();
            if *sending == Sending::Retired {
                return Event::Finished(Ok((!chunk.is_empty()).then_some(requests)));
            }
            if chunk.is_empty() {
                if *sending == Sending::MidLine {
                    warn("the last line on stdin had no newline, so it may get no answer");
                }
                return Event::InputEnded(Ok(()));
            }
            *sending = Sending::MidLine;
            if let Err(error) = self.to_editor.write(&self.socket, chunk) {
                return Event::InputEnded(Err(error).context("cannot write to the editor"));
            }
            if chunk.ends_with(b"\n") {
                *sending = Sending::BetweenLines;
            }
            let length = chunk.len();
            requests.0.consume(length);
        }
    }

    fn deliver_replies<R>(&self, mut client: impl Write) -> Event<R> {
        let mut replies = BufReader::with_capacity(READ_SIZE, &self.socket);
        let mut mid_line = false;
        loop {
            let chunk = match replies.fill_buf().context("lost the editor") {
                Ok([]) => return Event::EditorClosed { mid_line },
                Ok(chunk) => chunk,
                Err(error) => return Event::Finished(Err(error)),
            };
            if let Err(error) = self.to_client.write(&mut client, chunk) {
                return Event::Finished(match error.kind() {
                    ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => Ok(None),
                    _ => Err(error).context("cannot write to stdout"),
                });
            }
            mid_line = !chunk.ends_with(b"\n");
            let length = chunk.len();
            replies.consume(length);
        }
    }

    /// Waits for a thread to end, or fails when a deadline passes.
    fn next_event<R>(
        &self,
        events: &Receiver<Event<R>>,
        input_ended: Option<Instant>,
        Timeouts { drain, write }: Timeouts,
    ) -> Result<Event<R>> {
        loop {
            let left = |limit: Duration, since: Option<Instant>| {
                limit.saturating_sub(since.map_or(Duration::ZERO, |since| since.elapsed()))
            };
            let client = left(write, self.to_client.started());
            let editor = left(write, self.to_editor.started());
            let draining = input_ended.map_or(Duration::MAX, |since| left(drain, Some(since)));
            // A client that does not read stalls the editor too, so it is blamed first.
            if client.is_zero() {
                return Err(format!(
                    "the client stalled: it read nothing from stdout for {write:?} (--write-timeout)"
                ));
            } else if editor.is_zero() {
                return Err(format!(
                    "the editor stalled: it read nothing for {write:?} (--write-timeout)"
                ));
            } else if draining.is_zero() {
                return Err(format!(
                    "the editor had not finished {drain:?} after stdin ended (--drain-timeout)"
                ));
            } else if let Ok(event) = events.recv_timeout(client.min(editor).min(draining)) {
                return Ok(event);
            }
        }
    }

    /// Stops sending to an editor that closed, and fails if a request may have gone with it.
    fn retire(&self, editor: &Connection, reply_cut: bool) -> Result<()> {
        if !editor.left_in_good_order() {
            return Err(
                "the editor crashed or dropped the connection; reconnect the client".into(),
            );
        }
        // Ends a blocked write, which holds the lock.
        let _ = self.socket.shutdown(Shutdown::Both);
        let mut sending = self.sending.lock().unwrap();
        if reply_cut || *sending == Sending::MidLine {
            return Err("the editor left in the middle of a message; reconnect the client".into());
        }
        *sending = Sending::Retired;
        Ok(())
    }
}

/// When the write under way began, if there is one.
#[derive(Default)]
struct WriteClock(Mutex<Option<Instant>>);

impl WriteClock {
    fn write(&self, mut sink: impl Write, bytes: &[u8]) -> io::Result<()> {
        let result = bytes.chunks(WRITE_SIZE).try_for_each(|piece| {
            *self.0.lock().unwrap() = Some(Instant::now());
            sink.write_all(piece)
        });
        *self.0.lock().unwrap() = None;
        result
    }

    fn started(&self) -> Option<Instant> {
        *self.0.lock().unwrap()
    }
}

/// A standard stream without std's buffering, blocking even if the client passed it otherwise.
pub fn blocking_file(stream: impl AsFd) -> io::Result<File> {
    // std offers this switch only on sockets, but it is the same for any descriptor.
    let stream = UnixStream::from(stream.as_fd().try_clone_to_owned()?);
    let _ = stream.set_nonblocking(false);
    Ok(OwnedFd::from(stream).into())
}

#[cfg(test)]
mod tests {
    use std::thread::JoinHandle;

    use super::*;

    const LONG: Duration = Duration::from_secs(60);
    const SHORT: Duration = Duration::from_millis(20);

    /// A running relay, with the client's and the editor's end of it.
    struct Rig {
        client: UnixStream,
        editor: UnixStream,
        relay: JoinHandle<Result<Option<Requests<UnixStream>>>>,
    }

    impl Rig {
        fn new(drain: Duration, write: Duration) -> Self {
            let (client, stdio) = UnixStream::pair().unwrap();
            let (editor, socket) = UnixStream::pair().unwrap();
            let connection = Connection::over(socket, "pair".as_ref());
            let requests = Requests::new(stdio.try_clone().unwrap());
            let timeouts = Timeouts { drain, write };
            let relay = thread::spawn(move || run(requests, stdio, &connection, timeouts));
            Self {
                client,
                editor,
                relay,
            }
        }

        fn failure(self) -> String {
            self.relay.join().unwrap().err().unwrap()
        }
    }

    #[test]
    fn bytes_pass_unchanged_and_replies_outlast_the_input() {
        let Rig {
            mut client,
            editor,
            relay,
        } = Rig::new(LONG, LONG);
        let bytes: Vec<u8> = (0..=255).cycle().take(300_000).chain(*b"\n").collect();
        let echo = thread::spawn(move || {
            let mut all = Vec::new();
            (&editor).read_to_end(&mut all).unwrap();
            (&editor).write_all(&all).unwrap();
        });
        client.write_all(&bytes).unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        let mut echoed = Vec::new();
        client.read_to_end(&mut echoed).unwrap();
        echo.join().unwrap();
        assert!(echoed == bytes);
        assert!(relay.join().unwrap().unwrap().is_none());
    }

    #[test]
    fn an_editor_that_never_finishes_meets_the_drain_timeout() {
        let rig = Rig::new(SHORT, LONG);
        rig.client.shutdown(Shutdown::Write).unwrap();
        assert!(rig.failure().contains("--drain-timeout"));
    }

    #[test]
    fn the_side_that_stops_reading_is_blamed() {
        let flood = |stream: &UnixStream| {
            let mut stream = stream.try_clone().unwrap();
            thread::spawn(move || io::copy(&mut io::repeat(b'x'), &mut stream));
        };
        let rig = Rig::new(LONG, SHORT);
        flood(&rig.client);
        assert!(rig.failure().starts_with("the editor stalled"));
        let rig = Rig::new(LONG, SHORT);
        flood(&rig.editor);
        assert!(rig.failure().starts_with("the client stalled"));
    }
}
