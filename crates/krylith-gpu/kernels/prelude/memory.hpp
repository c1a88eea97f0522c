// Arrays, and ways to move them in wide pieces.

template <class V, int N> struct Array {
  V items[N];

  DEVICE V& operator[](int i) { return CHECK(0 <= i && i < N), items[i]; }
  DEVICE const V& operator[](int i) const { return CHECK(0 <= i && i < N), items[i]; }
};

#if defined(__HIPCC_RTC__) && defined(__clang__)
// hipRTC passes a struct of one `bool` as that, and then keeps it in memory. A union it passes as a byte.
template <> struct Array<bool, 1> {
  union { bool items[1]; u8 byte; };

  DEVICE bool& operator[](int) { return items[0]; }
  DEVICE const bool& operator[](int) const { return items[0]; }
};
#endif

// Elements that are aligned to their total size, and so move in one instruction.
template <class V, int N> struct alignas(sizeof(V) * N) Pack : Array<V, N> {};

template <class V> struct WithoutConst { using Type = V; };
template <class V> struct WithoutConst<const V> { using Type = V; };

// A value as the widest words that make it up.
template <class V> union Words {
  using Word = typename Choice<sizeof(V) % 8 == 0, u64, u32>::Type;
  static_assert(sizeof(V) % sizeof(Word) == 0, "values move as whole words");
  static constexpr int COUNT = sizeof(V) / sizeof(Word);

  V value;
  Word words[COUNT];
};

// Rust's `Span` and `SpanMut`. Elements are aligned to their size, and are read and written whole.
template <class Element> struct Span {
  using Value = typename WithoutConst<Element>::Type;

  Element* data;
  i64 size;
  bool on_host;

  DEVICE bool empty() const { return size == 0; }
  DEVICE bool is_aligned() const { return empty() || u64(data) % 16 == 0; }

  template <int N> DEVICE Element* address(i64 i) const {
    CHECK(!on_host && 0 <= i && i + N <= size && u64(data + i) % (N * sizeof(Value)) == 0);
    return COUNT_STEP(), data + i;
  }

  template <int N> DEVICE Pack<Value, N> load(i64 i) const {
    return *reinterpret_cast<const Pack<Value, N>*>(address<N>(i));
  }

  template <int N> DEVICE void store(i64 i, Pack<Value, N> pack) const {
    *reinterpret_cast<Pack<Value, N>*>(address<N>(i)) = pack;
  }

  DEVICE const Value operator[](i64 i) const { return load<1>(i)[0]; }
  DEVICE void store(i64 i, Value value) const { store(i, Pack<Value, 1>{{{value}}}); }

  // An element that will not be read again.
  DEVICE Value load_once(i64 i) const {
    using Parts = Words<Value>;
    if constexpr (Parts::COUNT > 1) {
      return (*this)[i];
    } else {
      Parts parts;
      parts.words[0] = load_word_once(reinterpret_cast<const typename Parts::Word*>(address<1>(i)));
      return parts.value;
    }
  }

  DEVICE Span from(i64 start) const { return CHECK(0 <= start && start <= size), Span{data + start, size - start, on_host}; }

  template <class Other> DEVICE Span<Other> as() const {
    return {reinterpret_cast<Other*>(data), i64(u64(size) * sizeof(Value) / sizeof(Other)), on_host};
  }
};

// Copies element `i` to element `j`, where elements are `width` bytes of any type.
DEVICE void move_element(Span<const u8> from, i64 i, Span<u8> to, i64 j, int width) {
  using Wide = Pack<u64, 2>;
  switch (width) {
    case 1: to.store(j, from[i]); break;
    case 2: to.as<u16>().store(j, from.as<const u16>()[i]); break;
    case 4: to.as<u32>().store(j, from.as<const u32>()[i]); break;
    case 8: to.as<u64>().store(j, from.as<const u64>()[i]); break;
    case 16: to.as<Wide>().store(j, from.as<const Wide>()[i]); break;
  }
}

template <class V> DEVICE V lesser(V a, V b) { return b < a ? b : a; }
template <class V> DEVICE V greater(V a, V b) { return a < b ? b : a; }

// How many of `0..count` pass a test that holds up to some point and never after it.
template <class Count, class Test> DEVICE Count partition_point(Count count, Test holds) {
  Count low = 0;
  while (low < count) {
    const Count middle = low + (count - low) / 2;
    if (holds(middle)) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

// Shares `0..count` between all threads of the grid, neighbours taking neighbours.
template <class Body> DEVICE void for_each(i64 count, Body body) {
  ROLLED for (i64 i = block() * BLOCK + thread(); i < count; i += blocks() * BLOCK) body(i);
}
