// The scratch memory that a call needs. It may have any alignment and any contents.
static inline std::size_t scratchBytes() { return detail::kScratchBytes; }

// Updates every patch on the calling thread. Without `scratch`, it allocates its own.
template <int kHalo = 1, class Batch>
static void rusanov(Batch& batch, const Parameters& parameters = {}, void* scratch = nullptr) {
  const std::unique_ptr<char[]> own(scratch ? nullptr : new char[scratchBytes()]());
  char* const memory = scratch ? (char*)scratch : own.get();
  for (int p = 0; p < batch.numberOfCells; p++) detail::update<kHalo>(batch, p, parameters, memory);
}
