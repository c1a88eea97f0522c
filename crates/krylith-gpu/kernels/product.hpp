// What all products do with their rows' sums.

DEVICE T weighted(const Product& product, i64 row, T sum) { return product.weights.empty() ? sum : product.weights[row] * sum; }

// y[row] = α·sum + β·y[row], or the step of a relaxation, which is returned.
DEVICE T finish_row(const Product& product, i64 row, T sum) {
  if (!product.b.empty()) sum = weighted(product, row, sum - product.b[row]);
  T result = scaled(product.alpha, sum);
  if (!is_zero(product.gamma)) result = scaled_plus(product.gamma, product.x[row], result);
  if (!is_zero(product.beta)) result = scaled_plus(product.beta, product.y[row], result);
  product.y.store(row, result);
  return result;
}

// Finishes rows and, if it is wanted, adds up xᴴy on the way.
struct RowWriter {
  LongSum<T> sum;

  DEVICE void write(const Product& product, const Dot& dot, i64 row, T row_sum) {
    const T factor = dot.result.empty() ? T{} : product.x[row];
    sum.partial = multiply_add(conjugate(factor), finish_row(product, row, row_sum), sum.partial);
    if (!dot.result.empty()) sum.carry();
  }

  DEVICE void close(const Dot& dot) const {
    if (!dot.result.empty()) grid_reduce(dot.scratch, sum.value(), Sum{}, [&](T total) { dot.result.store(0, total); });
  }
};
