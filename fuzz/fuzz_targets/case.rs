#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    patchflux_fuzz::case(bytes);
});
