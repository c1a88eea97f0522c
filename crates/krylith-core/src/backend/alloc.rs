//! Host arrays: allocation that fails with an error, and first touch in parallel.
//!
//! A page lands on the NUMA node of the thread that first writes it, so large arrays are filled by
//! the same blocks of the same team that later read them.

use std::mem::MaybeUninit;

use super::Team;
use crate::{Error, ErrorKind, Result};

/// An empty vector with room for `capacity` elements, none of them touched.
pub fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let bytes = capacity.saturating_mul(size_of::<T>());
    ensure_available(bytes)?;
    let mut array = Vec::<T>::new();
    array.try_reserve_exact(capacity).map_err(|_| out_of_memory(bytes))?;
    system::prefer_huge_pages(array.as_mut_ptr().cast(), bytes);
    Ok(array)
}

/// Makes room for `additional` more elements in a growing vector.
#[inline]
pub fn reserve<T>(array: &mut Vec<T>, additional: usize) -> Result<()> {
    let bytes = array.len().saturating_add(additional).saturating_mul(size_of::<T>());
    array.try_reserve(additional).map_err(|_| out_of_memory(bytes))
}

/// The same for one that will grow no further.
pub fn reserve_exact<T>(array: &mut Vec<T>, additional: usize) -> Result<()> {
    let bytes = array.len().saturating_add(additional).saturating_mul(size_of::<T>());
    array.try_reserve_exact(additional).map_err(|_| out_of_memory(bytes))
}

/// `collect`, for an iterator that may fail or outgrow the memory.
pub fn try_collected<T>(items: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut items = items.into_iter();
    let mut all = with_capacity(items.size_hint().0)?;
    items.try_for_each(|item| reserve(&mut all, 1).and(item).map(|item| all.push(item)))?;
    Ok(all)
}

/// The same for one that cannot fail.
pub fn collected<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    try_collected(items.into_iter().map(Ok))
}

/// Where each of some lists starts, if they lie one after another, and where the last ends.
pub fn offsets(lengths: impl IntoIterator<Item = usize>) -> Result<Vec<usize>> {
    collected(std::iter::once(0).chain(lengths).scan(0usize, |end, len| {
        *end = end.saturating_add(len);
        Some(*end)
    }))
}

/// The array `[element(0), element(1), …]`.
#[inline]
pub fn from_fn<T: Copy + Send>(
    team: &(dyn Team + 'static),
    len: usize,
    element: impl Fn(usize) -> T + Sync,
) -> Result<Vec<T>> {
    let mut array = with_capacity(len)?;
    team.for_blocks(&mut array.spare_capacity_mut()[..len], |start, block| {
        for (i, slot) in block.iter_mut().enumerate() {
            *slot = MaybeUninit::new(element(start + i));
        }
    });
    // SAFETY: the blocks cover `0..len`, and each wrote all of its elements.
    unsafe { array.set_len(len) };
    Ok(array)
}

/// `len` copies of `value`.
pub fn filled<T: Copy + Send + Sync>(
    team: &(dyn Team + 'static),
    len: usize,
    value: T,
) -> Result<Vec<T>> {
    from_fn(team, len, move |_| value)
}

/// A copy of `source`.
pub fn copied<T: Copy + Send + Sync>(team: &(dyn Team + 'static), source: &[T]) -> Result<Vec<T>> {
    from_fn(team, source.len(), move |i| source[i])
}

/// Refuses a large request that exceeds the free memory. An overcommitting system would grant it
/// and kill the process when the pages are touched.
pub fn ensure_available(bytes: usize) -> Result<()> {
    const WORTH_ASKING: usize = 256 << 20;
    if bytes >= WORTH_ASKING && system::available_bytes().is_some_and(|free| bytes > free) {
        return Err(out_of_memory(bytes));
    }
    Ok(())
}

#[cold]
fn out_of_memory(bytes: usize) -> Error {
    let megabytes = bytes.div_ceil(1_000_000);
    Error::new(ErrorKind::OutOfMemory, format!("out of memory: cannot allocate {megabytes} MB"))
}

#[cfg(target_os = "linux")]
mod system {
    /// Huge pages make the first touch several times cheaper, and spare gathers their TLB misses.
    pub(super) fn prefer_huge_pages(start: *mut u8, bytes: usize) {
        const HUGE_PAGE: usize = 2 << 20;
        let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
        let len = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if len > 0 {
            // SAFETY: the range lies inside the allocation, and this advice changes no contents.
            // Where it is refused, ordinary pages serve.
            unsafe { libc::madvise(start.add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
        }
    }

    /// The number after `key` at the start of a line.
    fn field(text: &str, key: &str) -> Option<usize> {
        text.lines()
            .find_map(|line| line.strip_prefix(key))?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    }

    pub(super) fn available_bytes() -> Option<usize> {
        available_by(|path| std::fs::read_to_string(path).ok())
    }

    /// The least of what the machine and a container's control group, of either version, have left.
    fn available_by(read: impl Fn(&str) -> Option<String>) -> Option<usize> {
        let machine = read("/proc/meminfo")?;
        let swap = field(&machine, "SwapFree:")?.saturating_mul(1024);
        let group = |limit: &str, statistics: &str, used: &str| {
            Some(field(&read(limit)?, "")?.saturating_sub(field(&read(statistics)?, used)?))
        };
        let limits = [
            field(&machine, "MemAvailable:").map(|kibibytes| kibibytes.saturating_mul(1024)),
            group("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.stat", "anon "),
            group(
                "/sys/fs/cgroup/memory/memory.limit_in_bytes",
                "/sys/fs/cgroup/memory/memory.stat",
                "total_rss ",
            ),
        ];
        Some(limits.into_iter().flatten().min()?.saturating_add(swap))
    }

    #[test]
    fn a_container_has_less_than_its_machine() {
        let with_limit = |limit: &str| {
            available_by(|path| match path {
                "/proc/meminfo" => {
                    Some("MemFree: 1 kB\nMemAvailable:   90 kB\nSwapFree: 1 kB\n".into())
                }
                "/sys/fs/cgroup/memory.max" => Some(limit.into()),
                "/sys/fs/cgroup/memory.stat" => Some("anon_thp 7\nanon 3000\n".into()),
                _ => None,
            })
        };
        assert_eq!([with_limit("max\n"), with_limit("5000\n")], [Some(91 * 1024), Some(3024)]);
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub(super) fn prefer_huge_pages(_: *mut u8, _: usize) {}

    pub(super) fn available_bytes() -> Option<usize> {
        None
    }
}
