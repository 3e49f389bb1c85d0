// The scratch memory that a call needs, for as many threads as OpenMP now allows. It may have any alignment and any
// contents.
static inline std::size_t scratchBytes() { return detail::kScratchBytes * omp_get_max_threads(); }

// Shares the patches among OpenMP's threads. Without `scratch`, it allocates its own.
template <int kHalo = 1, class Batch>
static void rusanov(Batch& batch, const Parameters& parameters = {}, void* scratch = nullptr) {
  const std::unique_ptr<char[]> own(scratch ? nullptr : new char[scratchBytes()]());
  char* const memory = scratch ? (char*)scratch : own.get();
#pragma omp parallel for schedule(static) if (batch.numberOfCells > 1)
  for (int p = 0; p < batch.numberOfCells; p++)
    detail::update<kHalo>(batch, p, parameters, memory + detail::kScratchBytes * omp_get_thread_num());
}
