// Prefix sums in two launches, so that no block waits for another. Block b owns the `part` elements
// from b·part, where `part` is a whole number of pieces for each thread.

DEVICE void sum_parts(Span<const T> x, i64 part, Span<T> totals) {
  const i64 end = lesser(x.size, (block() + 1) * part);
  LongSum<T> own{};
  for (i64 start = block() * part + thread() * PIECE; start < end; start += BLOCK * PIECE) {
    with_piece(start, end, x.is_aligned(), [&](auto piece) {
      const Elements elements = piece.load(x);
      piece.each([&](int i) { own.partial = own.partial + elements[i]; });
    });
    own.carry();
  }
  const T sum = block_reduce(own.value(), Sum{});
  if (thread() == 0) totals.store(block(), sum);
}

DEVICE void scan_parts(Span<T> x, i64 part, Span<const T> totals, bool inclusive) {
  LongSum<T> carried{};
  for (i64 earlier = thread(); earlier < block(); earlier += BLOCK) carried.partial = carried.partial + totals[earlier];
  carried.partial = block_scan(carried.partial, Sum{}).total;
  carried.carry();

  const i64 end = lesser(x.size, (block() + 1) * part);
  for (i64 round = block() * part; round < end; round += BLOCK * PIECE) {
    const i64 start = round + thread() * PIECE;
    Elements elements;
    with_piece(start, end, x.is_aligned(), [&](auto piece) { elements = piece.load(x); });
    T sum{};
    UNROLL for (int i = 0; i < PIECE; ++i) sum = sum + elements[i];
    barrier();
    const Prefix<T> prefix = block_scan(sum, Sum{});
    sum = carried.value() + prefix.before;
    UNROLL for (int i = 0; i < PIECE; ++i) {
      const T before = sum;
      sum = sum + elements[i];
      elements[i] = inclusive ? sum : before;
    }
    with_piece(start, end, x.is_aligned(), [&](auto piece) { piece.store(x, elements); });
    carried.add(prefix.total);
  }
}
