//! Errors are sentences for the user: nothing handles them but `main`, which prints them.

use std::fmt::Display;
use std::io::{self, Write};

pub type Result<T> = std::result::Result<T, String>;

pub trait Context<T> {
    /// Puts what was being attempted in front of the system's reason.
    fn context(self, attempt: impl Display) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, attempt: impl Display) -> Result<T> {
        self.map_err(|error| format!("{attempt}: {error}"))
    }
}

/// Prints a diagnostic. Unlike `eprintln!`, it survives a closed stderr.
pub fn warn(message: &str) {
    let _ = io::stderr().write_all(format!("neomacs-mcp: {message}\n").as_bytes());
}
