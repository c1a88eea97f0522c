// A 7-point stencil as one writes it in CUDA C++, with run-time strides and a bounds check on every axis of every load.

DEVICE void stencil(const Cube& next, const Cube& u, u32 n0, u32 n1, u32 n2, Span<u64> fault) {
  const u64 item = u64(block()) * BLOCK + thread();
  if (item >= u64(n0) * n1 * n2) return;
  const u64 k = u32(item) % n2 + 1, j = u32(item) / n2 % n1 + 1, i = u32(item) / n2 / n1 + 1;
  const u64 points[7][3] = {{i - 1, j, k}, {i + 1, j, k}, {i, j - 1, k}, {i, j + 1, k}, {i, j, k - 1}, {i, j, k + 1}, {i, j, k}};
  f64 sum = 0;
  UNROLL for (int p = 0; p < 7; ++p) {
    const u64 a = points[p][0], b = points[p][1], c = points[p][2];
    if (a >= u.extents[0] || b >= u.extents[1] || c >= u.extents[2]) return fault.store(0, item);
    sum += (p == 6 ? -6.0 : 1.0) * u.elements.data[a * u.strides[0] + b * u.strides[1] + c * u.strides[2]];
  }
  next.elements.data[i * next.strides[0] + j * next.strides[1] + k * next.strides[2]] = sum;
}
