//! Finding the system's C++ compiler, and compiling with it through the kernel cache.

use std::env::consts::{ARCH, DLL_EXTENSION};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Mutex, PoisonError};
use std::{env, fs, io};

use patchflux_sdfg::cache::{Cache, Key, private_temporary_folder};

use crate::{Library, ToolchainError, compilers};

/// These follow the arguments in `CXX`, so that nothing there can change the arithmetic.
const FLAGS: &[&str] = &[
    "-std=c++17",
    "-O2",
    "-fno-fast-math",
    "-ffp-contract=off",
    "-fwrapv",
    "-fno-math-errno",
    "-fPIC",
    "-shared",
    "-pipe",
];

/// These keep operations in the order in which they are printed, which is chosen for the registers and the divider.
const GCC_FLAGS: &[&str] = &["-fno-tree-ter", "-fno-schedule-insns2"];

/// These hold back the passes of GCC whose time grows with the square of a loop's length.
const LONG_SOURCE_FLAGS: &[&str] =
    &["-fno-ivopts", "--param=max-combine-insns=2", "--param=sccvn-max-alias-queries-per-access=50"];
/// In a longer source those take more time than all else.
const LONG_SOURCE_BYTES: u64 = 256 << 10;

/// Generated code needs no C++ runtime, and reading it is half of the linker's time.
pub(crate) const LINK_FLAGS: &[&str] =
    if cfg!(target_os = "linux") { &["-nostdlib", "-Wl,-Bsymbolic", "-lm", "-lc", "-lgcc"] } else { &[] };

const HOW_TO_INSTALL: &str = if cfg!(target_os = "macos") {
    "install one with `xcode-select --install`"
} else if cfg!(windows) {
    "install MinGW-w64's g++"
} else {
    "install one with `apt install g++` or `dnf install gcc-c++`"
};

/// A working C++ compiler, aimed at this machine's processor.
#[derive(Clone, Debug)]
pub struct Toolchain {
    /// The program, the user's arguments and ours.
    command: Vec<String>,
    /// The arguments that follow the source.
    linking: Vec<String>,
    /// The compiler's predefined macros, one `#define` a line.
    macros: String,
    identity: Key,
    cache: Result<Cache, String>,
}

impl Toolchain {
    /// The compiler that `CXX` names, or else the first of `c++`, `g++` and `clang++` that works, with the user's
    /// kernel cache. A process asks it what it is only once, unless `CXX` or `PATH` changes.
    pub fn find() -> Result<Self, ToolchainError> {
        static FOUND: Mutex<Option<([Option<OsString>; 2], Toolchain)>> = Mutex::new(None);
        let (found, setting) =
            (&mut *FOUND.lock().unwrap_or_else(PoisonError::into_inner), ["CXX", "PATH"].map(env::var_os));
        match found {
            Some((earlier, known)) if *earlier == setting => {
                Ok(Self { cache: Cache::for_user().map_err(|error| error.to_string()), ..known.clone() })
            }
            _ => Self::search().inspect(|new| *found = Some((setting, new.clone()))),
        }
    }

    fn search() -> Result<Self, ToolchainError> {
        let unavailable = |what| ToolchainError::Unavailable(format!("{what}; {HOW_TO_INSTALL}, or name one in CXX"));
        match compilers::command_in("CXX") {
            Some(command) => {
                Self::new(&command, Cache::for_user()).map_err(|error| unavailable(format!("CXX: {error}")))
            }
            None => compilers::USUAL
                .iter()
                .find_map(|name| Self::new(&[name], Cache::for_user()).ok())
                .ok_or_else(|| unavailable(format!("no working C++ compiler ({})", compilers::USUAL.join(", ")))),
        }
    }

    /// The compiler that this program and its arguments run. If `cache` is an error, every build compiles.
    ///
    /// The compiler is asked what it is every time, which takes about 10 ms. No file's date could tell that a
    /// wrapper now runs another compiler, or that a shared home folder is now seen from another processor.
    pub fn new(command: &[impl AsRef<str>], cache: io::Result<Cache>) -> Result<Self, ToolchainError> {
        let given: Vec<&str> = command.iter().map(AsRef::as_ref).collect();
        if given.is_empty() {
            return Err(ToolchainError::Unavailable("the C++ compiler's command is empty".into()));
        }
        let mut command: Vec<String> =
            given.iter().copied().chain(native_flag(&given)).chain(FLAGS.iter().copied()).map(String::from).collect();

        let unavailable = |why: &str| ToolchainError::Unavailable(format!("`{}` does not run: {why}", given.join(" ")));
        let probe = run(invoke(&command).args(["-v", "-dM", "-E", "-x", "c++", "-"]));
        let probe = probe.map_err(|message| {
            let mut lines = message.lines();
            unavailable(lines.clone().find(|line| line.contains("error:")).or(lines.next_back()).unwrap_or_default())
        })?;
        let macros = String::from_utf8_lossy(&probe.stdout).into_owned();
        if !defines(&macros, "__cplusplus") {
            return Err(unavailable("it is not a C++ compiler that takes GCC's options"));
        }

        if !defines(&macros, "__clang__") {
            command.extend(GCC_FLAGS.iter().copied().map(String::from));
        }

        // `-v` shows the version and every option after wrappers and `native` have had their say. Clang lists the
        // working folder among them, which does not shape the code.
        let report = String::from_utf8_lossy(&probe.stderr);
        let resolved = report.split_whitespace().filter(|word| !word.contains("-compilation-dir="));
        let words = command.iter().map(String::as_str).chain(LINK_FLAGS.iter().copied()).chain(resolved);
        let identity = Key::new(words).with(&macros);
        let linking = LINK_FLAGS.iter().copied().map(String::from).collect();
        Ok(Self { command, linking, macros, identity, cache: cache.map_err(|error| error.to_string()) })
    }

