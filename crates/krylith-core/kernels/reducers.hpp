// Reducers, as in `reducer.rs`. `identity` takes a value only for its type.

namespace rust {

template <class V> DEVICE V extreme(bool is_greatest) {
  if constexpr (IS_INTEGER<V>) return is_greatest ? Kind<V>::GREATEST : Kind<V>::LEAST;
  else return V(is_greatest ? 1 : -1) * V(with_bits<f32>(0x7f800000));
}

struct Sum {
  template <class V> static DEVICE V neutral() { return V{}; }
  template <class V> static DEVICE V of(V a, V b) { return operators::add(a, b); }
};

struct Product {
  template <class V> static DEVICE V neutral() { return methods::one<V>(); }
  template <class V> static DEVICE V of(V a, V b) { return operators::multiply(a, b); }
};

struct Min {
  template <class V> static DEVICE V neutral() { return extreme<V>(true); }
  template <class V> static DEVICE V of(V a, V b) { return b < a || is_nan(b) || (b == a && methods::has_minus_sign(b)) ? b : a; }
};

struct Max {
  template <class V> static DEVICE V neutral() { return extreme<V>(false); }
  template <class V> static DEVICE V of(V a, V b) { return b > a || is_nan(b) || (b == a && methods::has_minus_sign(a)) ? b : a; }
};

struct All {
  template <class V> static DEVICE V neutral() { return true; }
  static DEVICE bool of(bool a, bool b) { return a && b; }
};

struct Any {
  template <class V> static DEVICE V neutral() { return false; }
  static DEVICE bool of(bool a, bool b) { return a || b; }
};

template <bool IS_MIN> struct Locating {};
using MinAt = Locating<true>;
using MaxAt = Locating<false>;

template <class V, class Function> struct Fold {
  V identity;
};

namespace constructors {
template <class V, class Function> DEVICE Fold<V, Function> call_new(Tag<Fold<V, Function>>, V identity, Unit) { return {identity}; }
}

// One of the six above, on a value or on an array.
template <class R> struct Reducing {
  template <class V> static DEVICE V identity(R, V) { return R::template neutral<V>(); }
  template <class V, int N> static DEVICE Array<V, N> identity(R, Array<V, N>) { return repeated<Array<V, N>>(R::template neutral<V>()); }
  template <class V> static DEVICE V lift(R, V value, u64) { return value; }
  template <class V> static DEVICE V combine(Context&, R, V a, V b) { return R::of(a, b); }

  template <class V, int N> static DEVICE Array<V, N> combine(Context&, R, Array<V, N> a, Array<V, N> b) {
    UNROLL for (int k = 0; k < N; ++k) a[k] = R::of(a[k], b[k]);
    return a;
  }
};

template <class R, class V> DEVICE auto identity(R reducer, V value) { return Reducing<R>::identity(reducer, value); }
template <class R, class V> DEVICE auto lift(R reducer, V value, u64 position) { return Reducing<R>::lift(reducer, value, position); }
template <class R, class Total> DEVICE Total combine(Context& context, R reducer, Total a, Total b) {
  return Reducing<R>::combine(context, reducer, a, b);
}

template <bool IS_MIN> struct Reducing<Locating<IS_MIN>> {
  using R = Locating<IS_MIN>;

  template <class V> static DEVICE Tuple<V, u64> identity(R, V) { return {extreme<V>(IS_MIN), ~0ull}; }
  template <class V> static DEVICE Tuple<V, u64> lift(R, V value, u64 position) { return {value, position}; }

  template <class V> static DEVICE Tuple<V, u64> combine(Context&, R, Tuple<V, u64> a, Tuple<V, u64> b) {
    const auto beats = [](V x, V y) { return (IS_MIN ? x < y : x > y) || (is_nan(x) && !is_nan(y)); };
    return beats(b.m_0, a.m_0) || (!beats(a.m_0, b.m_0) && b.m_1 < a.m_1) ? b : a;
  }
};

template <class V, class Function> struct Reducing<Fold<V, Function>> {
  using R = Fold<V, Function>;

  static DEVICE V identity(R fold, V) { return fold.identity; }
  static DEVICE V lift(R, V value, u64) { return value; }

  static DEVICE V combine(Context& context, R fold, V a, V b) {
    if (context.cause == NO_FAULT) a = Function{}(context, a, b);
    return context.cause == NO_FAULT ? a : fold.identity;
  }
};

template <class... Rs> struct Reducing<Tuple<Rs...>> {
  using R = Tuple<Rs...>;

  template <class... Parts> static DEVICE Tuple<Parts...> tuple(Parts... parts) { return {parts...}; }

  // The tuple of `f` on the first parts of its arguments, on their second parts, and so on.
  template <class F, class... Tuples> static DEVICE auto zip(F f, Tuples... tuples) {
    constexpr int COUNT = sizeof...(Rs);
#define AT(k) f(tuples.m_##k...)
    if constexpr (COUNT == 2) return tuple(AT(0), AT(1));
    else if constexpr (COUNT == 3) return tuple(AT(0), AT(1), AT(2));
    else if constexpr (COUNT == 4) return tuple(AT(0), AT(1), AT(2), AT(3));
    else if constexpr (COUNT == 5) return tuple(AT(0), AT(1), AT(2), AT(3), AT(4));
    else return tuple(AT(0), AT(1), AT(2), AT(3), AT(4), AT(5));
#undef AT
  }

  template <class V> static DEVICE auto identity(R reducers, V values) {
    return zip([](auto reducer, auto value) { return rust::identity(reducer, value); }, reducers, values);
  }

  template <class V> static DEVICE auto lift(R reducers, V values, u64 position) {
    return zip([&](auto reducer, auto value) { return rust::lift(reducer, value, position); }, reducers, values);
  }

  template <class Total> static DEVICE Total combine(Context& context, R reducers, Total a, Total b) {
    return zip([&](auto reducer, auto x, auto y) { return rust::combine(context, reducer, x, y); }, reducers, a, b);
  }
};

// `total` becomes its combination with `value`. `rest` starts as the identity. For a sum in single precision it keeps what rounding has left
// out (Kahan, 1965), and otherwise it is not used.
template <class R, class Total> DEVICE void add_to_total(Context& context, R reducer, Total& total, Total&, Total value) {
  total = combine(context, reducer, total, value);
}

template <class V> DEVICE void add_to_total(Context&, Sum, V& total, V& rest, V value) {
  if constexpr (IS_INTEGER<V> || sizeof(RealOf<V>) != sizeof(f32)) {
    (void)rest, total = Sum::of(total, value);
  } else {
    const V partial = rest + value, sum = total + partial, left_out = partial - (sum - total);
    total = sum, rest = is_finite(left_out) ? left_out : V{};
  }
}

template <class V, int N> DEVICE void add_to_total(Context& context, Sum sum, Array<V, N>& total, Array<V, N>& rest, Array<V, N> value) {
  UNROLL for (int k = 0; k < N; ++k) add_to_total(context, sum, total[k], rest[k], value[k]);
}

template <class... Rs, class Total> DEVICE void add_to_total(Context& context, Tuple<Rs...> reducers, Total& total, Total& rest, Total value) {
#define AT(k) \
  if constexpr (sizeof...(Rs) >= k + 1) add_to_total(context, reducers.m_##k, total.m_##k, rest.m_##k, value.m_##k)
  AT(0); AT(1); AT(2); AT(3); AT(4); AT(5);
#undef AT
}

template <class R> constexpr bool HAS_FOLD = false;
template <class V, class Function> constexpr bool HAS_FOLD<Fold<V, Function>> = true;
template <class... Rs> constexpr bool HAS_FOLD<Tuple<Rs...>> = (HAS_FOLD<Rs> || ...);

// The total of the many values that one thread combines, in their order.
template <class R, class Total, bool = HAS_FOLD<R>> struct RunningTotal {
  Total total, rest;

  DEVICE void start(Total neutral) { total = rest = neutral; }
  DEVICE void add(Context& context, R reducer, Total value) { add_to_total(context, reducer, total, rest, value); }
  DEVICE Total value(Context&, R) const { return total; }
};

// A user's function cannot be compensated, so its values go into a tree: each tier takes 64 totals of the one below, and the last takes any number.
template <class R, class Total> struct RunningTotal<R, Total, true> {
  Total neutral, first, second, third, last;
  u32 count;

  DEVICE void start(Total identity) { neutral = first = second = third = last = identity, count = 0; }

  DEVICE void add(Context& context, R reducer, Total value) {
    first = combine(context, reducer, first, value);
    if (++count % (1u << 6) == 0) second = combine(context, reducer, second, first), first = neutral;
    if (count % (1u << 12) == 0) third = combine(context, reducer, third, second), second = neutral;
    if (count % (1u << 18) == 0) last = combine(context, reducer, last, third), third = neutral;
  }

  DEVICE Total value(Context& context, R reducer) const {
    return combine(context, reducer, last, combine(context, reducer, third, combine(context, reducer, second, first)));
  }
};

template <class R, class Total> DEVICE RunningTotal<R, Total> running_total(R, Total neutral) {
  RunningTotal<R, Total> running;
  running.start(neutral);
  return running;
}

}  // namespace rust
