// The dialect of SYCL. `cuda_and_hip.hpp` says what each name must do.
//
// It calls SPIR-V's operations, as SYCL's headers do, since reading those would take each module 3 seconds.

// Lambdas too. One that is left as a call hides a team's size, and so keeps the `barrier_any` that `visit` must be rid of.
#pragma clang attribute push(__attribute__((always_inline)), apply_to = function)
#define END_OF_MODULE _Pragma("clang attribute pop")

#define DEVICE inline
#define KERNEL                                                                                                   \
  extern "C" [[__sycl_detail__::add_ir_attributes_function("sycl-nd-range-kernel", "sycl-sub-group-size",        \
                                                           "sycl-work-group-size", 1, WARP, BLOCK)]] void
// The CPU device drops the items that return before they have any effect, and then runs what is left of their sub-group one by one, in
// code that reorders a loop's sums. This fence orders nothing, and counts as an effect.
#define START_OF_KERNEL __spirv_MemoryBarrier(spirv::WORK_ITEM, 0)
#define MAY_LOOP_FOREVER __spirv_MemoryBarrier(spirv::WORK_ITEM, 0)

#define SHARED(type, name)                               \
  static __attribute__((opencl_local)) type local_##name; \
  type& name = *(type*)&local_##name
// A launch cannot give a block memory here. A kernel that has no use for this loses it.
#define DYNAMIC_SHARED(name)                                                                     \
  static __attribute__((opencl_local, aligned(16))) u8 local_##name[MOST_DYNAMIC_SHARED_BYTES]; \
  u8* const name = (u8*)local_##name
#define CHECK(condition) ((void)0)
#define PAUSE() ((void)0)
#define COUNT_STEP() ((void)0)
// With a hint, some loops come out as SPIR-V that is not valid.
#define ROLLED

__attribute__((sycl_device, const)) __SIZE_TYPE__ __spirv_BuiltInLocalInvocationId(int);
__attribute__((sycl_device, const)) __SIZE_TYPE__ __spirv_BuiltInWorkgroupId(int);
__attribute__((sycl_device, const)) __SIZE_TYPE__ __spirv_BuiltInNumWorkgroups(int);
__attribute__((sycl_device, const)) u32 __spirv_BuiltInSubgroupLocalInvocationId();
__attribute__((sycl_device, const)) u32 __spirv_BuiltInSubgroupId();

namespace spirv {
constexpr int WHOLE_DEVICE = 1, WORK_GROUP = 2, SUB_GROUP = 3, WORK_ITEM = 4;
constexpr int ACQUIRE = 0x2, RELEASE = 0x4, SEQUENTIAL = 0x10, LOCAL_MEMORY = 0x100, GLOBAL_MEMORY = 0x200;
}  // namespace spirv

DEVICE int thread() { return __spirv_BuiltInLocalInvocationId(0); }
DEVICE i64 block() { return __spirv_BuiltInWorkgroupId(0); }
DEVICE i64 blocks() { return __spirv_BuiltInNumWorkgroups(0); }
DEVICE int lane() { return __spirv_BuiltInSubgroupLocalInvocationId(); }
DEVICE int warp() { return __spirv_BuiltInSubgroupId(); }

template <int SCOPE> DEVICE void barrier_of() {
  __spirv_ControlBarrier(SCOPE, SCOPE, spirv::SEQUENTIAL | spirv::LOCAL_MEMORY | spirv::GLOBAL_MEMORY);
}

DEVICE void barrier() { barrier_of<spirv::WORK_GROUP>(); }
DEVICE void warp_barrier() { barrier_of<spirv::SUB_GROUP>(); }
DEVICE bool barrier_any(bool vote) { return barrier(), __spirv_GroupAny(spirv::WORK_GROUP, vote); }
DEVICE void release() { __spirv_MemoryBarrier(spirv::WHOLE_DEVICE, spirv::RELEASE | spirv::GLOBAL_MEMORY); }
DEVICE void acquire() { __spirv_MemoryBarrier(spirv::WHOLE_DEVICE, spirv::ACQUIRE | spirv::GLOBAL_MEMORY); }

