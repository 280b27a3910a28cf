//! Seeded inputs, and the comparison of results. The command, the doctor, the examples and the
//! tests share these; they may change in any release.

mod difference;
mod noise;
mod powers;
mod settings;

pub(crate) use difference::difference;
pub use difference::{Difference, Mismatch, Tolerance, gap, largest_gap, largest_tensor_gap};
pub use noise::{noise, noise_inputs};
pub use powers::{HIGHEST_DB, Powers, finite_db};
pub(crate) use settings::correct_settings;

use crate::error::Error;
use crate::model::Tensor;
use crate::runtime::Runtime;
use crate::session::Plan;

/// The outputs of two runs on different noise. Some nodes keep what they saw in the first run, and
/// take another path in later ones.
pub fn run_twice(plan: &Plan, runtime: &Runtime) -> Result<Vec<Tensor>, Error> {
    let (mut session, mut outputs) = (plan.compile(runtime)?.session(), Vec::new());
    for first_seed in [0, 1 << 32] {
        let inputs = noise_inputs(session.compiled().model(), first_seed)?;
        outputs.extend(session.run(&inputs.iter().map(Tensor::view).collect::<Vec<_>>())?);
    }
    Ok(outputs)
}
