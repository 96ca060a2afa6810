//! The spellings of numbers.

use arrow::datatypes::i256;

/// What stands before a fraction. The other may stand between thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    Point,
    Comma,
}

impl Mark {
    fn byte(self) -> u8 {
        if self == Self::Point { b'.' } else { b',' }
    }
}

/// The digits that always fit in 64 bits.
pub(super) const PLAIN_DIGITS: usize = 18;

/// The common case: a sign, at most [`PLAIN_DIGITS`] digits, and perhaps a decimal mark among them.
pub(super) struct Plain {
    /// The digits, without the mark.
    pub units: i64,
    pub whole_digits: u32,
    pub scale: u32,
}

impl Plain {
    #[inline(always)]
    pub fn parse(text: &[u8], mark: Mark) -> Option<Self> {
        let negative = text.first() == Some(&b'-');
        let digits = &text[usize::from(negative)..];
        let (whole, units) = leading_digits(digits, 0);
        let (scale, units) = match digits[whole..] {
            [] => (0, units),
            [byte, _, ..] if byte == mark.byte() => leading_digits(&digits[whole + 1..], units),
            _ => return None,
        };
        let is_all_read = whole + scale + usize::from(scale > 0) == digits.len();
        if !is_all_read || whole == 0 || whole + scale > PLAIN_DIGITS || digits[0] == b'0' && whole > 1 {
            return None;
        }
        let units = if negative { -(units as i64) } else { units as i64 };
        Some(Self { units, whole_digits: whole as u32, scale: scale as u32 })
    }

    /// The value in units of 10^-`scale`, if that is exact and at most [`PLAIN_DIGITS`] digits longer.
    #[inline(always)]
    pub fn at_scale(&self, scale: i8) -> Option<i128> {
        const POWERS: [i64; PLAIN_DIGITS + 1] = {
            let (mut powers, mut exponent) = ([1; PLAIN_DIGITS + 1], 1);
            while exponent < powers.len() {
                (powers[exponent], exponent) = (powers[exponent - 1] * 10, exponent + 1);
            }
            powers
        };
        let power = POWERS.get(usize::try_from(i64::from(scale) - i64::from(self.scale)).ok()?)?;
        Some(i128::from(self.units) * i128::from(*power))
    }
}

/// How many digits `text` starts with, and `units` with them appended.
#[inline(always)]
pub(super) fn leading_digits(text: &[u8], mut units: u64) -> (usize, u64) {
    let mut count = 0;
    while let Some(digit @ 0..10) = text.get(count).map(|byte| byte.wrapping_sub(b'0')) {
        units = units.wrapping_mul(10).wrapping_add(u64::from(digit));
        count += 1;
    }
    (count, units)
}

/// An exact value of any size: `digits` × 10^`exponent`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Value {
    negative: bool,
    /// With no zero at either end, so that equal values are alike.
    digits: String,
    exponent: i64,
}

impl Value {
    pub fn whole_digits(&self) -> u32 {
        (self.digits.len() as i64 + self.exponent).max(0) as u32
    }

    /// The value in units of 10^-`scale`, if that is exact and fits.
    pub fn at_scale(&self, scale: i8) -> Option<i256> {
        if self.digits.is_empty() {
            return Some(i256::ZERO);
        }
        let power = i256::from(10).checked_pow(u32::try_from(self.exponent + i64::from(scale)).ok()?)?;
        let units = i256::from_string(&self.digits)?.checked_mul(power)?;
        Some(if self.negative { units.wrapping_neg() } else { units })
    }

    /// The nearest float, if `round` leaves one that still prints as these digits.
    pub fn float(&self, round: impl Fn(f64) -> f64) -> Option<f64> {
        let sign = if self.negative { "-" } else { "" };
        let float = round(format!("{sign}0{}e{}", self.digits, self.exponent).parse().ok()?);
        let is_printed_as = |text: String| Spelled::parse(&text, Mark::Point).is_some_and(|back| back.value == *self);
        // The shortest spelling is not always the nearest one of its length.
        let is_exact = is_printed_as(format!("{float:.*e}", self.digits.len().saturating_sub(1)))
            || is_printed_as(format!("{float:e}"))
            || f64::from(float as f32) == float && is_printed_as(format!("{:e}", float as f32));
        is_exact.then_some(float)
    }
}

/// A number in any accepted spelling. `007` and `+44` are not numbers, since they would not come back.
pub(super) struct Spelled {
    pub value: Value,
    /// The digits after the mark, as written.
    pub scale: u32,
    pub has_exponent: bool,
    /// It could as well be a code, like `12E3`.
    pub is_bare_exponent: bool,
    /// It could as well be an address or a telephone number, like `10.200.100.150` or `555 123 456`.
    pub is_loosely_grouped: bool,
}

impl Spelled {
    pub fn parse(text: &str, mark: Mark) -> Option<Self> {
        let accounted = text.strip_suffix('-').or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
        let unsigned = text.strip_prefix(['-', '−']).or(accounted.filter(|rest| rest.contains(mark.byte() as char)));
        let (negative, text) = (unsigned.is_some(), unsigned.unwrap_or(text));
        let (text, power) = text.split_once(['e', 'E']).map_or((text, None), |(text, power)| (text, Some(power)));
        let (whole, fraction) = match text.split_once(mark.byte() as char) {
            Some((_, "")) => return None,
            Some(both) => both,
            None => (text, ""),
        };
        let separator = whole.chars().find(|character| !character.is_ascii_digit());
        if separator.is_some_and(|separator| !is_grouped(whole, separator)) || whole.len() > 1 && whole.starts_with('0')
        {
            return None;
        }
        if text.is_empty() || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let shift = i64::from(power.map_or(Ok(0), str::parse::<i16>).ok()?);
        let all: String = whole.chars().filter(char::is_ascii_digit).chain(fraction.chars()).collect();
        let digits = all.trim_matches('0').to_owned();
        let exponent = shift - fraction.len() as i64 + (all.len() - all.trim_end_matches('0').len()) as i64;
        let value = if digits.is_empty() { Value::default() } else { Value { negative, digits, exponent } };
        Some(Self {
            scale: if power.is_some() { (-value.exponent).max(0) as u32 } else { fraction.len() as u32 },
            value,
            has_exponent: power.is_some(),
            is_bare_exponent: fraction.is_empty() && power.is_some_and(|power| !power.starts_with(['+', '-'])),
            is_loosely_grouped: matches!(separator, Some('.' | ' ')),
        })
    }

    /// Whether its fraction ends in a zero, so that the same value has a shorter spelling.
    pub fn is_padded(&self) -> bool {
        i64::from(self.scale) > (-self.value.exponent).max(0)
    }
}

fn is_grouped(whole: &str, separator: char) -> bool {
    let has_digits =
        |group: &str, least| (least..=3).contains(&group.len()) && group.bytes().all(|b| b.is_ascii_digit());
    let mut groups = whole.split(separator);
    ",. '’\u{a0}\u{202f}\u{2009}".contains(separator)
        && groups.next().is_some_and(|first| has_digits(first, 1))
        && groups.all(|group| has_digits(group, 3))
}

/// The floats that are not written in digits.
pub(super) fn special_float(text: &str) -> Option<f64> {
    match text {
        "NaN" | "nan" => Some(f64::NAN),
        "inf" | "Inf" | "+Inf" | "Infinity" => Some(f64::INFINITY),
        "-inf" | "-Inf" | "-Infinity" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}
