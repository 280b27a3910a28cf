//! Operators that use a resource variable or call a subgraph.

use std::sync::Arc;

use super::Rows;
use crate::front::tflite::builtin::Builtin::*;
use crate::front::tflite::options::options;
use crate::front::tflite::row::control;

pub(super) const ROWS: Rows = &[
    &control(ASSIGN_VARIABLE, ..=1, |&()| Control::Assign),
    &control(CALL_ONCE, ..=1, |o: &CallOnceOptions| Control::Once(o.init_subgraph_index)),
    &control(IF, ..=1, |o: &IfOptions| Control::If([o.then_subgraph_index, o.else_subgraph_index])),
    &control(READ_VARIABLE, ..=1, |&()| Control::Read),
    &control(STABLEHLO_COMPOSITE, ..=1, |o: &StableHloCompositeOptions| {
        Control::Composite(o.decomposition_subgraph_index)
    }),
    &control(VAR_HANDLE, ..=1, var_handle),
    &control(WHILE, ..=1, |o: &WhileOptions| {
        Control::While([o.cond_subgraph_index, o.body_subgraph_index])
    }),
];

options! {
    struct CallOnceOptions in BuiltinOptions(103) {
        0 init_subgraph_index: i32,
    }

    struct IfOptions in BuiltinOptions(92) {
        0 then_subgraph_index: i32,
        1 else_subgraph_index: i32,
    }

    struct StableHloCompositeOptions in BuiltinOptions2(21) {
        0 _name: String,
        1 decomposition_subgraph_index: i32,
    }

    struct VarHandleOptions in BuiltinOptions(111) {
        0 container: String,
        1 shared_name: String,
    }

    struct WhileOptions in BuiltinOptions(93) {
        0 cond_subgraph_index: i32,
        1 body_subgraph_index: i32,
    }
}

/// A resource variable, by the words that a message has for it. No two have the same.
pub(in crate::front::tflite) type Variable = Arc<str>;

/// What such an operator does. The numbers are indexes of subgraphs.
pub(in crate::front::tflite) enum Control {
    Handle(Variable),
    Read,
    Assign,
    Once(i32),
    Composite(i32),
    If([i32; 2]),
    While([i32; 2]),
}

impl Control {
    pub fn subgraphs(&self) -> &[i32] {
        match self {
            Self::Handle(_) | Self::Read | Self::Assign => &[],
            Self::Once(index) | Self::Composite(index) => std::slice::from_ref(index),
            Self::If(indexes) | Self::While(indexes) => indexes,
        }
    }

    /// Those of an operator's `inputs` that its subgraphs are given.
    pub fn arguments<'a>(&self, inputs: &'a [i32]) -> &'a [i32] {
        inputs.get(usize::from(matches!(self, Self::If(_)))..).unwrap_or_default()
    }
}

fn var_handle(VarHandleOptions { container, shared_name }: &VarHandleOptions) -> Control {
    Control::Handle(match container.as_str() {
        "" => format!("the variable {shared_name:?}").into(),
        _ => format!("the variable {shared_name:?} of {container:?}").into(),
    })
}
