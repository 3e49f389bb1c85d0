
// One parallel region for a whole sequence. Its first thread leads, and the others take shares of each phase.
#include <omp.h>

extern "C" void patchflux_region(int threads, void (*member)(const void*, int), const void* data) {
#pragma omp parallel num_threads(threads) if (threads > 1)
  member(data, omp_get_thread_num());
}
