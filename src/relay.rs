//! Copies bytes between the client and an editor.
//!
//! Each direction has a thread that blocks in `read` and `write`. The calling
//! thread keeps the deadlines, because a pipe has no write timeout, and a message
//! in transit never wakes it.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Context, Result, warn};
use crate::journal::Journal;
use crate::suspension::Lookout;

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

/// Why an editor's replies have ended.
pub enum Parting {
    /// It closed the connection after the client's last request.
    AfterInput,
    /// It closed the connection earlier, or the connection broke, or it is suspended.
    Early,
    /// Nobody reads them.
    ClientLeft,
}

/// How one of the two threads ended.
enum Event {
    /// Nothing more will be sent, but replies are still due.
    InputEnded(Result<()>),
    /// All that the editor sent has been delivered.
    EditorClosed(Result<()>),
    /// There is nothing left to wait for.
    Finished(Result<()>),
}

pub struct Relay {
    link: Arc<Link>,
    socket: Arc<UnixStream>,
    sender: Sender<Event>,
    events: Receiver<Event>,
    input_ended: Option<Instant>,
    timeouts: Timeouts,
}

impl Relay {
    /// Starts to send `requests` to `editor`. With a `journal`, another can take its place,
    /// and does so before anything is sent that `lookout` knows would have to wait.
    pub fn start(
        requests: impl Read + Send + 'static,
        editor: UnixStream,
        journal: Option<Journal>,
        lookout: Option<Lookout>,
        timeouts: Timeouts,
    ) -> Self {
        let socket = Arc::new(editor);
        let link = Arc::new(Link {
            outlet: Mutex::new(Outlet {
                socket: socket.clone(),
                lookout,
            }),
            handed_over: Condvar::new(),
            journal: journal.map(Mutex::new),
            to_editor: WriteClock::default(),
            to_client: WriteClock::default(),
        });
        let (sender, events) = mpsc::channel();
        let (upstream, upstream_sender) = (link.clone(), sender.clone());
        thread::spawn(move || upstream_sender.send(upstream.send_requests(requests)));
        Self {
            link,
            socket,
            sender,
            events,
            input_ended: None,
            timeouts,
        }
    }

    /// Delivers `replies` until the client or the editor is done.
    pub fn deliver(&mut self, replies: impl Write + Send + 'static) -> Result<Parting> {
        let (link, socket, sender) = (self.link.clone(), self.socket.clone(), self.sender.clone());
        thread::spawn(move || sender.send(link.deliver_replies(&socket, replies)));
        let mut failure = Ok(());
        loop {
            if self.input_ended.is_some() {
                let _ = self.socket.shutdown(Shutdown::Write);
            }
            match (self.link).next_event(&self.events, self.input_ended, self.timeouts)? {
                Event::InputEnded(result) => {
                    self.input_ended = Some(Instant::now());
                    failure = result;
                }
                Event::EditorClosed(Err(error)) if self.link.journal.is_none() => break Err(error),
                Event::EditorClosed(Ok(())) if self.input_ended.is_some() => {
                    break failure.map(|()| Parting::AfterInput);
                }
                Event::EditorClosed(_) => break Ok(Parting::Early),
                Event::Finished(result) => break result.map(|()| Parting::ClientLeft),
            }
        }
    }

    /// Goes on with the editor that `launch` returns for the entries of the journal.
    pub fn hand_over(&mut self, launch: impl FnOnce(&[u8]) -> Result<UnixStream>) -> Result<()> {
        // Ends a blocked write, which holds the lock.
        let _ = self.socket.shutdown(Shutdown::Both);
        let mut outlet = self.link.outlet.lock().unwrap();
        let journal = self.link.journal.as_ref();
        let recap = journal.and_then(|it| it.lock().unwrap().close());
        let recap = recap.ok_or("too much was said to keep; reconnect the client")?;
        self.socket = launch(&recap.entries)?.into();
        (outlet.socket, outlet.lookout) = (self.socket.clone(), None);
        self.link.handed_over.notify_one();
        let resent = (&*self.socket).write_all(&recap.unfinished_request);
        resent.context("cannot write to the stand-in")
    }
}

