//! Keeps enough of a conversation for a stand-in to take it over after a crash.
//!
//! An entry is a mark and a line: `>` from the client, `<` to it, or `=` for the editor's summary
//! of all that went before. `neomacs-mcp-recap.el` writes the summaries and reads the entries.

use std::io::BufRead;
use std::mem;

const SUMMARY_REQUEST: &[u8] =
    b"{\"jsonrpc\":\"2.0\",\"id\":\"neomacs/summary\",\"method\":\"neomacs/summary\"}\n";
const SUMMARY_REPLY: &[u8] = br#"{"jsonrpc":"2.0","id":"neomacs/summary","#;
/// How much of a reply is kept. Its id comes first.
const REPLY_START: usize = 8 << 10;
/// The size at which the editor is asked for a summary.
const LONG: usize = 1 << 20;
/// The size at which the journal is given up, since no summary has come.
const TOO_LONG: usize = 64 << 20;

#[derive(Default)]
pub struct Journal {
    entries: Vec<u8>,
    is_given_up: bool,
    editor_summarizes: bool,
    /// How much of `entries` the summary that has been asked for will replace.
    summarized: Option<usize>,
    unfinished_request: Vec<u8>,
    unfinished_reply: Vec<u8>,
}

/// What a stand-in needs.
pub struct Recap {
    pub entries: Vec<u8>,
    /// No editor can have run this, so it is sent again.
    pub unfinished_request: Vec<u8>,
}

impl Journal {
    pub fn new(editor_summarizes: bool) -> Self {
        Self {
            editor_summarizes,
            ..Self::default()
        }
    }

    /// Notes `chunk` of the client's, and returns what to send to the editor.
    pub fn note_requests(&mut self, mut chunk: &[u8]) -> Vec<u8> {
        if self.is_given_up {
            return chunk.into();
        }
        let mut bytes = Vec::with_capacity(chunk.len());
        while !chunk.is_empty() {
            let start = self.unfinished_request.len();
            if start == 0 && self.wants_summary() {
                self.summarized = Some(self.entries.len());
                bytes.extend(SUMMARY_REQUEST);
            }
            let is_whole = move_line(&mut chunk, &mut self.unfinished_request);
            bytes.extend(&self.unfinished_request[start..]);
            if is_whole {
                self.entries.push(b'>');
                self.entries.extend(mem::take(&mut self.unfinished_request));
            }
        }
        self.limit();
        bytes
    }

    /// Notes `chunk` of the editor's, and returns the lines that it completes for the client.
    pub fn note_replies(&mut self, mut chunk: &[u8]) -> Vec<u8> {
        let mut lines = Vec::new();
        while move_line(&mut chunk, &mut self.unfinished_reply) {
            let line = mem::take(&mut self.unfinished_reply);
            if let (Some(end), Some(rest)) = (self.summarized, line.strip_prefix(SUMMARY_REPLY)) {
                if rest.starts_with(br#""result""#) && !self.is_given_up {
                    self.entries.splice(..end, [b"=", &*line].concat());
                    self.summarized = None;
                }
            } else {
                self.entries.push(b'<');
                self.entries
                    .extend(&line[..REPLY_START.min(line.len() - 1)]);
                self.entries.push(b'\n');
                lines.extend(line);
            }
        }
        self.limit();
        lines
    }

    /// Ends the journal, and returns it unless it had been given up.
    pub fn close(&mut self) -> Option<Recap> {
        let closed = Self {
            is_given_up: true,
            ..Self::default()
        };
        let journal = mem::replace(self, closed);
        (!journal.is_given_up).then_some(Recap {
            entries: journal.entries,
            unfinished_request: journal.unfinished_request,
        })
    }

    fn wants_summary(&self) -> bool {
        self.editor_summarizes && self.summarized.is_none() && self.entries.len() > LONG
    }

    fn limit(&mut self) {
        self.is_given_up |= self.entries.len() + self.unfinished_request.len() > TOO_LONG;
        if self.is_given_up {
            (self.entries, self.unfinished_request) = Default::default();
        }
    }
}

/// Moves the start of `chunk` to `line`, and returns whether that has ended it.
fn move_line(chunk: &mut &[u8], line: &mut Vec<u8>) -> bool {
    chunk.read_until(b'\n', line).is_ok() && line.ends_with(b"\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_replaces_what_went_before_the_request_for_it() {
        let mut journal = Journal::new(true);
        journal.note_requests(&vec![b'x'; LONG]);
        assert!(journal.note_requests(b"\nb\nhal") == [b"\n", SUMMARY_REQUEST, b"b\nhal"].concat());
        let summary = [SUMMARY_REPLY, b"\"result\":{}}\n"].concat();
        let replies = [b"A\n", &*summary, b"cut"].concat();
        assert_eq!(journal.note_replies(&replies), b"A\n");
        let recap = journal.close().unwrap();
        assert_eq!(recap.entries, [b"=", &*summary, b">b\n<A\n"].concat());
        assert_eq!(recap.unfinished_request, b"hal");
    }

    #[test]
    fn without_summaries_memory_stays_bounded() {
        let mut journal = Journal::new(false);
        let line = [&vec![b'x'; LONG], &b"\n"[..]].concat();
        for _ in 0..=TOO_LONG / LONG {
            assert!(journal.note_requests(&line) == line);
        }
        assert_eq!(journal.entries.capacity(), 0);
        assert!(journal.close().is_none());
    }
}
