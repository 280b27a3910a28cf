//! Resource variables, as values that are read and written.
//!
//! One that a run assigns is a state of the model. One that only `CALL_ONCE` assigns is a constant,
//! so that weights in variables are packed and offloaded like any others.

use bytes::Bytes;

use super::call::Decoded;
use super::operators::Variable;
use super::scope::{Runs, Scope, Values, check_counts};
use super::subgraph::{Operator, Tensor};
use super::subgraph_call::Site;
use crate::bind::Binder;
use crate::model::operation::Cast;
use crate::model::{OperandId, TensorType};

impl Scope<'_> {
    pub fn read_variable(
        &mut self,
        binder: &mut Binder,
        operator: &Operator,
        values: &Values,
    ) -> Decoded {
        check_counts(binder, operator, [1, 1])?;
        let (variable, output) = (self.variable(binder, operator)?, operator.outputs[0] as usize);
        let Some(mut value) = values.get(&variable).copied() else {
            return Err(binder.invalid(format!("it reads {variable} before anything assigns it")));
        };
        // LiteRT copies the bytes into the declared shape, unless that has no axes.
        let (declared, found) = (self.tensors.ty(output)?, &binder.operand(value).ty);
        let has_other_shape = !declared.shape.is_empty() && declared.shape != found.shape;
        if has_other_shape && declared.element_count() == found.element_count() {
            value = binder.reshape(value, declared.shape)?;
        }
        self.tensors.write(binder, output, value)
    }

    pub fn assign_variable(
        &mut self,
        binder: &mut Binder,
        operator: &Operator,
        values: &mut Values,
    ) -> Decoded {
        check_counts(binder, operator, [2, 0])?;
        let variable = self.variable(binder, operator)?;
        let mut value = self.value(binder, operator.inputs[1])?;
        if let Some(&old) = values.get(&variable) {
            let (old, new) = (binder.operand(old).ty.clone(), binder.operand(value).ty.clone());
            if old.data_type() != new.data_type() || old.element_count() != new.element_count() {
                return Err(
                    binder.varying_type(format!("{variable} holds {old} and is assigned {new}"))
                );
            }
            // LiteRT copies the codes, whatever their scale.
            if new.element != old.element {
                value = binder.add(Cast::saturating(value), old.element)?;
            }
            if new.shape != old.shape {
                value = binder.reshape(value, old.shape)?;
            }
        }
        values.insert(variable, value);
        Ok(())
    }

    fn variable(&self, binder: &Binder, operator: &Operator) -> Decoded<Variable> {
        let variable = self.handles.subject(operator);
        variable.ok_or_else(|| binder.invalid("its first input is no handle from a VAR_HANDLE"))
    }

    /// Computes the variables' initial values, which must follow from constants.
    pub fn call_once(
        &mut self,
        binder: &mut Binder,
        site: Site,
        index: i32,
        values: &mut Values,
    ) -> Decoded {
        check_counts(binder, site.operator, [0, 0])?;
        if !self.shared.initializers.borrow_mut().insert(index) {
            return Ok(());
        }
        match self.runs {
            Runs::EveryTime => {}
            Runs::Once => return self.inline(binder, site, index, "initializer", values),
            Runs::Sometimes => return Err(binder.invalid("it is inside a branch or a loop")),
        }
        let mut initial = Values::new();
        self.runs = Runs::Once;
        self.inline(binder, site, index, "initializer", &mut initial)?;
        self.runs = Runs::EveryTime;
        let mut initial = Vec::from_iter(initial);
        initial.sort_unstable();
        for (variable, mut value) in initial {
            if values.contains_key(&variable) {
                return Err(
                    binder.invalid(format!("it assigns {variable}, which already has a value"))
                );
            }
            let (ty, data) = (binder.operand(value).ty.clone(), binder.operand(value).data.clone());
            if data.is_none() {
                return Err(binder.invalid(format!(
                    "the value that it gives {variable} needs a loop or a state; expected a constant"
                )));
            }
            if let Some(&Some(assigned)) = self.shared.uses.get(&variable) {
                value = self.add_state(binder, &variable, coded_like(ty, assigned), data)?;
            }
            values.insert(variable, value);
        }
        Ok(())
    }

    /// Makes `variable` last between runs. Without an initial value, it starts as the value 0.
    pub fn add_state(
        &self,
        binder: &mut Binder,
        variable: &Variable,
        ty: TensorType,
        initial: Option<Bytes>,
    ) -> Decoded<OperandId> {
        let state = binder.state_from(variable, ty, initial)?;
        self.shared.states.borrow_mut().push((variable.clone(), state));
        Ok(state)
    }
}

/// `ty` with the scale of the tensor that a run assigns, which then needs no cast.
fn coded_like(ty: TensorType, assigned: &Tensor) -> TensorType {
    let assigned =
        assigned.ty(false).ok().filter(|assigned| assigned.data_type() == ty.data_type());
    match assigned.and_then(|assigned| assigned.quantization()) {
        Some(quantization) => ty.quantized(quantization),
        None => ty,
    }
}
