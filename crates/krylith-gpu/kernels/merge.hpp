// A product that gives every thread the same work, however the entries fall into rows (Merrill and
// Garland, 2016). The entries and the rows' ends form one list, in which row r ends at place
// offsets[r + 1] + r. A block takes a tile of that list, and a thread ITEMS_PER_THREAD places of it.

constexpr int TILE = BLOCK * ITEMS_PER_THREAD;

// How many rows end before each tile, and then before the end.
DEVICE void locate_tiles(Span<const I> offsets, Span<I> tile_rows) {
  for_each(tile_rows.size, [&](i64 tile) {
    tile_rows.store(tile, I(partition_point(offsets.size - 1, [&](i64 r) { return offsets[r + 1] + r < tile * TILE; })));
  });
}

// The sum of the entries since the last end of a row, and whether there was such an end.
struct Tail {
  T sum;
  int follows_end;
};

// Finishes each row in the tile where it ends, with the entries that lie there. What a tile has of the
// next row goes to `carries`.
DEVICE void multiply_tiles(const Crs& a, const Product& product, Span<const I> tile_rows, Span<T> carries) {
  if (is_halted(product.device_scalars)) return;
  struct Staging {
    Array<T, TILE> terms;
    Array<u16, TILE> ends;
  };
  SHARED(Staging, staged);
  const i64 first_row = tile_rows[block()], first_entry = block() * TILE - first_row;
  const int size = lesser<i64>(rows_of(a) + a.columns.size - block() * TILE, TILE);
  const int rows = tile_rows[block() + 1] - first_row, entries = size - rows;

  if (entries > 0) {
    Array<I, ITEMS_PER_THREAD> columns, positions;
    Array<T, ITEMS_PER_THREAD> values, factors;
    UNROLL for (int i = 0; i < ITEMS_PER_THREAD; ++i) {
      // Places beyond the entries repeat the last one, and are never read.
      const I k = first_entry + lesser(i * BLOCK + thread(), entries - 1);
      columns[i] = a.columns.load_once(k);
      positions[i] = position_of(a, k);
    }
    UNROLL for (int i = 0; i < ITEMS_PER_THREAD; ++i) values[i] = a.values.load_once(positions[i]);
    UNROLL for (int i = 0; i < ITEMS_PER_THREAD; ++i) factors[i] = product.x[columns[i]];
    UNROLL for (int i = 0; i < ITEMS_PER_THREAD; ++i) staged.terms[i * BLOCK + thread()] = in_form(a, values[i]) * factors[i];
  }
  ROLLED for (int r = thread(); r < rows; r += BLOCK) staged.ends[r] = a.offsets[first_row + r + 1] - first_entry;
  barrier();

  const int start = lesser(thread() * ITEMS_PER_THREAD, size), stop = lesser(start + ITEMS_PER_THREAD, size);
  // Only the first row that ends here can have begun in an earlier thread.
  const int head_row = partition_point(rows, [&](int r) { return staged.ends[r] + r < start; });
  T head{};
  Tail tail{};
  for (int place = start, row = head_row; place < stop; ++place) {
    if (row == rows || staged.ends[row] + row > place) {
      tail.sum = tail.sum + staged.terms[place - row];
      continue;
    }
    if (row == head_row) {
      head = tail.sum;
    } else {
      finish_row(product, first_row + row, tail.sum);
    }
    tail = {T{}, 1};
    ++row;
  }
  const Prefix<Tail> tails = block_scan(tail, [](Tail earlier, Tail later) {
    return later.follows_end ? later : Tail{earlier.sum + later.sum, earlier.follows_end};
  });
  if (tail.follows_end) finish_row(product, first_row + head_row, tails.before.sum + head);
  if (thread() == 0) carries.store(block(), tails.total.sum);
}

// Adds to each row what earlier tiles had of it. The warp of the row's first tile does so, in order.
DEVICE void add_carries(Span<const I> offsets, const Product& product, Span<const I> tile_rows, Span<const T> carries) {
  const i64 tile = block() * WARPS + warp();
  if (is_halted(product.device_scalars) || tile + 1 >= carries.size) return;
  const i64 row = tile_rows[tile + 1];
  if (tile > 0 && tile_rows[tile] == row) return;
  const i64 ending_tile = (offsets[row + 1] + row) / TILE;
  LongSum<T> own{};
  for (i64 other = tile + lane(); other < ending_tile; other += WARP) own.add(carries[other]);
  const T sum = warp_reduce(own.value(), Sum{});
  if (lane() == 0) product.y.store(row, scaled_plus(product.alpha, weighted(product, row, sum), product.y[row]));
}
