// Rust's `Scalar`, for real and complex types alike.
//
// The compilers are told not to fuse multiplications with additions: they choose differently in each copy
// of a loop, so results would depend on alignment. `multiply_add` fuses where that is wanted.

template <class R> struct Complex { R re, im; };
using Complex32 = Complex<f32>;
using Complex64 = Complex<f64>;

template <class S> struct Parts { using Type = S; };
template <class R> struct Parts<Complex<R>> { using Type = R; };
template <class S> using RealOf = typename Parts<S>::Type;

template <class R> DEVICE Complex<R> operator+(Complex<R> a, Complex<R> b) { return {a.re + b.re, a.im + b.im}; }
template <class R> DEVICE Complex<R> operator-(Complex<R> a, Complex<R> b) { return {a.re - b.re, a.im - b.im}; }
template <class R> DEVICE Complex<R> operator-(Complex<R> a) { return {-a.re, -a.im}; }
template <class R> DEVICE Complex<R> operator*(Complex<R> a, R b) { return {a.re * b, a.im * b}; }
template <class R> DEVICE bool operator==(Complex<R> a, Complex<R> b) { return a.re == b.re && a.im == b.im; }

template <class R> DEVICE Complex<R> operator*(Complex<R> a, Complex<R> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <class R> DEVICE R real(R x) { return x; }
template <class R> DEVICE R real(Complex<R> z) { return z.re; }
template <class R> DEVICE R imaginary(R) { return 0; }
template <class R> DEVICE R imaginary(Complex<R> z) { return z.im; }
template <class R> DEVICE R conjugate(R x) { return x; }
template <class R> DEVICE Complex<R> conjugate(Complex<R> z) { return {z.re, -z.im}; }
template <class R> DEVICE R modulus_squared(R x) { return x * x; }
template <class R> DEVICE R modulus_squared(Complex<R> z) { return z.re * z.re + z.im * z.im; }

DEVICE f32 modulus(f32 x) { return fabsf(x); }
DEVICE f64 modulus(f64 x) { return fabs(x); }
DEVICE f32 square_root(f32 x) { return sqrtf(x); }
DEVICE f64 square_root(f64 x) { return sqrt(x); }

DEVICE f32 multiply_add(f32 a, f32 b, f32 c) { return fmaf(a, b, c); }
DEVICE f64 multiply_add(f64 a, f64 b, f64 c) { return fma(a, b, c); }

template <class R> DEVICE Complex<R> multiply_add(Complex<R> a, R b, Complex<R> c) {
  return {multiply_add(a.re, b, c.re), multiply_add(a.im, b, c.im)};
}

template <class R> DEVICE Complex<R> multiply_add(Complex<R> a, Complex<R> b, Complex<R> c) {
  return multiply_add(Complex<R>{-a.im, a.re}, b.im, multiply_add(a, b.re, c));
}

template <class S> DEVICE bool is_zero(S x) { return x == S{}; }
template <class S> DEVICE bool is_nan(S x) { return !(x == x); }
template <class S> DEVICE bool is_finite(S x) { return !is_nan(x - x); }

// The square root of a² + b², for moduli: free of overflow, exact if one is zero, and NaN if one is.
template <class R> DEVICE R hypotenuse(R a, R b) {
  if (a == 0 || b == 0 || !is_finite(a) || !is_finite(b)) return a + b;
  const R larger = greater(a, b), ratio = lesser(a, b) / larger;
  return larger * square_root(1 + ratio * ratio);
}

template <class R> DEVICE R modulus(Complex<R> z) { return hypotenuse(modulus(z.re), modulus(z.im)); }

template <class R> DEVICE R quotient(R a, R b) { return a / b; }

// Smith's method: divide through by the larger part of the divisor, which is then never squared.
template <class R> DEVICE Complex<R> quotient(Complex<R> a, Complex<R> b) {
  if (modulus(b.re) >= modulus(b.im)) {
    const R ratio = b.im / b.re, divisor = b.re + b.im * ratio;
    return {(a.re + a.im * ratio) / divisor, (a.im - a.re * ratio) / divisor};
  }
  const R ratio = b.re / b.im, divisor = b.re * ratio + b.im;
  return {(a.re * ratio + a.im) / divisor, (a.im * ratio - a.re) / divisor};
}

// `factor·x`. A complex 1 would make NaNs of infinities.
template <class R> DEVICE R scaled(R factor, R x) { return factor * x; }
template <class R> DEVICE Complex<R> scaled(Complex<R> factor, Complex<R> x) {
  return factor.im == 0 ? x * factor.re : factor * x;
}

// `factor·x + y`, likewise.
template <class R> DEVICE R scaled_plus(R factor, R x, R y) { return multiply_add(factor, x, y); }
template <class R> DEVICE Complex<R> scaled_plus(Complex<R> factor, Complex<R> x, Complex<R> y) {
  return factor.im == 0 ? multiply_add(x, factor.re, y) : multiply_add(x, factor, y);
}

// Whether the flag in the device scalars is raised. A call that has none passes an empty span.
template <class S> DEVICE bool is_halted(Span<S> device_scalars) { return !device_scalars.empty() && !is_zero(device_scalars[0]); }
