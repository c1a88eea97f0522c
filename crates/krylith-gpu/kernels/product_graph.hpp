// The graph of A·B. One pass counts each row's columns, and the same code, given room for them, lists them in order.
//
// Most rows are merged. Of the rest, a row with one entry copies a row of B, and any other first tries a hash table in its warp's shared
// memory. One that does not fit goes on a list, and then gets a block, which sweeps a bitmap over its columns. None needs device memory.

// The lengths of the rows that can be merged, each of which is marked.
DEVICE void count_merged(const Pattern& a, const Pattern& b, i32 batch, Span<I> lengths, Span<bool> is_merged) {
  const auto ignore = [](int, i64) {};
  for_each_group(a, batch, [&](Group group) {
    Merge merge(a, b, group, ignore);
    I length = 0;
    for (bool goes_on = true; lanes_where(goes_on) != 0; length += goes_on) goes_on = merge.next(b, group, ignore) != EXHAUSTED;
    if (merge.has_row && group.member == 0) lengths.store(group.row, length), is_merged.store(group.row, true);
  });
}

DEVICE void list_merged(const Pattern& a, const Pattern& b, i32 batch, Span<const I> offsets, Span<I> columns) {
  const auto ignore = [](int, i64) {};
  for_each_group(a, batch, [&](Group group) {
    Merge merge(a, b, group, ignore);
    for_each_entry(offsets, group, merge.has_row, [&] { return merge.next(b, group, ignore); }, [&](i64 place, I column) { columns.store(place, column); });
  });
}

using Key = typename Choice<sizeof(I) == 4, u32, u64>::Type;
constexpr Key VACANT = ~Key(0);
constexpr int SLOTS = 512;
// All lanes may add a key after the last look at the count, and a table must never fill.
constexpr int MOST_KEYS = SLOTS * 3 / 4;
constexpr int MOST_TERMS = 16 * SLOTS;

// Sorts a power of two of keys (Batcher, 1968).
DEVICE void sort_in_warp(Key* keys, int count) {
  ROLLED for (int run = 2; run <= count; run *= 2) {
    ROLLED for (int distance = run / 2; distance > 0; distance /= 2) {
      for (int pair = lane(); pair < count / 2; pair += WARP) {
        const int low = 2 * pair - (pair & (distance - 1));
        const Key one = keys[low], other = keys[low + distance];
        if ((one > other) == ((low & run) == 0)) keys[low] = other, keys[low + distance] = one;
      }
      warp_barrier();
    }
  }
}

// While `columns` is empty, `offsets` takes the lengths. `lanes` lanes share each row of B.
DEVICE void hash_rows(const Pattern& a, const Pattern& b, i32 lanes, Span<const bool> is_merged, Span<I> offsets, Span<I> columns, Span<I> large,
                      Span<u64> large_count) {
  using Tables = Array<Array<Key, SLOTS>, WARPS>;
  using Counts = Array<u32, WARPS>;
  SHARED(Tables, tables);
  SHARED(Counts, counts);
  Key* const keys = tables[warp()].items;
  const bool lists = !columns.empty();
  for (i64 row = block() * WARPS + warp(); row < offsets.size - 1; row += blocks() * WARPS) {
    if (is_merged[row]) continue;
    const i64 start = a.offsets[row], end = a.offsets[row + 1], known = lists ? offsets[row + 1] - offsets[row] : 0;
    i64 terms = 0;
    for (i64 k = start + lane(); k < end; k += WARP) terms += length_of(b, a.columns[k]);
    terms = warp_reduce(terms, Sum{});
    if (terms == 0 || end - start == 1) {
      if (!lists && lane() == 0) offsets.store(row, I(terms));
      for (i64 e = lane(); e < known; e += WARP) columns.store(offsets[row] + e, b.columns[b.offsets[a.columns[start]] + e]);
      continue;
    }
    bool fits = terms <= MOST_TERMS && known <= MOST_KEYS;
    int bits = 1;
    while ((1 << bits) < SLOTS && (1 << bits) < (lists ? known + known / 2 + 1 : 2 * terms)) ++bits;
    if (fits) {
      warp_barrier();
      for (int slot = lane(); slot < 1 << bits; slot += WARP) keys[slot] = VACANT;
      if (lane() == 0) counts[warp()] = 0;
      warp_barrier();
      const volatile u32& count = counts[warp()];
      for (i64 k = start + lane() / lanes; k < end; k += WARP / lanes) {
        const i64 inner = a.columns[k], last = b.offsets[inner + 1];
        for (i64 e = i64(b.offsets[inner]) + lane() % lanes; e < last && count <= MOST_KEYS; e += lanes) {
          const Key key = b.columns[e];
          for (u32 slot = u32(key ^ key >> 16 >> 16) * 0x9e3779b9u >> (32 - bits);; slot = (slot + 1) & ((1 << bits) - 1)) {
            const Key found = compare_and_swap(keys + slot, VACANT, key);
            if (found == VACANT) add_relaxed(&counts[warp()], 1u);
            if (found == VACANT || found == key) break;
          }
        }
      }
      warp_barrier();
      fits = counts[warp()] <= MOST_KEYS;
    }
    if (lists && fits) {
      sort_in_warp(keys, 1 << bits);
      for (int e = lane(); e < known; e += WARP) columns.store(i64(offsets[row]) + e, I(keys[e]));
    } else if (!lists && lane() == 0) {
      if (fits) offsets.store(row, I(counts[warp()]));
      else large.store(add_relaxed(large_count.data, 1ull), I(row));
    }
  }
}

