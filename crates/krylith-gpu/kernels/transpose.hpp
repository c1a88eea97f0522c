// The pattern of a transpose. Where all columns are short, entries take places in them as they come, and then each column is put in order.
// Otherwise the entries are sorted by column, stably.

// Each entry's turn in its column. A count stops soon after it has passed LONGEST_COUNTED, since adding to one word is slow.
DEVICE void count_columns(Span<const I> columns, Span<I> counts, Span<I> turns) {
  using Count = typename Choice<sizeof(I) == 4, u32, u64>::Type;
  for_each(columns.size, [&](i64 k) {
    Count* const count = counts.as<Count>().address<1>(columns[k]);
    if (load_relaxed(count) <= LONGEST_COUNTED) turns.store(k, I(add_relaxed(count, 1)));
  });
}

// The row of entry `k`, which is between the two given.
DEVICE I row_of(Span<const I> offsets, i64 k, i64 first_row, i64 last_row) {
  return first_row + partition_point(last_row - first_row, [&](i64 i) { return offsets[first_row + i + 1] <= k; });
}

// Calls `body` with each entry of a graph and its row. A warp takes ENTRIES_PER_LANE · WARP neighbouring entries.
template <class Body> DEVICE void for_each_entry(Span<const I> offsets, i64 entries, Body body) {
  constexpr int TILE = ENTRIES_PER_LANE * WARP;
  ROLLED for (i64 low = (block() * WARPS + warp()) * TILE; low < entries; low += blocks() * WARPS * TILE) {
    const i64 high = lesser(low + TILE, entries);
    // Each lane finds the row in which one round of the warp starts, and the last where the tile ends.
    const I bound = row_of(offsets, lesser(low + lane() * WARP, high - 1), 0, offsets.size - 2);
    ROLLED for (int round = 0; low + round * WARP < high; ++round) {
      const i64 k = low + round * WARP + lane(), first_row = shuffle(bound, round), last_row = shuffle(bound, round + 1);
      if (k < high) body(k, row_of(offsets, k, first_row, last_row));
    }
  }
}

// `arrivals` gets the row and the position of each entry, at its turn in its column.
DEVICE void place_entries(Span<const I> offsets, Span<const I> columns, Span<const I> turns, Span<const I> starts, Span<I> arrivals) {
  for_each_entry(offsets, columns.size, [&](i64 k, I row) { arrivals.store(2 * (i64(starts[columns[k]]) + turns[k]), Pack<I, 2>{{{row, I(k)}}}); });
}

// An entry's place in its column is the number of those that are in earlier rows.
DEVICE void order_columns(Span<const I> starts, Span<const I> arrivals, Span<I> rows, Span<I> positions) {
  for_each_entry(starts, rows.size, [&](i64 k, I column) {
    const Pack<I, 2> own = arrivals.load<2>(2 * k);
    const i64 start = starts[column], end = starts[column + 1];
    I place = start;
    for (i64 other = start; other < end; ++other) place += arrivals[2 * other] < own[0];
    rows.store(place, own[0]), positions.store(place, own[1]);
  });
}

DEVICE void list_entries(Span<const I> offsets, Span<I> positions, Span<I> rows) {
  for_each_entry(offsets, positions.size, [&](i64 k, I row) { positions.store(k, I(k)), rows.store(k, row); });
}

DEVICE void locate_columns(Span<const I> sorted_columns, Span<I> offsets) {
  for_each(offsets.size, [&](i64 column) {
    offsets.store(column, I(partition_point(sorted_columns.size, [&](i64 k) { return sorted_columns[k] < column; })));
  });
}

DEVICE void gather_rows(Span<const I> rows, Span<const I> positions, Span<I> gathered) {
  for_each(gathered.size, [&](i64 k) { gathered.store(k, rows[positions[k]]); });
}

DEVICE void longest_list(Scratch scratch, Span<const I> offsets, Span<I> result) {
  I longest = 0;
  for_each(offsets.size - 1, [&](i64 i) { longest = greater(longest, offsets[i + 1] - offsets[i]); });
  grid_reduce(scratch, longest, Largest{}, [&](I total) { result.store(0, total); });
}
