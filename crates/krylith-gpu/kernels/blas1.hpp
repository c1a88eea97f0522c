// Vector arithmetic. Each kernel reads and writes every operand once, and issues all of a piece's loads
// before it uses any.

using Real = RealOf<T>;

DEVICE T value_of(Coefficient coefficient, Span<const T> device_scalars) {
  if (coefficient.slot == 0) return coefficient.factor;
  const T stored = device_scalars[coefficient.slot];
  return coefficient.divides ? quotient(coefficient.factor, stored) : scaled(coefficient.factor, stored);
}

// Vectors that are absent come last, and are empty.
template <int N> DEVICE bool are_aligned(const Array<Span<const T>, N>& xs) {
  bool aligned = true;
  UNROLL for (int k = 0; k < N; ++k) aligned &= xs[k].is_aligned();
  return aligned;
}

// y = Σ cₖ·xₖ + γ·y
template <int N>
DEVICE void combine(Span<const T> device_scalars, const Array<Coefficient, N>& coefficients, const Array<Span<const T>, N>& xs,
                    Coefficient gamma, Span<T> y) {
  if (is_halted(device_scalars)) return;
  const bool reads_y = gamma.slot != 0 || !is_zero(gamma.factor);
  const T of_y = value_of(gamma, device_scalars);
  Array<T, N> of_x;
  UNROLL for (int k = 0; k < N; ++k) of_x[k] = value_of(coefficients[k], device_scalars);
  sweep(y.size, y.is_aligned() && are_aligned(xs), [&](auto piece) {
    Array<Elements, N> terms;
    UNROLL for (int k = 0; k < N; ++k) terms[k] = xs[k].empty() ? Elements{} : piece.load(xs[k]);
    Elements sums = reads_y ? piece.load(y) : Elements{};
    piece.each([&](int i) {
      // Only −0 adds nothing to every number, −0 included.
      sums[i] = reads_y ? scaled(of_y, sums[i]) : -T{};
      UNROLL for (int k = 0; k < N; ++k) {
        if (!xs[k].empty()) sums[i] = scaled_plus(of_x[k], terms[k][i], sums[i]);
      }
    });
    piece.store(y, sums);
  });
}

// yᵢ = wᵢ·xᵢ
DEVICE void multiply(Span<const T> w, Span<const T> x, Span<T> y) {
  sweep(y.size, w.is_aligned() && x.is_aligned() && y.is_aligned(), [&](auto piece) {
    Elements products = piece.load(w), factors = piece.load(x);
    piece.each([&](int i) { products[i] = products[i] * factors[i]; });
    piece.store(y, products);
  });
}

// xᵢ = 1/xᵢ. `remainder` gets the distance to the end from the first result that is zero or not finite.
DEVICE void invert(Scratch scratch, Span<T> x, Span<i64> remainder) {
  i64 longest = 0;
  sweep(x.size, x.is_aligned(), [&](auto piece) {
    Elements elements = piece.load(x);
    piece.each([&](int i) {
      elements[i] = quotient(T{1}, elements[i]);
      if (is_zero(elements[i]) || !is_finite(elements[i])) longest = greater(longest, x.size - piece.start - i);
    });
    piece.store(x, elements);
  });
  grid_reduce(scratch, longest, Largest{}, [&](i64 result) { remainder.store(0, result); });
}

// resultsₖ = xₖᴴy, or xₖᵀy
template <int N>
DEVICE void dots(Span<const T> device_scalars, Scratch scratch, const Array<Span<const T>, N>& xs, Span<const T> y,
                 bool conjugates, Span<T> results) {
  if (is_halted(device_scalars)) return;
  Array<LongSum<T>, N> sums{};
  sweep(y.size, y.is_aligned() && are_aligned(xs), [&](auto piece) {
    Array<Elements, N> lefts;
    UNROLL for (int k = 0; k < N; ++k) lefts[k] = xs[k].empty() ? Elements{} : piece.load(xs[k]);
    const Elements right = piece.load(y);
    piece.each([&](int i) {
      UNROLL for (int k = 0; k < N; ++k) {
        sums[k].partial = multiply_add(conjugates ? conjugate(lefts[k][i]) : lefts[k][i], right[i], sums[k].partial);
      }
    });
    carry_all(sums);
  });
  grid_reduce(scratch, values_of(sums), Sum{}, [&](Array<T, N> totals) {
    UNROLL for (int k = 0; k < N; ++k) {
      if (k < results.size) results.store(k, totals[k]);
    }
  });
}

// Only a sum has anything to carry.
DEVICE void end_piece(Sum, LongSum<Real>& folded) { folded.carry(); }
DEVICE void end_piece(Largest, LongSum<Real>&) {}

