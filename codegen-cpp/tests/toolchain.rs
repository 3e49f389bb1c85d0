//! Finding the compiler, and the kernel cache under change, damage and races.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use patchflux_codegen_cpp::{Library, Toolchain, ToolchainError};
use patchflux_sdfg::cache::{Cache, private_temporary_folder};
use tempfile::TempDir;

#[path = "../src/compilers.rs"]
mod compilers;

fn folder() -> TempDir {
    private_temporary_folder().unwrap()
}

/// The system's compiler, followed by `arguments`.
fn compiler(arguments: &[&str]) -> Vec<String> {
    let usual = || compilers::USUAL.into_iter().find(|name| Command::new(name).output().is_ok()).unwrap();
    let mut command = compilers::command_in("CXX").unwrap_or_else(|| vec![usual().into()]);
    command.extend(arguments.iter().map(|&argument| argument.into()));
    command
}

fn toolchain(root: &Path, arguments: &[&str]) -> Toolchain {
    Toolchain::new(&compiler(arguments), Cache::under(root)).unwrap()
}

fn source(expression: &str) -> String {
    format!("extern \"C\" double patchflux_answer() {{ return {expression}; }}")
}

fn answer(library: &Library) -> f64 {
    // SAFETY: `source` gives the function this signature, and the library outlives the call.
    unsafe { library.function::<extern "C" fn() -> f64>("patchflux_answer").unwrap()() }
}

/// The expression's value, and whether its code came from the cache.
fn evaluate(toolchain: &Toolchain, expression: &str) -> (f64, bool) {
    let library = toolchain.build(&source(expression)).unwrap();
    (answer(&library), library.was_cached())
}

