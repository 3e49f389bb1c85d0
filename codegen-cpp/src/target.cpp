// Memory on an OpenMP device. A queue is its device's number, since a target region waits for its own end.
#include <omp.h>
#include <stddef.h>

// Mapped data is held twice on the device, so it moves in pieces of this many words.
static const size_t kPiece = 1 << 22;

extern "C" const char* patchflux_open(int device, void** queue) {
  *queue = (void*)(size_t)device;
  return device < omp_get_num_devices() ? nullptr : "OpenMP does not offload to it; is OMP_TARGET_OFFLOAD disabled?";
}

extern "C" void patchflux_close(void*) {}

extern "C" const char* patchflux_allocate(void* queue, size_t bytes, unsigned** zeros) {
  unsigned* words = *zeros = (unsigned*)omp_target_alloc(bytes, (size_t)queue);
  if (!words) return nullptr;
#pragma omp target teams distribute parallel for device((size_t)queue) is_device_ptr(words)
  for (size_t i = 0; i < bytes / 4; i++) words[i] = 0;
  return nullptr;
}

extern "C" void patchflux_free(void* queue, void* memory) { omp_target_free(memory, (size_t)queue); }

extern "C" const char* patchflux_write(void* queue, unsigned* words, const unsigned* host, size_t bytes) {
  for (size_t left = bytes / 4, count; left; left -= count, words += count, host += count) {
    count = left < kPiece ? left : kPiece;
#pragma omp target teams distribute parallel for device((size_t)queue) is_device_ptr(words) map(to: host[0:count])
    for (size_t i = 0; i < count; i++) words[i] = host[i];
  }
  return nullptr;
}

extern "C" const char* patchflux_read(void* queue, const unsigned* words, unsigned* host, size_t bytes) {
  for (size_t left = bytes / 4, count; left; left -= count, words += count, host += count) {
    count = left < kPiece ? left : kPiece;
#pragma omp target teams distribute parallel for device((size_t)queue) is_device_ptr(words) map(from: host[0:count])
    for (size_t i = 0; i < count; i++) host[i] = words[i];
  }
  return nullptr;
}
