// A triangular solve by levels. The steps of one level need nothing of each other.

DEVICE void take_values(Span<const I> positions, Span<const T> given, bool conjugates, Span<T> kept) {
  for_each(kept.size, [&](i64 k) { kept.store(k, conjugates ? conjugate(given[positions[k]]) : given[positions[k]]); });
}

// Either one level for any number of blocks, or several for one block, with a barrier between them. Each step and column gets `lanes` lanes.
DEVICE void solve_levels(const Steps& steps, Span<const I> levels, const Grid& b, const Grid& x, i32 lanes) {
  CHECK(blocks() == 1 || levels.size == 2);
  const int member = thread() & (lanes - 1), per_block = BLOCK / lanes;
  ROLLED for (i64 level = 0; level + 1 < levels.size; ++level) {
    const i64 first_step = levels[level], items = (levels[level + 1] - first_step) * x.cols;
    for (i64 first = block() * per_block; first < items; first += blocks() * per_block) {
      const i64 item = first + thread() / lanes, step = first_step + item / x.cols, j = item % x.cols;
      LongSum<T> own{};
      RunCounter<T> counter{};
      if (item < items) {
        const i64 end = steps.offsets[step + 1];
        for (i64 k = i64(steps.offsets[step]) + member; k < end; k += lanes) {
          own.partial = multiply_add(steps.values[k], x.elements[place_in(x, steps.columns[k], j)], own.partial);
          if (counter.ends_run()) own.carry();
        }
      }
      const T sum = warp_reduce(own.value(), Sum{}, lanes);
      if (member == 0 && item < items) {
        const i64 unknown = steps.unknowns[step];
        const T rest = b.elements[place_in(b, unknown, j)] - sum;
        x.elements.store(place_in(x, unknown, j), steps.divisors.empty() ? rest : quotient(rest, steps.divisors[step]));
      }
    }
    barrier();
  }
}
