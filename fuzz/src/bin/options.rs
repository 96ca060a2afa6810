#![no_main]

use hashdiff_fuzz::{prepare, targets::OPTIONS};

libfuzzer_sys::fuzz_target!(init: prepare(&OPTIONS), |input: &[u8]| drop(OPTIONS.check(input)));
