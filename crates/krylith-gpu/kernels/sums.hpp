// Sums that do not drift in single precision, however many terms one thread adds. `summation.rs` in core is the host's side.

template <class V> struct Single { static constexpr bool VALUE = false; };
template <> struct Single<f32> { static constexpr bool VALUE = true; };
template <> struct Single<Complex32> { static constexpr bool VALUE = true; };

// The most terms that are added one after another.
constexpr int RUN = 128;

// Terms are added to `partial`, with a `carry` after at most RUN of them. In other types that does nothing, and costs no registers.
template <class V> struct LongSum {
  V partial, sum;

  // Moves `partial` into `sum`, but for what rounding leaves out (Kahan, 1965). An infinite sum has no such rest.
  DEVICE void carry() {
    if constexpr (Single<V>::VALUE) {
      const V total = sum + partial, rest = partial - (total - sum);
      sum = total, partial = is_finite(rest) ? rest : V{};
    }
  }

  DEVICE void add(V term) { partial = partial + term, carry(); }

  DEVICE V value() const {
    if constexpr (Single<V>::VALUE) return sum + partial;
    else return partial;
  }
};

// Where the run ends that starts at `first`, in a loop by `step` up to `end`.
template <class V> DEVICE i64 end_of_run(i64 first, i64 step, i64 end) { return Single<V>::VALUE ? lesser(end, first + RUN * step) : end; }

// Counts a thread's terms, and says when its sums of V need a carry.
template <class V> struct RunCounter {
  u32 terms;

  DEVICE bool ends_run(u32 more = 1) { return Single<V>::VALUE && (terms += more) % RUN == 0; }
};

template <class V, int N> DEVICE void carry_all(Array<LongSum<V>, N>& sums) {
  UNROLL for (int k = 0; k < N; ++k) sums[k].carry();
}

template <class V, int N> DEVICE Array<V, N> values_of(const Array<LongSum<V>, N>& sums) {
  Array<V, N> values;
  UNROLL for (int k = 0; k < N; ++k) values[k] = sums[k].value();
  return values;
}
