//! How a format expresses a sample. Orders, tags and slots are those of TFLite's `schema.fbs` and of
//! NNAPI's `NeuralNetworksTypes.h`. They are written out here, apart from the readers that they test.

use std::ops::Range;

use super::DATA_TYPES;
use crate::model::DataType;

/// One operator of a TFLite file, or one operation of NNAPI.
///
/// The default has the sample's name, its tensors as inputs, its outputs, and no options.
#[derive(Clone)]
pub struct Call {
    /// If it is not the sample's.
    pub name: Option<&'static str>,
    /// The inputs, in order.
    pub arguments: Vec<Argument>,
    /// For TFLite.
    pub options: CallOptions,
    /// For each output, which of the sample's it is, if they are not the same list. `None` is scratch.
    pub outputs: Option<&'static [Option<usize>]>,
    /// The types in which it computes what the sample does.
    pub data_types: &'static [DataType],
}

/// One or more inputs of a [`Call`]. All but the sample's tensors are constants.
#[derive(Clone)]
pub enum Argument {
    /// All the sample's tensors.
    Tensors,
    /// One of them.
    Tensor(usize),
    /// Some of them.
    TensorRange(Range<usize>),
    /// One int32 scalar for each number.
    Ints(&'static [i32]),
    /// One float scalar for each number.
    Floats(&'static [f32]),
    /// One boolean scalar for each.
    Flags(&'static [bool]),
    /// An int32 tensor `[n]`.
    List(&'static [i32]),
    /// An int32 tensor `[n, 2]`.
    Pairs(&'static [[i32; 2]]),
    /// No input, but TFLite's intermediate tensors with these scales.
    Intermediates(&'static [f32]),
}

/// The options of a TFLite operator.
#[derive(Clone)]
pub enum CallOptions {
    /// It has none.
    None,
    /// A tag of the union `BuiltinOptions`, and the fields of its table from slot 0 on.
    Builtin(i8, Vec<Field>),
    /// Custom options that are a FlexBuffers map.
    Map(&'static [(&'static str, f32)]),
    /// Custom options that are a C struct of integers.
    Struct(&'static [i32]),
}

/// A field of a table of options.
#[derive(Clone, Copy)]
pub enum Field {
    /// An enum or a boolean.
    Byte(i8),
    /// An int32.
    Int(i32),
    /// A float32.
    Float(f32),
    /// A list of float32.
    FloatList(&'static [f32]),
}

impl Default for Call {
    fn default() -> Self {
        let (arguments, options) = (vec![Argument::Tensors], CallOptions::None);
        Self { name: None, arguments, options, outputs: None, data_types: &DATA_TYPES }
    }
}

/// With these inputs.
pub(super) fn arguments(arguments: impl Into<Vec<Argument>>) -> Call {
    Call { arguments: arguments.into(), ..Call::default() }
}

/// With the sample's tensors as inputs, and then these.
pub(super) fn parameters(parameters: impl IntoIterator<Item = Argument>) -> Call {
    arguments(Vec::from_iter([Argument::Tensors].into_iter().chain(parameters)))
}

/// With the sample's tensors as inputs, and these options.
pub(super) fn options(tag: i8, fields: impl Into<Vec<Field>>) -> Call {
    Call::default().options(tag, fields)
}

/// For a format whose operator of this name cannot express the sample.
pub(super) fn skipped() -> Call {
    Call::default().only(&[])
}

impl Call {
    pub(super) fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    pub(super) fn options(self, tag: i8, fields: impl Into<Vec<Field>>) -> Self {
        Self { options: CallOptions::Builtin(tag, fields.into()), ..self }
    }

    pub(super) fn outputs(self, outputs: &'static [Option<usize>]) -> Self {
        Self { outputs: Some(outputs), ..self }
    }

    pub(super) fn only(self, data_types: &'static [DataType]) -> Self {
        Self { data_types, ..self }
    }
}
