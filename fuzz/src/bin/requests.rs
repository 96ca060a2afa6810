#![no_main]

use hashdiff_fuzz::{prepare, targets::REQUESTS};

libfuzzer_sys::fuzz_target!(init: prepare(&REQUESTS), |input: &[u8]| drop(REQUESTS.check(input)));
