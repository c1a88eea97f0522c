// Products of a sparse matrix and dense ones.
//
// The threads of a row form `ways` lines of `width` neighbours. A line takes every ways-th entry, and each of its threads
// COLUMNS_IN_FLIGHT columns, `width` apart. So a line reads a stretch of a row-major X at once.

using Sums = Array<T, COLUMNS_IN_FLIGHT>;

// A thread loads the factors of this many entries before it needs the first.
constexpr int ENTRIES_IN_FLIGHT = sizeof(T) <= 8 ? 4 : 2;

DEVICE Sums sum_entries(const Crs& a, const Grid& x, Extent extent, int way, int ways, i64 first_column, int width) {
  Array<LongSum<T>, COLUMNS_IN_FLIGHT> sums{};
  RunCounter<T> counter{};
  // A thread that has run out of columns repeats the last, and does not store it.
  Array<i64, COLUMNS_IN_FLIGHT> starts;
  UNROLL for (int c = 0; c < COLUMNS_IN_FLIGHT; ++c) starts[c] = place_in(x, 0, lesser(first_column + c * width, x.cols - 1));
  // Counting down from the end cannot overflow the index type.
  for (I left = extent.end - extent.start - way; left > 0; left -= ENTRIES_IN_FLIGHT * ways) {
    Array<i64, ENTRIES_IN_FLIGHT> rows;
    Array<T, ENTRIES_IN_FLIGHT> values;
    Array<Sums, ENTRIES_IN_FLIGHT> factors;
    UNROLL for (int i = 0; i < ENTRIES_IN_FLIGHT; ++i) {
      // Likewise with entries.
      const I k = extent.end - greater<I>(left - i * ways, 1);
      rows[i] = a.columns[k] * x.row_stride, values[i] = in_form(a, a.values[position_of(a, k)]);
    }
    UNROLL for (int i = 0; i < ENTRIES_IN_FLIGHT; ++i) {
      UNROLL for (int c = 0; c < COLUMNS_IN_FLIGHT; ++c) factors[i][c] = left > i * ways ? x.elements[rows[i] + starts[c]] : T{};
    }
    UNROLL for (int i = 0; i < ENTRIES_IN_FLIGHT; ++i) {
      UNROLL for (int c = 0; c < COLUMNS_IN_FLIGHT; ++c) {
        if (left > i * ways) sums[c].partial = multiply_add(values[i], factors[i][c], sums[c].partial);
      }
    }
    if (counter.ends_run(ENTRIES_IN_FLIGHT)) carry_all(sums);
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

// Sets a row of Y to the sum over the block's lines. `line_sums` gives a thread's part for its first column.
template <class LineSums> DEVICE void sum_by_block(const Grid& y, const Array<T, 2>& factors, i64 row, int width, LineSums line_sums) {
  using Lines = Array<Sums, WARPS * MAX_WIDTH>;
  SHARED(Lines, lines);
  ROLLED for (i64 panel = 0; panel < y.cols; panel += width * COLUMNS_IN_FLIGHT) {
    const i64 column = panel + thread() % width;
    Sums sums = add_lines(line_sums(column), width, WARP);
    barrier();
    if (lane() < width) lines[warp() * MAX_WIDTH + lane()] = sums;
    barrier();
    if (thread() >= width) continue;
    ROLLED for (int w = 1; w < WARPS; ++w) sums = Sum{}(sums, lines[w * MAX_WIDTH + thread()]);
    store_sums(y, factors, row, column, width, sums);
  }
}

// Longer rows are cut into stretches of LONG_ROW entries of the matrix, a block for each. Only the first row of a stretch and the last can
// be long. Their sums are rows 2·stretch and 2·stretch + 1 of `parts`, and `owners` gets those rows, or −1.
DEVICE void multiply_stretches(const Crs& a, const Grid& x, const Grid& parts, Span<I> owners, i32 width) {
  for (i64 stretch = block(); 2 * stretch < owners.size; stretch += blocks()) {
    const i64 low = stretch * LONG_ROW, high = lesser(low + LONG_ROW, a.columns.size);
    const I found = partition_point(rows_of(a), [&](i64 i) { return a.offsets[i + 1] <= (lane() % 2 == 0 ? low : high - 1); });
    ROLLED for (int side = 0; side < 2; ++side) {
      const I row = shuffle(found, side);
      const Extent whole = extent_of(a, row), part{I(greater<i64>(whole.start, low)), I(lesser<i64>(whole.end, high))};
      const bool is_ours = whole.end - whole.start > LONG_ROW && (side == 0 || whole.start > low);
      if (thread() == 0) owners.store(2 * stretch + side, is_ours ? row : I(-1));
      if (!is_ours) continue;
      const auto line_sums = [&](i64 column) { return sum_entries(a, x, part, thread() / width, BLOCK / width, column, width); };
      sum_by_block(parts, {{T{1}, T{}}}, 2 * stretch + side, width, line_sums);
    }
  }
}

// The block of a long row's first part adds up all of them.
DEVICE void add_stretches(const Crs& a, const Grid& parts, Span<const I> owners, const Grid& y, const Array<T, 2>& factors, i32 width) {
  for (i64 first = block(); first < owners.size; first += blocks()) {
    const I row = owners[first];
    if (row < 0 || a.offsets[row] < first / 2 * LONG_ROW) continue;
    const i64 count = (a.offsets[row + 1] - 1) / LONG_ROW - first / 2 + 1;
    sum_by_block(y, factors, row, width, [&](i64 column) {
      Array<LongSum<T>, COLUMNS_IN_FLIGHT> sums{};
      for (i64 k = thread() / width; k < count; k += BLOCK / width) {
        const i64 part = k == 0 ? first : 2 * (first / 2 + k);
        UNROLL for (int c = 0; c < COLUMNS_IN_FLIGHT; ++c) sums[c].add(element(parts, part, lesser(column + c * width, y.cols - 1)));
      }
      return values_of(sums);
    });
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
