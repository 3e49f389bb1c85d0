// Vectors of LANES cells, in GCC's vector extensions, which Clang has too. No header is read on x86, where
// <immintrin.h> would take longer than most kernels do.
#if defined(__aarch64__) && !defined(__clang__)
#include <arm_neon.h>
#endif

#define INLINE static inline __attribute__((always_inline))
#define EACH_LANE for (int lane = 0; lane < LANES; lane++)

typedef int i32;
typedef __INT64_TYPE__ i64;
typedef float f32;
typedef double f64;
typedef REAL real;
typedef f64 f64v __attribute__((vector_size(8 * LANES)));
typedef f32 f32v __attribute__((vector_size(4 * LANES)));
typedef i32 i32v __attribute__((vector_size(4 * LANES)));
typedef i64 i64v __attribute__((vector_size(8 * LANES)));
typedef real realv __attribute__((vector_size(sizeof(real) * LANES)));
// A mask has lanes as wide as the reals'.
typedef MASK mask;
typedef mask maskv __attribute__((vector_size(sizeof(mask) * LANES)));

// The multiple of n keeps the dividend positive, and unsigned division by a constant is much the shorter.
INLINE i64 modulo(i64 a, i64 n) { return (unsigned long long)(a + (n << 32)) % n; }
INLINE i64 least(i64 a, i64 b) { return a < b ? a : b; }
INLINE i64 quotient(i64 a, i64 n) { return (a - modulo(a, n)) / n; }

template <class V, class T> INLINE V broadcast(T a) { return V{IN_EVERY_LANE(a)}; }
template <class V> INLINE V truth(unsigned char holds) { return broadcast<V>((mask)-(holds & 1)); }
INLINE i32v ramp(i32 first, i32 step) { return first + step * i32v{LANES_FROM(0, 1)}; }
template <class V, class From> INLINE V convert(From a) { return __builtin_convertvector(a, V); }
template <class V, class From> INLINE V reinterpret(From a) { return (V)a; }

template <class V, class T> INLINE V load(const T* from) {
  typedef T Unaligned __attribute__((vector_size(sizeof(V)), aligned(sizeof(T))));
  return *(const Unaligned*)from;
}
template <class V, class T> INLINE void store(T* to, V a) {
  typedef T Unaligned __attribute__((vector_size(sizeof(V)), aligned(sizeof(T))));
  *(Unaligned*)to = a;
}
template <int kLevel> INLINE void prefetch(const void* at) { __builtin_prefetch(at, 0, 4 - kLevel); }

// What any compiler and any vector can do. The overloads below say it in one instruction where they can.
template <class V, class T> INLINE void store_first(T* to, V a, i64 count) {
  if (count >= LANES) return store(to, a);
  _Pragma("GCC unroll 16") EACH_LANE if (lane < count) to[lane] = a[lane];
}
template <int kFirst, int kStep, class V> INLINE V shuffle(V low, V high) {
#ifdef __clang__
  return __builtin_shufflevector(low, high, LANES_FROM(kFirst, kStep));
#else
  return __builtin_shuffle(low, high, decltype(low < high){LANES_FROM(kFirst, kStep)});
#endif
}
template <int kFirst, class V> INLINE V window(V low, V high) {
#if defined(__AVX512F__) && !defined(__clang__)
  // GCC would pick a permutation that needs an index register and overwrites an operand.
  if constexpr (sizeof(V) == 64) {
    typedef int Words __attribute__((vector_size(64)));
    return (V)__builtin_ia32_alignd512_mask((Words)high, (Words)low, kFirst * 16 / LANES, Words{}, -1);
  }
#endif
  return shuffle<kFirst, 1>(low, high);
}
template <int kFirst, class V> INLINE V alternate(V low, V high) { return shuffle<kFirst, 2>(low, high); }
template <class V> INLINE V abs(V a) {
  typedef decltype(a < a) Bits;
  return (V)((Bits)a & ~(Bits)(-V{}));
}
template <class V> INLINE V pick_less(V a, V b) { return a < b ? a : b; }
template <class V> INLINE V pick_greater(V a, V b) { return a > b ? a : b; }

