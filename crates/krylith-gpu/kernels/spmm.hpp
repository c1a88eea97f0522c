// Products of a sparse matrix and dense ones.
//
// The threads of a row form `ways` lines of `width` neighbours. A line takes every ways-th entry, and each of its threads
// COLUMNS_IN_FLIGHT columns, `width` apart. So a line reads a stretch of a row-major X at once.

using Sums = Array<T, COLUMNS_IN_FLIGHT>;

DEVICE Sums sum_entries(const Crs& a, const Grid& x, Extent extent, int way, int ways, i64 first_column, int width) {
  Array<LongSum<T>, COLUMNS_IN_FLIGHT> sums{};
  RunCounter<T> counter{};
  // Counting down from the end cannot overflow the index type.
  for (I left = extent.end - extent.start - way; left > 0; left -= ways) {
    const I k = extent.end - left;
    const i64 row_of_x = a.columns[k];
    const T value = in_form(a, a.values[position_of(a, k)]);
    UNROLL for (int c = 0; c < COLUMNS_IN_FLIGHT; ++c) {
      const i64 j = first_column + c * width;
      if (j < x.cols) sums[c].partial = multiply_add(value, x.elements[place_in(x, row_of_x, j)], sums[c].partial);
    }
    if (counter.ends_run()) carry_all(sums);
  }
  return values_of(sums);
}

// Adds up the lines within aligned groups of `lanes` lanes.
DEVICE Sums add_lines(Sums sums, int width, int lanes) {
  for (int distance = lanes / 2; distance >= width; distance /= 2) sums = Sum{}(sums, shuffle(sums, lane() ^ distance));
  return sums;
}

DEVICE void store_sums(const Grid& y, const Array<T, 2>& factors, i64 row, i64 first_column, int width, const Sums& sums) {
  UNROLL for (int c = 0; c < COLUMNS_IN_FLIGHT; ++c) {
    const i64 j = first_column + c * width;
    if (j < y.cols) blend(y.elements, place_in(y, row, j), factors, sums[c]);
  }
}

// Each row of up to LONG_ROW entries gets `lanes` lanes.
DEVICE void multiply_short_rows(const Crs& a, const Grid& x, const Grid& y, const Array<T, 2>& factors, i32 width, i32 lanes) {
  const int member = thread() & (lanes - 1), rows_per_block = BLOCK / lanes;
  for (i64 first = block() * rows_per_block; first < y.rows; first += blocks() * rows_per_block) {
    const i64 row = first + thread() / lanes;
    const Extent extent = extent_of(a, row);
    const bool is_ours = row < y.rows && extent.end - extent.start <= LONG_ROW;
    ROLLED for (i64 panel = 0; panel < y.cols; panel += width * COLUMNS_IN_FLIGHT) {
      const i64 column = panel + member % width;
      const Sums sums = add_lines(sum_entries(a, x, is_ours ? extent : Extent{}, member / width, lanes / width, column, width), width, lanes);
      if (is_ours && member < width) store_sums(y, factors, row, column, width, sums);
    }
  }
}

// Each longer row gets a block: the one whose stretch of LONG_ROW entries starts with the first such start in that row.
DEVICE void multiply_long_rows(const Crs& a, const Grid& x, const Grid& y, const Array<T, 2>& factors, i32 width) {
  using Lines = Array<Sums, WARPS * MAX_WIDTH>;
  SHARED(Lines, lines);
  for (i64 k = block() * LONG_ROW; k < a.columns.size; k += blocks() * LONG_ROW) {
    const i64 row = partition_point(y.rows, [&](i64 i) { return a.offsets[i + 1] <= k; });
    const Extent extent = extent_of(a, row);
    if (extent.end - extent.start <= LONG_ROW || k - extent.start >= LONG_ROW) continue;
    ROLLED for (i64 panel = 0; panel < y.cols; panel += width * COLUMNS_IN_FLIGHT) {
      const i64 column = panel + thread() % width;
      Sums sums = add_lines(sum_entries(a, x, extent, thread() / width, BLOCK / width, column, width), width, WARP);
      barrier();
      if (lane() < width) lines[warp() * MAX_WIDTH + lane()] = sums;
      barrier();
      if (thread() >= width) continue;
      ROLLED for (int w = 1; w < WARPS; ++w) sums = Sum{}(sums, lines[w * MAX_WIDTH + thread()]);
      store_sums(y, factors, row, column, width, sums);
    }
  }
}

// Each entry of C gets `lanes` lanes, which share its dot product.
DEVICE void sample(Span<const I> offsets, Span<const I> columns, Span<T> values, const Grid& a, const Grid& b, const Array<T, 2>& factors, i32 lanes) {
  const int member = thread() & (lanes - 1), per_block = BLOCK / lanes;
  for (i64 first = block() * per_block; first < values.size; first += blocks() * per_block) {
    const i64 k = first + thread() / lanes;
    LongSum<T> own{};
    if (k < values.size) {
      const i64 i = partition_point(a.rows, [&](i64 row) { return offsets[row + 1] <= k; }), j = columns[k];
      for (i64 l = member; l < a.cols; own.carry()) {
        const i64 stop = end_of_run<T>(l, lanes, a.cols);
        for (; l < stop; l += lanes) own.partial = multiply_add(element(a, i, l), element(b, l, j), own.partial);
      }
    }
    const T sum = warp_reduce(own.value(), Sum{}, lanes);
    if (member == 0 && k < values.size) blend(values, k, factors, sum);
  }
}
