//! Allocations between guard pages, and what happens to a kernel that touches one.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::{Once, OnceLock};

/// The exit status of a process whose kernel faulted.
const FAULT_STATUS: c_int = 86;
/// What the queue's contract asks for. Real drivers give more.
const ALIGNMENT: usize = 16;

/// Memory that ends where a guard page begins, and starts out as all ones: NaN, or −1.
pub(crate) struct Mapping {
    region: *mut c_void,
    region_len: usize,
    pub(crate) address: usize,
    pub(crate) len: usize,
}

// SAFETY: the mapping belongs to the process, not to a thread.
unsafe impl Send for Mapping {}

impl Mapping {
    pub(crate) fn new(len: usize) -> Option<Self> {
        use libc::*;
        // SAFETY: the region is new, and only its inner pages are opened and filled.
        unsafe {
            let page = sysconf(_SC_PAGESIZE) as usize;
            let (inner_len, flags) = (len.next_multiple_of(page), MAP_PRIVATE | MAP_ANONYMOUS);
            let region_len = inner_len + 2 * page;
            let region = mmap(std::ptr::null_mut(), region_len, PROT_NONE, flags, -1, 0);
            let inner = (region != MAP_FAILED).then(|| region.byte_add(page))?;
            let address = inner.expose_provenance() + inner_len - len.next_multiple_of(ALIGNMENT);
            let mapping = Self { region, region_len, address, len };
            (mprotect(inner, inner_len, PROT_READ | PROT_WRITE) == 0).then(|| {
                inner.cast::<u8>().write_bytes(0xff, inner_len);
                mapping
            })
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the region that `new` mapped.
        unsafe { libc::munmap(self.region, self.region_len) };
    }
}

const SIGNALS: [c_int; 3] = [libc::SIGSEGV, libc::SIGILL, libc::SIGTRAP];
static PREVIOUS: OnceLock<[libc::sigaction; 3]> = OnceLock::new();

thread_local! {
    static RUNNING: Cell<Option<*const str>> = const { Cell::new(None) };
}

extern "C" fn on_signal(signal: c_int) {
    // SAFETY: only calls that are allowed in a handler are made, and the name outlives its kernel's
    // run.
    unsafe {
        let Some(kernel) = RUNNING.get() else {
            // Not ours: the instruction runs again, and meets the earlier handler.
            let previous = PREVIOUS.get().into_iter().flatten().zip(SIGNALS);
            return previous.for_each(|(action, signal)| {
                _ = libc::sigaction(signal, action, std::ptr::null_mut())
            });
        };
        let deed = match signal {
            libc::SIGSEGV => " touched a guard page, or memory that is not allocated\n",
            _ => " overflowed a signed integer, or shifted too far\n",
        };
        for text in ["emulator: kernel ", &*kernel, deed] {
            libc::write(2, text.as_ptr().cast(), text.len());
        }
        libc::_exit(FAULT_STATUS);
    }
}

/// Runs a kernel. If it faults, the process ends with a message that names it.
pub(crate) fn watching<R>(kernel: &str, run: impl FnOnce() -> R) -> R {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        // SAFETY: an action of zeros is valid, and the handler has the plain signature.
        let install = |signal| unsafe {
            let (mut action, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            action.sa_sigaction = on_signal as extern "C" fn(c_int) as usize;
            action.sa_flags = libc::SA_ONSTACK;
            libc::sigaction(signal, &action, &mut previous);
            previous
        };
        PREVIOUS.get_or_init(|| SIGNALS.map(install));
    });
    RUNNING.set(Some(kernel));
    let result = run();
    RUNNING.set(None);
    result
}
