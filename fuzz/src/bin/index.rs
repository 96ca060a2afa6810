#![no_main]

use hashdiff_fuzz::{prepare, targets::INDEX};

libfuzzer_sys::fuzz_target!(init: prepare(&INDEX), |input: &[u8]| drop(INDEX.check(input)));
