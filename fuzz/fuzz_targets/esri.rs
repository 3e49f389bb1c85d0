#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| _ = patchflux_fuzz::esri(bytes));
