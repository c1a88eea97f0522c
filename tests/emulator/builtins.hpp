// What NVRTC or hipRTC would predefine, for the host's C++ compiler. The shipped prelude sits on top of
// this unchanged.

namespace emulator {

using u64 = unsigned long long;

// These mirror `grid.rs` and `module.rs`.
struct Exchanged {
  u64 values[64];
  u64 votes;
};

struct Index { unsigned x; };

struct Lane {
  Index thread, block, blocks;
  unsigned shared_bytes;
  mutable u64 steps;
  void (*barrier)(const Lane*);
  const Exchanged* (*exchange)(const Lane*, unsigned purpose, u64 value);
  void (*pause)(const Lane*);
  void* (*shared)(const Lane*, const void* key, unsigned long bytes);
  void (*fail)(const Lane*, const char* message);
};

struct Entry {
  void (*run)(const Lane*, void* const* arguments);
  unsigned long count;
  unsigned long sizes[32];
};

// Other lanes run during any call that waits, so each such call sets this again.
static thread_local const Lane* current;

inline void barrier() {
  const Lane* self = current;
  self->barrier(self);
  current = self;
}

inline void pause() {
  const Lane* self = current;
  self->pause(self);
  current = self;
}

enum Purpose { SHUFFLE, BALLOT, BARRIER, REDUCE };

inline const Exchanged* exchange(Purpose purpose, u64 value) {
  const Lane* self = current;
  const Exchanged* exchanged = self->exchange(self, purpose, value);
  current = self;
  return exchanged;
}

[[noreturn, gnu::cold]] inline void fail(const char* message) {
  current->fail(current, message);
  __builtin_unreachable();
}

inline u64 shuffle(u64 value, int source) {
  if (source < 0 || source >= EMULATED_WARP) fail("a shuffle from beyond the warp");
  return exchange(SHUFFLE, value)->values[source];
}

inline void full_warp(unsigned mask) {
  if (mask != ~0u) fail("only masks of the whole warp are emulated");
}

// Braces evaluate the arguments in order.
template <class... Parameters> struct Call {
  Call(void (*kernel)(Parameters...), Parameters... arguments) { kernel(arguments...); }
};

template <auto KERNEL, class... Parameters> constexpr Entry entry(void (*)(Parameters...)) {
  const auto run = [](const Lane* lane, void* const* arguments) {
    current = lane;
    Call<Parameters...>{KERNEL, *static_cast<const Parameters*>(*arguments++)...};
  };
  return {run, sizeof...(Parameters), {sizeof(Parameters)...}};
}

}  // namespace emulator

#define EMULATOR_TEXT(token) #token
#define EMULATOR_PLACE(line) __FILE__ ":" EMULATOR_TEXT(line)

