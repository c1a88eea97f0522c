// A product in the compact layout. Lanes never exchange anything, and each adds its row from left to right.

template <int WIDTH> DEVICE T multiply_slice(const Pattern& pattern, const Values& packed, i64 slice, Span<const T> x) {
  using Delta = typename Choice<WIDTH == 1, u8, typename Choice<WIDTH == 2, u16, u32>::Type>::Type;
  const i64 first = pattern.strip_starts[slice];
  const int count = pattern.strip_starts[slice + 1] - first;
  const Span<const Strip> strips = pattern.strips.as<const Strip>().from(first);
  const Span<const Delta> deltas = pattern.deltas.from(pattern.delta_starts[slice]).as<const Delta>();
  const Span<const T> values = packed.values.from(packed.starts[slice]);
  // As many values as strips: one for each, whether or not it is shared.
  const bool is_shared = packed.starts[slice + 1] - packed.starts[slice] == u64(count);

  T sum{};
  u32 cursor = 0;
  for (int strip = 0; strip < count; strip += STRIPS_IN_FLIGHT) {
    Array<Strip, STRIPS_IN_FLIGHT> heads;
    Array<u32, STRIPS_IN_FLIGHT> columns;
    Array<T, STRIPS_IN_FLIGHT> entries, factors;
    UNROLL for (int i = 0; i < STRIPS_IN_FLIGHT; ++i) heads[i] = strip + i < count ? strips[strip + i] : Strip{};
    UNROLL for (int i = 0; i < STRIPS_IN_FLIGHT; ++i) {
      const bool takes_part = has_lane(heads[i].lanes);
      const u32 place = cursor + place_in(heads[i].lanes);
      cursor += count_lanes(heads[i].lanes);
      columns[i] = WIDTH > 0 && takes_part ? deltas[place] : 0;
      entries[i] = takes_part ? values[is_shared ? strip + i : place] : T{};
    }
    UNROLL for (int i = 0; i < STRIPS_IN_FLIGHT; ++i) {
      factors[i] = has_lane(heads[i].lanes) ? x[columns[i] + heads[i].base + lane()] : T{};
    }
    UNROLL for (int i = 0; i < STRIPS_IN_FLIGHT; ++i) sum = multiply_add(entries[i], factors[i], sum);
  }
  return sum;
}

DEVICE void multiply_strips(const Pattern& pattern, const Values& values, const Product& product, const Dot& dot) {
  if (is_halted(product.device_scalars)) return;
  RowWriter writer{};
  for_each_slice(pattern.widths.size, [&](i64 slice) {
    const int width = pattern.widths[slice];
    const T sum = width == 0   ? multiply_slice<0>(pattern, values, slice, product.x)
                  : width == 1 ? multiply_slice<1>(pattern, values, slice, product.x)
                  : width == 2 ? multiply_slice<2>(pattern, values, slice, product.x)
                               : multiply_slice<4>(pattern, values, slice, product.x);
    const i64 row = slice * WARP + lane();
    if (row < product.y.size) writer.write(product, dot, row, sum);
  });
  writer.close(dot);
}
