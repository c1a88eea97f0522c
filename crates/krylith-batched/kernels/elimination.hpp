// Gaussian elimination of each problem, with the arithmetic of `algorithms/lu.rs`. N threads take a problem, each with a row in registers.
//
// Rows are not exchanged: a thread only notes the position that its row has by now. Each step turns every row left by one register, so the
// pivot's column is always the first, the multipliers gather at the end, and the loop over the steps need not be unrolled.

struct Candidate {
  RealOf<T> size;
  u32 position;
};

struct FirstLargest {
  DEVICE Candidate operator()(Candidate one, Candidate other) const {
    return other.size > one.size || (other.size == one.size && other.position < one.position) ? other : one;
  }
};

template <int N> DEVICE void meet() { N <= WARP ? warp_barrier() : barrier(); }

// The position of the best of a team's candidates. The team must meet before the next call.
template <int N> DEVICE u32 best_position(Candidate own) {
  own = warp_reduce(own, FirstLargest{}, lesser(N, WARP));
  if constexpr (N > WARP) {
    static_assert(N == 2 * WARP, "a team is at most two warps");
    using Winners = Array<Candidate, WARPS>;
    SHARED(Winners, winners);
    if (lane() == 0) winners[warp()] = own;
    barrier();
    own = FirstLargest{}(own, winners[warp() ^ 1]);
  }
  return own.position;
}

// `source` may be the factors themselves. `pivots` is empty if no rows are to be exchanged.
template <int N> DEVICE void eliminate(const Elimination& task) {
  struct alignas(16) Row : Array<T, N> {};
  using Rows = Array<Row, BLOCK / N>;
  SHARED(Rows, pivot_rows);
  SHARED(Rows, upper_parts);
  const u32 n = task.shape.rows, team = thread() / N, member = thread() % N;
  Row &pivot_row = pivot_rows[team], &upper = upper_parts[team];
  ROLLED for (i64 first = block() * (BLOCK / N); first < task.count; first += blocks() * (BLOCK / N)) {
    const bool exists = first + team < task.count;
    const i64 problem = exists ? first + team : first;
    const Problem<const T> source = problem_in(task.source, task.shape, problem);
    const Problem<T> factors = problem_in(task.factors, task.shape, problem);
    Array<T, N> row;
    UNROLL for (u32 j = 0; j < N; ++j) row[j] = exists && member < n && j < n ? source.elements[source.place(member, j)] : T{};
    u32 position = member;
    ROLLED for (u32 k = 0; k < n; ++k) {
      u32 best = k;
      if (!task.pivots.empty()) {
        const RealOf<T> size = modulus(real(row[0])) + modulus(imaginary(row[0]));
        best = best_position<N>({position < k || position >= n ? RealOf<T>(-1) : is_nan(size) ? RealOf<T>(0) : size, position});
        const Problem<i32> pivots = problem_in(task.pivots, task.pivot_shape, problem);
        if (exists && member == 0) pivots.elements.store(pivots.place(k, 0), i32(best));
      }
      position = position == best ? k : position == k ? best : position;
      if (position == k) {
        UNROLL for (int j = 0; j < N; ++j) pivot_row[j] = row[j];
      }
      meet<N>();
      const T own = pivot_row[member], pivot = pivot_row[0];
      const u32 column = (member + k) % N;
      if (exists && column < n) factors.elements.store(factors.place(k, column), own);
      upper[member] = column >= k ? own : T{};
      meet<N>();
      const T multiplier = quotient(row[0], is_zero(pivot) ? T{1} : pivot);
      UNROLL for (int j = 1; j < N; ++j) row[j - 1] = row[j] - multiplier * upper[j];
      row[N - 1] = multiplier;
    }
  }
}
