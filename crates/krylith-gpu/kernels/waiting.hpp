// Warps that wait for each other within one launch.
//
// They take their work by tickets, and wait only for work of earlier tickets. Whoever holds one of those is running, so every wait ends,
// however few blocks are resident. Should one not end after all, it is given up, and the launch has a fault.

// Calls `body` with each of `0..count`, on one warp. `counter` must start at zero.
template <class Body> DEVICE void for_each_ticket(u64* counter, i64 count, Body body) {
  ROLLED for (;;) {
    const i64 ticket = shuffle(lane() == 0 ? add_relaxed(counter, 1ull) : 0ull, 0);
    if (ticket >= count) return;
    body(ticket);
  }
}

// Counts the times that a thread has looked in vain.
struct Patience {
  u32 polls;

  // Whether to look again. Once one thread has given up, all do.
  DEVICE bool lasts(const Watchdog& watchdog) {
    PAUSE();
    if (++polls % 1024 != 0) return true;
    u32 *const culprit = watchdog.record.data, *const cause = culprit + 1;
    if (polls < MOST_POLLS) return load_relaxed(cause) != STALLED;
    if (compare_and_swap(culprit, 0u, watchdog.culprit) == 0) store_relaxed(cause, u32(STALLED));
    return false;
  }
};
