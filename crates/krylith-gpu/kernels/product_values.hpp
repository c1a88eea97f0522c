// The values of A·B, whose rows' lengths are known. Most rows are merged. In the rest a warp sums a piece of a row in shared memory, one
// row of B at a time. A row of B has no column twice, so that needs no atomics.

// Also lists the columns, unless `columns` is empty.
DEVICE void sum_merged(const Crs& a, const Crs& b, i32 batch, Span<const I> offsets, Span<I> columns, Span<T> values) {
  struct Entry {
    T value;
    I column;
  };
  const Pattern left{a.offsets, a.columns}, right{b.offsets, b.columns};
  for_each_group(left, batch, [&](Group group) {
    Array<T, CURSORS> factors{};
    Merge merge(left, right, group, [&](int c, i64 k) { factors[c] = a.values[k]; });
    const auto compute = [&] {
      // All loads are under way before the first is needed.
      Array<T, CURSORS> terms{};
      u32 found = 0;
      const I column = merge.next(right, group, [&](int c, I k) { terms[c] = b.values[k], found |= 1u << c; });
      T sum{};
      UNROLL for (int c = 0; c < CURSORS; ++c) {
        if (found >> c & 1) sum = sum + factors[c] * terms[c];
      }
      return Entry{warp_reduce(sum, Sum{}, group.lanes), column};
    };
    for_each_entry(offsets, group, merge.has_row, compute, [&](i64 place, Entry entry) {
      values.store(place, entry.value);
      if (!columns.empty()) columns.store(place, entry.column);
    });
  });
}

struct Piece {
  Array<T, PIECE> sums;
  // What rounding has left out of the sums of a long row, in single precision.
  Array<T, Single<T>::VALUE ? PIECE : 1> rests;
  Array<I, PIECE> columns;
};

DEVICE void sum_piece(const Crs& a, const Crs& b, const Pattern& c, Span<T> values, i64 row, i64 start, int len, bool is_whole_row) {
  using Pieces = Array<Piece, WARPS>;
  SHARED(Pieces, pieces);
  Piece& piece = pieces[warp()];
  warp_barrier();
  const Extent inner = extent_of(a, row);
  // The host's `longest_run`.
  const bool is_long = Single<T>::VALUE && inner.end - inner.start > 2 * RUN * int(sizeof(f32)) / int(sizeof(T));
  for (int e = lane(); e < len; e += WARP) {
    piece.sums[e] = T{}, piece.columns[e] = c.columns[start + e];
    if constexpr (Single<T>::VALUE) piece.rests[e] = T{};
  }
  warp_barrier();
  for (i64 round = inner.start; round < inner.end; round += WARP) {
    // Each lane finds the terms of one entry of A, and then the warp takes those that have any in turn.
    Array<I, 2> own{};
    T own_factor{};
    if (round + lane() < inner.end) {
      const Extent extent = extent_of(b, a.columns[round + lane()]);
      const auto after = [&](I bound) {
        return I(extent.start + partition_point(extent.end - extent.start, [&](I e) { return b.columns[extent.start + e] <= bound; }));
      };
      own = is_whole_row ? Array<I, 2>{{extent.start, extent.end}} : Array<I, 2>{{after(piece.columns[0] - 1), after(piece.columns[len - 1])}};
      own_factor = a.values[round + lane()];
    }
    for (LaneMask pending = lanes_where(own[0] < own[1]); pending != 0; pending &= pending - 1) {
      const Array<I, 2> terms = shuffle(own, first_lane(pending));
      const T factor = shuffle(own_factor, first_lane(pending));
      for (i64 e = i64(terms[0]) + lane(); e < terms[1]; e += WARP) {
        const I column = b.columns[e];
        const int slot = partition_point(len, [&](int place) { return piece.columns[place] < column; });
        const T term = factor * b.values[e];
        if (is_long) {
          LongSum<T> total{piece.rests[slot], piece.sums[slot]};
          total.add(term);
          piece.sums[slot] = total.sum, piece.rests[slot] = total.partial;
        } else {
          piece.sums[slot] = piece.sums[slot] + term;
        }
      }
      warp_barrier();
    }
  }
  for (int e = lane(); e < len; e += WARP) values.store(start + e, piece.sums[e]);
}

// Rows of up to PIECE entries come first, a warp for each. Then come `stretches` of PIECE entries of C, for their parts of the longer rows.
DEVICE void sum_rows(const Crs& a, const Crs& b, const Pattern& c, Span<const bool> is_merged, Span<T> values, i64 stretches) {
  const i64 rows = c.offsets.size - 1;
  for (i64 item = block() * WARPS + warp(); item < rows + 2 * stretches; item += blocks() * WARPS) {
    // Only the first row of a stretch and the last can be long.
    const i64 low = (item - rows) / 2 * PIECE, high = lesser(low + PIECE, values.size), is_last = (item - rows) % 2;
    const i64 row = item < rows ? item : partition_point(rows, [&](i64 i) { return c.offsets[i + 1] <= (is_last ? high - 1 : low); });
    if (is_merged[row]) continue;
    i64 start = c.offsets[row], end = c.offsets[row + 1];
    const bool is_short = end - start <= PIECE;
    if (is_short != (item < rows) || start == end || (!is_short && is_last && start <= low)) continue;
    if (!is_short) start = greater(start, low), end = lesser(end, high);
    sum_piece(a, b, c, values, row, start, int(end - start), is_short);
  }
}
