//! The simulator gives the vendor runtime's very bytes.

use super::recorded::{cases, declared_inputs, digest, pattern};
use crate::support::{Tensor, run};

#[test]
fn results_and_ranges_are_the_recorded_ones() {
    for (name, recorded, graph) in cases() {
        let inputs = declared_inputs(&graph).iter().enumerate();
        let inputs: Vec<_> = inputs
            .map(|(index, &out)| Tensor { shape: out.max_sizes, data: pattern(out, index) })
            .collect();
        let outputs = run(&graph, &inputs).unwrap();
        assert_eq!(digest(outputs.into_iter().flat_map(|tensor| tensor.data)), recorded, "{name}");
    }
}
