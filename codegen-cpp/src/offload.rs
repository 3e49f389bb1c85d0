//! A launcher for devices that are reached through compiled C++: a small runtime, and a library for each module.
//!
//! A function that can fail gives a message, or null. The runtime defines:
//!
//! ```c
//! const char* patchflux_open(int device, void** queue);
//! void patchflux_close(void* queue);
//! const char* patchflux_allocate(void* queue, size_t bytes, void** zeros);  // null, if there is no room
//! void patchflux_free(void* queue, void* memory);
//! const char* patchflux_write(void* queue, void* memory, const void* from, size_t bytes);
//! const char* patchflux_read(void* queue, const void* memory, void* to, size_t bytes);
//! ```

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Arc;

use patchflux_dsl::Type;
use patchflux_sdfg::Error;
use patchflux_sdfg::device::{Device, Dispatch, Launcher, Module};
use patchflux_sdfg::loops::{Routine, ScalarC};

use crate::library::hold_up_loading;
use crate::{Library, Toolchain, target};

/// What follows the name of each routine's entry point, which queues it.
pub const ENTRY_PARAMETERS: &str = "(void* queue, void* const* arrays, int call, long groups, int width, int height)";

type Message = *const c_char;
type Entry = unsafe extern "C" fn(Address, *const Address, c_int, i64, c_int, c_int) -> Message;

/// A pointer that only the runtime follows.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Address(usize);

/// Rows start on a multiple of this, if the memory does.
const ALIGNMENT: usize = 256;

/// An open queue, and the runtime's functions.
struct Runtime {
    queue: Address,
    is_openmp: bool,
    close: unsafe extern "C" fn(Address),
    allocate: unsafe extern "C" fn(Address, usize, *mut Address) -> Message,
    free: unsafe extern "C" fn(Address, Address),
    write: unsafe extern "C" fn(Address, Address, *const c_void, usize) -> Message,
    read: unsafe extern "C" fn(Address, Address, *mut c_void, usize) -> Message,
}

impl Runtime {
    /// What must be held during a call that may start a kernel.
    fn turn(&self) -> Option<impl Drop + use<>> {
        self.is_openmp.then(hold_up_loading)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // SAFETY: all memory and all dispatches hold the runtime, so nothing uses the queue any more.
        unsafe { (self.close)(self.queue) }
    }
}

/// Some of a device's memory.
pub struct Memory {
    runtime: Arc<Runtime>,
    start: Address,
    bytes: usize,
}

impl Memory {
    fn aligned(&self) -> Address {
        Address(self.start.0.next_multiple_of(ALIGNMENT))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: this runtime allocated it, and every dispatch that uses it holds it.
        unsafe { (self.runtime.free)(self.runtime.queue, self.start) }
    }
}

/// A dispatch, with its function and its arrays' addresses.
pub struct Bound {
    entry: Entry,
    arrays: Vec<Address>,
    dispatch: Dispatch<Memory>,
}

/// One device of such a runtime.
pub struct Offload {
    name: &'static str,
    device: Device,
    toolchain: Toolchain,
    print: fn(&Module, &Device) -> String,
    runtime: Arc<Runtime>,
}

fn check(device: &Device, message: Message) -> Result<(), Error> {
    // SAFETY: a message is a C string that lasts until this thread's next call.
    let Some(message) = (!message.is_null()).then(|| unsafe { CStr::from_ptr(message) }) else { return Ok(()) };
    Err(Error::Failed(format!("the device `{}` failed: {}", device.name, message.to_string_lossy())))
}

impl Offload {
    /// The backend `name` on the device with some `number`, whose modules `toolchain` compiles.
    ///
    /// # Safety
    ///
    /// `runtime` must define the functions above, and `print` entry points with [`ENTRY_PARAMETERS`].
    pub unsafe fn open(
        name: &'static str,
        runtime: &'static Library,
        (number, device): (usize, Device),
        toolchain: Toolchain,
        print: fn(&Module, &Device) -> String,
    ) -> Result<Self, Error> {
        let mut queue = Address::default();
        // SAFETY: the caller vouches for the signatures.
        let runtime = unsafe {
            let open: unsafe extern "C" fn(c_int, *mut Address) -> Message = runtime.function("patchflux_open")?;
            check(&device, open(number as c_int, &mut queue)).map_err(|error| Error::Unavailable(error.to_string()))?;
            Runtime {
                queue,
                is_openmp: name == target::NAME,
                close: runtime.function("patchflux_close")?,
                allocate: runtime.function("patchflux_allocate")?,
                free: runtime.function("patchflux_free")?,
                write: runtime.function("patchflux_write")?,
                read: runtime.function("patchflux_read")?,
            }
        };
        Ok(Self { name, device, toolchain, print, runtime: Arc::new(runtime) })
    }
}

impl Launcher for Offload {
    type Memory = Memory;
    type Code = Vec<Entry>;
    type Bound = Bound;

