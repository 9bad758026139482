//! Tells whether an editor is suspended, as by `C-z`, without asking it.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::introduction;

/// How long a look holds, so that calls in quick succession do not each pay for one.
const FRESH: Duration = Duration::from_millis(1);

pub struct Lookout {
    pid: i32,
    looked: Instant,
}

impl Lookout {
    /// For the editor at `socket`, which has just greeted. Its invitation holds its process id.
    pub fn at(socket: &Path) -> Option<Self> {
        let invitation = fs::read_to_string(introduction::beside(socket, ".intro").ok()?).ok()?;
        Some(Self {
            pid: invitation.parse().ok()?,
            looked: Instant::now(),
        })
    }

    pub fn sees_suspension(&mut self) -> bool {
        self.looked.elapsed() > FRESH && {
            self.looked = Instant::now();
            is_stopped(self.pid)
        }
    }
}

#[cfg(not(target_os = "macos"))]
fn is_stopped(pid: i32) -> bool {
    // The state follows the name, which is in parentheses and may hold any.
    let stat = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    let mut parts = stat.rsplit(|&byte| byte == b')');
    parts.next().is_some_and(|rest| rest.starts_with(b" T"))
}

#[cfg(target_os = "macos")]
fn is_stopped(pid: i32) -> bool {
    const PROC_PIDT_SHORTBSDINFO: i32 = 13;
    const SSTOP: u32 = 4;
    unsafe extern "C" {
        fn proc_pidinfo(pid: i32, flavor: i32, arg: u64, info: *mut u32, size: i32) -> i32;
    }
    // A `struct proc_bsdshortinfo`, whose fourth word is the state.
    let mut info = [0; 16];
    // SAFETY: `info` has the 64 bytes that the call may write.
    unsafe { proc_pidinfo(pid, PROC_PIDT_SHORTBSDINFO, 0, info.as_mut_ptr(), 64) };
    info[3] == SSTOP
}
