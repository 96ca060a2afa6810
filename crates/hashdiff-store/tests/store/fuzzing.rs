//! The fuzz targets, on their seeds and on seeded mutations of those.

#[path = "../../../../fuzz/src/targets/mod.rs"]
mod targets;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use self::targets::*;

const MUTATIONS: usize = 40;

fn mutated(seed: &[u8], random: &mut StdRng) -> Vec<u8> {
    let (mut bytes, at) = (seed.to_vec(), random.random_range(0..seed.len()));
    match random.random_range(0..4) {
        0 => bytes[at] ^= 1 << random.random_range(0..8),
        1 => bytes[at] = b'0' + random.random_range(0..10),
        2 => bytes.insert(at, seed[random.random_range(0..seed.len())]),
        _ => bytes.truncate(at),
    }
    bytes
}

#[test]
fn seeds_are_accepted_and_no_mutation_panics() {
    let mut random = StdRng::seed_from_u64(1);
    for target in [DIGEST, INDEX, KEY_INDEX, OPTIONS, REPLIES, REQUESTS, TEXT] {
        for (number, seed) in (target.seeds)().iter().enumerate() {
            assert_eq!(target.check(seed), Ok(()), "seed {number} of {}", target.name);
            (0..MUTATIONS).for_each(|_| drop(target.check(&mutated(seed, &mut random))));
        }
    }
}
