//! The other models that a file holds: for another signature, or for other sizes of its open axes.

use std::sync::Arc;

use super::{Body, Model, ModelError, Port};
use crate::error::Error;

/// The file that a model came from, which can be bound again.
pub(crate) trait Origin: Send + Sync {
    fn with_input_shapes(&self, shapes: &[&[usize]]) -> Result<Model, ModelError>;

    /// `place` is among [`Signatures::names`].
    fn with_signature(&self, place: usize) -> Result<Model, ModelError>;

    /// Fails if another signature has been planned that would have to share a variable with this one.
    fn claim_variables(&self) -> Result<(), ModelError>;
}

/// The named entry points of a model's file.
#[derive(Clone, Default)]
pub(crate) struct Signatures {
    pub names: Vec<String>,
    /// The place of the one that the model is.
    pub current: Option<usize>,
    /// Whether the caller asked for it by name.
    pub is_chosen: bool,
}

impl Signatures {
    pub fn has_others(&self) -> bool {
        self.names.len() > usize::from(self.current.is_some())
    }

    /// How a message names the one that the model is.
    pub fn describe_current(&self) -> String {
        let name = self.current.map(|place| &self.names[place]);
        name.map_or("the first subgraph".to_owned(), |name| format!("signature {name:?}"))
    }
}

impl Model {
    /// The names of the file's signatures, which are its entry points. Older files have none.
    pub fn signatures(&self) -> &[String] {
        &self.0.signatures.names
    }

    /// The signature that this model is. Until one is chosen, it is that of the file's first subgraph.
    pub fn signature(&self) -> Option<&str> {
        self.0.signatures.current.map(|place| self.signatures()[place].as_str())
    }

    /// The model for one of the file's [signatures](Self::signatures). It shares the file's weights.
    /// Its open axes have the sizes that the file stores.
    pub fn with_signature(&self, name: &str) -> Result<Self, Error> {
        let place = self.signatures().iter().position(|own| own == name);
        let place = place.ok_or_else(|| unknown("signature", name, self.signatures()))?;
        match &self.0.origin {
            Some(origin) => Ok(origin.with_signature(place)?),
            // The file has no other signature.
            None => Ok(self.clone()),
        }
    }

    /// The place of the input that has this [signature name](Port::signature_name), or else this
    /// [tensor name](Port::name).
    pub fn input_index(&self, name: &str) -> Result<usize, Error> {
        Ok(find_port("input", self.inputs(), name)?)
    }

    /// As [`Self::input_index`], for an output.
    pub fn output_index(&self, name: &str) -> Result<usize, Error> {
        Ok(find_port("output", self.outputs(), name)?)
    }

    /// This model for inputs of other shapes, which may differ only on their [open axes](Port::open_axes).
    pub fn with_input_shapes(&self, shapes: &[&[usize]]) -> Result<Self, Error> {
        // Only a model whose signature must be chosen first has no outputs.
        if self.outputs().is_empty() {
            self.check_bound()?;
        }
        if shapes.len() != self.inputs().len() {
            let (given, expected) = (shapes.len(), self.inputs().len());
            return Err(
                ModelError::Malformed(format!("{given} shapes for {expected} inputs")).into()
            );
        }
        for (input, shape) in self.inputs().iter().zip(shapes) {
            let (declared, open) = (input.ty.shape(), &input.open_axes);
            let fits = |axis| shape[axis] == declared[axis] || open.contains(&axis);
            if shape.len() != declared.len() || !(0..shape.len()).all(fits) {
                let reason = format!(
                    "has shape {declared:?} with open axes {open:?}, so it cannot be {shape:?}"
                );
                return Err(ModelError::Tensor { name: input.name.clone(), reason }.into());
            }
        }
        let unchanged = self.0.unbound.is_none()
            && self.inputs().iter().map(|input| input.ty.shape()).eq(shapes.iter().copied());
        match &self.0.origin {
            Some(origin) if !unchanged => Ok(origin.with_input_shapes(shapes)?),
            _ => Ok(self.clone()),
        }
    }

    /// With only the outputs at `places`, for telling what those mean.
    #[doc(hidden)]
    pub fn showing_outputs(&self, places: &[usize]) -> Self {
        let outputs = places.iter().map(|&place| self.outputs()[place].clone()).collect();
        Self(Arc::new(Body { outputs, ..Body::clone(&self.0) }))
    }

    /// Fails with what the caller must still give before the model can be planned.
    #[doc(hidden)]
    pub fn check_bound(&self) -> Result<(), ModelError> {
        self.0.unbound.clone().map_or(Ok(()), |reason| Err(ModelError::Unbound(reason)))
    }

    /// Checks that the model can be planned, and warns of signatures that the caller may not know of.
    pub(crate) fn begin_planning(&self) -> Result<(), ModelError> {
        self.check_bound()?;
        let signatures = &self.0.signatures;
        if signatures.has_others() && !signatures.is_chosen {
            let (names, used) = (quoted(&signatures.names), signatures.describe_current());
            log::warn!("none of the signatures {names} was chosen, so {used} is used");
        }
        self.0.origin.iter().try_for_each(|origin| origin.claim_variables())
    }
}

fn find_port(side: &'static str, ports: &[Port], name: &str) -> Result<usize, ModelError> {
    let by_signature = |port: &Port| port.signature_names.iter().any(|own| own == name);
    let by_tensor = || ports.iter().position(|port| port.name == name);
    ports.iter().position(by_signature).or_else(by_tensor).ok_or_else(|| {
        let known = ports.iter().map(|port| port.signature_name().unwrap_or(&port.name).to_owned());
        unknown(side, name, &Vec::from_iter(known))
    })
}

fn unknown(what: &'static str, name: &str, known: &[String]) -> ModelError {
    ModelError::UnknownName { what, name: name.to_owned(), known: known.to_vec() }
}

/// Names for a message. They are escaped, since they come from a model.
pub(crate) fn quoted(names: &[impl AsRef<str>]) -> String {
    let names: Vec<_> = names.iter().map(|name| format!("{:?}", name.as_ref())).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
