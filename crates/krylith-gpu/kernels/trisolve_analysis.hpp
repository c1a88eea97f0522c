// The analysis of a triangular solve. A row's level is the length of the longest chain of rows that it needs, itself included.
//
// The rows become steps, in the order of their levels. A step is shared by 2^shift lanes, enough for TERMS_PER_LANE terms each. A slice is
// a warp's work: neighbouring steps of one level and one shift.

DEVICE i64 order_of(const Triangle& a) { return a.offsets.size - 1; }

// The row that plain substitution takes in a turn, and also the turn of a row.
DEVICE i64 in_turn(const Triangle& a, i64 turn) { return a.is_forward ? turn : order_of(a) - 1 - turn; }

// A row's entries in the triangle and off the diagonal, from the farthest to the nearest.
struct Terms {
  I farthest, count;

  DEVICE I place(const Triangle& a, I term) const { return a.is_forward ? farthest + term : farthest - term; }
  DEVICE I column(const Triangle& a, I term) const { return a.columns[place(a, term)]; }
};

DEVICE Terms terms_of(const Triangle& a, i64 row) {
  const I start = a.offsets[row], end = a.offsets[row + 1];
  const I left = partition_point(I(end - start), [&](I k) { return a.columns[start + k] < row + !a.is_forward; });
  return a.is_forward ? Terms{start, left} : Terms{I(end - 1), I(end - start - left)};
}

constexpr int LEVELS_IN_FLIGHT = 8;

// The greatest level of the terms `first`, `first + stride` and so on, or zero if one is not known yet. There must be a term.
DEVICE I greatest_level(const Triangle& a, Span<I> levels, Terms terms, i64 first, int stride) {
  Array<I, LEVELS_IN_FLIGHT> found;
  UNROLL for (int i = 0; i < LEVELS_IN_FLIGHT; ++i) found[i] = first + i * stride < terms.count ? terms.column(a, I(first + i * stride)) : -1;
  UNROLL for (int i = 0; i < LEVELS_IN_FLIGHT; ++i) found[i] = found[i] >= 0 ? load_relaxed(levels.address<1>(found[i])) : 1;
  I least = 1, greatest = 0;
  UNROLL for (int i = 0; i < LEVELS_IN_FLIGHT; ++i) least = lesser(least, found[i]), greatest = greater(greatest, found[i]);
  return least == 0 ? 0 : greatest;
}

// A row whose level is being found.
struct Search {
  // Those that are left to look at, of other warps' rows.
  Terms terms;
  // The greatest level so far.
  I level;

  DEVICE void pass(const Triangle& a, I count, I greatest) {
    count = lesser(count, terms.count);
    terms = {terms.place(a, count), I(terms.count - count)}, level = greater(level, greatest);
  }

  // Takes in the levels that are known by now. The whole warp helps with each long row.
  DEVICE void poll(const Triangle& a, Span<I> levels) {
    constexpr int LONG = 16 * LEVELS_IN_FLIGHT;
    for (LaneMask rows = lanes_where(terms.count > LONG); rows != 0;) {
      const int owner = first_lane(rows);
      const Terms shared = shuffle(terms, owner);
      const I own = greatest_level(a, levels, shared, lane(), WARP);
      const bool is_known = lanes_where(own == 0) == 0;
      const I greatest = warp_reduce(own, Largest{});
      if (is_known && lane() == owner) pass(a, WARP * LEVELS_IN_FLIGHT, greatest);
      if (!is_known || shared.count <= WARP * LEVELS_IN_FLIGHT + LONG) rows &= rows - 1;
    }
    while (0 < terms.count && terms.count <= LONG) {
      const I greatest = greatest_level(a, levels, terms, 0, 1);
      if (greatest == 0) break;
      pass(a, LEVELS_IN_FLIGHT, greatest);
    }
  }
};

// A warp takes neighbouring rows, and passes levels between those by shuffles. `levels` must start as zeros.
DEVICE void find_levels(const Triangle& a, Span<I> levels, Span<u64> tickets, const Watchdog& watchdog) {
  for_each_ticket(tickets.data, (levels.size + WARP - 1) / WARP, [&](i64 ticket) {
    const i64 first = ticket * WARP, row = in_turn(a, first + lane());
    LaneMask pending = lanes_where(first + lane() < levels.size), needed = 0;
    Search search{has_lane(pending) ? terms_of(a, row) : Terms{}, 0};
    for (; search.terms.count > 0; --search.terms.count) {
      const i64 turn = in_turn(a, search.terms.column(a, search.terms.count - 1));
      if (turn < first) break;
      needed |= LaneMask(1) << (turn - first);
    }
    for (Patience patience{};;) {
      search.poll(a, levels);
      while (const LaneMask ready = lanes_where(search.terms.count == 0 && needed == 0) & pending) {
        if (has_lane(ready)) store_relaxed(levels.address<1>(row), ++search.level);
        pending &= ~ready;
        while (lanes_where((needed & ready) != 0) != 0) {
          const LaneMask offered = needed & ready;
          search.level = greater(search.level, shuffle(search.level, offered != 0 ? first_lane(offered) : lane()));
          needed &= ~(offered & (0 - offered));
        }
      }
      if (pending == 0) break;
      if (!patience.lasts(watchdog)) search.terms.count = 0;
    }
  });
}

