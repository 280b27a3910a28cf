//! Functions of one value: tables for bytes, and forms that vectorize for floats.

use super::exponential::{exp, exp_minus_one, gelu, gelu_tanh, log, logistic, tanh};
use super::{BLOCK, Engine, LEAST, Purpose, larger, map, smaller};
use crate::isa::Isa;

/// A function of one float. Those built on the exponential are within 3 units in the last place,
/// but give 0 for results below 10^-37.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    /// The absolute value.
    Abs,
    /// The next whole number upwards.
    Ceil,
    /// The value within a lowest and a highest.
    Clamp(f32, f32),
    /// `x` above zero, else this factor times `exp(x) - 1`.
    Elu(f32),
    /// The exponential.
    Exp,
    /// The next whole number downwards.
    Floor,
    /// `x` times its normal distribution function. For negative `x` the error grows with `x * x`.
    Gelu,
    /// The approximation of [`Self::Gelu`] by a hyperbolic tangent, whose error grows likewise.
    GeluTanh,
    /// `x * clamp(x + 3, 0, 6) / 6`.
    HardSwish,
    /// `x` above zero, else this slope times `x`.
    LeakyRelu(f32),
    /// The natural logarithm.
    Log,
    /// `1 / (1 + exp(-x))`.
    Logistic,
    /// `-x`.
    Neg,
    /// The nearest whole number; ties go to the even one.
    Round,
    /// `1 / sqrt(x)`.
    Rsqrt,
    /// The square root.
    Sqrt,
    /// `x * x`.
    Square,
    /// The hyperbolic tangent.
    Tanh,
}

/// Writes a function of each value of its first argument to its second.
pub type FloatFunction = Box<dyn Fn(&[f32], &mut [f32]) + Send + Sync>;

/// Evaluates `$body` with `$fma` as a constant: whether it may round a product and a sum once.
macro_rules! with_fma {
    ($purpose:expr, $isa:expr, $fma:ident => $body:expr) => {
        if $purpose.fuses_on($isa) {
            const $fma: bool = true;
            $body
        } else {
            const $fma: bool = false;
            $body
        }
    };
}

impl Unary {
    /// Writes the function of each of `x` to `y`.
    pub fn apply(self, isa: Isa, purpose: Purpose, x: &[f32], y: &mut [f32]) {
        isa.vectorize(
            #[inline(always)]
            move || match self {
                Self::Abs => map(x, y, f32::abs),
                Self::Ceil => map(x, y, f32::ceil),
                Self::Clamp(low, high) => map(x, y, move |x| smaller(larger(x, low), high)),
                Self::Floor => map(x, y, f32::floor),
                Self::HardSwish => map(x, y, move |x| x * (x * (1.0 / 6.0) + 0.5).clamp(0.0, 1.0)),
                Self::LeakyRelu(slope) => map(x, y, move |x| if x < 0.0 { slope * x } else { x }),
                Self::Log => map(x, y, log),
                Self::Neg => map(x, y, |x| -x),
                Self::Round => map(x, y, f32::round_ties_even),
                Self::Rsqrt => map(x, y, move |x| 1.0 / x.sqrt()),
                Self::Sqrt => map(x, y, f32::sqrt),
                Self::Square => map(x, y, move |x| x * x),
                Self::Elu(factor) => with_fma!(purpose, isa, FMA => map(
                    x,
                    y,
                    #[inline(always)]
                    move |x| if x < 0.0 { factor * exp_minus_one::<FMA>(x) } else { x },
                )),
                Self::Exp => with_fma!(purpose, isa, FMA => map(x, y, exp::<FMA>)),
                Self::Gelu => with_fma!(purpose, isa, FMA => map(x, y, gelu::<FMA>)),
                Self::GeluTanh => with_fma!(purpose, isa, FMA => map(x, y, gelu_tanh::<FMA>)),
                Self::Logistic if purpose.fuses_on(isa) => map(x, y, logistic::<true>),
                Self::Logistic => map(
                    x,
                    y,
                    #[inline(always)]
                    |x| 1.0 / (1.0 + exp::<false>(-x)),
                ),
                Self::Tanh => with_fma!(purpose, isa, FMA => map(x, y, tanh::<FMA>)),
            },
        );
    }
}

impl Engine {
    /// Replaces each byte by its entry in `table`.
    pub fn look_up(&self, table: &[u8; 256], input: &[u8], output: &mut [u8]) {
        self.pool.split(output, BLOCK, 4 * LEAST, &|start, part| {
            crate::look_up(self.isa, table, &input[start..], part);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Exact = fn(f64) -> f64;
    const EXPONENTIALS: [(Unary, Exact); 5] = [
        (Unary::Exp, f64::exp),
        (Unary::Elu(1.0), |x| if x < 0.0 { x.exp_m1() } else { x }),
        (Unary::Log, f64::ln),
        (Unary::Logistic, |x| 1.0 / (1.0 + (-x).exp())),
        (Unary::Tanh, f64::tanh),
    ];

    fn run(function: Unary, isa: Isa, purpose: Purpose, x: &[f32]) -> Vec<f32> {
        let mut y = vec![0.0; x.len()];
        function.apply(isa, purpose, x, &mut y);
        y
    }

    fn is_same(a: f32, b: f32) -> bool {
        a == b || (a.is_nan() && b.is_nan())
    }

    /// `units` gives the error that is allowed for each argument.
    fn assert_near(function: Unary, exact: Exact, x: &[f32], units: fn(f32) -> f32) {
        for isa in Isa::available() {
            for (&x, y) in x.iter().zip(run(function, isa, Purpose::Floats, x)) {
                let exact = exact(x.into()) as f32;
                let close = (y - exact).abs() <= units(x) * f32::EPSILON * exact.abs() + 1e-37;
                assert!(close || is_same(y, exact), "{function:?}({x}) on {isa:?}: {y}");
            }
        }
    }

    #[test]
    fn exponentials_are_within_three_units_and_for_codes_the_same_on_every_path() {
        let x: Vec<_> = (0..u32::MAX).step_by(40_009).map(f32::from_bits).collect();
        let ends = [f32::INFINITY, f32::NEG_INFINITY, -0.0, 1.0, 88.72, 88.73, -86.4, -86.6];
        let x = [&x[..], &ends].concat();
        for (function, exact) in EXPONENTIALS {
            assert_near(function, exact, &x, |_| 3.0);
            let plain = run(function, Isa::SCALAR, Purpose::Codes, &x);
            for isa in Isa::available() {
                let mut pairs = run(function, isa, Purpose::Codes, &x).into_iter().zip(&plain);
                assert!(pairs.all(|(a, &b)| is_same(a, b)), "{function:?} on {isa:?}");
            }
        }
    }

    #[test]
    fn both_gelus_keep_their_digits_far_into_the_tail() {
        let x = Vec::from_iter((-9000..15_000).map(|at| at as f32 / 1000.0));
        let x = [&x[..], &[f32::INFINITY, f32::MAX, f32::MIN, f32::NAN, 1e-20]].concat();
        let by_tanh: Exact = |x| {
            let inner = std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x);
            x / (1.0 + (-2.0 * inner).exp())
        };
        let units = |x: f32| 8.0 + 2.0 * x.clamp(-9.0, 0.0).powi(2);
        assert_near(Unary::Gelu, |x| 0.5 * x * libm::erfc(-x / 2.0_f64.sqrt()), &x, units);
        assert_near(Unary::GeluTanh, by_tanh, &x, units);
    }
}