constexpr int WORDS_PER_THREAD = 31;
constexpr i64 WINDOW = 32 * WORDS_PER_THREAD * BLOCK;
constexpr i64 NO_COLUMN = i64(~0ull >> 1);

// Each window starts at the least column that those before it have left, so none is empty.
DEVICE void sweep_rows(const Pattern& a, const Pattern& b, Span<I> offsets, Span<I> columns, Span<const I> large, Span<const u64> large_count) {
  using Bitmap = Array<u32, WORDS_PER_THREAD * BLOCK>;
  SHARED(Bitmap, bitmap);
  SHARED(i64, next_window);
  for (i64 item = block(); item < i64(large_count[0]); item += blocks()) {
    const i64 row = large[item], start = a.offsets[row], end = a.offsets[row + 1];
    i64 found = 0;
    for (i64 low = 0; low != NO_COLUMN; low = next_window) {
      ROLLED for (int word = thread(); word < WORDS_PER_THREAD * BLOCK; word += BLOCK) bitmap[word] = 0;
      barrier();
      i64 beyond = NO_COLUMN;
      for (i64 k = start + warp(); k < end; k += WARPS) {
        const i64 inner = a.columns[k], first = b.offsets[inner], len = length_of(b, inner);
        const i64 skipped = low == 0 ? 0 : partition_point(len, [&](i64 e) { return b.columns[first + e] < low; });
        for (i64 e = skipped + lane(); e < len; e += WARP) {
          const i64 bit = b.columns[first + e] - low;
          if (bit >= WINDOW) {
            beyond = lesser(beyond, low + bit);
            break;
          }
          set_bits(&bitmap[int(bit / 32)], 1u << bit % 32);
        }
      }
      beyond = block_reduce(beyond, Least{});
      if (thread() == 0) next_window = beyond;
      // An odd number of words for each thread keeps neighbours in different banks.
      u32 own = 0;
      ROLLED for (int word = 0; word < WORDS_PER_THREAD; ++word) own += count_lanes(bitmap[thread() * WORDS_PER_THREAD + word]);
      const Prefix<u32> prefix = block_scan(own, Sum{});
      if (own > 0 && !columns.empty()) {
        i64 place = offsets[row] + found + prefix.before;
        ROLLED for (int word = thread() * WORDS_PER_THREAD; word < (thread() + 1) * WORDS_PER_THREAD; ++word) {
          for (u32 mask = bitmap[word]; mask != 0; mask &= mask - 1) columns.store(place++, I(low + 32 * word + count_lanes(~mask & (mask - 1))));
        }
      }
      found += prefix.total;
      barrier();
    }
    if (thread() == 0 && columns.empty()) offsets.store(row, I(found));
  }
}

// The sum of the lengths, the largest, and the number of rows of A that have entries and are not merged.
DEVICE void measure_rows(Scratch scratch, const Pattern& a, Span<const I> lengths, Span<const bool> is_merged, Span<u64> results) {
  using Totals = Array<u64, 3>;
  const auto combine = [](Totals one, Totals other) { return Totals{{one[0] + other[0], greater(one[1], other[1]), one[2] + other[2]}}; };
  Totals own{};
  for_each(is_merged.size, [&](i64 row) {
    own = combine(own, Totals{{u64(lengths[row]), u64(lengths[row]), !is_merged[row] && length_of(a, row) > 0}});
  });
  grid_reduce(scratch, own, combine, [&](Totals all) { results.store(0, all[0]), results.store(1, all[1]), results.store(2, all[2]); });
}
