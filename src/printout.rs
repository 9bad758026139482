//! Makes one request of an editor, for a subcommand that prints the answer.
//!
//! The request is JSON, whose parameters are strings. The reply is not: it is `STATUS LENGTH`, a
//! newline, and that many bytes. The other end is `neomacs-mcp-printout.el`.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::time::Duration;

use crate::error::Result;
use crate::socket::Connection;

pub struct Printout {
    pub status: u8,
    pub text: Vec<u8>,
}

/// Sends `method` with `params`, and waits for the printout, for `patience` at each step.
pub fn request(
    editor: &Connection,
    method: &str,
    params: &[(&str, &str)],
    patience: Duration,
) -> Result<Printout> {
    let members = params
        .iter()
        .map(|(key, value)| format!("{}:{}", quote(key), quote(value)));
    let mut reply = send(editor, method, &Vec::from_iter(members).join(","), patience)?;
    let header = read_line(&mut reply)?;
    let (status, length) = header
        .trim_end()
        .split_once(' ')
        .and_then(|(status, length)| Some((status.parse().ok()?, length.parse().ok()?)))
        .ok_or("the editor did not understand; run `neomacs-mcp setup' and restart it")?;
    let mut text = vec![0; length];
    reply.read_exact(&mut text).map_err(explain)?;
    Ok(Printout { status, text })
}

/// Sends `method`, whose `members` are JSON already, and returns the reply to be read.
pub fn send<'a>(
    editor: &'a Connection,
    method: &str,
    members: &str,
    patience: Duration,
) -> Result<impl BufRead + use<'a>> {
    let mut stream = &editor.stream;
    let line = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{{{members}}}}}"#);
    stream.set_read_timeout(Some(patience)).map_err(explain)?;
    stream.set_write_timeout(Some(patience)).map_err(explain)?;
    stream
        .write_all((line + "\n").as_bytes())
        .map_err(explain)?;
    Ok(BufReader::new(stream))
}

pub fn read_line(reply: &mut impl BufRead) -> Result<String> {
    let mut line = String::new();
    match reply.read_line(&mut line).map_err(explain)? {
        0 => Err(explain(ErrorKind::UnexpectedEof.into())),
        _ => Ok(line),
    }
}

/// Returns `text` as a JSON string.
pub fn quote(text: &str) -> String {
    let mut json = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => json.extend(['\\', character]),
            '\0'..' ' => json += &format!("\\u{:04x}", character as u32),
            _ => json.push(character),
        }
    }
    json + "\""
}

fn explain(error: std::io::Error) -> String {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => {
            "the editor did not answer in time; it may be busy or suspended".into()
        }
        ErrorKind::UnexpectedEof => "the editor left without an answer".into(),
        _ => format!("cannot talk to the editor: {error}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_text_can_end_its_string_or_the_line() {
        assert_eq!(super::quote("é\"\\\n\0 "), r#""é\"\\\u000a\u0000 ""#);
    }
}
