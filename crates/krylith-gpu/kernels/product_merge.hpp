// Rows of A·B by merging rows of B (Gremse and others, 2015). A group of lanes takes a row of A, and each lane holds CURSORS cursors into
// the rows of B that it names. The group takes the least column under any cursor, and moves those on that have it. That needs no shared
// memory, no hash table and no sort, and adds in a fixed order.

// No column is as great.
constexpr I EXHAUSTED = I(~0ull >> (65 - 8 * sizeof(I)));
// A row with more terms for each lane would hold up the other groups of its warp for too long.
constexpr int MOST_TERMS_PER_LANE = 128 * CURSORS;

struct Least {
  template <class V> DEVICE V operator()(V one, V other) const { return lesser(one, other); }
};

DEVICE i64 length_of(const Pattern& graph, i64 row) { return graph.offsets[row + 1] - graph.offsets[row]; }

// A row, or −1 for a group that has none, and this lane's place among those that share it.
struct Group {
  i64 row;
  int lanes, member;
};

// The lane of a mask that has `rank` before it, or −1.
DEVICE int nth_lane(LaneMask mask, int rank) {
  if (rank >= count_lanes(mask)) return -1;
  int found = 0;
  UNROLL for (int half = WARP / 2; half > 0; half /= 2) {
    if (count_lanes(LaneMask(mask & ((LaneMask(1) << (found + half)) - 1))) <= rank) found += half;
  }
  return found;
}

// A warp takes `batch` rows at a time, bins them by length, and calls `body` with as many of one bin as it has lanes for. Rows that are too
// long for a whole warp are left out.
template <class Body> DEVICE void for_each_group(const Pattern& a, int batch, Body body) {
  const i64 rows = a.offsets.size - 1;
  ROLLED for (i64 first = (block() * WARPS + warp()) * batch; first < rows; first += blocks() * WARPS * batch) {
    const i64 length = lane() < batch && first + lane() < rows ? length_of(a, first + lane()) : 0;
    LaneMask pending = lanes_where(length > 0 && length <= WARP * CURSORS);
    ROLLED for (int shift = 0; pending != 0; ++shift) {
      const LaneMask bin = lanes_where(length <= CURSORS << shift) & pending;
      pending &= ~bin;
      ROLLED for (int taken = 0; taken < count_lanes(bin); taken += WARP >> shift) {
        const int place = nth_lane(bin, taken + (lane() >> shift));
        body(Group{place < 0 ? -1 : first + place, 1 << shift, lane() & ((1 << shift) - 1)});
      }
    }
  }
}

struct Merge {
  Array<I, CURSORS> places, ends, columns;
  // Whether the group has a row, and it has few enough terms.
  bool has_row;

  // Calls `take` with each cursor of this lane and its entry of A.
  template <class Take> DEVICE Merge(const Pattern& a, const Pattern& b, Group group, Take take) {
    const i64 start = group.row < 0 ? 0 : a.offsets[group.row], end = group.row < 0 ? 0 : a.offsets[group.row + 1];
    int terms = 0;
    UNROLL for (int c = 0; c < CURSORS; ++c) {
      const i64 k = start + c * group.lanes + group.member;
      places[c] = ends[c] = 0;
      if (k < end) places[c] = b.offsets[a.columns[k]], ends[c] = b.offsets[a.columns[k] + 1], take(c, k);
      terms += lesser<I>(ends[c] - places[c], WARP * MOST_TERMS_PER_LANE + 1);
    }
    has_row = warp_reduce(terms, Sum{}, group.lanes) <= group.lanes * MOST_TERMS_PER_LANE && group.row >= 0;
    UNROLL for (int c = 0; c < CURSORS; ++c) columns[c] = has_row && places[c] < ends[c] ? b.columns[places[c]] : EXHAUSTED;
  }

  // The next column of the group's row, or EXHAUSTED. Calls `take` with each cursor of this lane that has it, and its entry of B.
  template <class Take> DEVICE I next(const Pattern& b, Group group, Take take) {
    I column = columns[0];
    UNROLL for (int c = 1; c < CURSORS; ++c) column = lesser(column, columns[c]);
    column = sizeof(I) == 4 && group.lanes == WARP ? I(warp_least(i32(column))) : warp_reduce(column, Least{}, group.lanes);
    UNROLL for (int c = 0; c < CURSORS; ++c) {
      if (columns[c] == column && column != EXHAUSTED) {
        take(c, places[c]);
        columns[c] = ++places[c] < ends[c] ? b.columns[places[c]] : EXHAUSTED;
      }
    }
    return column;
  }
};

// Calls `compute` for each entry of the group's row of C, and `store` with the entry's place and that result. Each lane keeps one result,
// so that the group stores a run at a time.
template <class Compute, class Store> DEVICE void for_each_entry(Span<const I> offsets, Group group, bool has_row, Compute compute, Store store) {
  const i64 start = has_row ? offsets[group.row] : 0;
  const int length = has_row ? offsets[group.row + 1] - start : 0, longest = -warp_least(-length);
  decltype(compute()) kept{};
  ROLLED for (int entry = 0; entry < longest; ++entry) {
    const auto result = compute();
    const int turn = entry & (group.lanes - 1), own = entry - turn + group.member;
    if (turn == group.member) kept = result;
    if ((turn == group.lanes - 1 || entry == longest - 1) && own < length) store(start + own, kept);
  }
}
