//! Makes one kernel of functions of each element.

use hexbridge_kernels::cpu_float::{
    self, Broadcast, Condition, Format, Purpose, Term, Terms, Value,
};

use super::elementwise::{binary_function, float_function};
use super::{Context, Prepared, kernel};
use crate::model::operation::{Binary, Compare, Relation, Select, Unary};
use crate::model::{Activation, OperandId, Operation, Primitive, UnaryFunction};

/// The most primitives of one formula. Each adds at most an input, a function and a clamp.
pub(crate) const LONGEST_FORMULA: usize = (Terms::MOST - 1) / 3;

/// The terms of a formula so far, and the operands that they stand for.
pub(super) struct FormulaBuilder<'a> {
    context: &'a Context<'a>,
    terms: Terms,
    /// By their numbers in the terms.
    tensors: Vec<OperandId>,
    floats: Vec<(OperandId, Value)>,
}

impl<'a> FormulaBuilder<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self { context, terms: Terms::default(), tensors: Vec::new(), floats: Vec::new() }
    }

    /// The values of a tensor that is stored in `format`.
    pub fn input(&mut self, id: OperandId, format: Format) -> Value {
        let broadcast = Broadcast::new(self.context.ty(id).shape(), self.context.output.shape());
        self.tensors.push(id);
        self.terms.push(Term::Input(self.tensors.len() - 1, format, broadcast))
    }

    /// The values of a float tensor, which an earlier term may have.
    fn float(&mut self, id: OperandId) -> Value {
        if let Some(&(_, value)) = self.floats.iter().find(|(known, _)| *known == id) {
            return value;
        }
        let value = self.input(id, Format::FLOAT);
        self.floats.push((id, value));
        value
    }

    pub fn unary(&mut self, function: UnaryFunction, purpose: Purpose, x: Value) -> Value {
        self.terms.push(Term::Unary(float_function(self.context.engine.isa, function, purpose), x))
    }

    pub fn binary(&mut self, function: cpu_float::Binary, sides: [Value; 2]) -> Value {
        self.terms.push(Term::Binary(function, sides))
    }

    fn choice(&mut self, compare: &Compare, select: &Select) -> Value {
        let [a, b, yes, no] =
            [compare.a, compare.b, select.if_true, select.if_false].map(|id| self.float(id));
        self.terms.push(match compare.relation {
            Relation::Equal => Term::Choice(Condition::Equal, [a, b], [yes, no]),
            Relation::NotEqual => Term::Choice(Condition::Equal, [a, b], [no, yes]),
            Relation::Less => Term::Choice(Condition::Less, [a, b], [yes, no]),
            Relation::LessEqual => Term::Choice(Condition::LessEqual, [a, b], [yes, no]),
            Relation::Greater => Term::Choice(Condition::Less, [b, a], [yes, no]),
            Relation::GreaterEqual => Term::Choice(Condition::LessEqual, [b, a], [yes, no]),
        })
    }

    /// The kernel that writes the last term in `format`.
    pub fn finish(self, format: Format) -> Prepared {
        let Self { context, terms, tensors, .. } = self;
        let (engine, formula) =
            (context.engine.clone(), terms.finish(context.output.element_count(), format));
        kernel(formula.scratch_len(&engine), move |inputs, output, scratch| {
            formula.run(&engine, &|number| inputs.bytes(tensors[number]), output, scratch);
        })
    }
}

/// The kernel of float `primitives`, among which each selection comes right after its comparison.
pub(super) fn of_primitives(
    context: &Context,
    primitives: &[&Primitive],
    overwritten: Option<OperandId>,
) -> Prepared {
    let (mut b, mut format) = (FormulaBuilder::new(context), Format::FLOAT);
    b.floats.extend(overwritten.map(|id| (id, b.terms.push(Term::Overwritten))));
    let mut rest = primitives.iter();
    while let Some(mut primitive) = rest.next() {
        let value = match (&primitive.operation, rest.as_slice()) {
            (&Operation::Unary(Unary { input, function }), _) => {
                let x = b.float(input);
                b.unary(function, Purpose::Floats, x)
            }
            (&Operation::Binary(Binary { a, b: second, function, activation }), later) => {
                let sides = [a, second].map(|id| b.float(id));
                let value = b.binary(binary_function(function), sides);
                if later.is_empty() {
                    format.clamp = activation.bounds().into();
                }
                if later.is_empty() || activation == Activation::None {
                    value
                } else {
                    b.unary(UnaryFunction::Clamp(activation), Purpose::Floats, value)
                }
            }
            (
                Operation::Compare(compare),
                [next @ Primitive { operation: Operation::Select(select), .. }, later @ ..],
            ) => {
                (primitive, rest) = (next, later.iter());
                b.choice(compare, select)
            }
            (other, _) => unreachable!("a formula has no {}", other.name()),
        };
        b.floats.push((primitive.outputs[0], value));
    }
    b.finish(format)
}