DEVICE int leading_zeros(u64 word) { return __spirv_ocl_clz((unsigned long)word); }
DEVICE u64 high_product(u64 a, u64 b) { return __spirv_ocl_u_mul_hi((unsigned long)a, (unsigned long)b); }
DEVICE int count_lanes(u32 mask) { return __builtin_popcount(mask); }
DEVICE int count_lanes(u64 mask) { return __builtin_popcountll(mask); }

static_assert(WARP == 32, "a ballot's first word must hold every lane");
DEVICE LaneMask lanes_where(bool vote) { return __spirv_GroupNonUniformBallot(spirv::SUB_GROUP, vote)[0]; }
DEVICE u32 shuffle_word(u32 word, int source) { return __spirv_SubgroupShuffleINTEL(word, u32(source) % WARP); }
DEVICE u64 shuffle_word(u64 word, int source) { return __spirv_SubgroupShuffleINTEL((unsigned long)word, u32(source) % WARP); }
template <class Word> DEVICE Word load_word_once(const Word* word) { return *word; }

template <class Word> DEVICE Word load_relaxed(Word* word) { return __scoped_atomic_load_n(word, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE); }
template <class Word> DEVICE void store_relaxed(Word* word, Word value) { __scoped_atomic_store_n(word, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE); }

template <class Word> DEVICE Word compare_and_swap(Word* word, Word expected, Word wanted) {
  __scoped_atomic_compare_exchange_n(word, &expected, wanted, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  return expected;
}

DEVICE u32 set_bits(u32* word, u32 mask) { return __scoped_atomic_fetch_or(word, mask, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE); }

template <class V> DEVICE V add_relaxed(V* counter, typename Choice<true, V, V>::Type amount) {
  if constexpr (__is_integral(V)) {
    return __scoped_atomic_fetch_add(counter, amount, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  } else {
    // Not every device can add real numbers atomically.
    using Word = typename Choice<sizeof(V) == 8, u64, u32>::Type;
    Word* const word = reinterpret_cast<Word*>(counter);
    for (Word seen = load_relaxed(word);;) {
      const Word expected = seen;
      const V old = __builtin_bit_cast(V, expected);
      if ((seen = compare_and_swap(word, expected, __builtin_bit_cast(Word, old + amount))) == expected) return old;
    }
  }
}

// C's functions, which the other compilers predefine.
#define UNARY(name)                                           \
  DEVICE f32 name##f(f32 x) { return __spirv_ocl_##name(x); } \
  DEVICE f64 name(f64 x) { return __spirv_ocl_##name(x); }
#define BINARY(name)                                                    \
  DEVICE f32 name##f(f32 x, f32 y) { return __spirv_ocl_##name(x, y); } \
  DEVICE f64 name(f64 x, f64 y) { return __spirv_ocl_##name(x, y); }
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(cbrt) UNARY(ceil) UNARY(cos) UNARY(cosh)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(fabs) UNARY(floor) UNARY(log) UNARY(log10) UNARY(log1p) UNARY(log2) UNARY(rint)
UNARY(round) UNARY(sin) UNARY(sinh) UNARY(sqrt) UNARY(tan) UNARY(tanh) UNARY(trunc)
BINARY(atan2) BINARY(copysign) BINARY(hypot) BINARY(pow)
#undef UNARY
#undef BINARY
// With AVX-512, the CPU device's remainder is wrong for a subnormal divisor. So that is taken in two exact steps, with a normal multiple of it.
template <class R>
DEVICE R exact_remainder(R x, R y, R least_normal, R scale) {
  if (__spirv_ocl_fabs(y) < least_normal) return __spirv_ocl_fmod(__spirv_ocl_fmod(x, y * scale) * scale, y * scale) / scale;
  return __spirv_ocl_fmod(x, y);
}
DEVICE f32 fmodf(f32 x, f32 y) { return exact_remainder(x, y, 0x1p-126f, 0x1p24f); }
DEVICE f64 fmod(f64 x, f64 y) { return exact_remainder(x, y, 0x1p-1022, 0x1p53); }
DEVICE f32 fmaf(f32 a, f32 b, f32 c) { return __spirv_ocl_fma(a, b, c); }
DEVICE f64 fma(f64 a, f64 b, f64 c) { return __spirv_ocl_fma(a, b, c); }
