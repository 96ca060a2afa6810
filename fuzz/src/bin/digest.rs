#![no_main]

use hashdiff_fuzz::{prepare, targets::DIGEST};

libfuzzer_sys::fuzz_target!(init: prepare(&DIGEST), |input: &[u8]| drop(DIGEST.check(input)));
