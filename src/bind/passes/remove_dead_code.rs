//! Needs primitives that have no effect but their outputs. Leaves only those that an output or a
//! state of the model depends on.

use crate::model::Body;

pub(super) fn run(body: &mut Body) {
    let mut needed = vec![false; body.operands.0.len()];
    body.results().for_each(|id| needed[id.index()] = true);
    body.primitives.reverse();
    body.primitives.retain(|primitive| {
        let live = primitive.outputs.iter().any(|output| needed[output.index()]);
        if live {
            primitive.operation.inputs().iter().for_each(|input| needed[input.index()] = true);
        }
        live
    });
    body.primitives.reverse();
}

#[cfg(test)]
mod tests {
    use super::super::tests::{bound, names};
    use crate::model::UnaryFunction::Neg;

    #[test]
    fn a_chain_that_leads_to_no_output_and_no_state_is_removed() {
        let mut body = bound(|b, x| {
            let state = b.state("", b.ty(x)?.clone())?;
            let sum = b.add(state, x, None)?;
            b.keep_state(state, sum)?;
            let negated = b.unary(Neg, x, None)?;
            Ok(vec![x, b.reshape(negated, &[126])?])
        });
        super::run(&mut body);
        assert_eq!(names(&body), ["Binary", "Unary", "Reshape"]);
        body.outputs.pop();
        super::run(&mut body);
        assert_eq!(names(&body), ["Binary"]);
    }
}
