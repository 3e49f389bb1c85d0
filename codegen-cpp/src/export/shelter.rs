//! Keeps generated C++ and a host's own code apart.

use std::collections::BTreeSet;

/// What goes before the first namespace. The transcendentals and the tests for NaN need arithmetic as it is written.
pub(super) const FOREWORD: &str = "\
#if !defined(__clang__) && (defined(__ASSOCIATIVE_MATH__) || __FINITE_MATH_ONLY__)
#error \"patchflux's kernels need IEEE arithmetic; compile this file without -ffast-math\"
#endif
#if defined(__aarch64__) && !defined(__clang__)
#include <arm_neon.h>
#endif
";

/// Generated code leaves dead values for the compiler to drop, and returns vectors only from inlined functions.
const OPENING: &str = "\
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored \"-Wunused-variable\"
#pragma GCC diagnostic ignored \"-Wunused-but-set-variable\"
#pragma GCC diagnostic ignored \"-Wunused-parameter\"
#pragma GCC diagnostic ignored \"-Wunused-function\"
#pragma GCC diagnostic ignored \"-Wpsabi\"
#if defined(__clang__) && !defined(__SYCL_DEVICE_ONLY__)
#pragma float_control(precise, on, push)
#endif
";
const CLOSING: &str = "\
#if defined(__clang__) && !defined(__SYCL_DEVICE_ONLY__)
#pragma float_control(pop)
#endif
#pragma GCC diagnostic pop
";

/// `code`, whose macros neither meet the host's nor outlast it, and which Clang compiles without fast arithmetic.
pub(super) fn sheltered(code: &str) -> String {
    let defined = code.lines().filter_map(|line| line.strip_prefix("#define ")?.split([' ', '(']).next());
    let macros: BTreeSet<&str> = defined.collect();
    let each = |line: fn(&str) -> String| macros.iter().copied().map(line).collect::<String>();
    format!(
        "{}{OPENING}\n{code}\n{CLOSING}{}",
        each(|name| format!("#pragma push_macro(\"{name}\")\n#undef {name}\n")),
        each(|name| format!("#undef {name}\n#pragma pop_macro(\"{name}\")\n")),
    )
}
