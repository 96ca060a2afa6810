#![no_main]

use hashdiff_fuzz::{prepare, targets::KEY_INDEX};

libfuzzer_sys::fuzz_target!(init: prepare(&KEY_INDEX), |input: &[u8]| drop(KEY_INDEX.check(input)));
