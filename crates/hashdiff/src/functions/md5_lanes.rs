//! MD5 (RFC 1321) of several messages at once.
//!
//! Each step of MD5 waits for the one before, so one message leaves most of the processor idle. Here every
//! variable is an array with a lane for each message, which the compiler turns into vector instructions.

use std::array::from_fn;
use std::sync::LazyLock;

const LANES: usize = 16;
const BLOCK: usize = 64;
const START: [u32; 4] = [0x6745_2301, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476];
static SINES: LazyLock<[u32; 64]> =
    LazyLock::new(|| from_fn(|step| ((step as f64 + 1.0).sin().abs() * 4_294_967_296.0) as u32));

type Lanes = [u32; LANES];

/// The digest of each message.
pub(super) fn digests(messages: &[impl AsRef<[u8]>]) -> Vec<[u8; 16]> {
    let (mut digests, mut waiting) = (vec![[0; 16]; messages.len()], 0..messages.len());
    let (mut state, mut words) = ([[0; LANES]; 4], [[0; LANES]; 16]);
    // Each lane's message, and the offset of its next block. A lane takes a new message as soon as it is free.
    let mut lanes: [Option<(usize, usize)>; LANES] = from_fn(|_| Some((waiting.next()?, 0)));
    while lanes.iter().any(Option::is_some) {
        for (lane, work) in lanes.iter().enumerate() {
            let Some((message, offset)) = *work else { continue };
            if offset == 0 {
                state.iter_mut().zip(START).for_each(|(variable, start)| variable[lane] = start);
            }
            let block = padded_block(messages[message].as_ref(), offset);
            words.iter_mut().zip(block.as_chunks().0).for_each(|(word, bytes)| word[lane] = u32::from_le_bytes(*bytes));
        }
        compress(&mut state, &words);
        for (lane, work) in lanes.iter_mut().enumerate() {
            let Some((message, offset)) = *work else { continue };
            *work = if is_last(messages[message].as_ref(), offset) {
                digests[message].copy_from_slice(state.map(|variable| variable[lane].to_le_bytes()).as_flattened());
                waiting.next().map(|next| (next, 0))
            } else {
                Some((message, offset + BLOCK))
            };
        }
    }
    digests
}

/// Whether the block at `offset` has room for the end of the message, its end mark and its length.
fn is_last(message: &[u8], offset: usize) -> bool {
    message.len() + 1 + 8 <= offset + BLOCK
}

fn padded_block(message: &[u8], offset: usize) -> [u8; BLOCK] {
    let mut block = [0; BLOCK];
    if let Some(rest) = message.get(offset..) {
        if let Some(whole) = rest.first_chunk() {
            return *whole;
        }
        block[..rest.len()].copy_from_slice(rest);
        block[rest.len()] = 0x80;
    }
    if is_last(message, offset) {
        block[BLOCK - 8..].copy_from_slice(&(message.len() as u64 * 8).to_le_bytes());
    }
    block
}

fn compress(state: &mut [Lanes; 4], words: &[Lanes; 16]) {
    let (before, sines) = (*state, SINES.as_chunks().0);
    round(state, &sines[0], [7, 12, 17, 22], |step| &words[step], |b, c, d| d ^ (b & (c ^ d)));
    round(state, &sines[1], [5, 9, 14, 20], |step| &words[(5 * step + 1) % 16], |b, c, d| c ^ (d & (b ^ c)));
    round(state, &sines[2], [4, 11, 16, 23], |step| &words[(3 * step + 5) % 16], |b, c, d| b ^ c ^ d);
    round(state, &sines[3], [6, 10, 15, 21], |step| &words[7 * step % 16], |b, c, d| c ^ (b | !d));
    for (variable, before) in state.iter_mut().zip(before) {
        *variable = from_fn(|lane| variable[lane].wrapping_add(before[lane]));
    }
}

#[inline(always)]
fn round<'a>(
    [a, b, c, d]: &mut [Lanes; 4],
    sines: &[u32; 16],
    rotations: [u32; 4],
    word: impl Fn(usize) -> &'a Lanes,
    mix: impl Fn(u32, u32, u32) -> u32,
) {
    for first in [0, 4, 8, 12] {
        let words: [&Lanes; 4] = from_fn(|step| word(first + step));
        for lane in 0..LANES {
            let step = |step: usize, a: u32, b: u32, c: u32, d: u32| {
                let sum =
                    a.wrapping_add(sines[first + step]).wrapping_add(words[step][lane]).wrapping_add(mix(b, c, d));
                b.wrapping_add(sum.rotate_left(rotations[step]))
            };
            a[lane] = step(0, a[lane], b[lane], c[lane], d[lane]);
            d[lane] = step(1, d[lane], a[lane], b[lane], c[lane]);
            c[lane] = step(2, c[lane], d[lane], a[lane], b[lane]);
            b[lane] = step(3, b[lane], c[lane], d[lane], a[lane]);
        }
    }
}

#[cfg(test)]
mod tests {
    use md5::{Digest, Md5};

    #[test]
    fn every_length_agrees_with_the_library() {
        let messages: Vec<Vec<u8>> =
            (0..300).map(|n| (0..n * 7 % 300).map(|byte| (byte + n) as u8).collect()).collect();
        for count in [0, 1, 17, 300] {
            let expected: Vec<[u8; 16]> = messages[..count].iter().map(|message| Md5::digest(message).into()).collect();
            assert_eq!(super::digests(&messages[..count]), expected);
        }
    }
}
