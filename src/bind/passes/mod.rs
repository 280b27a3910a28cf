//! Rewrites that keep a model's results and help both devices.
//!
//! Every pass takes a valid model and leaves one, in linear time. It changes the primitives and may
//! add operands. An existing operand keeps its type, its data and its meaning, and the model keeps
//! its results, so `Plan::compare` can hold what a pass made against what it replaced.

mod absorb_padding;
mod absorb_requantization;
mod find_rectifiers;
mod fuse_activations;
mod join_transposes;
mod remove_dead_code;
mod skip_float_detours;
#[cfg(test)]
mod tests;
mod validate;

use crate::model::{Body, OperandId, Operands, Operation, Primitive};

struct Pass {
    name: &'static str,
    run: fn(&mut Body),
}

/// In the order in which they run.
const PASSES: &[Pass] = &[
    Pass { name: "skip_float_detours", run: skip_float_detours::run },
    Pass { name: "join_transposes", run: join_transposes::run },
    Pass { name: "absorb_padding", run: absorb_padding::run },
    Pass { name: "absorb_requantization", run: absorb_requantization::run },
    Pass { name: "find_rectifiers", run: find_rectifiers::run },
    Pass { name: "remove_dead_code", run: remove_dead_code::run },
    Pass { name: "fuse_activations", run: fuse_activations::run },
];

pub(super) fn rewrite(body: &mut Body) {
    rewrite_with(PASSES, body);
}

fn rewrite_with(passes: &[Pass], body: &mut Body) {
    // Dead code is no use as an oracle, and would keep its constants alive.
    remove_dead_code::run(body);
    let unrewritten = body.primitives.clone();
    for pass in passes {
        let before = cfg!(debug_assertions).then(|| body.clone());
        (pass.run)(body);
        if let Some(Err(reason)) = before.map(|before| validate::rewritten(&before, body)) {
            panic!("the pass {} left the model invalid: {reason}", pass.name);
        }
    }
    body.unrewritten = (unrewritten != body.primitives).then(|| unrewritten.into());
    release_unread_constants(body);
}

fn release_unread_constants(body: &mut Body) {
    let mut is_read = vec![false; body.operands.0.len()];
    let both_forms = body.primitives.iter().chain(body.unrewritten.as_deref().unwrap_or_default());
    let inputs = both_forms.flat_map(|primitive| primitive.operation.inputs());
    inputs.chain(body.results()).for_each(|id| is_read[id.index()] = true);
    for (operand, _) in body.operands.0.iter_mut().zip(is_read).filter(|(_, is_read)| !is_read) {
        operand.data = None;
    }
}

/// The primitives before the one that a pass is at, for a look at where an input comes from.
struct Preceding<'a> {
    primitives: &'a [Primitive],
    producers: &'a [Option<usize>],
}

impl Preceding<'_> {
    fn producer(&self, id: OperandId) -> Option<&Operation> {
        self.producers[id.index()].map(|index| &self.primitives[index].operation)
    }
}

/// Lets `rewrite` change each operation in turn. It sees the earlier ones as it has left them.
fn rewrite_operations(body: &mut Body, rewrite: fn(&mut Operation, &Operands, &Preceding)) {
    let producers = &body.producers();
    for index in 0..body.primitives.len() {
        let (primitives, rest) = body.primitives.split_at_mut(index);
        rewrite(&mut rest[0].operation, &body.operands, &Preceding { primitives, producers });
    }
}
