//! The memory that a prepared graph takes on the DSP.

use std::collections::HashMap;

use super::Step;
use crate::analysis::Analysis;
use crate::chip::Chip;
use crate::node::{Input, Node, OpNode, elements};
use crate::nodes::conv::WEIGHTS;
use crate::nodes::parameters::Form;
use crate::nodes::{Family, Layout};

/// The constants, and the padded copy that each Supernode makes of its weights.
pub(super) fn weight_bytes(analysis: &Analysis) -> u64 {
    let graph = analysis.prepared();
    let packed = graph.iter().filter_map(Node::as_op).map(|node| packed_bytes(analysis, node));
    packed.fold(graph.const_bytes(), usize::saturating_add) as u64
}

fn packed_bytes(analysis: &Analysis, node: &OpNode) -> usize {
    let Some(Family::Supernode(form, _)) = node.op.family() else { return 0 };
    let [first, second, third, last] = analysis.shape_or_room(node.inputs[WEIGHTS]);
    let slices = |channels: usize| channels.next_multiple_of(32);
    let dense = |shape| match analysis.build().chip {
        Chip::V60 | Chip::V65 => elements(shape),
        Chip::V66 => elements(shape).checked_next_power_of_two().unwrap_or(usize::MAX),
    };
    match form {
        Form::Depthwise => elements([first, second.next_multiple_of(4), slices(third), last]),
        Form::FullyConnected => elements([first, second, third, slices(last)]),
        Form::Dense | Form::Dilated | Form::Grouped => {
            dense([first, second, slices(third), slices(last)])
        }
        Form::Transposed => dense([slices(first), second, third, slices(last)]),
    }
}

/// The most bytes that tensors take at one time. One that is converted exists in both layouts.
pub(super) fn activation_bytes(analysis: &Analysis, steps: &[Step]) -> u64 {
    // By tensor, and whether it is in d32: the first and the last step that needs it.
    let mut lives: HashMap<(Input, bool), [usize; 2]> = HashMap::new();
    let is_d32 = |tensor| analysis.layout(tensor) != Layout::Flat;
    let is_computed =
        |tensor: Input| analysis.prepared().get(tensor.src_id).and_then(Node::as_op).is_some();
    for (now, step) in steps.iter().enumerate().filter(|(_, step)| step.is_own) {
        let Some(node) = analysis.prepared().get(step.node).and_then(Node::as_op) else { continue };
        for (index, &tensor) in node.inputs.iter().enumerate() {
            let read = (tensor, step.d32_inputs.contains(&index));
            if is_computed(tensor) && !lives.contains_key(&read) {
                lives.entry((tensor, is_d32(tensor))).or_insert([now; 2])[1] =
                    now.saturating_sub(1);
            }
            if is_computed(tensor) || read.1 {
                lives.entry(read).or_insert([now.saturating_sub(1); 2])[1] = now;
            }
        }
        let results = (0..node.outputs.len() as u32).map(|index| step.node.output(index));
        lives.extend(results.map(|tensor| ((tensor, is_d32(tensor)), [now; 2])));
    }
    let mut changes = vec![0_i128; steps.len() + 1];
    for ((tensor, in_d32), [first, last]) in lives {
        let [batches, height, width, depth] = analysis.shape_or_room(tensor);
        let padded =
            [batches, height + 8, (width + 4).next_multiple_of(4), depth.next_multiple_of(32)];
        let bytes = if in_d32 { elements(padded) } else { analysis.bytes(tensor) } as i128;
        changes[first] += bytes;
        changes[last + 1] -= bytes;
    }
    let totals = changes.into_iter().scan(0, |total, change| {
        *total += change;
        Some(*total)
    });
    totals.max().map_or(0, |most| u64::try_from(most).unwrap_or(u64::MAX))
}
