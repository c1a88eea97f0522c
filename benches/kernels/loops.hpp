// The loops that `#[kernel]` is timed against, as one writes them in CUDA C++: plain pointers, 32-bit indices and no checks.

DEVICE void triad(Span<f64> a, Span<const f64> b, Span<const f64> c, f64 scale) {
  const u32 i = u32(block()) * BLOCK + thread();
  if (i < u32(a.size)) a.data[i] = b.data[i] + scale * c.data[i];
}

DEVICE void heat(Span<f64> next, Span<const f64> field, u32 n, f64 rate) {
  const u32 item = u32(block()) * BLOCK + thread(), inner = n - 2;
  if (item >= inner * inner * inner) return;
  const u32 place = ((item / inner / inner + 1) * n + item / inner % inner + 1) * n + item % inner + 1;
  const f64* const u = field.data;
  const f64 neighbours = u[place - n * n] + u[place + n * n] + u[place - n] + u[place + n] + u[place - 1] + u[place + 1];
  next.data[place] = u[place] + rate * (neighbours - 6.0 * u[place]);
}
