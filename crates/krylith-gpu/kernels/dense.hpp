// Dense products. Where C is too small to fill the device, the terms are cut into slices, whose results are then added in a fixed order.

DEVICE void deliver(const DenseProduct& p, i64 slice, i64 i, i64 j, T sum) {
  if (i >= p.c.rows || j >= p.c.cols) return;
  if (p.partials.empty()) blend(p.c.elements, place_in(p.c, i, j), p.factors, sum);
  else p.partials.store((slice * p.c.cols + j) * p.c.rows + i, sum);
}

DEVICE void add_slices(const DenseProduct& p) {
  const i64 area = p.c.rows * p.c.cols;
  for (i64 place = block() * WARPS + warp(); place < area; place += blocks() * WARPS) {
    LongSum<T> own{};
    for (i64 k = place + lane() * area; k < p.partials.size; k += WARP * area) own.add(p.partials[k]);
    const T sum = warp_reduce(own.value(), Sum{});
    if (lane() == 0) blend(p.c.elements, place_in(p.c, place % p.c.rows, place / p.c.rows), p.factors, sum);
  }
}

// C has one column. `ways` threads share each row, and neighbours read neighbours in either layout.
DEVICE void multiply_column(const DenseProduct& p, i32 ways) {
  using Sums = Array<T, BLOCK>;
  SHARED(Sums, sums);
  const int height = BLOCK / ways;
  const bool by_rows = p.a.col_stride == 1;
  const int way = by_rows ? thread() % ways : thread() / height, within = by_rows ? thread() / ways : thread() % height;
  const i64 tiles = (p.c.rows + height - 1) / height, slices = (p.a.cols + p.depth - 1) / p.depth;
  for (i64 item = block(); item < tiles * slices; item += blocks()) {
    const i64 slice = item / tiles, i = item % tiles * height + within, end = i < p.c.rows ? lesser(p.a.cols, (slice + 1) * p.depth) : 0;
    LongSum<T> own{};
    for (i64 k = slice * p.depth + way; k < end; own.carry()) {
      const i64 stop = end_of_run<T>(k, ways, end);
      for (; k < stop; k += ways) own.partial = multiply_add(element(p.a, i, k), element(p.bt, 0, k), own.partial);
    }
    T sum = own.value();
    for (int left = ways / 2; left > 0; left /= 2) {
      barrier();
      sums[way * height + within] = sum;
      barrier();
      if (way < left) sum = sum + sums[(way + left) * height + within];
    }
    if (way == 0) deliver(p, slice, i, 0, sum);
  }
}

// LINES rows of a matrix, and DEPTH of its columns, in shared memory. The odd length keeps a column of the panel in different banks.
template <int LINES, int DEPTH> struct Panel {
  Array<Array<T, LINES + 1>, DEPTH> elements;

  DEVICE void load(const Grid& matrix, i64 first_line, i64 first_term, i64 end) {
    const bool by_rows = matrix.col_stride == 1;
    ROLLED for (int place = thread(); place < LINES * DEPTH; place += BLOCK) {
      const int line = by_rows ? place / DEPTH : place % LINES, k = by_rows ? place % DEPTH : place / LINES;
      elements[k][line] = first_line + line < matrix.rows && first_term + k < end ? element(matrix, first_line + line, first_term + k) : T{};
    }
  }
};

// A block is DOWN × ACROSS × LAYERS threads, each with 4×4 elements of a tile of C in registers. Each layer is a slice of its own.
template <int DOWN, int ACROSS, int DEPTH> DEVICE void multiply_tiles(const DenseProduct& p) {
  constexpr int OWN = 4, LAYERS = BLOCK / (DOWN * ACROSS);
  using Left = Panel<OWN * DOWN, DEPTH>;
  using Right = Panel<OWN * ACROSS, DEPTH>;
  SHARED(Left, left);
  SHARED(Right, right);
  const int down = thread() % DOWN, across = thread() / DOWN % ACROSS, layer = thread() / (DOWN * ACROSS);
  const i64 high = (p.c.rows + OWN * DOWN - 1) / (OWN * DOWN), tiles = high * ((p.c.cols + OWN * ACROSS - 1) / (OWN * ACROSS));
  for (i64 item = block(); item < tiles * ((p.a.cols + p.depth - 1) / p.depth); item += blocks()) {
    const i64 slice = item / tiles, i = item % tiles % high * OWN * DOWN, j = item % tiles / high * OWN * ACROSS;
    const i64 end = lesser(p.a.cols, (slice + 1) * p.depth);
    Array<Array<LongSum<T>, OWN>, OWN> sums{};
    RunCounter<T> counter{};
    ROLLED for (i64 first = slice * p.depth; first < end; first += DEPTH) {
      barrier();
      left.load(p.a, i, first, end), right.load(p.bt, j, first, end);
      barrier();
      ROLLED for (int k = layer; k < DEPTH; k += LAYERS) {
        UNROLL for (int r = 0; r < OWN; ++r) {
          UNROLL for (int c = 0; c < OWN; ++c) {
            sums[r][c].partial = multiply_add(left.elements[k][down + r * DOWN], right.elements[k][across + c * ACROSS], sums[r][c].partial);
          }
        }
      }
      if (counter.ends_run(DEPTH / LAYERS)) {
        UNROLL for (int r = 0; r < OWN; ++r) carry_all(sums[r]);
      }
    }
    UNROLL for (int r = 0; r < OWN; ++r) {
      UNROLL for (int c = 0; c < OWN; ++c) deliver(p, slice * LAYERS + layer, i + down + r * DOWN, j + across + c * ACROSS, sums[r][c].value());
    }
  }
}

DEVICE void multiply_square(const DenseProduct& p) { multiply_tiles<16, 16, 16>(p); }
DEVICE void multiply_tall(const DenseProduct& p) { multiply_tiles<64, 4, 8>(p); }
DEVICE void multiply_deep(const DenseProduct& p) { multiply_tiles<4, 4, 64>(p); }
