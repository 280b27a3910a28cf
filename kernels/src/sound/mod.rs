//! Spectra and cepstra.
//!
//! All is computed in double precision, as in LiteRT: a logarithm would magnify the error of a
//! quiet bin beside a loud one. Scratch memory must be aligned for `f64`.

mod cepstrum;
mod spectrum;

pub use cepstrum::{MelBands, MelCepstrum, RateTooLow};
pub use spectrum::{RealFft2d, ShortTimeSpectra};
