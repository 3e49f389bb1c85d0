//! The `wgpu` backend's launcher, on Vulkan, Metal or DX12.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use patchflux_sdfg::Error;
use patchflux_sdfg::device::{Device, Dispatch, Launcher, Module};
use wgpu::{BufferUsages, DeviceType, Features};

/// Doubles are taken apart by their bits, so they come with integers of their size or not at all.
const DOUBLES: Features = Features::SHADER_F64.union(Features::SHADER_INT64);
/// Copies pass through memory of this size that both sides can reach.
const PIECE_BYTES: usize = 32 << 20;
/// The threads in one submission. A system resets a GPU that stays busy with one for some seconds.
const MOST_SUBMITTED: usize = 1 << 22;

/// The adapters of this machine, the discrete GPUs first.
pub struct Adapters(Vec<(wgpu::Adapter, Device)>);

impl Adapters {
    /// Asks Vulkan, Metal and DX12.
    pub fn find() -> Result<Self, Error> {
        static INSTANCE: OnceLock<wgpu::Instance> = OnceLock::new();
        let instance = INSTANCE.get_or_init(|| {
            if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
                // With no desktop, Mesa's layer that looks for the screen's GPU only prints errors.
                // SAFETY: Rust's own readers of the environment take a lock, and Vulkan has no threads yet.
                unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
            }
            let flags = wgpu::InstanceFlags::empty();
            wgpu::Instance::new(wgpu::InstanceDescriptor {
                flags,
                ..wgpu::InstanceDescriptor::new_without_display_handle()
            })
        });
        let mut adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
        adapters.sort_by_key(|adapter| adapter.get_info().device_type != DeviceType::DiscreteGpu);
        if adapters.is_empty() {
            return Err(Error::Unavailable(
                "no Vulkan, Metal or DX12 driver; install your GPU's, or `apt install libvulkan1 mesa-vulkan-drivers`"
                    .into(),
            ));
        }
        Ok(Self(adapters.into_iter().map(|adapter| (adapter.clone(), describe(&adapter))).collect()))
    }

    /// The devices.
    pub fn devices(&self) -> Vec<Device> {
        self.0.iter().map(|(_, device)| device.clone()).collect()
    }

    /// The launcher for one of [`Adapters::devices`].
    pub fn open(&self, place: usize) -> Result<Wgpu, Error> {
        let (adapter, described) = &self.0[place];
        let (required_features, required_limits) = (adapter.features() & DOUBLES, adapter.limits());
        let wanted = wgpu::DeviceDescriptor { required_features, required_limits, ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&wanted))
            .map_err(|error| Error::Unavailable(format!("the device `{}` does not open: {error}", described.name)))?;
        let failure: Arc<OnceLock<String>> = Arc::default();
        let [broken, lost] = [failure.clone(), failure.clone()];
        device.on_uncaptured_error(Arc::new(move |error| _ = broken.set(error.to_string())));
        device.set_device_lost_callback(move |_, why| _ = lost.set(format!("it was lost. {why}")));
        Ok(Wgpu { device, queue, described: described.clone(), failure })
    }
}

fn describe(adapter: &wgpu::Adapter) -> Device {
    let (info, limits) = (adapter.get_info(), adapter.limits());
    let typical = Device::typical(&format!("{} on {:?}", info.name, info.backend), info.device_type == DeviceType::Cpu);
    let threads = limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_y);
    Device {
        has_f64: adapter.features().contains(DOUBLES),
        units: std::thread::available_parallelism().ok().map(usize::from).filter(|_| typical.is_cpu),
        group_threads: typical.group_threads.min(threads as i32),
        group_bytes: limits.max_compute_workgroup_storage_size as usize,
        binding_bytes: Some(limits.max_storage_buffer_binding_size as usize),
        most_bindings: limits.max_storage_buffers_per_shader_stage as usize,
        most_groups: limits.max_compute_workgroups_per_dimension as usize,
        vectorises_threads: false,
        regroups: true,
        ..typical
    }
}

/// One device's queue.
pub struct Wgpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    described: Device,
    /// The first thing that has gone wrong. wgpu tells that to a callback.
    failure: Arc<OnceLock<String>>,
}

/// A module, and the pipeline of each routine and shape of group that has been used.
pub struct Code {
    module: wgpu::ShaderModule,
    entries: Vec<String>,
    pipelines: Mutex<HashMap<(usize, [i32; 2]), wgpu::ComputePipeline>>,
}

/// A dispatch with its pipeline and its bindings.
pub struct Bound(wgpu::ComputePipeline, wgpu::BindGroup, Dispatch<wgpu::Buffer>);

impl Wgpu {
    /// The device itself.
    pub fn handle(&self) -> &wgpu::Device {
        &self.device
    }

    fn failed(&self, cause: impl std::fmt::Display) -> Error {
        let cause = self.failure.get_or_init(|| cause.to_string());
        Error::Failed(format!("the device `{}` failed: {}", self.described.name, cause.trim()))
    }

