// A lane's part in a slice of a triangular solve, which `trisolve_analysis.hpp` describes.

struct Share {
  i64 step;
  // The lanes of the step, and this one's place among them.
  int lanes, member;
  bool exists;
};

DEVICE Share share_of(const Steps& steps, i64 slice, int lane) {
  const int shift = steps.shifts[slice];
  const i64 step = i64(steps.starts[slice]) + (lane >> shift);
  return {step, 1 << shift, lane & ((1 << shift) - 1), step < steps.starts[slice + 1]};
}
