// A host that knows only the documented layout and formula. It calls the exported kernel and a plain loop on the same
// patches, and prints their largest difference and the least nanoseconds a cell of each.
//
// Usage: exahype PATCHES ROUNDS. It is compiled with -DEULER or -DCHANNEL, -DHALO=1 or more, and perhaps -DON_DEVICE.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

// A host's macro may have the name of one of the kernel's.
#define LANES -1
#include "kernel.hpp"
static_assert(LANES == -1);

namespace kernel = patchflux::kernel;
using kernel::kCells;
constexpr int D = kernel::kDimensions, U = kernel::kUnknowns, V = U + kernel::kAuxiliaries, H = HALO;

#ifdef EULER
static double pressure(const double* q) { return 0.4 * (q[4] - 0.5 * (q[1] * q[1] + q[2] * q[2] + q[3] * q[3]) / q[0]); }
static void flux(const double* q, const double*, int axis, double* f) {
  const double velocity = q[1 + axis] / q[0], p = pressure(q);
  for (int u = 0; u < U; u++) f[u] = velocity * q[u];
  f[1 + axis] += p;
  f[4] += velocity * p;
}
static double speed(const double* q, double, int axis) {
  return std::abs(q[1 + axis] / q[0]) + std::sqrt(1.4 * pressure(q) / q[0]);
}
static void product(const double*, const double*, const double*, int, double*) {}
static void source(const double*, const double*, double, double*) {}
static const double kTypical[] = {1, 0.3, -0.2, 0.1, 2.5};
static void configure(kernel::Parameters&) {}
#else
// The unknowns are h and m, and the auxiliaries bed and drag.
constexpr double kGravity = 3.7;
static void flux(const double* q, const double* x, int axis, double* f) {
  f[0] = (1 + axis) * q[1];
  f[1] = q[1] * q[1] / q[0] + x[axis] * q[3];
}
static double speed(const double* q, double t, int axis) {
  return (1 + axis) * std::abs(q[1] / q[0]) + std::sqrt(kGravity * q[0]) + t;
}
static void product(const double* q, const double* jump, const double* x, int axis, double* n) {
  n[0] = x[axis] * q[3] * jump[1];
  n[1] = kGravity * q[0] * (jump[0] + jump[2]);
}
static void source(const double* q, const double* x, double t, double* s) {
  s[0] = std::sin(x[D - 1] + t);
  s[1] = -q[3] * q[1];
}
static const double kTypical[] = {1, 0.3, -0.5, 0.7};
static void configure(kernel::Parameters& parameters) { parameters.user_g = kGravity; }
#endif

struct Vector {
  double entries[D];
  double operator[](int axis) const { return entries[axis]; }
};

struct CellData {
  double** QIn;
  Vector *cellCentre, *cellSize;
  double *t, *dt;
  double** QOut;
  double* maxEigenvalue;
  int numberOfCells;
};

constexpr int halo(int axis) { return axis < D ? H : 0; }
constexpr int span(int axis) { return kCells[axis] + 2 * halo(axis); }
constexpr int kIn = span(0) * span(1) * span(2) * V, kOut = kCells[0] * kCells[1] * kCells[2] * V;
constexpr int kStrides[] = {V, span(0) * V, span(0) * span(1) * V};
constexpr int at(int x, int y, int z) { return (((z + halo(2)) * span(1) + y + halo(1)) * span(0) + x + H) * V; }

// G and N at the face between two cells, of which the left one lies at x.
static inline void face(const double* left, const double* right, const double* x, double dx, double t, int axis,
                        double* g, double* n) {
  double moved[D], f[2][U], mean[V], jump[V];
  std::copy(x, x + D, moved);
  flux(left, moved, axis, f[0]);
  moved[axis] += dx;
  flux(right, moved, axis, f[1]);
  const double fastest = std::max(speed(left, t, axis), speed(right, t, axis));
  for (int u = 0; u < V; u++) mean[u] = (left[u] + right[u]) / 2, jump[u] = right[u] - left[u];
  for (int u = 0; u < U; u++) g[u] = (f[0][u] + f[1][u]) / 2 - fastest * jump[u] / 2;
  moved[axis] -= dx / 2;
  product(mean, jump, moved, axis, n);
}

