//! Host arrays: allocation that fails with an error, and first touch in parallel.
//!
//! A page lands on the NUMA node of the thread that first writes it, so large arrays are filled by
//! the same blocks of the same team that later read them.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod system;

use std::mem::MaybeUninit;

use super::ThreadTeam;
use crate::{Error, ErrorKind, Result};

/// An empty vector with room for `capacity` elements, none of them touched.
pub fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let bytes = capacity.saturating_mul(size_of::<T>());
    ensure_available(bytes)?;
    let mut array = Vec::<T>::new();
    array.try_reserve_exact(capacity).map_err(|_| out_of_memory(bytes))?;
    ensure_headroom(bytes)?;
    system::prefer_huge_pages(array.as_mut_ptr().cast(), bytes);
    Ok(array)
}

/// Makes room for `additional` more elements in a growing vector.
#[inline]
pub fn reserve<T>(array: &mut Vec<T>, additional: usize) -> Result<()> {
    if additional <= array.capacity() - array.len() {
        return Ok(());
    }
    let bytes = array.len().saturating_add(additional).saturating_mul(size_of::<T>());
    array.try_reserve(additional).map_err(|_| out_of_memory(bytes))?;
    ensure_headroom(bytes)
}

/// [`reserve`] for an array that will grow no further.
pub fn reserve_exact<T>(array: &mut Vec<T>, additional: usize) -> Result<()> {
    let bytes = array.len().saturating_add(additional).saturating_mul(size_of::<T>());
    array.try_reserve_exact(additional).map_err(|_| out_of_memory(bytes))?;
    ensure_headroom(bytes)
}

/// `collect`, for an iterator that may fail or outgrow the memory.
pub fn try_collected<T>(items: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut items = items.into_iter();
    let mut all = with_capacity(items.size_hint().0)?;
    items.try_for_each(|item| reserve(&mut all, 1).and(item).map(|item| all.push(item)))?;
    Ok(all)
}

/// Collects items that cannot fail. Only the allocation can.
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
    team: &(dyn ThreadTeam + 'static),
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
    team: &(dyn ThreadTeam + 'static),
    len: usize,
    value: T,
) -> Result<Vec<T>> {
    from_fn(team, len, move |_| value)
}

/// [`filled`] on the calling thread, for an array that only this thread will use.
pub fn repeated<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut array = with_capacity(len)?;
    array.resize(len, value);
    Ok(array)
}

/// A copy of `source`.
pub fn copied<T: Copy + Send + Sync>(
    team: &(dyn ThreadTeam + 'static),
    source: &[T],
) -> Result<Vec<T>> {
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

/// What is kept free under a limit on the process, for the small allocations and the stacks whose
/// failure would abort it.
const HEADROOM: usize = 8 << 20;

/// Fails if an array of `bytes`, just allocated, has used up the headroom.
fn ensure_headroom(bytes: usize) -> Result<()> {
    const WORTH_ASKING: usize = 64 << 10;
    if bytes >= WORTH_ASKING && system::limit().is_some() && !system::can_map(HEADROOM) {
        return Err(out_of_memory(bytes));
    }
    Ok(())
}

/// Fails unless `bytes` can be allocated, by code that aborts where they cannot.
pub fn ensure_room(bytes: usize) -> Result<()> {
    if system::limit().is_some() && !system::can_map(bytes.saturating_add(HEADROOM)) {
        return Err(out_of_memory(bytes));
    }
    ensure_available(bytes)
}

/// The address space that glibc's allocator reserves for a thread.
const ARENA: usize = 64 << 20;

/// Fails unless there is room for one more thread with a stack of `bytes`. Under a cap, it keeps
/// the threads' arenas to an eighth of that cap.
pub fn ensure_room_for_thread(bytes: usize) -> Result<()> {
    if let Some(limit) = system::limit() {
        system::limit_arenas((limit / 8 / ARENA).max(1));
    }
    ensure_room(bytes)
}

/// The threads on which faer can safely allocate `bytes`: the whole team, or else one.
///
/// On each thread, faer's matrix product reserves twice the last cache, and the C library may
/// reserve an arena. Little of either is touched, so they matter only under a limit on the address
/// space.
pub fn threads_with_room(team: &dyn ThreadTeam, bytes: usize) -> Result<usize> {
    ensure_available(bytes)?;
    if system::limit().is_none() {
        return Ok(team.width());
    }
    let buffer = 2 * system::last_cache_bytes();
    let for_all = bytes.saturating_add((team.width() + 1) * (buffer + ARENA));
    match ensure_room(for_all) {
        Ok(()) => Ok(team.width()),
        Err(_) => ensure_room(bytes.saturating_add(buffer)).map(|()| 1),
    }
}

#[cold]
fn out_of_memory(bytes: usize) -> Error {
    let megabytes = bytes.div_ceil(1_000_000);
    Error::new(ErrorKind::OutOfMemory, format!("out of memory: cannot allocate {megabytes} MB"))
}