    fn check(&self) -> Result<(), Error> {
        self.failure.get().map_or(Ok(()), |cause| Err(self.failed(cause)))
    }

    fn buffer(&self, bytes: usize, usage: BufferUsages) -> Result<wgpu::Buffer, Error> {
        let (size, scope) = (bytes as u64, self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory));
        let described = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        let buffer = (size <= self.device.limits().max_buffer_size).then(|| self.device.create_buffer(&described));
        let has_room = pollster::block_on(scope.pop()).is_none();
        self.check()?;
        buffer.filter(|_| has_room).ok_or_else(|| self.described.out_of_memory(bytes))
    }

    fn wait(&self) -> Result<(), Error> {
        self.check()?;
        self.device.poll(wgpu::PollType::wait_indefinitely()).map_err(|error| self.failed(error))?;
        self.check()
    }
}

impl Launcher for Wgpu {
    type Memory = wgpu::Buffer;
    type Code = Code;
    type Bound = Bound;

    fn name(&self) -> &'static str {
        "wgpu"
    }

    fn device(&self) -> &Device {
        &self.described
    }

    fn print(&self, module: &Module, _: &Device) -> Result<String, Error> {
        crate::wgsl::print(module)
    }

    fn build(&self, text: &str, entries: &[String]) -> Result<Code, Error> {
        let source = wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(text.into()) };
        // SAFETY: every loop of a routine ends, and whoever submits one vouches for its subscripts.
        let shader =
            unsafe { self.device.create_shader_module_trusted(source, wgpu::ShaderRuntimeChecks::unchecked()) };
        self.check().map(|()| Code { module: shader, entries: entries.into(), pipelines: Mutex::default() })
    }

    fn allocate(&self, bytes: usize) -> Result<wgpu::Buffer, Error> {
        self.buffer(bytes, BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST)
    }

    fn write(&self, memory: &wgpu::Buffer, bytes: &[u8]) -> Result<(), Error> {
        for (start, piece) in (0..).step_by(PIECE_BYTES).zip(bytes.chunks(PIECE_BYTES)) {
            if start > 0 {
                self.queue.submit([]);
                self.wait()?;
            }
            self.queue.write_buffer(memory, start, piece);
        }
        self.check()
    }

    fn read(&self, memory: &wgpu::Buffer, bytes: &mut [u8]) -> Result<(), Error> {
        let staging = self.buffer(bytes.len().min(PIECE_BYTES), BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
        for (start, piece) in (0..).step_by(PIECE_BYTES).zip(bytes.chunks_mut(PIECE_BYTES)) {
            let (mut commands, length) = (self.device.create_command_encoder(&Default::default()), piece.len() as u64);
            commands.copy_buffer_to_buffer(memory, start, &staging, 0, length);
            self.queue.submit([commands.finish()]);
            let failure = self.failure.clone();
            staging.map_async(wgpu::MapMode::Read, ..length, move |mapped| {
                _ = mapped.map_err(|e| failure.set(e.to_string()))
            });
            self.wait()?;
            piece.copy_from_slice(&staging.get_mapped_range(..length).map_err(|error| self.failed(error))?);
            staging.unmap();
        }
        Ok(())
    }

    fn bind(&self, code: &Arc<Code>, dispatch: Dispatch<wgpu::Buffer>) -> Result<Bound, Error> {
        let mut pipelines = code.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        let pipeline = pipelines.entry((dispatch.routine, dispatch.shape)).or_insert_with(|| {
            let constants = &[("group_width", dispatch.shape[0].into()), ("group_height", dispatch.shape[1].into())];
            self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(&code.entries[dispatch.routine]),
                layout: None,
                module: &code.module,
                entry_point: Some(&code.entries[dispatch.routine]),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants,
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            })
        });
        let entries: Vec<_> = (0..)
            .zip(&dispatch.views)
            .map(|(binding, view)| {
                let (offset, size) = (view.bytes.start as u64, NonZeroU64::new(view.bytes.len() as u64));
                let resource =
                    wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &view.memory, offset, size });
                wgpu::BindGroupEntry { binding, resource }
            })
            .collect();
        let layout = &pipeline.get_bind_group_layout(0);
        let bindings =
            self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries });
        self.check().map(|()| Bound(pipeline.clone(), bindings, dispatch))
    }

    unsafe fn submit(&self, mut dispatches: &[Bound]) -> Result<(), Error> {
        while !dispatches.is_empty() {
            let mut commands = self.device.create_command_encoder(&Default::default());
            let (mut pass, mut threads) = (commands.begin_compute_pass(&Default::default()), 0);
            while threads < MOST_SUBMITTED
                && let Some(Bound(pipeline, bindings, Dispatch { groups, shape, .. })) = dispatches.split_off_first()
            {
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, bindings, &[]);
                pass.dispatch_workgroups(*groups as u32, 1, 1);
                threads += groups * (shape[0] * shape[1]) as usize;
            }
            drop(pass);
            self.queue.submit([commands.finish()]);
        }
        self.check()
    }
}
