// A triangular solve, slice by slice. Steps pass on their results through `found`, which has them in the steps' order, one column after another.

using Word = Words<T>::Word;
constexpr int WORDS = Words<T>::COUNT;

// `found` holds each word's complement, so zero means that it has not arrived. A NaN that has all bits set loses its last.
DEVICE void publish(Span<T> found, i64 place, T value) {
  const Words<T> parts{value};
  Word* const words = reinterpret_cast<Word*>(found.address<1>(place));
  UNROLL for (int w = 0; w < WORDS; ++w) store_relaxed(words + w, greater(Word(~parts.words[w]), Word(1)));
}

struct Awaited {
  Words<T> complement;

  DEVICE void poll(Span<T> found, i64 place) {
    Word* const words = reinterpret_cast<Word*>(found.address<1>(place));
    UNROLL for (int w = 0; w < WORDS; ++w) complement.words[w] = load_relaxed(words + w);
  }

  DEVICE bool has_arrived() const { return complement.words[0] != 0 && complement.words[WORDS - 1] != 0; }

  DEVICE T value() const {
    Words<T> parts;
    UNROLL for (int w = 0; w < WORDS; ++w) parts.words[w] = ~complement.words[w];
    return parts.value;
  }
};

// A lane's part of the sum of a step's terms. `goes_on` says whether to look again for a result that is missing.
template <class GoesOn> DEVICE T sum_terms(const Steps& steps, const System& system, Share share, Span<T> found, GoesOn goes_on) {
  const I end = steps.offsets[share.step + 1];
  LongSum<T> sum{};
  RunCounter<T> counter{};
  // Counting down from the end cannot overflow the index type.
  for (I left = end - steps.offsets[share.step] - share.member; left > 0; left -= TERMS_PER_LANE * share.lanes) {
    Array<I, TERMS_PER_LANE> sources;
    Array<T, TERMS_PER_LANE> values;
    Array<Awaited, TERMS_PER_LANE> results{};
    UNROLL for (int i = 0; i < TERMS_PER_LANE; ++i) {
      const bool exists = left > i * share.lanes;
      sources[i] = exists ? system.sources[end - left + i * share.lanes] : -1;
      values[i] = exists ? system.values[end - left + i * share.lanes] : T{};
    }
    const auto is_missing = [&](int i) { return sources[i] >= 0 && !results[i].has_arrived(); };
    for (bool waits = true; waits; waits = waits && goes_on()) {
      UNROLL for (int i = 0; i < TERMS_PER_LANE; ++i) {
        if (is_missing(i)) results[i].poll(found, sources[i]);
      }
      waits = false;
      UNROLL for (int i = 0; i < TERMS_PER_LANE; ++i) waits |= is_missing(i);
    }
    UNROLL for (int i = 0; i < TERMS_PER_LANE; ++i) {
      if (sources[i] >= 0) sum.partial = multiply_add(values[i], results[i].value(), sum.partial);
    }
    if (counter.ends_run(TERMS_PER_LANE)) sum.carry();
  }
  return sum.value();
}

// Item `slice·cols + j` is a slice in column `j`. The steps of a slice need nothing of each other, so no lane waits for its own warp.
template <class GoesOn> DEVICE void solve_slice(const Steps& steps, const System& system, i64 item, GoesOn goes_on) {
  const i64 slice = system.x.cols == 1 ? item : item / system.x.cols, j = item - slice * system.x.cols;
  const Share share = share_of(steps, slice, lane());
  const Span<T> found = system.found.from(j * steps.rows.size);
  const bool leads = share.exists && share.member == 0;
  const i64 row = leads ? steps.rows[share.step] : 0;
  const T given = leads ? system.b.elements[place_in(system.b, row, j)] : T{};
  const T divisor = leads && !system.divisors.empty() ? system.divisors[share.step] : T{};
  const T sum = warp_reduce(share.exists ? sum_terms(steps, system, share, found, goes_on) : T{}, Sum{}, share.lanes);
  if (!leads) return;
  const T result = system.divisors.empty() ? given - sum : quotient(given - sum, divisor);
  publish(found, share.step, result);
  system.x.elements.store(place_in(system.x, row, j), result);
}

// All slices in one launch. `found` must start as zeros.
DEVICE void solve_at_once(const Steps& steps, const System& system, Span<u64> tickets, const Watchdog& watchdog) {
  for_each_ticket(tickets.data, steps.shifts.size * system.x.cols, [&](i64 item) {
    Patience patience{};
    solve_slice(steps, system, item, [&] { return patience.lasts(watchdog); });
  });
}

// Either one level for any number of blocks, or several for one block, with a barrier between them. `levels` has their first slices.
DEVICE void solve_levels(const Steps& steps, const System& system, Span<const I> levels) {
  CHECK(blocks() == 1 || levels.size == 2);
  ROLLED for (i64 level = 0; level + 1 < levels.size; ++level) {
    const i64 end = levels[level + 1] * system.x.cols;
    for (i64 item = levels[level] * system.x.cols + block() * WARPS + warp(); item < end; item += blocks() * WARPS) {
      solve_slice(steps, system, item, [] { return false; });
    }
    barrier();
  }
}

DEVICE void take_values(Span<const I> positions, Span<const T> given, bool conjugates, Span<T> kept) {
  for_each(kept.size, [&](i64 k) { kept.store(k, conjugates ? conjugate(given[positions[k]]) : given[positions[k]]); });
}
