//! What Linux says of the memory that is left.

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

/// The lower of the caps that `ulimit -v` and `ulimit -d` put on the process, if there is one.
pub(super) fn limit() -> Option<usize> {
    let cap = |resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the call only writes to `limit`.
        unsafe { libc::getrlimit(resource, &mut limit) };
        (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
    };
    [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().filter_map(cap).min()
}

/// Lets glibc's allocator make at most so many arenas, unless the user has said how many.
pub(super) fn limit_arenas(_count: usize) {
    #[cfg(target_env = "gnu")]
    if std::env::var_os("MALLOC_ARENA_MAX").is_none() {
        // SAFETY: the setting may change at any time, and arenas that exist stay in use.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, _count.try_into().unwrap_or(i32::MAX)) };
    }
}

/// Whether the process's limits leave room for so many more bytes. No page is touched.
pub(super) fn can_map(bytes: usize) -> bool {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the mapping is new, and nothing refers to it when it is removed.
    unsafe {
        let start = libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0);
        start != libc::MAP_FAILED && libc::munmap(start, bytes) == 0
    }
}

/// The size of the largest cache, or of a generous one if the system does not tell.
pub(super) fn last_cache_bytes() -> usize {
    let kibibytes = |index: usize| -> Option<usize> {
        let path = format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size");
        std::fs::read_to_string(path).ok()?.trim_end().strip_suffix('K')?.parse().ok()
    };
    (0..).map_while(kibibytes).max().map_or(256 << 20, |size| size << 10)
}

/// The number after `key` at the start of a line.
fn field(text: &str, key: &str) -> Option<usize> {
    text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()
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
