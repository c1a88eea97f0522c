// What `for` loops run over, as in `steps.rs`.

namespace rust {

// Any arithmetic progression, modulo 2⁶⁴. `further / skip` values follow the current one; a GPU divides slowly, so a loop subtracts.
template <class I> struct Steps {
  I current;
  u64 stride, further, skip;
  bool is_live;

  // The same with a `skip` of 1.
  DEVICE Steps steps() const { return {current, stride, further / skip, 1, is_live}; }
  DEVICE bool has_more() const { return is_live; }
  DEVICE void advance() { current = I(u64(current) + stride), is_live = further >= skip, further -= skip; }
};

template <class I> struct UpTo {
  I current, end;

  DEVICE Steps<I> steps() const { return {current, 1, u64(end) - u64(current) - 1, 1, has_more()}; }
  DEVICE bool has_more() const { return current < end; }
  DEVICE void advance() { ++current; }
};

template <class I> DEVICE UpTo<I> up_to(I start, I end) { return {start, end}; }
template <class I> DEVICE Steps<I> through(I first, I last) { return {first, 1, u64(last) - u64(first), 1, first <= last}; }

template <class I> DEVICE Steps<I> reversed(Steps<I> steps) {
  return {I(u64(steps.current) + steps.further * steps.stride), 0 - steps.stride, steps.further, 1, steps.is_live};
}

template <class I> DEVICE Steps<I> stepping(Context& context, Steps<I> steps, u64 step) {
  context.require(step != 0, STEP);
  return {steps.current, steps.stride * step, steps.further, step, steps.is_live};
}

}  // namespace rust
