// Updates every patch on the queue's device, and waits for that. It needs no scratch memory. The batch itself is read
// on the host, and all that its members point to on the device.
template <int kHalo = 1, class Batch>
static void rusanov(sycl::queue& queue, Batch& batch, const Parameters& parameters = {}) {
  if (batch.numberOfCells <= 0) return;
  constexpr int kCount = kCells[0] * kCells[1] * kCells[2];
  const std::size_t most = queue.get_device().get_info<sycl::info::device::max_work_group_size>();
  const std::size_t wanted = kCount < 256 ? kCount : 256, threads = wanted < most ? wanted : most;
  const auto in = batch.QIn;
  const auto out = batch.QOut;
  const auto centre = batch.cellCentre, size = batch.cellSize;
  const auto t = batch.t, dt = batch.dt;
  const auto speeds = batch.maxEigenvalue;
  const sycl::nd_range<1> range(batch.numberOfCells * threads, threads);
  queue.parallel_for(range, [=](sycl::nd_item<1> item) {
    const int p = item.get_group(0);
    const detail::Patch patch(centre, size, t, dt, p);
    Real largest = 0;
    bool is_broken = false;
    for (int cell = item.get_local_id(0); cell < kCount; cell += threads) {
      const int x = cell % kCells[0], y = cell / kCells[0] % kCells[1], z = cell / (kCells[0] * kCells[1]);
      const Real* const from = in[p] + detail::interior<kHalo>() + detail::offset<kHalo>(x, y, z);
      const Real speed = detail::update<kHalo>(from, out[p] + std::ptrdiff_t(cell) * detail::kValues, x, y, z, patch, parameters);
      is_broken |= sycl::isnan(speed);
      largest = sycl::fmax(largest, speed);
    }
    largest = sycl::reduce_over_group(item.get_group(), largest, sycl::maximum<Real>());
    is_broken = sycl::any_of_group(item.get_group(), is_broken);
    if (item.get_local_id(0) == 0) speeds[p] = is_broken ? std::numeric_limits<Real>::quiet_NaN() : largest;
  }).wait_and_throw();
}
