//! The `opencl` backend's launcher.

use std::sync::Arc;

use ocl::core::{self, ArgVal, DeviceFpConfig, DeviceType, Status};
use ocl::enums::{DeviceInfo, DeviceInfoResult};
use ocl::{Buffer, Context, Platform, Program, Queue};
use patchflux_sdfg::Error;
use patchflux_sdfg::device::{Device, Dispatch, Launcher, Module};

/// The OpenCL devices of this machine.
pub struct Drivers(Vec<(Platform, ocl::Device, Device)>);

impl Drivers {
    /// Asks each driver that is installed.
    pub fn find() -> Result<Self, Error> {
        let mut count = 0;
        // SAFETY: with no list, only the count is written. `ocl` itself would wait ten seconds for a driver to appear.
        unsafe { ocl::ffi::clGetPlatformIDs(0, std::ptr::null_mut(), &mut count) };
        let platforms = if count > 0 { core::get_platform_ids().unwrap_or_default() } else { Vec::new() };
        let mut devices = Vec::new();
        for platform in platforms.into_iter().map(Platform::new) {
            let found = ocl::Device::list_all(platform).unwrap_or_default();
            devices
                .extend(found.into_iter().filter_map(|device| Some((platform, device, describe(platform, device)?))));
        }
        // Loaders list the drivers in no fixed order.
        devices.sort_by(|a, b| b.2.name.cmp(&a.2.name));
        if devices.is_empty() {
            let message = "no OpenCL driver; install your GPU's, or one for the CPU with `apt install pocl-opencl-icd`";
            return Err(Error::Unavailable(message.into()));
        }
        Ok(Self(devices))
    }

    /// The devices.
    pub fn devices(&self) -> Vec<Device> {
        self.0.iter().map(|(.., device)| device.clone()).collect()
    }

    /// The launcher for one of [`Drivers::devices`].
    pub fn open(&self, place: usize) -> Result<OpenCl, Error> {
        let (platform, handle, device) = self.0[place].clone();
        let context = Context::builder().platform(platform).devices(handle).build();
        let opened = context.and_then(|context| Ok((Queue::new(&context, handle, None)?, context)));
        let (queue, context) = opened.map_err(|error| Error::Unavailable(failure(&device, error).to_string()))?;
        Ok(OpenCl { queue, context, device })
    }
}

fn describe(platform: Platform, handle: ocl::Device) -> Option<Device> {
    use DeviceInfoResult::{DoubleFpConfig, GlobalMemSize, LocalMemSize, MaxComputeUnits, Type};
    let asked = [DeviceInfo::Type, DeviceInfo::GlobalMemSize, DeviceInfo::MaxComputeUnits, DeviceInfo::LocalMemSize];
    let [Ok(Type(kind)), Ok(GlobalMemSize(memory)), Ok(MaxComputeUnits(units)), Ok(LocalMemSize(group_bytes))] =
        asked.map(|what| handle.info(what))
    else {
        return None;
    };
    let has_f64 = matches!(handle.info(DeviceInfo::DoubleFpConfig), Ok(DoubleFpConfig(config)) if !config.is_empty());
    let typical = Device::typical(handle.name().ok()?.trim(), kind.contains(DeviceType::CPU));
    let threads = handle.max_wg_size().ok()?;
    let vectorises_branches = typical.is_cpu && platform.name().ok()? != "Portable Computing Language";
    Some(Device {
        has_f64,
        vectorises_branches,
        ..typical.limited_to(memory as usize, units as usize, threads, group_bytes as usize)
    })
}

fn failure(device: &Device, error: impl Into<ocl::Error>) -> Error {
    let error = error.into();
    let cause = error.api_status().map_or_else(|| error.to_string(), |status| format!("{status:?}"));
    Error::Failed(format!("the device `{}` failed: {cause}", device.name))
}

/// One device's queue.
pub struct OpenCl {
    queue: Queue,
    /// Some drivers end a context that only its queue holds.
    context: Context,
    device: Device,
}

/// A kernel with its arguments set.
pub struct Bound(core::Kernel, Dispatch<Buffer<u8>>);

impl Launcher for OpenCl {
    type Memory = Buffer<u8>;
    type Code = (Program, Vec<String>);
    type Bound = Bound;

    fn name(&self) -> &'static str {
        "opencl"
    }

    fn device(&self) -> &Device {
        &self.device
    }

    fn print(&self, module: &Module, _: &Device) -> Result<String, Error> {
        Ok(crate::opencl_c::print(module))
    }

    fn build(&self, text: &str, entries: &[String]) -> Result<Self::Code, Error> {
        let can_round = matches!(
            self.queue.device().info(DeviceInfo::SingleFpConfig),
            Ok(DeviceInfoResult::SingleFpConfig(config)) if config.contains(DeviceFpConfig::CORRECTLY_ROUNDED_DIVIDE_SQRT)
        );
        let options = if can_round { "-w -cl-fp32-correctly-rounded-divide-sqrt" } else { "-w" };
        let program = Program::builder().src(text).cmplr_opt(options).devices(self.queue.device()).build(&self.context);
        Ok((program.map_err(|error| failure(&self.device, error))?, entries.into()))
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer<u8>, Error> {
        // A driver may set the memory aside only when it is first written.
        let buffer = Buffer::builder().queue(self.queue.clone()).len(bytes).fill_val(0).build();
        buffer.and_then(|buffer| self.queue.finish().map(|()| buffer)).map_err(|error| match error.api_status() {
            Some(Status::CL_MEM_OBJECT_ALLOCATION_FAILURE | Status::CL_INVALID_BUFFER_SIZE) => {
                self.device.out_of_memory(bytes)
            }
            _ => failure(&self.device, error),
        })
    }

    fn write(&self, memory: &Buffer<u8>, bytes: &[u8]) -> Result<(), Error> {
        memory.write(bytes).enq().map_err(|error| failure(&self.device, error))
    }

    fn read(&self, memory: &Buffer<u8>, bytes: &mut [u8]) -> Result<(), Error> {
        memory.read(bytes).enq().map_err(|error| failure(&self.device, error))
    }

    fn bind(&self, code: &Arc<Self::Code>, dispatch: Dispatch<Buffer<u8>>) -> Result<Bound, Error> {
        let arrays = dispatch.views.iter().map(|view| ArgVal::mem(view.memory.as_core()));
        let kernel = core::create_kernel(&code.0, &code.1[dispatch.routine]).and_then(|kernel| {
            let mut arguments = (0..).zip(arrays.chain([ArgVal::scalar(&dispatch.call)]));
            arguments.try_for_each(|(place, argument)| core::set_kernel_arg(&kernel, place, argument)).map(|()| kernel)
        });
        Ok(Bound(kernel.map_err(|error| failure(&self.device, error))?, dispatch))
    }

    unsafe fn submit(&self, dispatches: &[Bound]) -> Result<(), Error> {
        for Bound(kernel, Dispatch { groups, shape, .. }) in dispatches {
            let [width, height] = shape.map(|threads| threads as usize);
            let (all, group) = ([groups * width, height, 1], Some([width, height, 1]));
            // SAFETY: the caller vouches for what the kernel does with its arrays.
            unsafe {
                core::enqueue_kernel(
                    &self.queue,
                    kernel,
                    2,
                    None,
                    &all,
                    group,
                    None::<core::Event>,
                    None::<&mut core::Event>,
                )
            }
            .map_err(|error| failure(&self.device, error))?;
        }
        Ok(())
    }
}