fn cached_files(root: &Path) -> Vec<PathBuf> {
    fs::read_dir(Cache::under(root).unwrap().folder()).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

/// Starts the calling test again in a process of its own, with these variables set.
fn spawn_this_test(variables: &[(&str, &str)]) -> Child {
    Command::new(env::current_exe().unwrap())
        .args(["--include-ignored", "--exact", std::thread::current().name().unwrap()])
        .env("PATCHFLUX_TEST_CHILD", "1")
        .envs(variables.iter().copied())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

fn is_child() -> bool {
    env::var_os("PATCHFLUX_TEST_CHILD").is_some()
}

fn assert_passes(child: Child) {
    let report = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_literals_last_bit_or_precision_changes_the_code() {
    let root = folder();
    for cached in [false, true] {
        let toolchain = toolchain(root.path(), &[]);
        assert_eq!(evaluate(&toolchain, "0x1.999999999999ap-4"), (0.1, cached));
        assert_eq!(evaluate(&toolchain, "0x1.999999999999bp-4"), (0.1f64.next_up(), cached));
        assert_eq!(evaluate(&toolchain, "0x1.999999999999ap-4f"), (f64::from(0.1f32), cached));
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_flag_changes_the_code() {
    let root = folder();
    assert_eq!(evaluate(&toolchain(root.path(), &["-fsigned-char"]), "char(255)"), (-1.0, false));
    assert_eq!(evaluate(&toolchain(root.path(), &["-funsigned-char"]), "char(255)"), (255.0, false));
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_wrapper_that_now_runs_something_else_changes_the_code() {
    let root = folder();
    let [wrapper, target] = ["wrapper", "target"].map(|name| root.path().join(name));
    fs::write(&wrapper, r#"exec sh "$(dirname "$0")/target" "$@""#).unwrap();
    // This flag defines no macro, so only the compiler's report of its options shows it.
    for (flag, size) in [("-fno-short-enums", 4.0), ("-fshort-enums", 1.0)] {
        fs::write(&target, format!(r#"exec '{}' "$@""#, compiler(&[flag]).join("' '"))).unwrap();
        let toolchain = Toolchain::new(&["sh", wrapper.to_str().unwrap()], Cache::under(root.path())).unwrap();
        assert_eq!(evaluate(&toolchain, "[] { enum E { e }; return sizeof(E); }()"), (size, false));
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn fast_math_in_the_command_does_not_hide_a_nan() {
    let root = folder();
    let is_nan = "[] { volatile double zero = 0; double x = zero / zero; return __builtin_isnan(x); }()";
    assert_eq!(evaluate(&toolchain(root.path(), &["-ffast-math"]), is_nan).0, 1.0);
}

#[test]
#[cfg(target_arch = "x86_64")]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn vectors_follow_the_compilers_target() {
    let root = folder();
    let vectors = |arguments: &[&str]| {
        let toolchain = toolchain(root.path(), arguments);
        (toolchain.vector_bytes(), toolchain.vector_registers())
    };
    assert_eq!(vectors(&["-march=x86-64", "-mavx512f"]), (64, 32));
    assert_eq!(vectors(&["-mavx2", "-mno-avx512f"]), (32, 16));
    assert_eq!(vectors(&["-mno-avx"]), (16, 16));
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn eight_processes_share_an_empty_cache() {
    let expressions = [("1 + 1", 2.0), ("2 + 3", 5.0)];
    if is_child() {
        let toolchain = &Toolchain::find().unwrap();
        return std::thread::scope(|scope| {
            for (expression, value) in expressions {
                scope.spawn(move || assert_eq!(evaluate(toolchain, expression).0, value));
            }
        });
    }
    let parent = folder();
    let root = parent.path().join("not made yet");
    let children: Vec<_> = (0..8).map(|_| spawn_this_test(&[("PATCHFLUX_CACHE", root.to_str().unwrap())])).collect();
    children.into_iter().for_each(assert_passes);
    for (expression, value) in expressions {
        assert_eq!(evaluate(&toolchain(&root, &[]), expression), (value, true));
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_truncated_entry_is_rebuilt() {
    for extension in ["code", "key"] {
        let root = folder();
        let toolchain = toolchain(root.path(), &[]);
        assert_eq!(evaluate(&toolchain, "7"), (7.0, false));
        let file = cached_files(root.path()).into_iter().find(|file| file.extension().unwrap() == extension).unwrap();
        let content = fs::read(&file).unwrap();
        fs::remove_file(&file).unwrap();
        fs::write(&file, &content[..content.len() / 2]).unwrap();
        assert_eq!(evaluate(&toolchain, "7"), (7.0, false));
        assert_eq!(evaluate(&toolchain, "7"), (7.0, true));
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn a_read_only_cache_serves_what_it_has_and_the_rest_is_compiled() {
    // Root ignores permissions by this capability. Only the calling thread gives it up.
    #[cfg(target_os = "linux")]
    {
        use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
        let mut sets = capabilities(None).unwrap();
        sets.effective.remove(CapabilitySet::DAC_OVERRIDE);
        set_capabilities(None, sets).unwrap();
    }
    let root = folder();
    assert_eq!(evaluate(&toolchain(root.path(), &[]), "1"), (1.0, false));
    let cache = Cache::under(root.path()).unwrap();
    set_mode(cache.folder(), 0o500);
    let toolchain = toolchain(root.path(), &[]);
    let results = ["1", "2", "2"].map(|expression| evaluate(&toolchain, expression));
    set_mode(cache.folder(), 0o700);
    assert_eq!(results, [(1.0, true), (2.0, false), (2.0, false)]);
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn an_unusable_or_shared_cache_is_passed_over() {
    let root = folder();
    assert_eq!(evaluate(&toolchain(root.path(), &[]), "1"), (1.0, false));
    let file = cached_files(root.path()).remove(0);
    set_mode(file.parent().unwrap(), 0o777);
    for unusable in [&file, root.path()] {
        let toolchain = toolchain(unusable, &[]);
        assert!(toolchain.cache_error().unwrap().contains(unusable.to_str().unwrap()));
        assert_eq!(evaluate(&toolchain, "1"), (1.0, false));
    }
}

#[test]
#[cfg_attr(not(has_cxx), ignore = "needs a C++ compiler")]
fn failures_carry_the_compilers_or_the_loaders_message() {
    let root = folder();
    let toolchain = toolchain(root.path(), &[]);
    let errors = [
        toolchain.build(&source("no_such_name")).unwrap_err(),
        toolchain.build(&format!("double no_such_name(); {}", source("no_such_name()"))).unwrap_err(),
        // SAFETY: nothing is called.
        unsafe { toolchain.build(&source("1")).unwrap().function::<extern "C" fn()>("no_such_name") }.unwrap_err(),
    ];
    for error in errors {
        assert!(matches!(&error, ToolchainError::Failed(message) if message.contains("no_such_name")), "{error}");
    }
}

#[test]
fn a_missing_or_broken_compiler_gives_one_line_of_advice() {
    if is_child() {
        let Err(ToolchainError::Unavailable(message)) = Toolchain::find() else { panic!("a compiler was found") };
        assert_eq!(message.lines().count(), 1, "{message}");
        assert!(message.contains("install") && message.contains(&env::var("CXX").unwrap()), "{message}");
        return;
    }
    let root = folder();
    let empty = root.path().to_str().unwrap();
    assert_passes(spawn_this_test(&[("PATCHFLUX_CACHE", empty), ("CXX", ""), ("PATH", empty)]));
    for chosen in ["no-such-compiler", "c++ --no-such-option", "false", "true"] {
        assert_passes(spawn_this_test(&[("PATCHFLUX_CACHE", empty), ("CXX", chosen)]));
    }
}
