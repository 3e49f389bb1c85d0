// The devices of a SYCL 2020 implementation, each with a queue that keeps its order, and their memory.
#include <string>
#include <sycl/sycl.hpp>

static thread_local std::string text;

template <class Work> static const char* attempt(Work work) {
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    return (text = error.what()).c_str();
  }
}

static std::vector<sycl::device> usable() {
  std::vector<sycl::device> devices;
  for (const auto& device : sycl::device::get_devices())
    if (device.has(sycl::aspect::usm_device_allocations)) devices.push_back(device);
  return devices;
}

// A line for each: whether it is a CPU and has f64, its memory, units, group size, group memory and name.
extern "C" const char* patchflux_devices() {
  namespace info = sycl::info::device;
  std::string lines;
  attempt([&] {
    for (const auto& device : usable()) {
      const unsigned long long numbers[] = {device.is_cpu(),
                                            device.has(sycl::aspect::fp64),
                                            device.get_info<info::global_mem_size>(),
                                            device.get_info<info::max_compute_units>(),
                                            device.get_info<info::max_work_group_size>(),
                                            device.get_info<info::local_mem_size>()};
      for (const auto number : numbers) lines += std::to_string(number) + ' ';
      lines += device.get_info<info::name>() + '\n';
    }
  });
  return (text = lines).c_str();
}

extern "C" const char* patchflux_open(int device, sycl::queue** queue) {
  const auto rethrow = [](sycl::exception_list errors) {
    for (const auto& error : errors) std::rethrow_exception(error);
  };
  return attempt([&] { *queue = new sycl::queue(usable().at(device), rethrow, sycl::property::queue::in_order()); });
}

extern "C" void patchflux_close(sycl::queue* queue) { delete queue; }

extern "C" const char* patchflux_allocate(sycl::queue* queue, size_t bytes, void** zeros) {
  return attempt([&] {
    if ((*zeros = sycl::malloc_device(bytes, *queue))) queue->memset(*zeros, 0, bytes).wait_and_throw();
  });
}

extern "C" void patchflux_free(sycl::queue* queue, void* memory) {
  attempt([&] {
    queue->wait();
    sycl::free(memory, *queue);
  });
}

extern "C" const char* patchflux_write(sycl::queue* queue, void* to, const void* from, size_t bytes) {
  return attempt([&] {
    queue->memcpy(to, from, bytes);
    queue->wait_and_throw();
  });
}

extern "C" const char* patchflux_read(sycl::queue* queue, const void* from, void* to, size_t bytes) {
  return patchflux_write(queue, to, from, bytes);
}