/// Where requests go.
struct Outlet {
    socket: Arc<UnixStream>,
    lookout: Option<Lookout>,
}

/// What the three threads share.
struct Link {
    /// Locked while a chunk is noted and written, so that none slips past `hand_over`.
    outlet: Mutex<Outlet>,
    handed_over: Condvar,
    journal: Option<Mutex<Journal>>,
    to_editor: WriteClock,
    to_client: WriteClock,
}

impl Link {
    /// What is to be passed on for `chunk`, once the journal has taken `note` of it.
    fn noted<'a>(
        &self,
        chunk: &'a [u8],
        note: fn(&mut Journal, &[u8]) -> Vec<u8>,
    ) -> Cow<'a, [u8]> {
        match &self.journal {
            Some(journal) => note(&mut journal.lock().unwrap(), chunk).into(),
            None => chunk.into(),
        }
    }

    /// Locks the outlet. A suspended editor is left first: it would run a request on resuming.
    fn open_outlet(&self) -> MutexGuard<'_, Outlet> {
        let mut outlet = self.outlet.lock().unwrap();
        if !outlet
            .lookout
            .as_mut()
            .is_some_and(Lookout::sees_suspension)
        {
            return outlet;
        }
        let _ = outlet.socket.shutdown(Shutdown::Both);
        let replaced = self
            .handed_over
            .wait_while(outlet, |it| it.lookout.is_some());
        replaced.unwrap()
    }

    fn send_requests(&self, requests: impl Read) -> Event {
        let mut requests = BufReader::with_capacity(READ_SIZE, requests);
        let mut mid_line = false;
        loop {
            let chunk = match requests.fill_buf().context("cannot read stdin") {
                Ok([]) => break,
                Ok(chunk) => chunk,
                Err(error) => return Event::Finished(Err(error)),
            };
            let outlet = self.open_outlet();
            let bytes = self.noted(chunk, Journal::note_requests);
            let written = self.to_editor.write(&*outlet.socket, &bytes);
            // What is in the journal will be answered.
            if written.is_err() && self.journal.is_none() {
                return Event::InputEnded(written.context("cannot write to the editor"));
            }
            mid_line = !chunk.ends_with(b"\n");
            let length = chunk.len();
            requests.consume(length);
        }
        if mid_line {
            warn("the last line on stdin had no newline, so it may get no answer");
        }
        Event::InputEnded(Ok(()))
    }

    fn deliver_replies(&self, editor: &UnixStream, mut client: impl Write) -> Event {
        let mut replies = BufReader::with_capacity(READ_SIZE, editor);
        loop {
            let chunk = match replies.fill_buf().context("lost the editor") {
                Ok([]) => return Event::EditorClosed(Ok(())),
                Ok(chunk) => chunk,
                Err(error) => return Event::EditorClosed(Err(error)),
            };
            let bytes = self.noted(chunk, Journal::note_replies);
            if let Err(error) = self.to_client.write(&mut client, &bytes) {
                return Event::Finished(match error.kind() {
                    ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => Ok(()),
                    _ => Err(error).context("cannot write to stdout"),
                });
            }
            let length = chunk.len();
            replies.consume(length);
        }
    }

    /// Waits for a thread to end, or fails when a deadline passes.
    fn next_event(
        &self,
        events: &Receiver<Event>,
        input_ended: Option<Instant>,
        Timeouts { drain, write }: Timeouts,
    ) -> Result<Event> {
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
        relay: JoinHandle<Result<Parting>>,
    }

    impl Rig {
        fn new(drain: Duration, write: Duration) -> Self {
            let (client, stdio) = UnixStream::pair().unwrap();
            let (editor, socket) = UnixStream::pair().unwrap();
            let timeouts = Timeouts { drain, write };
            let mut relay = Relay::start(stdio.try_clone().unwrap(), socket, None, None, timeouts);
            let relay = thread::spawn(move || relay.deliver(stdio));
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
        assert!(matches!(relay.join().unwrap(), Ok(Parting::AfterInput)));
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
