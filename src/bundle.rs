//! The Lisp that the binary carries, and the cache in which Emacs finds it.
//!
//! The cache holds one directory for each pair of Lisp and Emacs executable. A
//! directory appears with all its sources at once. Compiled files join them one
//! by one, each atomically, so every state in between loads correctly.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::discovery::{ensure_private, home};
use crate::error::{Context, Result};

include!(concat!(env!("OUT_DIR"), "/lisp.rs"));

/// Besides those in use. More than one, so that two editors do not evict each other's.
const COPIES_KEPT: usize = 3;
/// Whoever loads from a copy truncates this file in it, which dates the use, and holds
/// a shared lock on it.
const IN_USE: &str = ".in-use";

/// Writes the sources into `directory`.
pub fn unpack(directory: &Path) -> io::Result<()> {
    FILES
        .iter()
        .try_for_each(|(name, text)| fs::write(directory.join(name), text))
}

/// A copy in the cache, which stays there for as long as this value lives.
pub struct CachedLisp {
    pub directory: PathBuf,
    _in_use: File,
}

impl CachedLisp {
    pub fn for_emacs(executable: &Path) -> Result<Self> {
        let cache = home()?.join(".cache/neomacs-mcp");
        let attempt = format!("cannot unpack the Lisp into {}", cache.display());
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&cache)
            .context(&attempt)?;
        ensure_private(&cache)?;
        Self::open(&cache, executable).context(&attempt)
    }

    fn open(cache: &Path, executable: &Path) -> io::Result<Self> {
        let directory = cache.join(key(executable)?);
        let turn = File::create(cache.join(".lock"))?;
        turn.lock()?;
        if !FILES.iter().all(|(name, _)| directory.join(name).exists()) {
            let staging = cache.join("staging");
            fs::create_dir_all(&staging)?;
            unpack(&staging)?;
            // What a cache cleaner left of it, if anything.
            let _ = fs::remove_dir_all(&directory);
            prune(cache, &staging)?;
            fs::rename(staging, &directory)?;
        }
        let in_use = File::create(directory.join(IN_USE))?;
        in_use.lock_shared()?;
        Ok(Self {
            directory,
            _in_use: in_use,
        })
    }

    /// The sources still to be compiled, and the lock that makes it the caller's job.
    pub fn claim_uncompiled(&self) -> Option<(Vec<PathBuf>, File)> {
        let names = FILES.iter().map(|(name, _)| name);
        let sources = names
            .filter(|name| name.ends_with(".el"))
            .map(|name| self.directory.join(name));
        let pending: Vec<_> = sources
            .filter(|file| !file.with_extension("elc").exists())
            .collect();
        if pending.is_empty() {
            return None;
        }
        let claim = File::create(self.directory.join(".compiling")).ok()?;
        claim.try_lock().ok()?;
        Some((pending, claim))
    }
}

/// Byte code belongs to the Emacs that made it, and an upgrade changes the executable.
fn key(executable: &Path) -> io::Result<String> {
    let metadata = fs::metadata(executable)?;
    let mut hasher = DefaultHasher::new();
    (
        DIGEST,
        executable.canonicalize()?,
        metadata.len(),
        metadata.modified()?,
    )
        .hash(&mut hasher);
    Ok(format!("{:016x}", hasher.finish()))
}

/// Makes room for one more copy by removing the idle ones that were used longest ago.
fn prune(cache: &Path, staging: &Path) -> io::Result<()> {
    let mut copies: Vec<_> = fs::read_dir(cache)?
        .flatten()
        .map(|entry| entry.path())
        .collect();
    copies.retain(|copy| copy.is_dir() && copy != staging);
    copies.sort_by_key(|copy| {
        Reverse(
            fs::metadata(copy.join(IN_USE))
                .and_then(|m| m.modified())
                .ok(),
        )
    });
    for copy in copies.iter().skip(COPIES_KEPT - 1) {
        if File::create(copy.join(IN_USE))?.try_lock().is_ok() {
            fs::remove_dir_all(copy)?;
        }
    }
    Ok(())
}
