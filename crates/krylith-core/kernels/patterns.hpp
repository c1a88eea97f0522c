// The parallel patterns, around a `Body` that `device.rs` generates. The structs are those of that file.

namespace rust {

template <int N> struct Grid {
  Array<u64, N> start, extents;
  u64 count;
  bool first_is_fastest;

  // `divide` gives the quotient of an item by an axis's extent.
  template <bool FIRST, class Count, class Divide> DEVICE Array<u64, N> unravel(Count item, Divide divide) const {
    Array<u64, N> point = start;
    UNROLL for (int k = 0; k < N - 1; ++k) {
      const int axis = FIRST ? k : N - 1 - k;
      const Count quotient = divide(item, axis);
      point[axis] += item - quotient * Count(extents[axis]);
      item = quotient;
    }
    point[FIRST ? N - 1 : 0] += item;
    return point;
  }

  DEVICE Array<u64, N> point(u64 item, const Array<u64, N>& reciprocals) const {
    if (N > 1 && count <= ~0u) {
      const auto by_product = [&](u32 item, int axis) { return u32(high_product(item + 1, reciprocals[axis])); };
      return first_is_fastest ? unravel<true>(u32(item), by_product) : unravel<false>(u32(item), by_product);
    }
    const auto by_division = [&](u64 item, int axis) { return item / extents[axis]; };
    return first_is_fastest ? unravel<true>(item, by_division) : unravel<false>(item, by_division);
  }

  DEVICE u64 position(Array<u64, N> point) const {
    u64 position = 0;
    UNROLL for (int axis = 0; axis < N; ++axis) position = position * extents[axis] + (point[axis] - start[axis]);
    return position;
  }
};

struct Teams {
  u8* arena;
  u64 scratch_bytes;
  u32 members;
};

template <class R> struct Combining {
  void *totals, *output;
  u64 part;
  bool is_inclusive;
  R reducer;
};

template <class Arguments, class Extra, int N> struct Parameters {
  Grid<N> grid;
  Array<u64, N> reciprocals;
  Teams teams;
  Arguments arguments;
  Extra extra;
};

template <int MEMBERS, class Body, class Launch, class Sink>
DEVICE void visit_in_teams(Context& context, FaultLog log, const Launch& launch, u8* shared, Sink sink) {
  context.members = MEMBERS;
  context.member = MEMBERS == WARP ? lane() : thread() % MEMBERS;
  const u64 teams = BLOCK / MEMBERS, within_block = MEMBERS == WARP ? warp() : thread() / MEMBERS, first = block() * teams + within_block;
  const u64 bytes = launch.teams.scratch_bytes;
  context.scratch = launch.teams.arena ? launch.teams.arena + first * bytes : shared + within_block * bytes;
  CHECK(launch.teams.arena || teams * bytes <= DYNAMIC_SHARED_BYTES);

  ROLLED for (u64 item = first; item < launch.grid.count; item += blocks() * teams) {
    const auto point = launch.grid.point(item, launch.reciprocals);
    context.is_collective = Body::IS_TEAM;
    const auto value = Body::run(context, point, launch.arguments);
    context.is_collective = false;
    if (context.cause == NO_FAULT && context.member == 0) sink(launch.grid.position(point), value);
    if (Body::IS_TEAM) share_faults(context);
    if (context.cause != NO_FAULT) return context.report(log, point);
  }
}

// Deals the items out to threads or teams, and passes each one's position and result to `sink`, on one thread.
//
// Warps get code of their own, since they leave the loop at different times. On SYCL's CPU device they all leave with the first if a
// `barrier_any` could decide that, even one that is never reached.
template <class Body, class Launch, class Sink> DEVICE void visit(Context& context, FaultLog log, const Launch& launch, Sink sink) {
  DYNAMIC_SHARED(shared);
  if constexpr (!Body::IS_TEAM) visit_in_teams<1, Body>(context, log, launch, shared, sink);
  else if (launch.teams.members == BLOCK) visit_in_teams<BLOCK, Body>(context, log, launch, shared, sink);
  else if (launch.teams.members == WARP) visit_in_teams<WARP, Body>(context, log, launch, shared, sink);
  else visit_in_teams<1, Body>(context, log, launch, shared, sink);
}

// Runs `work` with the block as one team. A fault there is the reducer's, and belongs to no item.
template <class Work> DEVICE void as_block(Context& context, FaultLog log, Work work) {
  context.members = BLOCK, context.member = thread();
  work();
  context.report(log, Array<u64, 1>{}, 0);
}

template <class Body, class Launch> DEVICE void run_for(FaultLog log, const Launch& launch) {
  Context context{};
  visit<Body>(context, log, launch, [](u64, Unit) {});
}

template <class Body, class Launch> DEVICE void run_reduce(FaultLog log, const Launch& launch) {
  using Output = typename Body::Output;
  Context context{};
  const auto reducer = launch.extra.reducer;
  auto total = identity(reducer, Output{});
  auto own = running_total(reducer, total);
  visit<Body>(context, log, launch, [&](u64 position, Output value) { own.add(context, reducer, lift(reducer, value, position)); });
  as_block(context, log, [&] { total = team_reduce(context, reducer, own.value(context, reducer)); });
  if (thread() == 0) static_cast<decltype(total)*>(launch.extra.totals)[block()] = total;
}

// A scan stores the values, scans each block's part of them, and then adds in what the host has found to come before.

template <class Body, class Launch> DEVICE void run_store(FaultLog log, const Launch& launch) {
  using Output = typename Body::Output;
  Context context{};
  visit<Body>(context, log, launch, [&](u64 position, Output value) { static_cast<Output*>(launch.extra.output)[position] = value; });
}

template <class V, class Launch> DEVICE Slice<V> own_part(const Launch& launch) {
  const u64 start = block() * launch.extra.part;
  return {static_cast<V*>(launch.extra.output) + start, lesser(launch.extra.part, launch.grid.count - start)};
}

template <class Body, class Launch> DEVICE void run_scan(FaultLog log, const Launch& launch) {
  using Output = typename Body::Output;
  Context context{};
  as_block(context, log, [&] {
    const Output total = scan_elements(context, launch.extra.reducer, own_part<Output>(launch), launch.extra.is_inclusive);
    if (thread() == 0) static_cast<Output*>(launch.extra.totals)[block()] = total;
  });
}

template <class Body, class Launch> DEVICE void run_carry(FaultLog log, const Launch& launch) {
  using Output = typename Body::Output;
  if (block() == 0) return;
  Context context{};
  const Slice<Output> part = own_part<Output>(launch);
  const Output before = static_cast<const Output*>(launch.extra.totals)[block()];
  as_block(context, log, [&] {
    for (u64 k = thread(); k < part.size; k += BLOCK) part.data[k] = combine(context, launch.extra.reducer, before, part.data[k]);
  });
}

}  // namespace rust
