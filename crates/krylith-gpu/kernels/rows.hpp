// A product in which 2^shift neighbouring lanes share each row. A lane keeps ENTRIES_IN_FLIGHT loads
// outstanding, so a group covers a typical row in one step.

DEVICE void multiply_rows(const Crs& a, const Product& product, const Dot& dot, i32 shift) {
  if (is_halted(product.device_scalars)) return;
  const int lanes = 1 << shift, member = thread() & (lanes - 1), rows_per_block = BLOCK >> shift;
  RowWriter writer{};
  for (i64 first = block() * rows_per_block; first < rows_of(a); first += blocks() * rows_per_block) {
    const i64 row = first + (thread() >> shift);
    const Extent extent = extent_of(a, row);
    T sum{};
    // Counting down from the end cannot overflow the index type.
    for (I left = extent.end - extent.start - member; left > 0; left -= ENTRIES_IN_FLIGHT * lanes) {
      Array<I, ENTRIES_IN_FLIGHT> columns, positions;
      Array<T, ENTRIES_IN_FLIGHT> values, factors;
      UNROLL for (int i = 0; i < ENTRIES_IN_FLIGHT; ++i) {
        // A lane that has run out repeats the last entry, and drops it below.
        const I k = extent.end - greater<I>(left - i * lanes, 1);
        columns[i] = a.columns[k];
        positions[i] = position_of(a, k);
      }
      UNROLL for (int i = 0; i < ENTRIES_IN_FLIGHT; ++i) values[i] = left > i * lanes ? a.values[positions[i]] : T{};
      UNROLL for (int i = 0; i < ENTRIES_IN_FLIGHT; ++i) factors[i] = left > i * lanes ? product.x[columns[i]] : T{};
      UNROLL for (int i = 0; i < ENTRIES_IN_FLIGHT; ++i) sum = multiply_add(in_form(a, values[i]), factors[i], sum);
    }
    sum = warp_reduce(sum, Sum{}, lanes);
    if (member == 0 && row < rows_of(a)) writer.write(product, dot, row, sum);
  }
  writer.close(dot);
}
