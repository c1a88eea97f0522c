//! Asking the host's caches for memory ahead of its use.

/// What a prefetched cache line is wanted for.
#[derive(Clone, Copy, Debug)]
pub enum Reuse {
    /// It may be read again.
    Likely,
    /// It is not needed for a while, and should wait in the second cache.
    Later,
    /// It is read once, and should push nothing else out of the caches.
    Never,
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T, reuse: Reuse) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_NTA, _MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match reuse {
            Reuse::Likely => _mm_prefetch::<_MM_HINT_T0>(address.cast()),
            Reuse::Later => _mm_prefetch::<_MM_HINT_T1>(address.cast()),
            Reuse::Never => _mm_prefetch::<_MM_HINT_NTA>(address.cast()),
        }
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and has no effect that the program can see.
    unsafe {
        use std::arch::asm;
        match reuse {
            Reuse::Likely => {
                asm!("prfm pldl1keep, [{}]", in(reg) address.addr(), options(nostack, nomem))
            }
            Reuse::Later => {
                asm!("prfm pldl2keep, [{}]", in(reg) address.addr(), options(nostack, nomem))
            }
            Reuse::Never => {
                asm!("prfm pldl1strm, [{}]", in(reg) address.addr(), options(nostack, nomem))
            }
        }
    }
    let _ = (address, reuse);
}
