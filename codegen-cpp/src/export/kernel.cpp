// Compile this as C++17 with GCC or Clang, as in `c++ -std=c++17 -O2 -march=native -c`. It needs only the C library.
@HEADER@
#include <stdlib.h>
@FOREWORD@
namespace {
namespace patchflux {
@KERNEL@}
}

int @NAME@_run(@NAME@_arguments* arguments, void* scratch) {
  using patchflux::real;
  // The last entries only keep the lists from being empty.
  real* const arrays[] = {@ARRAYS@nullptr};
  const real parameters[] = {@PARAMETERS@0};
  real results[@RESULTS@];
  for (size_t n = 0; n + 1 < sizeof arrays / sizeof *arrays; n++)
    if (!arrays[n] || (size_t)arrays[n] % 64) return 1;
  char* const memory = (char*)(scratch ? scratch : calloc(@NAME@_SCRATCH_BYTES, 1));
  if (!memory) return 2;
  patchflux::launch(arrays, parameters, results, arguments->origin, memory + -(size_t)memory % 64);
  if (!scratch) free(memory);
@STORES@  return 0;
}
