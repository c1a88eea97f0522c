//! Other systems are not asked how much memory is left.

pub(super) fn prefer_huge_pages(_: *mut u8, _: usize) {}

pub(super) fn limit() -> Option<usize> {
    None
}

pub(super) fn limit_arenas(_: usize) {}

pub(super) fn can_map(_: usize) -> bool {
    true
}

pub(super) fn last_cache_bytes() -> usize {
    0
}

pub(super) fn available_bytes() -> Option<usize> {
    None
}
