// The dialect of CUDA and HIP. Its comments say what every dialect must do.

#define DEVICE __device__ __forceinline__
// Left to itself, NVIDIA's assembler spills, and takes loads one at a time, to fit more blocks in. A module may define this as 0, to allow that.
#define LEAST_RESIDENT_BLOCKS 1
#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK, LEAST_RESIDENT_BLOCKS)
// For loops whose unrolling would cost the whole kernel registers, and so resident blocks.
#define ROLLED _Pragma("unroll 1")
// The first statement of each kernel, and the last line of a module.
#define START_OF_KERNEL ((void)0)
#define END_OF_MODULE
// Belongs in the body of a loop that might never end. C++ may delete such a loop unless it has a side effect.
#ifdef __HIPCC_RTC__
// hipRTC is given -fno-finite-loops, which does not hinder its optimiser as a side effect would.
#define MAY_LOOP_FOREVER ((void)0)
#else
// NVIDIA's assembler deletes such loops too, and never sees an empty `asm volatile`. Counting a profiler's event takes
// one instruction and no register.
#define MAY_LOOP_FOREVER __prof_trigger(7)
#endif

// A checking runtime defines these for itself.
#ifndef SHARED
// Declares a variable that the block shares. It starts out holding anything.
#define SHARED(type, name) __shared__ type name
// Declares the bytes that the launch has given the block to share, and says to a `CHECK` how many they are.
#define DYNAMIC_SHARED(name) extern __shared__ __attribute__((aligned(16))) u8 name[]
#define DYNAMIC_SHARED_BYTES 0
// States an invariant.
#define CHECK(condition) ((void)0)
// Belongs in the body of any loop that waits for another thread.
#define PAUSE() ((void)0)
// Counts an access to an array, as a measure of a thread's work.
#define COUNT_STEP() ((void)0)
#endif

DEVICE int thread() { return threadIdx.x; }
DEVICE i64 block() { return blockIdx.x; }
DEVICE i64 blocks() { return gridDim.x; }
DEVICE int lane() { return threadIdx.x % WARP; }
DEVICE int warp() { return threadIdx.x / WARP; }

// Waits for the whole block, and makes its writes visible within it.
DEVICE void barrier() { __syncthreads(); }

// The same, and whether any thread votes yes.
DEVICE bool barrier_any(bool vote) { return __syncthreads_or(vote); }

DEVICE int leading_zeros(u64 word) { return __clzll(word); }
DEVICE u64 high_product(u64 a, u64 b) { return __umul64hi(a, b); }
DEVICE int count_lanes(u32 mask) { return __popc(mask); }
DEVICE int count_lanes(u64 mask) { return __popcll(mask); }

// These return the old value, and promise nothing about other memory. The first takes `u32`, `u64`, `f32` or `f64`.
template <class V> DEVICE V add_relaxed(V* counter, typename Choice<true, V, V>::Type amount) { return atomicAdd(counter, amount); }
template <class Word> DEVICE Word load_relaxed(Word* word) { return *static_cast<volatile Word*>(word); }
template <class Word> DEVICE void store_relaxed(Word* word, Word value) { *static_cast<volatile Word*>(word) = value; }
DEVICE u32 set_bits(u32* word, u32 mask) { return atomicOr(word, mask); }
template <class Word> DEVICE Word compare_and_swap(Word* word, Word expected, Word wanted) { return atomicCAS(word, expected, wanted); }

// Every lane of a warp must reach `lanes_where`, `shuffle_word` and `warp_barrier` together.
// What a thread wrote before `release()` and a count is visible to any thread of the device that has
// seen the count and then called `acquire()`.
// `load_word_once` hints that the word is not worth a place in the caches.
#ifdef __HIPCC_RTC__

DEVICE LaneMask lanes_where(bool vote) { return __ballot(vote); }
template <class Word> DEVICE Word shuffle_word(Word word, int source) { return __shfl(word, source, WARP); }
template <class Word> DEVICE Word load_word_once(const Word* word) { return __builtin_nontemporal_load(word); }
DEVICE void release() { __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent"); }
DEVICE void acquire() { __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent"); }

DEVICE void warp_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

#else

DEVICE LaneMask lanes_where(bool vote) { return __ballot_sync(~0u, vote); }
template <class Word> DEVICE Word shuffle_word(Word word, int source) { return __shfl_sync(~0u, word, source); }
template <class Word> DEVICE Word load_word_once(const Word* word) { return __ldcs(word); }
DEVICE void release() { __threadfence(); }
DEVICE void acquire() { __threadfence(); }
DEVICE void warp_barrier() { __syncwarp(); }

#endif
