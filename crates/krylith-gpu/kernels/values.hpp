// Moving values into and out of a sparse matrix.

DEVICE void diagonal(const Crs& a, Span<T> entries) {
  for_each(entries.size, [&](i64 row) {
    const Extent extent = extent_of(a, row);
    const I k = extent.start + partition_point(extent.end - extent.start, [&](I i) { return a.columns[extent.start + i] < row; });
    entries.store(row, k < extent.end && a.columns[k] == row ? a.values[k] : T{});
  });
}

// Each sum runs in the order of its list, with the bits of the host's `sum_in_order`. With no offsets, every list has one source.
DEVICE void gather_sums(Span<const I> offsets, Span<const I> sources, Span<const T> input, Span<T> output) {
  for_each(output.size, [&](i64 i) {
    const i64 start = offsets.empty() ? i : offsets[i], end = offsets.empty() ? i + 1 : offsets[i + 1];
    LongSum<T> total{T{}, start < end ? input[sources[start]] : T{}};
    const i64 stop = end_of_run<T>(start, 1, end);
    for (i64 k = start + 1; k < stop; ++k) total.sum = total.sum + input[sources[k]];
    for (i64 k = stop; k < end; ++k) total.add(input[sources[k]]);
    output.store(i, total.sum);
  });
}
