// Memory that several threads may write, as in `cells.rs` and `team.rs`.
//
// All members of a team run its kernel's body, with equal variables. So they agree on every branch and reach every
// barrier together, and only a change of memory has to be kept from happening many times.

namespace rust {

template <class V> struct Unsynced {
  V value;

  DEVICE V call_read(Context& context) { return once(context, [&] { return value; }); }
  DEVICE Unit call_write(Context& context, V other) { return once(context, [&] { return value = other, Unit{}; }); }
};

template <class V> struct Atomic {
  V value;

  template <class Part> static DEVICE Part add(Part* part, Part amount) {
    using Native = typename Choice<IS_INTEGER<Part>, Word<Part>, Part>::Type;
    return Part(add_relaxed(reinterpret_cast<Native*>(part), Native(amount)));
  }

  // Replaces the value by `change` of it, and returns the old one.
  template <class Change> DEVICE V update(Context& context, Change change) {
    return once(context, [&] {
      Word<V>* const word = reinterpret_cast<Word<V>*>(&value);
      for (Word<V> seen = load_relaxed(word);;) {
        const Word<V> expected = seen, wanted = bits_of(change(with_bits<V>(seen)));
        if (wanted == expected || (seen = compare_and_swap(word, expected, wanted)) == expected) return with_bits<V>(expected);
      }
    });
  }

  DEVICE Unit call_add(Context& context, V amount) {
    return once(context, [&] {
      if constexpr (IS_COMPLEX<V>) add(&value.re, amount.re), add(&value.im, amount.im);
      else add(&value, amount);
      return Unit{};
    });
  }

  DEVICE V call_fetch_add(Context& context, V amount) { return once(context, [&] { return add(&value, amount); }); }
  DEVICE V call_load(Context& context) { return update(context, [](V old) { return old; }); }
  DEVICE V call_swap(Context& context, V other) { return update(context, [&](V) { return other; }); }
  DEVICE Unit call_store(Context& context, V other) {
    return once(context, [&] { return store_relaxed(reinterpret_cast<Word<V>*>(&value), bits_of(other)), Unit{}; });
  }
  DEVICE V call_fetch_min(Context& context, V other) { return update(context, [&](V old) { return methods::call_min(old, other); }); }
  DEVICE V call_fetch_max(Context& context, V other) { return update(context, [&](V old) { return methods::call_max(old, other); }); }
  DEVICE V call_fetch_and(Context& context, V mask) { return update(context, [&](V old) { return old & mask; }); }
  DEVICE V call_fetch_or(Context& context, V mask) { return update(context, [&](V old) { return old | mask; }); }
  DEVICE V call_fetch_xor(Context& context, V mask) { return update(context, [&](V old) { return old ^ mask; }); }

  DEVICE V call_compare_exchange(Context& context, V expected, V other) {
    return update(context, [&](V old) { return bits_of(old) == bits_of(expected) ? other : old; });
  }
};

template <class V> struct Segment : Slice<V> {
  DEVICE Slice<Atomic<V>> call_atomics(Context&) const { return {reinterpret_cast<Atomic<V>*>(this->data), this->size}; }
  DEVICE Slice<Unsynced<V>> call_cells(Context&) const { return {reinterpret_cast<Unsynced<V>*>(this->data), this->size}; }

  DEVICE Unit call_set(Context& context, u64 k, V value) const {
    if (context.has_index(k, this->size)) call_cells(context).data[k].call_write(context, value);
    return {};
  }
};

struct Team {
  u64 index;

  // Runs `work` on each member by itself, between two barriers.
  template <class Work> static DEVICE auto apart(Context& context, Work work) {
    team_barrier(context);
    context.is_collective = false;
    const auto result = work();
    context.is_collective = true;
    share_faults(context);
    return result;
  }

  template <class Body> static DEVICE Unit share_out(Context& context, UpTo<u64> range, Body body) {
    const u64 count = range.has_more() ? range.end - range.current : 0;
    for (u64 k = context.member; k < count && context.cause == NO_FAULT; k += context.members) body(range.current + k);
    return {};
  }

  DEVICE u64 call_index(Context&) const { return index; }
  DEVICE Unit call_barrier(Context& context) const { return team_barrier(context), Unit{}; }

  template <class Body> DEVICE Unit call_for_each(Context& context, UpTo<u64> range, Body body) const {
    return apart(context, [&] { return share_out(context, range, body); });
  }

  template <class V, class Body> DEVICE Unit call_update(Context& context, UpTo<u64> range, Segment<V>* segment, Body body) const {
    if (range.has_more() && !context.has_range(range.current, range.end, segment->size)) return {};
    return call_for_each(context, range, [&](u64 k) { body(k, segment->data + k); });
  }

  template <class R, class Body> DEVICE auto call_reduce(Context& context, UpTo<u64> range, R reducer, Body body) const {
    return apart(context, [&] {
      auto own = running_total(reducer, identity(reducer, decltype(body(u64())){}));
      share_out(context, range, [&](u64 k) {
        const auto value = body(k);
        own.add(context, reducer, lift(reducer, value, k));
      });
      return team_reduce(context, reducer, own.value(context, reducer));
    });
  }

  template <class V, class R> DEVICE V call_scan(Context& context, Segment<V>* segment, R reducer) const {
    return apart(context, [&] { return scan_elements<R, V>(context, reducer, *segment, false); });
  }
};

}  // namespace rust
