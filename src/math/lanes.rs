//! Elementary functions on eight floats at a time, each good to about one part in 10⁷.
//!
//! The coefficients are minimax fits, lowest power first. The shaders are given the same tables, because WGSL
//! promises little about its own `atan` and `sin`.

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x8, i32x8, u32x8};
use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use std::sync::LazyLock;

pub const LANES: usize = 8;
pub type Floats<S> = f32x8<S>;
pub type Ints<S> = i32x8<S>;
/// Numbers in groups of [`LANES`], the last group padded.
pub type Column = Vec<[f32; LANES]>;

/// atan(x)/(πx) in x², for |x| ≤ 1.
pub const ATAN: [f32; 8] =
    [0.31830966, -0.106092244, 0.06349189, -0.044272542, 0.030692065, -0.017797442, 0.006959193, -0.0012906082];
/// sin(πx)/x in x², for |x| ≤ ½.
pub const SIN: [f32; 5] = [std::f32::consts::PI, -5.1677103, 2.5500777, -0.5982922, 0.077659406];
/// √2 erf⁻¹(x)/x in w − 2.5, for w = −ln(1 − x²) < 5.
pub const NORMAL_CENTRE: [f32; 9] = [
    2.1233134,
    0.3488027,
    -0.005907778,
    -0.0017730511,
    0.0003088344,
    -6.204894e-6,
    -4.909448e-6,
    4.8490665e-7,
    3.3849762e-8,
];
/// The same in √w − 3, for w from 5 to 16.
pub const NORMAL_TAIL: [f32; 9] = [
    4.0064344,
    1.4165815,
    0.013347555,
    -0.010784999,
    0.008124682,
    -0.005177768,
    0.001887806,
    0.00012655313,
    -0.0002656198,
];
/// erfc(x) e^(x²)/t in t = 1/(1 + 0.3275911x): Abramowitz and Stegun 7.1.26.
pub const ERFC: [f32; 5] = [0.2548296, -0.28449672, 1.4214138, -1.4531521, 1.0614054];
pub const ERFC_RATE: f32 = 0.3275911;
const EXP2: [f32; 7] = [1.0, LN_2, 0.24022646, 0.055503286, 0.009618489, 0.0013399931, 0.00015345812];
const LOG: [f32; 4] = [2.0, 0.6666682, 0.39974648, 0.29929507];

pub static LEVEL: LazyLock<Level> = LazyLock::new(Level::new);

/// Runs `body` with the widest instructions that this CPU has.
macro_rules! vectorized {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!(*$crate::math::lanes::LEVEL, $simd => $body)
    };
}
pub(crate) use vectorized;

/// Returns its argument. A closure must be inlined to use the instructions of its caller, and only as an argument
/// can it be marked so.
#[inline(always)]
pub fn inlined<F>(closure: F) -> F {
    closure
}

/// Asks for a value to be brought into cache, on processors that can be asked. `index` may be past the end.
#[inline(always)]
pub fn prefetch(values: &[f32], index: usize) {
    let _address = values.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it reads nothing and faults on no address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}

pub fn column(values: impl IntoIterator<Item = f32>) -> Column {
    let mut values: Vec<f32> = values.into_iter().collect();
    values.resize(values.len().next_multiple_of(LANES), 0.0);
    values.as_chunks().0.to_vec()
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> Floats<S> {
    Floats::splat(simd, value)
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32; LANES]) -> Floats<S> {
    Floats::load_array(simd, *values)
}

/// 0, 1, … 7.
#[inline(always)]
pub fn ramp<S: Simd>(simd: S) -> Floats<S> {
    Floats::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])
}