template <class Op> DEVICE void fold_moduli(Scratch scratch, Span<const T> x, Span<T> result) {
  LongSum<Real> folded{};
  sweep(x.size, x.is_aligned(), [&](auto piece) {
    const Elements elements = piece.load(x);
    piece.each([&](int i) { folded.partial = Op{}(folded.partial, modulus(elements[i])); });
    end_piece(Op{}, folded);
  });
  grid_reduce(scratch, folded.value(), Op{}, [&](Real total) { result.store(0, T{total}); });
}

// The Euclidean norm in one pass, after Blue (1978): tiny and huge parts are scaled by powers of two and
// summed apart. The bounds leave room for 2⁴⁰ squares in each sum.
DEVICE void norm2(Span<const T> device_scalars, Scratch scratch, Span<const T> x, Span<T> result) {
  if (is_halted(device_scalars)) return;
  constexpr bool SINGLE = sizeof(Real) == 4;
  constexpr Real TINY = SINGLE ? 0x1p-50 : 0x1p-400, UP = SINGLE ? 0x1p90 : 0x1p600;
  constexpr Real VAST = SINGLE ? 0x1p40 : 0x1p400, DOWN = SINGLE ? 0x1p-85 : 0x1p-600;
  Array<LongSum<Real>, 3> squares{};
  Real &tiny = squares[0].partial, &ordinary = squares[1].partial, &vast = squares[2].partial;
  const auto add = [&](Real part) {
    const bool is_tiny = modulus(part) < TINY, is_vast = modulus(part) > VAST;
    const Real square = modulus_squared(part * (is_tiny ? UP : is_vast ? DOWN : 1));
    tiny += is_tiny ? square : 0;
    vast += is_vast ? square : 0;
    ordinary += is_tiny || is_vast ? 0 : square;
  };
  sweep(x.size, x.is_aligned(), [&](auto piece) {
    const Elements elements = piece.load(x);
    piece.each([&](int i) {
      add(real(elements[i]));
      if (sizeof(T) > sizeof(Real)) add(imaginary(elements[i]));
    });
    carry_all(squares);
  });
  grid_reduce(scratch, values_of(squares), Sum{}, [&](Array<Real, 3> sums) {
    const Real lower = hypotenuse(square_root(sums[0]) / UP, square_root(sums[1]));
    result.store(0, T{hypotenuse(lower, square_root(sums[2]) / DOWN)});
  });
}

// y = α·x + y, with results Σ |yᵢ|² and Σ wᵢ·|yᵢ|²
DEVICE void axpy_norms(Span<const T> device_scalars, Scratch scratch, Coefficient alpha, Span<const T> x, Span<T> y,
                       Span<const T> weights, Span<T> results) {
  if (is_halted(device_scalars)) return;
  const T of_x = value_of(alpha, device_scalars);
  Array<LongSum<T>, 2> sums{};
  sweep(y.size, x.is_aligned() && y.is_aligned() && weights.is_aligned(), [&](auto piece) {
    const Elements steps = piece.load(x), factors = weights.empty() ? Elements{} : piece.load(weights);
    Elements elements = piece.load(y);
    piece.each([&](int i) {
      elements[i] = scaled_plus(of_x, steps[i], elements[i]);
      const Real square = modulus_squared(elements[i]);
      sums[0].partial = sums[0].partial + T{square};
      sums[1].partial = multiply_add(factors[i], square, sums[1].partial);
    });
    carry_all(sums);
    piece.store(y, elements);
  });
  grid_reduce(scratch, values_of(sums), Sum{}, [&](Array<T, 2> totals) {
    results.store(0, totals[0]);
    results.store(1, weights.empty() ? totals[0] : totals[1]);
  });
}

// x = x + α·p, and then pᵢ = wᵢ·zᵢ + β·pᵢ
DEVICE void advance(Span<const T> device_scalars, Coefficient alpha, Span<T> x, Coefficient beta, Span<T> p, Span<const T> z,
                    Span<const T> weights) {
  if (is_halted(device_scalars)) return;
  const T step = value_of(alpha, device_scalars), kept = value_of(beta, device_scalars);
  sweep(x.size, x.is_aligned() && p.is_aligned() && z.is_aligned() && weights.is_aligned(), [&](auto piece) {
    const Elements fresh = piece.load(z), factors = weights.empty() ? Elements{} : piece.load(weights);
    Elements solution = piece.load(x), direction = piece.load(p);
    piece.each([&](int i) {
      solution[i] = scaled_plus(step, direction[i], solution[i]);
      direction[i] = scaled_plus(kept, direction[i], weights.empty() ? fresh[i] : factors[i] * fresh[i]);
    });
    piece.store(x, solution);
    piece.store(p, direction);
  });
}