#define SHARED(type, name) \
  static char name##_key;  \
  type& name = *static_cast<type*>(emulator::current->shared(emulator::current, &name##_key, sizeof(type)))
#define DYNAMIC_SHARED_BYTES (emulator::current->shared_bytes)
#define DYNAMIC_SHARED(name) \
  unsigned char* const name = static_cast<unsigned char*>(emulator::current->shared(emulator::current, nullptr, DYNAMIC_SHARED_BYTES))
#define CHECK(condition) ((condition) ? (void)0 : emulator::fail(EMULATOR_PLACE(__LINE__) ": failed: " #condition))
#define PAUSE() emulator::pause()
#define COUNT_STEP() (void)++emulator::current->steps

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads, blocks)
#define threadIdx (emulator::current->thread)
#define blockIdx (emulator::current->block)
#define gridDim (emulator::current->blocks)
#define fabs __builtin_fabs
#define fabsf __builtin_fabsf
#define fma __builtin_fma
#define fmaf __builtin_fmaf
#define sqrt __builtin_sqrt
#define sqrtf __builtin_sqrtf

#define EMULATOR_UNARY(name) extern "C" double name(double) noexcept; extern "C" float name##f(float) noexcept;
#define EMULATOR_BINARY(name) extern "C" double name(double, double) noexcept; extern "C" float name##f(float, float) noexcept;
EMULATOR_UNARY(acos) EMULATOR_UNARY(acosh) EMULATOR_UNARY(asin) EMULATOR_UNARY(asinh) EMULATOR_UNARY(atan)
EMULATOR_UNARY(atanh) EMULATOR_UNARY(cbrt) EMULATOR_UNARY(ceil) EMULATOR_UNARY(cos) EMULATOR_UNARY(cosh)
EMULATOR_UNARY(exp) EMULATOR_UNARY(exp2) EMULATOR_UNARY(expm1) EMULATOR_UNARY(floor) EMULATOR_UNARY(log)
EMULATOR_UNARY(log1p) EMULATOR_UNARY(log10) EMULATOR_UNARY(log2) EMULATOR_UNARY(round) EMULATOR_UNARY(rint)
EMULATOR_UNARY(sin) EMULATOR_UNARY(sinh) EMULATOR_UNARY(tan) EMULATOR_UNARY(tanh) EMULATOR_UNARY(trunc)
EMULATOR_BINARY(atan2) EMULATOR_BINARY(copysign) EMULATOR_BINARY(fmod) EMULATOR_BINARY(hypot) EMULATOR_BINARY(pow)

inline int __syncthreads_or(int vote) {
  SHARED(bool, some);
  emulator::barrier();
  some = false;
  emulator::barrier();
  some = some || vote;
  emulator::barrier();
  return some;
}

inline int __clzll(emulator::u64 word) { return word ? __builtin_clzll(word) : 64; }
inline emulator::u64 __umul64hi(emulator::u64 a, emulator::u64 b) { return (unsigned __int128)a * b >> 64; }
inline void __syncthreads() { emulator::barrier(); }
inline int __popc(unsigned word) { return __builtin_popcount(word); }
inline int __popcll(emulator::u64 word) { return __builtin_popcountll(word); }

// One host thread runs a whole launch, so memory is sequentially consistent and a missing fence goes unseen.
inline void __threadfence() {}
template <class V> V atomicAdd(V* counter, V amount) {
  const V old = *counter;
  return *counter = old + amount, old;
}
inline unsigned atomicOr(unsigned* word, unsigned mask) {
  const unsigned old = *word;
  return *word = old | mask, old;
}
template <class Word> Word atomicCAS(Word* word, Word expected, Word wanted) {
  const Word old = *word;
  return *word = old == expected ? wanted : old, old;
}

#ifdef __HIPCC_RTC__

inline emulator::u64 __ballot(int vote) { return emulator::exchange(emulator::BALLOT, vote != 0)->votes; }
template <class Word> Word __shfl(Word word, int source, int) { return emulator::shuffle(word, source); }
template <class Word> Word __builtin_nontemporal_load(const Word* word) { return *word; }
inline void __builtin_amdgcn_fence(int, const char*) {}
inline void __builtin_amdgcn_wave_barrier() { emulator::exchange(emulator::BARRIER, 0); }

#else

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return emulator::full_warp(mask), emulator::exchange(emulator::BALLOT, vote != 0)->votes;
}
template <class Word> Word __shfl_sync(unsigned mask, Word word, int source) {
  return emulator::full_warp(mask), emulator::shuffle(word, source);
}
inline int __reduce_min_sync(unsigned mask, int value) {
  emulator::full_warp(mask);
  const emulator::Exchanged* exchanged = emulator::exchange(emulator::REDUCE, value);
  for (int lane = 0; lane < 32; ++lane) value = int(exchanged->values[lane]) < value ? exchanged->values[lane] : value;
  return value;
}
template <class Word> Word __ldcs(const Word* word) { return *word; }
inline void __prof_trigger(int) { asm volatile(""); }
inline void __syncwarp() { emulator::exchange(emulator::BARRIER, 0); }

#endif