// Lists the rows with their keys. `totals` gets the greatest level, the terms, and the lanes of all steps.
DEVICE void list_rows(const Triangle& a, Span<const I> levels, Span<u64> keys, Span<I> rows, Scratch scratch, Span<u64> totals) {
  using Totals = Array<u64, 3>;
  const auto combine = [](Totals one, Totals other) { return Totals{{greater(one[0], other[0]), one[1] + other[1], one[2] + other[2]}}; };
  Totals own{};
  for_each(keys.size, [&](i64 row) {
    const u64 level = levels[row], count = terms_of(a, row).count;
    int shift = 0;
    while (1 << shift < WARP && u64(TERMS_PER_LANE) << shift < count) ++shift;
    keys.store(row, level << SHIFT_BITS | shift), rows.store(row, I(row));
    own = combine(own, Totals{{level, count, 1ull << shift}});
  });
  grid_reduce(scratch, own, combine, [&](Totals all) { totals.store(0, all[0]), totals.store(1, all[1]), totals.store(2, all[2]); });
}

DEVICE int shift_of(u64 key) { return key & ((1 << SHIFT_BITS) - 1); }

// With the keys sorted: the step of each row, the terms of each step, and 1 for each step that starts a slice.
DEVICE void measure_steps(const Triangle& a, Span<const u64> keys, Span<const I> rows, Span<I> steps, Span<I> lengths, Span<I> marks) {
  for_each(keys.size, [&](i64 step) {
    const u64 key = keys[step];
    const i64 first = partition_point(keys.size, [&](i64 other) { return keys[other] < key; });
    steps.store(rows[step], I(step));
    lengths.store(step, terms_of(a, rows[step]).count);
    marks.store(step, ((step - first) << shift_of(key)) % WARP == 0);
  });
}

// From the running sums of the marks. Slices that are left over are empty.
DEVICE void locate_slices(Span<const u64> keys, Span<const I> marks, Span<I> starts, Span<u8> shifts) {
  for_each(starts.size, [&](i64 slice) {
    const i64 start = partition_point(marks.size, [&](i64 step) { return marks[step] <= slice; });
    starts.store(slice, I(start));
    if (slice < shifts.size) shifts.store(slice, start < keys.size ? shift_of(keys[start]) : 0);
  });
}

// The first slice of each level, and then the end of the last.
DEVICE void locate_levels(Span<const u64> keys, Span<const I> marks, Span<I> starts) {
  for_each(starts.size, [&](i64 earlier) {
    const i64 steps = partition_point(keys.size, [&](i64 step) { return i64(keys[step] >> SHIFT_BITS) <= earlier; });
    starts.store(earlier, steps == 0 ? 0 : marks[steps - 1]);
  });
}

// The step that each term needs, and where the matrix has its value and each divisor. `diagonals` may be empty.
DEVICE void list_terms(const Triangle& a, const Steps& steps, Span<const I> steps_of_rows, Span<I> sources, Span<I> positions, Span<I> diagonals) {
  const auto position_of = [&](I place) { return a.positions.empty() ? place : a.positions[place]; };
  for_each(steps.shifts.size * WARP, [&](i64 item) {
    const Share share = share_of(steps, item / WARP, item % WARP);
    if (!share.exists) return;
    const i64 row = steps.rows[share.step], first = steps.offsets[share.step];
    const Terms terms{a.is_forward ? a.offsets[row] : I(a.offsets[row + 1] - 1), I(steps.offsets[share.step + 1] - first)};
    for (i64 term = share.member; term < terms.count; term += share.lanes) {
      sources.store(first + term, steps_of_rows[terms.column(a, I(term))]);
      positions.store(first + term, position_of(terms.place(a, I(term))));
    }
    if (share.member == 0 && !diagonals.empty()) diagonals.store(share.step, position_of(terms.place(a, terms.count)));
  });
}
