//! Signal-to-noise ratios.

/// What a report gives for no error at all. Its negative stands for nothing but error.
pub const HIGHEST_DB: f64 = 200.0;

/// The powers of some values and of their errors.
#[derive(Clone, Copy, Debug, Default)]
pub struct Powers {
    signal: f64,
    noise: f64,
    has_values: bool,
}

impl Powers {
    /// Equal infinities add nothing. Any other, and NaN, are infinite noise.
    pub fn add(&mut self, exact: f64, found: f64) {
        self.has_values = true;
        if exact.is_finite() && found.is_finite() {
            self.signal += exact * exact;
            self.noise += (exact - found) * (exact - found);
        } else if exact != found {
            self.noise = f64::INFINITY;
        }
    }

    /// [Adds](Self::add) each pair.
    pub fn add_all(&mut self, exact: &[f64], found: &[f64]) {
        exact.iter().zip(found).for_each(|(&exact, &found)| self.add(exact, found));
    }

    /// Adds the values of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.signal += other.signal;
        self.noise += other.noise;
        self.has_values |= other.has_values;
    }

    /// In dB, and infinite without noise. `None` without values.
    pub fn snr_db(self) -> Option<f64> {
        let ratio = if self.noise == 0.0 { f64::INFINITY } else { self.signal / self.noise };
        self.has_values.then(|| 10.0 * ratio.log10())
    }
}

/// For JSON, which has no infinity.
pub fn finite_db(snr_db: f64) -> f64 {
    snr_db.clamp(-HIGHEST_DB, HIGHEST_DB)
}
