
// One thread's scratch: the kernel's own, its two arrays, and room to start on a cache line.
constexpr std::size_t kScratchBytes = kKernelBytes + 2 * kArrayBytes + 64;

// For each lane of a result, the element that it takes of kValues vectors in a row: from cells to one field, and back.
template <int kField> struct OfField {
  static constexpr int at(int lane) { return lane * kValues + kField; }
};
template <int kVector> struct OfCells {
  static constexpr int at(int lane) {
    return (kVector * LANES + lane) % kValues * LANES + (kVector * LANES + lane) / kValues;
  }
};

// Fills the lanes from kLane on, with one shuffle for each vector that they take from.
template <class Map, int kLane, int... kLanes>
INLINE realv pick(realv picked, const realv* from, std::integer_sequence<int, kLanes...> lanes) {
  if constexpr (kLane == LANES) {
    return picked;
  } else {
    constexpr int kFirst = Map::at(0) / LANES, kSource = Map::at(kLane) / LANES;
    constexpr bool kIsNew = ((kLanes >= kLane || Map::at(kLanes) / LANES != kSource) && ...);
    // Until a second vector has joined it, `picked` is the first one as it was loaded.
    constexpr bool kIsRaw = ((kLanes >= kLane || Map::at(kLanes) / LANES == kFirst) && ...);
    if constexpr (kIsNew || (kIsRaw && kLane == LANES - 1)) {
#define TAKEN (Map::at(kLanes) / LANES == kSource ? LANES + Map::at(kLanes) % LANES : kIsRaw ? Map::at(kLanes) % LANES : kLanes)
#ifdef __clang__
      picked = __builtin_shufflevector(picked, from[kSource], TAKEN...);
#else
      picked = __builtin_shuffle(picked, from[kSource], maskv{TAKEN...});
#endif
    }
    return pick<Map, kLane + 1>(picked, from, lanes);
  }
}

// Turns kValues vectors, kFrom elements apart, into as many that lie kTo apart.
template <template <int> class Map, i64 kFrom, i64 kTo, int... kVectors>
INLINE void transpose(const real* from, real* to, std::integer_sequence<int, kVectors...>) {
  const realv loaded[] = {load<realv>(from + kVectors * kFrom)...};
  const std::make_integer_sequence<int, LANES> lanes;
  (store(to + kVectors * kTo, pick<Map<kVectors>, 1>(loaded[Map<kVectors>::at(0) / LANES], loaded, lanes)), ...);
}

// Copies a row's cells from ExaHyPE's layout to the kernel's, or back. Its last vector may overlap the one before.
template <bool kIsIn> INLINE void copy_row(const real* from, real* to) {
  const std::make_integer_sequence<int, kValues> vectors;
  for (i64 next = 0; next < kCells[0]; next += kCells[0] < LANES ? 1 : LANES) {
    const i64 x = least(next, kCells[0] - LANES);
    if constexpr (kCells[0] < LANES) {
      for (int u = 0; u < kValues; u++) {
        const i64 in_cells = next * kValues + u, in_fields = u * kFieldStride + next;
        to[kIsIn ? in_fields : in_cells] = from[kIsIn ? in_cells : in_fields];
      }
    } else if constexpr (kIsIn) {
      transpose<OfField, LANES, kFieldStride>(from + x * kValues, to + x, vectors);
    } else {
      transpose<OfCells, kFieldStride, LANES>(from + x, to + x * kValues, vectors);
    }
  }
}

// Updates patch p of a batch.
template <int kHalo, class Batch> static void update(Batch& batch, int p, const Parameters& parameters, char* scratch) {
  scratch += -(std::size_t)scratch % 64;
  // The kernel only prefetches the last two.
  real* const arrays[] = {(real*)(scratch + kKernelBytes), (real*)(scratch + kKernelBytes + kArrayBytes),
                          const_cast<real*>(batch.QIn[least(p + 1, batch.numberOfCells - 1)]), batch.QOut[p]};
  const real* const in = batch.QIn[p] + interior<kHalo>();
  constexpr i64 kRows = kDimensions > 1, kPlanes = kDimensions > 2;
  for (i64 z = -kPlanes; z < kCells[2] + kPlanes; z++) {
    const bool is_inside = z >= 0 && z < kCells[2];
    for (i64 y = is_inside ? -kRows : 0; y < kCells[1] + (is_inside ? kRows : 0); y++) {
      const real* const from = in + offset<kHalo>(0, y, z);
      real* const to = arrays[0] + kOrigin + y * kRowStride + z * kPlaneStride;
      copy_row<true>(from, to);
      if (!is_inside || y < 0 || y == kCells[1]) continue;
      _Pragma("GCC unroll 16") for (int u = 0; u < kValues; u++) {
        to[u * kFieldStride - 1] = from[u - kValues];
        to[u * kFieldStride + kCells[0]] = from[kCells[0] * kValues + u];
      }
    }
  }

  const Patch patch(batch.cellCentre, batch.cellSize, batch.t, batch.dt, p);
  const real scalars[] = {@PARAMETERS@};
  const int origin[3] = {};
  real largest;
  (void)parameters;
  launch(arrays, scalars, &largest, origin, scratch);
  batch.maxEigenvalue[p] = largest;

  real* out = batch.QOut[p];
  for (i64 z = 0; z < kCells[2]; z++)
    for (i64 y = 0; y < kCells[1]; y++, out += kCells[0] * kValues)
      copy_row<false>(arrays[1] + kOrigin + y * kRowStride + z * kPlaneStride, out);
}