    /// The same compiler with more flags, for code that needs its usual libraries and perhaps others.
    pub fn with(&self, flags: &[&str], linking: &[&str]) -> Self {
        let mut new = Self { identity: self.identity.with(format!("{flags:?} {linking:?}")), ..self.clone() };
        new.command.extend(flags.iter().copied().map(String::from));
        new.linking.retain(|flag| !LINK_FLAGS.contains(&flag.as_str()));
        new.linking.extend(linking.iter().copied().map(String::from));
        new
    }

    /// The size of the widest vectors that the compiler may use.
    pub fn vector_bytes(&self) -> usize {
        if self.defines("__AVX512F__") {
            64
        } else if self.defines("__AVX2__") {
            32
        } else {
            16
        }
    }

    /// How many vector registers there are.
    pub fn vector_registers(&self) -> usize {
        if self.defines("__AVX512F__") || self.defines("__aarch64__") { 32 } else { 16 }
    }

    /// Whether the compiler predefines this macro, such as `__FMA__` or `__clang__`.
    pub fn defines(&self, name: &str) -> bool {
        defines(&self.macros, name)
    }

    /// Why the kernel cache is not in use, if it is not.
    pub fn cache_error(&self) -> Option<&str> {
        self.cache.as_ref().err().map(String::as_str)
    }

    pub(crate) fn cache(&self) -> Option<&Cache> {
        self.cache.as_ref().ok()
    }

    /// What `source` is filed under in the cache.
    pub(crate) fn key(&self, source: &str) -> Key {
        self.identity.with(source)
    }

    /// [`Toolchain::build`] for code that starts threads or registers kernels, and so must never be unloaded.
    pub fn build_for_good(&self, source: &str) -> Result<&'static Library, ToolchainError> {
        Ok(Box::leak(Box::new(self.build(source)?)))
    }

    /// Compiles and loads `source`, or loads it from the cache. Several threads may build at once.
    pub fn build(&self, source: &str) -> Result<Library, ToolchainError> {
        self.build_from(&self.key(source), |folder| {
            let input = folder.join("kernel.cpp");
            fs::write(&input, source)?;
            Ok(input)
        })
    }

    /// The same for the file that `write` leaves in an empty folder, and that `key` stands for.
    pub(crate) fn build_from(
        &self,
        key: &Key,
        write: impl FnOnce(&Path) -> Result<PathBuf, ToolchainError>,
    ) -> Result<Library, ToolchainError> {
        let cache = self.cache();
        if let Some(library) = cache.and_then(|cache| Library::load(&cache.find(key)?, true).ok()) {
            return Ok(library);
        }

        let folder = private_temporary_folder()?;
        let input = write(folder.path())?;
        let output = input.with_extension(DLL_EXTENSION);
        let is_long = input.metadata()?.len() > LONG_SOURCE_BYTES && !self.defines("__clang__");
        let haste = if is_long { LONG_SOURCE_FLAGS } else { &[] };
        run(invoke(&self.command).args(haste).arg(&input).arg("-o").arg(&output).args(&self.linking))
            .map_err(|message| ToolchainError::Failed(format!("`{}` failed:\n{message}", self.command.join(" "))))?;

        // A cache that is read-only, full or on a disk that forbids execution costs only time.
        let code = fs::read(&output)?;
        let stored = cache.and_then(|cache| Library::load(&cache.insert(key, &code).ok()?, false).ok());
        stored.map_or_else(|| Library::load(&output, false), Ok)
    }
}

/// The flag that aims at this machine's processor, unless the user's arguments name another.
fn native_flag(arguments: &[&str]) -> Option<&'static str> {
    if arguments.iter().any(|argument| argument.starts_with("-march=") || argument.starts_with("-mcpu=")) {
        return None;
    }
    match ARCH {
        "x86_64" | "x86" => Some("-march=native"),
        "aarch64" | "arm" | "powerpc64" => Some("-mcpu=native"),
        _ => None,
    }
}

fn defines(macros: &str, name: &str) -> bool {
    macros.lines().any(|line| line.split(' ').nth(1) == Some(name))
}

pub(crate) fn invoke(command: &[String]) -> Command {
    let mut process = Command::new(&command[0]);
    process.args(&command[1..]).stdin(Stdio::null());
    // Ctrl-C reaches the terminal's whole group, and a run that catches it needs its compiler to finish.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut process, 0);
    process
}

/// What the process printed, or why it failed.
pub(crate) fn run(process: &mut Command) -> Result<Output, String> {
    let output = process.output().map_err(|error| error.to_string())?;
    if output.status.success() {
        return Ok(output);
    }
    let message = String::from_utf8_lossy(output.stderr.trim_ascii());
    Err(if message.is_empty() { output.status.to_string() } else { message.into_owned() })
}