    fn name(&self) -> &'static str {
        self.name
    }

    fn device(&self) -> &Device {
        &self.device
    }

    fn print(&self, module: &Module, device: &Device) -> Result<String, Error> {
        Ok((self.print)(module, device))
    }

    fn build(&self, text: &str, entries: &[String]) -> Result<Vec<Entry>, Error> {
        let library = self.toolchain.build_for_good(text)?;
        // SAFETY: `print` gives every entry point this signature, and the library stays loaded.
        entries.iter().map(|entry| Ok(unsafe { library.function(entry) }?)).collect()
    }

    fn allocate(&self, bytes: usize) -> Result<Memory, Error> {
        let (runtime, mut start) = (self.runtime.clone(), Address::default());
        let _turn = runtime.turn();
        // SAFETY: the queue is open.
        check(&self.device, unsafe { (runtime.allocate)(runtime.queue, bytes + ALIGNMENT, &mut start) })?;
        if start == Address::default() {
            Err(self.device.out_of_memory(bytes))
        } else {
            Ok(Memory { runtime, start, bytes })
        }
    }

    fn write(&self, memory: &Memory, bytes: &[u8]) -> Result<(), Error> {
        let (Runtime { queue, write, .. }, length) = (&*memory.runtime, bytes.len().min(memory.bytes));
        let _turn = self.runtime.turn();
        // SAFETY: both have this many bytes, and the copy is done when the call returns.
        check(&self.device, unsafe { write(*queue, memory.aligned(), bytes.as_ptr().cast(), length) })
    }

    fn read(&self, memory: &Memory, bytes: &mut [u8]) -> Result<(), Error> {
        let (Runtime { queue, read, .. }, length) = (&*memory.runtime, bytes.len().min(memory.bytes));
        let _turn = self.runtime.turn();
        // SAFETY: as above.
        check(&self.device, unsafe { read(*queue, memory.aligned(), bytes.as_mut_ptr().cast(), length) })
    }

    fn bind(&self, code: &Arc<Vec<Entry>>, dispatch: Dispatch<Memory>) -> Result<Bound, Error> {
        let arrays = dispatch.views.iter().map(|view| Address(view.memory.aligned().0 + view.bytes.start)).collect();
        Ok(Bound { entry: code[dispatch.routine], arrays, dispatch })
    }

    unsafe fn submit(&self, dispatches: &[Bound]) -> Result<(), Error> {
        dispatches.iter().try_for_each(|Bound { entry, arrays, dispatch: Dispatch { call, groups, shape, .. } }| {
            let _turn = self.runtime.turn();
            // SAFETY: the caller vouches for what the routine does with its arrays.
            let message =
                unsafe { entry(self.runtime.queue, arrays.as_ptr(), *call, *groups as i64, shape[0], shape[1]) };
            check(&self.device, message)
        })
    }
}

/// What [`ScalarC`] needs, apart from its functions of reals, in C++. `bit_cast` is the template that keeps the bits.
pub fn prelude(module: &Module, bit_cast: fn(Type) -> String) -> String {
    prelude_for(if module.has_long_indices { "i64" } else { "i32" }, &reals(module), bit_cast)
}

/// The same, for a type of subscripts and some of [`REALS`].
pub(crate) fn prelude_for(index: &str, reals: &[(Type, &str)], bit_cast: fn(Type) -> String) -> String {
    let mut text = format!(
        "typedef int i32;\ntypedef long long i64;\ntypedef unsigned u32;\ntypedef unsigned long long u64;\n\
         typedef {index} idx;\n"
    );
    for (real, name) in reals {
        text += &format!("typedef {name} {real};\n");
    }
    for ty in [Type::I32, Type::I64].into_iter().chain(reals.iter().map(|(real, _)| *real)) {
        text += &format!("#define as_{ty}(a) {}a)\n", bit_cast(ty));
    }
    text + &ScalarC::index_functions("static inline")
}

/// The functions of `reals` that [`ScalarC`] needs, from GCC's and Clang's own.
pub(crate) fn builtins(reals: &[(Type, &str)]) -> String {
    let mut text = String::new();
    for &(real, name) in reals {
        let suffix = if name == "float" { "f" } else { "" };
        for function in ["fabs", "sqrt", "floor"] {
            text +=
                &format!("static inline {real} {function}({real} a) {{ return __builtin_{function}{suffix}(a); }}\n");
        }
        text += &format!(
            "static inline {real} fma({real} a, {real} b, {real} c) {{ return __builtin_fma{suffix}(a, b, c); }}\n"
        );
    }
    text
}

/// The real types, each with its name in C.
pub(crate) const REALS: [(Type, &str); 2] = [(Type::F32, "float"), (Type::F64, "double")];

/// Those of them that a module uses.
pub(crate) fn reals(module: &Module) -> Vec<(Type, &'static str)> {
    let is_used = |(real, _): &(Type, _)| module.routines.iter().any(|routine| routine.uses(*real));
    REALS.into_iter().filter(is_used).collect()
}

/// A routine's arrays in C++: as parameters, as arguments, and the lines that take them from an entry point's list.
pub fn arrays(routine: &Routine) -> [String; 3] {
    let typed = || routine.bindings.iter().map(|b| format!("{}{}*", if b.is_written { "" } else { "const " }, b.ty));
    let list =
        |item: &dyn Fn(usize, String) -> String| typed().enumerate().map(|(n, ty)| item(n, ty)).collect::<Vec<_>>();
    [
        list(&|n, ty| format!("{ty} __restrict array{n}")).join(", "),
        list(&|n, _| format!("array{n}")).join(", "),
        list(&|n, ty| format!("  {ty} array{n} = ({ty})arrays[{n}];\n")).concat(),
    ]
}