#[inline(always)]
pub fn polynomial<S: Simd, const N: usize>(x: Floats<S>, coefficients: &[f32; N]) -> Floats<S> {
    let mut sum = splat(x.simd, coefficients[N - 1]);
    for &coefficient in coefficients[..N - 1].iter().rev() {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// The angles, in half turns from 0 to 1, whose cotangents are `x`.
///
/// Each step waits for the one before, so several groups at a time keep the processor far busier than one.
#[inline(always)]
pub fn acot_pi_each<S: Simd, const N: usize>(mut x: [Floats<S>; N]) -> [Floats<S>; N] {
    let (mut reduced, mut square, mut sum) = (x, x, [splat(x[0].simd, ATAN[7]); N]);
    for i in 0..N {
        reduced[i] = (x[i].abs() - 1.0) / (x[i].abs() + 1.0);
        square[i] = reduced[i] * reduced[i];
    }
    for &coefficient in ATAN[..7].iter().rev() {
        for i in 0..N {
            sum[i] = sum[i].mul_add(square[i], coefficient);
        }
    }
    for i in 0..N {
        x[i] = splat(x[i].simd, 0.5) - sum[i].mul_add(reduced[i], 0.25).copysign(x[i]);
    }
    x
}

#[inline(always)]
pub fn acot_pi<S: Simd>(x: Floats<S>) -> Floats<S> {
    acot_pi_each([x])[0]
}

/// sin πt and cos πt, for t from 0 to 1.
#[inline(always)]
pub fn sin_cos_pi<S: Simd>(t: Floats<S>) -> (Floats<S>, Floats<S>) {
    let (near, turned) = (t.min(-t + 1.0), -t + 0.5);
    (polynomial(near * near, &SIN) * near, polynomial(turned * turned, &SIN) * turned)
}

/// eˣ, held within the normal floats.
#[inline(always)]
pub fn exp<S: Simd>(x: Floats<S>) -> Floats<S> {
    let power = (x * LOG2_E).max(-125.0).min(125.0);
    let whole = power.round_ties_even();
    let scale: Floats<S> = ((whole.to_int::<Ints<S>>() + 127) << 23).bitcast();
    polynomial(power - whole, &EXP2) * scale
}

/// ln x, for positive normal floats.
#[inline(always)]
pub fn ln<S: Simd>(x: Floats<S>) -> Floats<S> {
    let bits: Ints<S> = x.bitcast();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa: Floats<S> = (bits - (exponent << 23)).bitcast();
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    exponent.to_float::<Floats<S>>().mul_add(LN_2, polynomial(ratio * ratio, &LOG) * ratio)
}

/// A uniform number strictly between 0 and 1, from a random word that is stored as a float's bits.
#[inline(always)]
pub fn uniform<S: Simd>(word: Floats<S>) -> Floats<S> {
    let top: Ints<S> = (word.bitcast::<u32x8<S>>() >> 9).bitcast();
    (top.to_float::<Floats<S>>() + 0.5) * (1.0 / 8_388_608.0)
}

/// A standard normal number, from a random word.
#[inline(always)]
pub fn gaussian<S: Simd>(word: Floats<S>) -> Floats<S> {
    let x = uniform(word).mul_add(2.0, -1.0);
    let w = -ln((x + 1.0) * (-x + 1.0));
    let (mut ratio, far) = (polynomial(w - 2.5, &NORMAL_CENTRE), w.simd_ge(5.0));
    if far.any_true() {
        ratio = far.select(polynomial(w.max(0.0).sqrt() - 3.0, &NORMAL_TAIL), ratio);
    }
    ratio * x
}

pub fn dot(a: &[f32], b: &[f32]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let sums = vectorized!(simd => {
        let mut sums = [splat(simd, 0.0); 4];
        for (a, b) in a.iter().zip(b) {
            for ((sum, a), b) in sums.iter_mut().zip(a.as_chunks().0).zip(b.as_chunks().0) {
                *sum += load(simd, a) * load(simd, b);
            }
        }
        sums.map(#[inline(always)] |sum| sum.to_array())
    });
    sums.into_iter().flatten().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).map(f64::from).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::normal;
    use std::f64::consts::PI;

    macro_rules! at {
        ($function:expr, $x:expr) => {
            f64::from(vectorized!(simd => $function(splat(simd, $x))[0]))
        };
    }

    #[test]
    fn each_function_agrees_with_double_precision() {
        for step in 1..4000 {
            let t = step as f32 / 4000.0;
            let (wide, exact) = ((t - 0.5) * 40.0, f64::from(t));
            assert!((at!(acot_pi, wide) - 1f64.atan2(wide.into()) / PI).abs() < 1.5e-7);
            assert!((at!(|t| sin_cos_pi(t).0, t) - (PI * exact).sin()).abs() < 3e-7);
            assert!((at!(|t| sin_cos_pi(t).1, t) - (PI * exact).cos()).abs() < 3e-7);
            assert!((at!(exp, wide) / f64::from(wide).exp() - 1.0).abs() < 2e-6);
            assert!((at!(ln, t) - exact.ln()).abs() < 1e-6);
        }
    }

    #[test]
    fn words_become_normal_quantiles_out_to_the_last_one() {
        for word in (0..32).flat_map(|bit| [1u32 << bit, !(1u32 << bit)]).chain((0..999).map(|i| i * 4_294_967)) {
            let exact = normal::quantile((f64::from(word >> 9) + 0.5) / 8_388_608.0);
            assert!((at!(gaussian, f32::from_bits(word)) - exact).abs() < 2e-6, "{word}");
        }
    }
}
