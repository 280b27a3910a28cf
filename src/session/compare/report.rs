//! What a comparison finds.

use crate::model::OperationId;
use crate::session::Plan;
use crate::verify::Difference;

/// What [`Plan::compare`](crate::Plan::compare) found for one operation.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Layer {
    /// The operation.
    pub id: OperationId,
    /// Its error when it is fed the reference's inputs.
    pub own: Difference,
    /// The steps that its own error is documented to stay within.
    pub limit: u32,
    /// How far its results in its partition are from those that it gives alone, on the same inputs.
    pub joined: Difference,
    /// The steps that this may be. A neighbour can make the runtime choose a kernel that rounds
    /// otherwise, and then each of the two results is within the documented error.
    pub joined_limit: u32,
    /// Its own error together with what it inherits.
    pub accumulated: Difference,
    /// The share of its 8-bit results at an end of their range, unless that end is the value 0.
    pub saturated: f64,
}

impl Layer {
    /// Whether it is beyond a limit, alone or in its partition.
    pub fn is_faulty(&self) -> bool {
        self.own.max > f64::from(self.limit) || self.joined.max > f64::from(self.joined_limit)
    }

    /// What is wrong with the [first fault](Comparison::first_fault) of a comparison of `plan`.
    #[doc(hidden)]
    pub fn describe_fault(&self, plan: &Plan) -> String {
        let (steps, limit, what) = match self.own.max > f64::from(self.limit) {
            true => (self.own.max, self.limit, "beyond its documented error"),
            false => {
                (self.joined.max, self.joined_limit, "that differs when its partition runs whole")
            }
        };
        let operation = &plan.operations()[self.id.index()];
        format!(
            "operation {operation} is the first {what}: {steps:.1} steps off, and {limit} allowed"
        )
    }

    /// Adds a later primitive of the same operation. The own error is that of the worst primitive,
    /// and the rest is that of the last.
    pub(super) fn extend(&mut self, later: Self) {
        let worst = if self.severity() > later.severity() { *self } else { later };
        *self = Self { own: worst.own, limit: worst.limit, ..later };
    }

    fn severity(&self) -> (bool, f64, u32) {
        (self.is_faulty(), self.own.max, self.limit)
    }
}

/// What [`Plan::compare`](crate::Plan::compare) found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// Each operation that is not folded, in the order in which they run. Those in the bodies of a
    /// branch or a loop come before it, and are measured on the inputs of their body's last call.
    pub layers: Vec<Layer>,
    /// Each output, when the model runs whole, with the nodes that a runtime fuses fused.
    /// A detector's boxes are paired by class and overlap, whatever their order.
    pub outputs: Vec<Difference>,
    /// The places in a detector's list whose box only one side has chosen. `outputs` leaves them out.
    pub unmatched_boxes: usize,
}

impl Comparison {
    /// The first operation that [is faulty](Layer::is_faulty).
    pub fn first_fault(&self) -> Option<&Layer> {
        self.layers.iter().find(|layer| layer.is_faulty())
    }
}