#define BY_LANE(V, SUFFIX)                                                                                    \
  template <int = 0> INLINE V sqrt(V a) { EACH_LANE a[lane] = __builtin_sqrt##SUFFIX(a[lane]); return a; }    \
  template <int = 0> INLINE V floor(V a) { EACH_LANE a[lane] = __builtin_floor##SUFFIX(a[lane]); return a; }  \
  template <int = 0> INLINE V fma(V a, V b, V c) {                                                            \
    EACH_LANE a[lane] = __builtin_fma##SUFFIX(a[lane], b[lane], c[lane]);                                     \
    return a;                                                                                                 \
  }
BY_LANE(f32v, f)
BY_LANE(f64v, )

#define PASTE_(a, b, c, d) a##b##c##d
#define PASTE(a, b, c, d) PASTE_(a, b, c, d)
#define X86(name, rest) PASTE(__builtin_ia32_, name, X86_SUFFIX, rest)

#if defined(__clang__)
#if __has_builtin(__builtin_elementwise_sqrt) && __has_builtin(__builtin_elementwise_fma)
INLINE realv sqrt(realv a) { return __builtin_elementwise_sqrt(a); }
INLINE realv floor(realv a) { return __builtin_elementwise_floor(a); }
INLINE realv fma(realv a, realv b, realv c) { return __builtin_elementwise_fma(a, b, c); }
#endif
#elif defined(__AVX512F__) && VECTOR_BYTES == 64
INLINE realv sqrt(realv a) { return X86(sqrt, 512_mask)(a, a, -1, 4); }
INLINE realv floor(realv a) { return X86(rndscale, _mask)(a, 9, a, -1, 4); }
INLINE realv fma(realv a, realv b, realv c) { return X86(vfmadd, 512_mask)(a, b, c, -1, 4); }
INLINE realv fms(realv a, realv b, realv c) { return X86(vfmsub, 512_mask)(a, b, c, -1, 4); }
INLINE realv fnma(realv a, realv b, realv c) { return X86(vfnmadd, 512_mask)(a, b, c, -1, 4); }
INLINE realv pick_less(realv a, realv b) { return X86(min, 512_mask)(a, b, a, -1, 4); }
INLINE realv pick_greater(realv a, realv b) { return X86(max, 512_mask)(a, b, a, -1, 4); }
#elif defined(__AVX__) && VECTOR_BYTES == 32
INLINE realv sqrt(realv a) { return X86(sqrt, 256)(a); }
INLINE realv floor(realv a) { return X86(round, 256)(a, 9); }
INLINE realv pick_less(realv a, realv b) { return X86(min, 256)(a, b); }
INLINE realv pick_greater(realv a, realv b) { return X86(max, 256)(a, b); }
#ifdef __FMA__
INLINE realv fma(realv a, realv b, realv c) { return X86(vfmadd, 256)(a, b, c); }
INLINE realv fms(realv a, realv b, realv c) { return X86(vfmsub, 256)(a, b, c); }
INLINE realv fnma(realv a, realv b, realv c) { return X86(vfnmadd, 256)(a, b, c); }
#endif
#elif defined(__aarch64__) && VECTOR_BYTES == 16
INLINE realv sqrt(realv a) { return PASTE(vsqrtq_, REAL, , )(a); }
INLINE realv floor(realv a) { return PASTE(vrndmq_, REAL, , )(a); }
INLINE realv fma(realv a, realv b, realv c) { return PASTE(vfmaq_, REAL, , )(c, a, b); }
#endif

#if defined(__AVX512F__) && VECTOR_BYTES == 64
INLINE void store_first(real* to, realv a, i64 count) {
  // The compiler then narrows a load that only feeds this store, too.
  if (__builtin_constant_p(count) && count == 1) return (void)(*to = a[0]);
  if (__builtin_constant_p(count) && count == 2) return (void)__builtin_memcpy(to, &a, 2 * sizeof(real));
  X86(storeu, 512_mask)(to, a, (1u << (count < LANES ? count : LANES)) - 1);
}
#endif

// Lanes beyond the count take the first one's place, which is stored last. So neither needs a branch.
template <int... kLane> struct Lanes {
  template <class V, class T> INLINE V gather(const T* from, i64 stride, i64 count) {
    return V{from[kLane < count ? kLane * stride : 0]...};
  }
  template <i64 kStride, class V, class T> INLINE void scatter(T* to, V a, i64 count) {
#if defined(__AVX512F__) && VECTOR_BYTES == 64
    if constexpr (kStride == 2 && __is_same(T, real)) {
      const unsigned even = 0x55555555 & ((1ull << 2 * least(count, LANES)) - 1);
      X86(storeu, 512_mask)(to, V{a[kLane / 2]...}, even);
      return X86(storeu, 512_mask)(to + LANES, V{a[(LANES + kLane) / 2]...}, even >> LANES);
    } else
#endif
    ((to[LANES - 1 - kLane < count ? (LANES - 1 - kLane) * kStride : 0] = a[LANES - 1 - kLane]), ...);
  }
};
template <class V, class T> INLINE V gather(const T* from, i64 stride, i64 count) {
  return Lanes<LANES_FROM(0, 1)>::gather<V>(from, stride, count);
}
template <i64 kStride, class V, class T> INLINE void scatter(T* to, V a, i64 count) {
  Lanes<LANES_FROM(0, 1)>::scatter<kStride>(to, a, count);
}

// Stores past the caches are not ordered with others, so a function that makes any ends with `fence`.
#if defined(__SSE2__)
INLINE void stream(real* to, realv a) {
#if defined(__clang__)
  __builtin_nontemporal_store(a, (realv*)to);
#elif VECTOR_BYTES == 16
  X86(movnt, )(to, a);
#elif VECTOR_BYTES == 32
  X86(movnt, 256)(to, a);
#else
  X86(movnt, 512)(to, a);
#endif
}
INLINE void fence() { __builtin_ia32_sfence(); }
#else
INLINE void stream(real* to, realv a) { store(to, a); }
INLINE void fence() {}
#endif

template <class V> INLINE V fms(V a, V b, V c) { return fma(a, b, -c); }
template <class V> INLINE V fnma(V a, V b, V c) { return fma(-a, b, c); }
template <class V> INLINE V min(V a, V b) { return a != a ? a : pick_less(a, b); }
template <class V> INLINE V max(V a, V b) { return a != a ? a : pick_greater(a, b); }

// NaN, and what does not fit, become the lowest integer.
template <class V, class From> INLINE V truncate(From a) {
  const From lowest = convert<From>((V{} + 1) << (8 * sizeof(V) / LANES - 1));
  return convert<V>(abs(a) < -lowest ? a : lowest);
}
