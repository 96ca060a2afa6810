#![no_main]

use hashdiff_fuzz::{prepare, targets::TEXT};

libfuzzer_sys::fuzz_target!(init: prepare(&TEXT), |input: &[u8]| drop(TEXT.check(input)));
