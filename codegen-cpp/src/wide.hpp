// A kernel in f32 has vectors of f64 that take two registers. GCC cuts those in two for plain arithmetic, but does
// everything else lane by lane unless it is given the halves.
#ifndef WIDE_VECTORS
#define WIDE_VECTORS
typedef f64 f64h __attribute__((vector_size(VECTOR_BYTES)));
typedef i64 i64h __attribute__((vector_size(VECTOR_BYTES)));
template <class V> struct Halves;
template <> struct Halves<f64v> { f64h low, high; };
template <> struct Halves<i64v> { i64h low, high; };
template <class V> INLINE Halves<V> halves(V a) {
  Halves<V> both;
  __builtin_memcpy(&both, &a, sizeof a);
  return both;
}
template <class V> INLINE V whole(Halves<V> both) {
  V a;
  __builtin_memcpy(&a, &both, sizeof a);
  return a;
}
#define HALF(name, half) halves(name).half
#define BY_HALVES(V, OF) whole<V>({OF(low), OF(high)})

#define COMPARISON(name, sign)                                                                             \
  template <class V> INLINE maskv name(V a, V b) {                                                         \
    return convert<maskv>(                                                                                 \
        whole<i64v>({(i64h)(HALF(a, low) sign HALF(b, low)), (i64h)(HALF(a, high) sign HALF(b, high))}));  \
  }
COMPARISON(wide_lt, <)
COMPARISON(wide_le, <=)
COMPARISON(wide_eq, ==)
COMPARISON(wide_ne, !=)
template <class V> INLINE V wide_select(maskv holds, V yes, V no) {
  const i64v bits = convert<i64v>(holds);
  return (V)((bits & (i64v)yes) | (~bits & (i64v)no));
}

#define OF_TWO(name)                                                                                   \
  INLINE f64v name(f64v a, f64v b) {                                                                   \
    return whole<f64v>({name(HALF(a, low), HALF(b, low)), name(HALF(a, high), HALF(b, high))});        \
  }
OF_TWO(pick_less)
OF_TWO(pick_greater)
OF_TWO(min)
OF_TWO(max)

#if defined(__clang__)
#if __has_builtin(__builtin_elementwise_sqrt) && __has_builtin(__builtin_elementwise_fma)
#define HALF_SQRT(half) __builtin_elementwise_sqrt(HALF(a, half))
#define HALF_FLOOR(half) __builtin_elementwise_floor(HALF(a, half))
#define HALF_FMA(half) __builtin_elementwise_fma(HALF(a, half), HALF(b, half), HALF(c, half))
#endif
#elif defined(__AVX512F__) && VECTOR_BYTES == 64
#define HALF_SQRT(half) __builtin_ia32_sqrtpd512_mask(HALF(a, half), f64h{}, -1, 4)
#define HALF_FLOOR(half) __builtin_ia32_rndscalepd_mask(HALF(a, half), 9, f64h{}, -1, 4)
#define HALF_FMA(half) __builtin_ia32_vfmaddpd512_mask(HALF(a, half), HALF(b, half), HALF(c, half), -1, 4)
#elif defined(__AVX__) && defined(__FMA__) && VECTOR_BYTES == 32
#define HALF_SQRT(half) __builtin_ia32_sqrtpd256(HALF(a, half))
#define HALF_FLOOR(half) __builtin_ia32_roundpd256(HALF(a, half), 9)
#define HALF_FMA(half) __builtin_ia32_vfmaddpd256(HALF(a, half), HALF(b, half), HALF(c, half))
#endif
#ifdef HALF_FMA
INLINE f64v sqrt(f64v a) { return BY_HALVES(f64v, HALF_SQRT); }
INLINE f64v floor(f64v a) { return BY_HALVES(f64v, HALF_FLOOR); }
INLINE f64v fma(f64v a, f64v b, f64v c) { return BY_HALVES(f64v, HALF_FMA); }
INLINE f64v fms(f64v a, f64v b, f64v c) { return fma(a, b, -c); }
INLINE f64v fnma(f64v a, f64v b, f64v c) { return fma(-a, b, c); }
#endif
#endif
