//! Measuring and limiting the heap, for tests and benchmarks.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

/// The system's allocator, counted. [`measure`] needs it as the `#[global_allocator]`.
#[derive(Debug)]
pub struct Counting;

/// How many more large allocations succeed.
static GRANTS: AtomicUsize = AtomicUsize::new(usize::MAX);
/// From this size on, an allocation is large.
pub const LARGE: usize = 128 << 10;

fn is_refused(bytes: usize) -> bool {
    bytes >= LARGE && GRANTS.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_err()
}

/// Runs a call in which so many [`LARGE`] allocations succeed, and all later ones fail.
pub fn starve<R>(grants: usize, call: impl FnOnce() -> R) -> R {
    GRANTS.store(grants, Relaxed);
    let result = call();
    GRANTS.store(usize::MAX, Relaxed);
    result
}

fn grow(bytes: usize) {
    ALLOCATIONS.fetch_add(1, Relaxed);
    PEAK.fetch_max(LIVE.fetch_add(bytes, Relaxed) + bytes, Relaxed);
}

// SAFETY: every call goes to the system's allocator unchanged, or fails.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if is_refused(layout.size()) {
            return std::ptr::null_mut();
        }
        grow(layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_refused(layout.size()) {
            return std::ptr::null_mut();
        }
        grow(layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, address: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if size > layout.size() && is_refused(size) {
            return std::ptr::null_mut();
        }
        LIVE.fetch_sub(layout.size(), Relaxed);
        grow(size);
        // SAFETY: the caller's promise.
        unsafe { System.realloc(address, layout, size) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

/// What a call did to the heap.
#[derive(Debug)]
pub struct Usage {
    /// The most bytes that it added at any time.
    pub peak: usize,
    /// The bytes that it left allocated.
    pub kept: usize,
    /// How often it allocated.
    pub allocations: usize,
}

/// A call's result, and what all threads did to the heap meanwhile.
pub fn measure<R>(call: impl FnOnce() -> R) -> (R, Usage) {
    let (before, count) = (LIVE.load(Relaxed), ALLOCATIONS.load(Relaxed));
    assert!(count > 0, "`Counting` is not the global allocator");
    PEAK.store(before, Relaxed);
    let result = call();
    let (peak, kept) = (PEAK.load(Relaxed) - before, LIVE.load(Relaxed).saturating_sub(before));
    (result, Usage { peak, kept, allocations: ALLOCATIONS.load(Relaxed) - count })
}
