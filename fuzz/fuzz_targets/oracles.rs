#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tenantwall_fuzz::oracles(input));
