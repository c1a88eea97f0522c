// C = α·op(A)·op(B) + β·C for each problem. A thread keeps TILE × TILE sums in registers. Its rows and columns lie as far apart as there are
// tiles, so that a warp reads neighbouring elements: of one problem, or of interleaved ones.

DEVICE Problem<const T> factor_of(const Factor& factor, i64 problem) {
  const Problem<const T> stored = problem_in(factor.elements, factor.shape, problem);
  return factor.transposes ? Problem<const T>{stored.elements, stored.col_step, stored.row_step} : stored;
}

DEVICE void multiply_tiles(const Factor& a, const Factor& b, Span<T> results, Shape c, Array<T, 2> coefficients, u32 depth, i64 count) {
  const u32 down = (c.rows + TILE - 1) / TILE, across = (c.cols + TILE - 1) / TILE, items_in_run = down * across << c.shift;
  const i64 runs = (count + (1 << c.shift) - 1) >> c.shift;
  for_each(runs * items_in_run, [&](i64 item) {
    const i64 run = item / items_in_run;
    const u32 within_run = item - run * items_in_run, tile = within_run >> c.shift, top = tile / across, left = tile - top * across;
    const i64 problem = (run << c.shift) + (within_run & ((1 << c.shift) - 1));
    if (problem >= count) return;
    const Problem<const T> x = factor_of(a, problem), y = factor_of(b, problem);
    Array<u32, TILE> rows, cols;
    // A tile that runs out repeats the last row or column, and does not store it.
    UNROLL for (int t = 0; t < TILE; ++t) rows[t] = lesser(top + t * down, c.rows - 1), cols[t] = lesser(left + t * across, c.cols - 1);
    Array<Array<T, TILE>, TILE> sums{};
    for (u32 k = 0; k < depth; ++k) {
      Array<T, TILE> column, row;
      UNROLL for (int t = 0; t < TILE; ++t) {
        column[t] = x.elements[x.place(rows[t], k)], row[t] = y.elements[y.place(k, cols[t])];
        column[t] = a.conjugates ? conjugate(column[t]) : column[t], row[t] = b.conjugates ? conjugate(row[t]) : row[t];
      }
      UNROLL for (int i = 0; i < TILE; ++i) {
        UNROLL for (int j = 0; j < TILE; ++j) sums[i][j] = multiply_add(column[i], row[j], sums[i][j]);
      }
    }
    const Problem<T> z = problem_in(results, c, problem);
    UNROLL for (int i = 0; i < TILE; ++i) {
      UNROLL for (int j = 0; j < TILE; ++j) {
        if (top + i * down >= c.rows || left + j * across >= c.cols) continue;
        const u32 place = z.place(rows[i], cols[j]);
        const T product = coefficients[0] * sums[i][j];
        z.elements.store(place, is_zero(coefficients[1]) ? product : product + coefficients[1] * z.elements[place]);
      }
    }
  });
}
