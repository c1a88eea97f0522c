// One problem of a batch, in which runs of 2^shift problems are interleaved. Its sides are short enough for 32-bit places.

template <class Element> struct Problem {
  Span<Element> elements;
  u32 row_step, col_step;

  DEVICE u32 place(u32 i, u32 j) const { return i * row_step + j * col_step; }
};

template <class Element> DEVICE Problem<Element> problem_in(Span<Element> elements, Shape shape, i64 problem) {
  const i64 within_run = problem & ((1 << shape.shift) - 1);
  return {elements.from((problem - within_run) * shape.rows * shape.cols + within_run), shape.cols << shape.shift, 1u << shape.shift};
}
