// What a thread carries through a kernel that was written in Rust: its fault, if it has had one, and its team.

#ifdef __CUDACC_RTC__
// Translated code keeps every value in a variable, ends every function with a `return`, and compares as it is told.
#pragma nv_diag_suppress 111, 128, 177, 186, 550
#endif

namespace rust {

// As in `fault.rs`. A thread is STOPPED once its own fault is recorded, or when another of its team has one.
enum Cause : u32 { NO_FAULT, INDEX, RANGE, DIVISION, STEP, BOUNDS, ASSERTION, STOPPED };

struct FaultRecord {
  u32 culprit, cause, site, rank;
  u64 values[3], point[3];
};

struct FaultLog {
  FaultRecord* record;
  u32 culprit;
};

struct Context {
  u32 cause, site;
  u64 values[3];
  // The threads of the team, and this one's place among them.
  int members, member;
  // Whether they all run the present code together, as they do outside the team's loops.
  bool is_collective;
  u8* scratch;

  // The values are set even if the test holds. Keeping the old ones would cost each test a selection for each word.
  DEVICE bool require(bool holds, Cause otherwise, u64 first = 0, u64 second = 0, u64 third = 0) {
    COUNT_STEP();
    if (cause == NO_FAULT) cause = holds ? NO_FAULT : otherwise, values[0] = first, values[1] = second, values[2] = third;
    return holds;
  }

  DEVICE bool has_index(u64 index, u64 size) { return require(index < size, INDEX, index, size); }
  DEVICE bool has_range(u64 start, u64 end, u64 size) { return require(start <= end && end <= size, RANGE, start, end, size); }

  // Whether the caller must return. The innermost site takes the blame.
  DEVICE bool failed(u32 here) {
    if (cause == NO_FAULT) return false;
    if (site == 0) site = here;
    return true;
  }

  // Records the fault, unless the log has one already.
  template <int N> DEVICE void report(FaultLog log, Array<u64, N> point, u32 rank = N) {
    FaultRecord& record = *log.record;
    if (cause != NO_FAULT && cause != STOPPED && compare_and_swap(&record.culprit, 0u, log.culprit) == 0) {
      record.cause = cause, record.site = site, record.rank = rank;
      UNROLL for (int k = 0; k < 3; ++k) record.values[k] = values[k];
      UNROLL for (int k = 0; k < N; ++k) record.point[k] = point[k];
    }
    if (cause != NO_FAULT) cause = STOPPED;
  }
};

}  // namespace rust
