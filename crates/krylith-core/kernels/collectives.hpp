// What the members of a team do together. A team is a thread, a warp or a block, and all its members must take part.
// Each function that uses shared memory starts with a barrier, so calls may follow each other.

namespace rust {

DEVICE void team_barrier(const Context& context) {
  if (context.members == BLOCK) barrier();
  else if (context.members > 1) warp_barrier();
}

// A barrier after which every member has a fault if any has.
DEVICE void share_faults(Context& context) {
  if (context.members == 1) return;
  const bool has_fault = context.cause != NO_FAULT;
  const bool some_has = context.members == BLOCK ? barrier_any(has_fault) : (warp_barrier(), lanes_where(has_fault) != 0);
  if (some_has && !has_fault) context.cause = STOPPED;
}

// The value of lane `source`, for a type of any size.
template <class V> DEVICE V exchange(V value, int source) {
  constexpr int COUNT = (sizeof(V) + 3) / 4;
  union {
    u32 words[COUNT];
    V value;
  } parts{}, received;
  parts.value = value;
  UNROLL for (int k = 0; k < COUNT; ++k) received.words[k] = shuffle_word(parts.words[k], source);
  return received.value;
}

// Runs `action` for this thread, or once for the whole team, whose members all get its result.
template <class Action> DEVICE auto once(const Context& context, Action action) {
  using Result = decltype(action());
  if (!context.is_collective || context.members == 1) return action();
  team_barrier(context);
  Result result{};
  if (context.member == 0) result = action();
  if (context.members != BLOCK) return warp_barrier(), exchange(result, 0);
  SHARED(Result, announced);
  if (context.member == 0) announced = result;
  barrier();
  return Result(announced);
}

// Combines in the order of the members, all of whom get the same bits.
template <class R, class Total> DEVICE Total team_reduce(Context& context, R reducer, Total total) {
  if (context.members == 1) return total;
  ROLLED for (int distance = 1; distance < WARP; distance *= 2) {
    const Total other = exchange(total, lane() ^ distance);
    const bool is_later = lane() & distance;
    total = combine(context, reducer, is_later ? other : total, is_later ? total : other);
  }
  if (context.members != BLOCK) return total;
  using Totals = Array<Total, WARPS>;
  SHARED(Totals, totals);
  barrier();
  if (lane() == 0) totals[warp()] = total;
  barrier();
  total = totals[0];
  ROLLED for (int w = 1; w < WARPS; ++w) total = combine(context, reducer, total, totals[w]);
  return total;
}

// Returns the combination of `carry` and the earlier members' values, and adds all members' to `carry`.
template <class R, class V> DEVICE V team_scan(Context& context, R reducer, V value, V& carry) {
  V before = carry;
  if (context.members == 1) return carry = combine(context, reducer, carry, value), before;
  ROLLED for (int distance = 1; distance < WARP; distance *= 2) {
    const V earlier = exchange(value, greater(lane() - distance, 0));
    if (lane() >= distance) value = combine(context, reducer, earlier, value);
  }
  const V within_warp = exchange(value, greater(lane() - 1, 0));
  if (context.members != BLOCK) {
    carry = combine(context, reducer, carry, exchange(value, WARP - 1));
  } else {
    using Totals = Array<V, WARPS>;
    SHARED(Totals, totals);
    barrier();
    if (lane() == WARP - 1) totals[warp()] = value;
    barrier();
    ROLLED for (int w = 0; w < WARPS; ++w) {
      if (w == warp()) before = carry;
      carry = combine(context, reducer, carry, totals[w]);
    }
  }
  return lane() == 0 ? before : combine(context, reducer, before, within_warp);
}

// Scans elements in place, and returns their total.
template <class R, class V> DEVICE V scan_elements(Context& context, R reducer, Slice<V> elements, bool is_inclusive) {
  const V neutral = identity(reducer, V{});
  auto earlier_rounds = running_total(reducer, neutral);
  V carry = neutral;
  ROLLED for (u64 round = 0; round < elements.size; round += context.members) {
    const u64 k = round + context.member;
    const V value = k < elements.size ? elements.data[k] : neutral;
    V of_round = neutral;
    const V within_round = team_scan(context, reducer, value, of_round), before = combine(context, reducer, carry, within_round);
    earlier_rounds.add(context, reducer, of_round);
    carry = earlier_rounds.value(context, reducer);
    if (k < elements.size) elements.data[k] = is_inclusive ? combine(context, reducer, before, value) : before;
  }
  return carry;
}

}  // namespace rust
