//! Samples and their scaling, as `_samples.py` gives them.

use std::path::PathBuf;

use hexbridge::data::Scaling;
use hexbridge::data::samples::{ArrayInMemory, Source};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::errors::{Result, raise};

#[derive(FromPyObject)]
pub enum Samples {
    Path(PathBuf),
    /// For each input: NumPy's code for the data type, the shape and the elements.
    Stacks(Vec<(String, Vec<usize>, PyBackedBytes)>),
}

impl Samples {
    pub fn with_source<T>(&self, read: impl FnOnce(Source) -> T) -> T {
        match self {
            Self::Path(path) => read(Source::Path(path)),
            Self::Stacks(stacks) => {
                let arrays = stacks.iter();
                let arrays =
                    arrays.map(|(dtype, shape, bytes)| ArrayInMemory { dtype, shape, bytes });
                read(Source::Arrays(&Vec::from_iter(arrays)))
            }
        }
    }
}

/// The means, the deviations and the sample rate.
#[derive(FromPyObject)]
pub struct Preparation(Vec<f64>, Vec<f64>, Option<u32>);

impl Preparation {
    pub fn scaling(&self) -> Result<Scaling> {
        let Self(mean, std, sample_rate) = self;
        let refused = |error| raise::OptionError::new_err(format!("`mean` or `std`: {error:#}"));
        Ok(Scaling::new(mean, std).map_err(refused)?.with_sample_rate(*sample_rate))
    }
}