static void plain(CellData& batch) {
  for (int p = 0; p < batch.numberOfCells; p++) {
    const double t = batch.t[p], dt = batch.dt[p];
    double dx[D], ratio[D], largest = 0, *out = batch.QOut[p];
    for (int axis = 0; axis < D; axis++) dx[axis] = batch.cellSize[p][axis] / kCells[axis], ratio[axis] = dt / dx[axis];
    for (int k = 0; k < kCells[2]; k++)
      for (int j = 0; j < kCells[1]; j++)
        for (int i = 0; i < kCells[0]; i++, out += V) {
          const int cell[] = {i, j, k};
          const double* q = batch.QIn[p] + at(i, j, k);
          double x[D], s[U] = {}, next[V];
          for (int a = 0; a < D; a++) x[a] = batch.cellCentre[p][a] - batch.cellSize[p][a] / 2 + (cell[a] + 0.5) * dx[a];
          source(q, x, t, s);
          for (int u = 0; u < V; u++) next[u] = u < U ? q[u] + dt * s[u] : q[u];
#pragma GCC unroll 3
          for (int axis = 0; axis < D; axis++) {
            double g[2][U], n[2][U] = {}, before[D];
            std::copy(x, x + D, before);
            before[axis] -= dx[axis];
            face(q - kStrides[axis], q, before, dx[axis], t, axis, g[0], n[0]);
            face(q, q + kStrides[axis], x, dx[axis], t, axis, g[1], n[1]);
            for (int u = 0; u < U; u++) next[u] -= ratio[axis] * (g[1][u] - g[0][u] + (n[0][u] + n[1][u]) / 2);
          }
          for (int axis = 0; axis < D; axis++) largest = std::max(largest, speed(next, t + dt, axis));
          std::copy(next, next + V, out);
        }
    batch.maxEigenvalue[p] = largest;
  }
}

#ifdef ON_DEVICE
static sycl::queue queue;
template <class T> static T* allocate(int count) { return sycl::malloc_shared<T>(count, queue); }
#else
template <class T> static T* allocate(int count) { return new T[count](); }
#endif

static double uniform() { return std::rand() / double(RAND_MAX); }

static CellData inputs(int patches) {
  CellData batch{allocate<double*>(patches), allocate<Vector>(patches), allocate<Vector>(patches),
                 allocate<double>(patches),  allocate<double>(patches), nullptr, nullptr, patches};
  for (int p = 0; p < patches; p++) {
    batch.t[p] = uniform(), batch.dt[p] = 0.002 * (1 + uniform());
    for (int axis = 0; axis < D; axis++) {
      batch.cellCentre[p].entries[axis] = uniform();
      batch.cellSize[p].entries[axis] = 0.05 * kCells[axis] * (1 + uniform());
    }
    double* value = batch.QIn[p] = allocate<double>(kIn);
    for (int k = -halo(2); k < kCells[2] + halo(2); k++)
      for (int j = -halo(1); j < kCells[1] + halo(1); j++)
        for (int i = -H; i < kCells[0] + H; i++) {
          const int outside = (i < 0 || i >= kCells[0]) + (j < 0 || j >= kCells[1]) + (k < 0 || k >= kCells[2]);
          for (int u = 0; u < V; u++) *value++ = outside > 1 ? NAN : kTypical[u] + 0.2 * uniform();
        }
  }
  return batch;
}

static CellData with_outputs(CellData batch) {
  batch.QOut = allocate<double*>(batch.numberOfCells);
  batch.maxEigenvalue = allocate<double>(batch.numberOfCells);
  for (int p = 0; p < batch.numberOfCells; p++) batch.QOut[p] = allocate<double>(kOut);
  return batch;
}

int main(int, char** arguments) {
  const int patches = std::atoi(arguments[1]), rounds = std::atoi(arguments[2]);
  CellData expected = with_outputs(inputs(patches)), found = with_outputs(expected);
  kernel::Parameters parameters;
  configure(parameters);
#ifdef ON_DEVICE
  const auto exported = [&](int) { kernel::rusanov<H>(queue, found, parameters); };
#else
  // Every other round has the host's scratch, which is full of NaN and not aligned.
  std::vector<char> scratch(kernel::scratchBytes() + 1, char(-1));
  const auto exported = [&](int round) { kernel::rusanov<H>(found, parameters, round % 2 ? &scratch[1] : nullptr); };
#endif

  double least[2] = {INFINITY, INFINITY}, difference = 0;
  const auto compare = [&](double a, double& b) {
    difference = std::isnan(a - b) ? INFINITY : std::max(difference, std::abs(a - b));
    b = NAN;
  };
  for (int round = 0; round < rounds; round++) {
    for (int side = 0; side < 2; side++) {
      const auto start = std::chrono::steady_clock::now();
      side ? exported(round) : plain(expected);
      const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
      least[side] = std::min(least[side], time.count() / patches / (kOut / V));
    }
    for (int p = 0; p < patches; p++) {
      compare(expected.maxEigenvalue[p], found.maxEigenvalue[p]);
      for (int n = 0; n < kOut; n++) compare(expected.QOut[p][n], found.QOut[p][n]);
    }
  }

  // A broken cell shows in its own patch's speed alone.
  found.QIn[0][at(0, 0, 0)] = NAN;
  exported(0);
  std::printf("%g %g %g\n", difference, least[0], least[1]);
  return !std::isnan(found.maxEigenvalue[0]) || std::isnan(found.maxEigenvalue[patches - 1]);
}
