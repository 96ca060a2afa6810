#![no_main]

use hashdiff_fuzz::{prepare, targets::REPLIES};

libfuzzer_sys::fuzz_target!(init: prepare(&REPLIES), |input: &[u8]| drop(REPLIES.check(input)));
