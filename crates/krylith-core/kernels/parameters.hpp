// What a launch holds for each kind of parameter, and how an item is lent its part: see `parameters/`.

namespace rust {

template <class Head, class Tail> struct Cons {
  Head head;
  Tail tail;
};

// What an item has been lent: something to pass as it is, or by reference.
template <class V> struct Passed {
  V value;
  DEVICE V give() { return value; }
};

template <class V> struct Kept {
  V value;
  DEVICE V* give() { return &value; }
};

// A member's copy of its team's element.
template <class V> struct Replica : Kept<V> {
  V* original;
};

template <class Lent> DEVICE void give_back(Context&, const Lent&) {}

template <class V> DEVICE void give_back(Context& context, const Replica<V>& replica) {
  team_barrier(context);
  if (context.member == 0) *replica.original = replica.value;
}

// A kernel's first argument, in whichever form it takes.
template <int N> struct Place {
  Array<u64, N> point;
  Team team{point[0]};

  DEVICE operator u64() const { return point[0]; }
  DEVICE operator Array<u64, N>() const { return point; }
  DEVICE operator Team*() { return &team; }
};

template <class V> struct Copied {
  V value;
  template <bool, int N> DEVICE Passed<V> lend(Context&, Array<u64, N>) const { return {value}; }
};

template <class V> struct Whole {
  V value;
  template <bool, int N> DEVICE Kept<V> lend(Context&, Array<u64, N>) const { return {value}; }
};

template <int N> DEVICE u64 offset(Array<u64, N> point, Array<u64, N> strides) {
  u64 sum = 0;
  UNROLL for (int axis = 0; axis < N; ++axis) sum += point[axis] * strides[axis];
  return sum;
}

template <class V, int N> struct View {
  V* start;
  Array<u64, N> extents, strides;

  DEVICE Array<u64, N> call_extents(Context&) const { return extents; }

  DEVICE V* at(Context& context, Array<u64, N> point) const {
    UNROLL for (int axis = 0; axis < N; ++axis) context.has_index(point[axis], extents[axis]);
    return start + offset(point, strides);
  }
};

template <class V, class Element, int N, bool WRITES> struct Own {
  Element* start;
  Array<u64, N> strides;

  template <bool IS_TEAM> DEVICE auto lend(Context&, Array<u64, N> point) const {
    V* const own = reinterpret_cast<V*>(start + offset(point, strides));
    if constexpr (IS_TEAM && WRITES) return Replica<V>{{*own}, own};
    else return Passed<V*>{own};
  }
};

template <class V, bool FOR_TEAM> struct Stretches {
  enum Cut : u32 { ROWS, OFFSETS_32, OFFSETS_64, SCRATCH };

  V* start;
  const void* offsets;
  u64 stride, size;
  Cut cut;

  template <class I> DEVICE Slice<V> between_offsets(u64 i) const {
    const I* const pair = static_cast<const I*>(offsets) + i;
    return {start + pair[0], u64(pair[1] - pair[0])};
  }

  DEVICE Slice<V> of(Context& context, u64 i) const {
    if (cut == ROWS) return {start + i * stride, size};
    if (cut != SCRATCH) return cut == OFFSETS_32 ? between_offsets<i32>(i) : between_offsets<i64>(i);
    V* const scratch = reinterpret_cast<V*>(context.scratch + stride);
    // The barrier that ended the last item has put all its readers behind.
    ROLLED for (u64 k = context.member; k < size; k += context.members) scratch[k] = V{};
    if (FOR_TEAM) team_barrier(context);
    return {scratch, size};
  }

  template <bool> DEVICE auto lend(Context& context, Array<u64, 1> point) const {
    if constexpr (FOR_TEAM) return Kept<Segment<V>>{{of(context, point[0])}};
    else return Passed<Slice<V>>{of(context, point[0])};
  }
};

template <class I> struct Graph {
  I *offsets, *columns;
  u64 rows, cols;

  // The part of `entries` that belongs to a row.
  template <class V> DEVICE Slice<V> row(V* entries, u64 i) const { return {entries + offsets[i], u64(offsets[i + 1] - offsets[i])}; }

  DEVICE u64 call_rows(Context&) const { return rows; }
  DEVICE u64 call_cols(Context&) const { return cols; }
  DEVICE u64 call_start(Context& context, u64 i) const { return context.has_index(i, rows) ? offsets[i] : 0; }
  DEVICE Slice<I> call_columns(Context& context, u64 i) const { return context.has_index(i, rows) ? row(columns, i) : Slice<I>{}; }
};

template <class V, class I> struct Crs : Graph<I> {
  V* values;

  DEVICE Slice<V> call_values(Context& context, u64 i) const { return context.has_index(i, this->rows) ? this->row(values, i) : Slice<V>{}; }
};

template <class V, class I> struct CrsRow {
  Slice<I> columns;
  Slice<V> values;

  DEVICE u64 call_len(Context&) const { return values.size; }
  DEVICE bool call_is_empty(Context&) const { return values.size == 0; }
  DEVICE Slice<I> call_columns(Context&) const { return columns; }
  DEVICE Slice<V> call_values(Context&) const { return values; }
  DEVICE Slice<V> call_values_mut(Context&) const { return values; }
};

template <class V, class I> struct OwnRows {
  Crs<V, I> matrix;

  template <bool> DEVICE Kept<CrsRow<V, I>> lend(Context&, Array<u64, 1> point) const {
    return {{matrix.row(matrix.columns, point[0]), matrix.row(matrix.values, point[0])}};
  }
};

}  // namespace rust
