using sycl::fabs, sycl::floor, sycl::fma, sycl::sqrt;

// Updates the cell at `in`, and gives its largest speed.
template <int kHalo>
static inline Real update(const Real* in, Real* out, idx x, idx y, idx z, const Patch& patch, const Parameters& parameters) {
  [[maybe_unused]] const idx origin_x = 0, origin_y = 0, origin_z = 0;
  Real largest;
@BODY@  return largest;
}
