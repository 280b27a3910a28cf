//! The one list of sample operations: a small, ordinary use of each, in any data type that it takes.
//!
//! The doctor runs them on a DSP. The tests run them on every device and through every front end,
//! and make the table of `docs/operations.md` from them. They may change in any release.

mod builder;
mod call;
mod elementwise;
mod indexing;
mod logic;
mod lstm;
mod movement;
mod products;
mod recurrent;
mod reductions;
mod sound;
#[cfg(test)]
mod tests;
mod volumes;

use std::fmt;

use self::builder::SampleBuilder;
pub use self::builder::{SampleTensor, Source, quantization_like_uint8};
pub use self::call::{Argument, Call, CallOptions, Field};
#[cfg(test)]
pub(crate) use self::elementwise::{BINARY_FUNCTIONS, UNARY_FUNCTIONS};
use crate::error::Error;
use crate::model::{DataType, Model, ModelError, OperandId};

/// The data types that each sample is tried in.
pub const DATA_TYPES: [DataType; 5] =
    [DataType::U8, DataType::I8, DataType::F32, DataType::F16, DataType::I32];

const IMAGE: &[usize] = &[1, 8, 8, 32];

pub(crate) struct Family {
    pub name: &'static str,
    pub samples: fn() -> Vec<Sample>,
}

pub(crate) const FAMILIES: &[Family] = &[
    Family { name: "products", samples: products::samples },
    Family { name: "arithmetic", samples: elementwise::arithmetic },
    Family { name: "pools and reductions", samples: reductions::samples },
    Family { name: "data movement", samples: movement::samples },
    Family { name: "conversions", samples: elementwise::conversions },
    Family { name: "indexing", samples: indexing::samples },
    Family { name: "logic", samples: logic::samples },
    Family { name: "LSTMs", samples: lstm::samples },
    Family { name: "other recurrent layers", samples: recurrent::samples },
    Family { name: "volumes", samples: volumes::samples },
    Family { name: "sound", samples: sound::samples },
];

/// Every sample.
pub fn all() -> impl Iterator<Item = Sample> {
    FAMILIES.iter().flat_map(|family| (family.samples)())
}

type Build = dyn Fn(&mut SampleBuilder) -> Result<Vec<OperandId>, Error>;

/// One use of one operation, as the builder, a TFLite file and NNAPI express it.
pub struct Sample {
    /// The operation's name, then any words that set this use apart.
    pub name: String,
    /// The TFLite operators that compute the same. None means one [`Call::default`].
    pub tflite: Vec<Call>,
    /// The NNAPI operations that compute the same, likewise.
    pub nnapi: Vec<Call>,
    /// The one data type to try, for a sample that is about that type alone.
    listed_under: Option<DataType>,
    build: Box<Build>,
}

impl Sample {
    /// `build` makes its inputs, and gives its outputs.
    fn new(
        name: impl Into<String>,
        build: impl Fn(&mut SampleBuilder) -> Result<Vec<OperandId>, Error> + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            tflite: Vec::new(),
            nnapi: Vec::new(),
            listed_under: None,
            build: Box::new(build),
        }
    }

    /// With one output, and a first input of `shape`.
    fn on(
        shape: &'static [usize],
        name: impl Into<String>,
        build: impl Fn(&mut SampleBuilder, OperandId) -> Result<OperandId, Error> + 'static,
    ) -> Self {
        Self::new(name, move |s| Ok(vec![s.input(shape).and_then(|x| build(s, x))?]))
    }

    fn on_image(
        name: impl Into<String>,
        build: impl Fn(&mut SampleBuilder, OperandId) -> Result<OperandId, Error> + 'static,
    ) -> Self {
        Self::on(IMAGE, name, build)
    }

    fn listed_under(self, data_type: DataType) -> Self {
        Self { listed_under: Some(data_type), ..self }
    }

    fn tflite(mut self, call: Call) -> Self {
        self.tflite.push(call);
        self
    }

    fn nnapi(mut self, call: Call) -> Self {
        self.nnapi.push(call);
        self
    }

    /// For an operation that both formats call alike.
    fn in_both(self, call: Call) -> Self {
        self.tflite(call.clone()).nnapi(call)
    }

    /// The first word of its name.
    pub fn operation(&self) -> &str {
        self.name.split(' ').next().unwrap_or_default()
    }

    /// Its model in each of `data_types` that the operation takes.
    pub fn models(&self, data_types: &[DataType]) -> Result<Vec<SampleModel>, Error> {
        let mut models = Vec::new();
        for &data_type in data_types {
            if self.listed_under.is_some_and(|own| own != data_type) {
                continue;
            }
            let mut builder = SampleBuilder::new(data_type);
            let outputs = match (self.build)(&mut builder) {
                Err(Error::Model(ModelError::Operation { .. })) => continue,
                outputs => outputs?,
            };
            let (model, tensors) = builder.finish(outputs)?;
            models.push(SampleModel { name: self.name.clone(), data_type, model, tensors });
        }
        Ok(models)
    }
}

/// A sample in one data type.
pub struct SampleModel {
    name: String,
    /// That of its first input.
    pub data_type: DataType,
    /// As the builder makes it.
    pub model: Model,
    /// The operands that a [`Call`] refers to, in the order in which they were made.
    pub tensors: Vec<SampleTensor>,
}

impl fmt::Display for SampleModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.data_type, self.name)
    }
}

/// The name of each primitive's variant, for tests of what a set of models covers.
pub fn primitive_names(model: &Model) -> impl Iterator<Item = &'static str> {
    model.0.primitives.iter().map(|primitive| primitive.operation.name())
}
