//! Asks the cost model what a fragment takes, and what it takes to change a tensor's form.

use foldhash::HashMap;
use hexbridge_graph::cost::{Leaving, estimate_fragment};
use hexbridge_graph::nodes::Layout;
use hexbridge_graph::{Graph, Output, Shape};

use super::builder::reshape;
use super::{Fragment, Target};
use crate::model::{OperandId, Operands};

/// The packets of what cannot be estimated, which is taken only if nothing else is offered.
const UNKNOWN: u64 = 1 << 40;

/// How a tensor lies on the DSP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Form {
    pub shape: Shape,
    pub layout: Layout,
}

impl Form {
    pub fn flat(shape: Shape) -> Self {
        Self { shape, layout: Layout::Flat }
    }

    pub fn is_d32(self) -> bool {
        self.layout != Layout::Flat
    }
}

/// The packets of a fragment that `reads` these forms, and the forms of its results.
pub(super) fn of(
    operands: &Operands,
    target: &Target,
    fragment: &Fragment,
    reads: &[Form],
) -> (u64, Vec<(OperandId, Form)>) {
    let arriving = Vec::from_iter(reads.iter().map(|form| form.layout));
    let Some(graph) = fragment.standalone(operands) else { return (0, Vec::new()) };
    let Ok(estimate) = estimate_fragment(&graph, target.build(), &arriving, &[]) else {
        return (
            UNKNOWN,
            fragment.tensors().map(|(id, _, shape)| (id, Form::flat(shape))).collect(),
        );
    };
    let form = |((id, _, shape), layout)| (id, Form { shape, layout });
    (estimate.packets, fragment.tensors().zip(estimate.outputs).map(form).collect())
}

/// The changes of form that have been priced, by the size of an element and the two forms.
#[derive(Default)]
pub(super) struct Prices(HashMap<(usize, Form, Form), u64>);

impl Prices {
    /// The packets of the reshape and the conversions between two forms of one tensor.
    pub fn change(&mut self, target: &Target, element_size: usize, from: Form, to: Form) -> u64 {
        if (from.shape, from.is_d32()) == (to.shape, to.is_d32()) {
            return 0;
        }
        *self.0.entry((element_size, from, to)).or_insert_with(|| {
            let mut graph = Graph::new();
            let mut data = graph.input(&[Output::new(from.shape, element_size)]).output(0);
            if from.shape != to.shape {
                data = reshape(&mut graph, data, Output::new(to.shape, element_size));
            }
            graph.output(&[data]);
            let leaving = if to.is_d32() { Leaving::D32 } else { Leaving::Flat };
            estimate_fragment(&graph, target.build(), &[from.layout], &[leaving])
                .map_or(UNKNOWN, |estimate| estimate.packets)
        })
    }
}
