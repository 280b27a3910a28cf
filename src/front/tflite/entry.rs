//! Chooses the subgraph of a file that a run enters, and binds it once its sizes are known.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::claims::{Claim, Claims};
use super::signature::{self, Signature};
use super::subgraph::Subgraph;
use super::table::Source;
use super::tensors::Tensors;
use super::{decode, file};
use crate::model::{Body, Model, ModelError, OperandId, Origin, Port, Signatures, quoted};

struct File {
    bytes: Bytes,
    /// For the errors of later bindings.
    path: Option<PathBuf>,
    signatures: Vec<Signature>,
    claims: Claims,
}

/// One way into a file.
#[derive(Clone)]
struct Entry {
    file: Arc<File>,
    /// A place in the file's signatures. Without one, the entry is the first subgraph.
    signature: Option<usize>,
    is_chosen: bool,
    /// Known once the entry is bound.
    claim: Option<Arc<Claim>>,
}

/// The model of a file's first subgraph, which is what LiteRT runs unless it is given a signature.
pub(super) fn open(bytes: Bytes, path: Option<&Path>) -> Result<Model, ModelError> {
    file::check_header(&bytes, path)?;
    let signatures = signature::read(file::root(&Source::new(&bytes))?)?;
    let signature = signatures.iter().position(|signature| signature.subgraph == 0);
    let (path, claims) = (path.map(Path::to_owned), Claims::default());
    let file = Arc::new(File { bytes, path, signatures, claims });
    let entry = Entry { file, signature, is_chosen: false, claim: None };
    match entry.bind(None) {
        // What the first subgraph lacks must not keep a caller from the other signatures.
        Err(error @ (ModelError::Unsupported(_) | ModelError::Operation { .. }))
            if entry.signatures().has_others() =>
        {
            let names = quoted(&entry.signatures().names);
            let reason = format!(
                "choose one of the signatures {names}, since the first subgraph cannot run: {error}"
            );
            Ok(entry.complete(Body { unbound: Some(reason), ..Body::default() }))
        }
        outcome => outcome,
    }
}

impl Entry {
    fn signature(&self) -> Option<&Signature> {
        self.signature.map(|place| &self.file.signatures[place])
    }

    fn subgraph(&self) -> u32 {
        self.signature().map_or(0, |signature| signature.subgraph)
    }

    fn signatures(&self) -> Signatures {
        let names = self.file.signatures.iter().map(|signature| signature.name.clone()).collect();
        Signatures { names, current: self.signature, is_chosen: self.is_chosen }
    }

    /// Without `input_shapes`, open axes have the sizes that the file stores. Those are only
    /// placeholders, so a model that does not fit them is left unbound, not refused.
    fn bind(&self, input_shapes: Option<&[&[usize]]>) -> Result<Model, ModelError> {
        let subgraph = Arc::new(file::read(&self.file.bytes, self.subgraph())?);
        let mut body = match decode::decode(subgraph.clone(), input_shapes) {
            Ok(model) => Arc::unwrap_or_clone(model.0),
            Err(error @ ModelError::Operation { .. })
                if input_shapes.is_none() && decode::has_open_inputs(&subgraph) =>
            {
                unbound(&subgraph, &error).ok_or(error)?
            }
            Err(error) => return Err(error),
        };
        if let Some(signature) = self.signature() {
            signature::name_ports(&mut body.inputs, &subgraph.inputs, &signature.inputs);
            signature::name_ports(&mut body.outputs, &subgraph.outputs, &signature.outputs);
        }
        let claim = body.unbound.is_none().then(|| self.signatures().describe_current());
        let claim = claim.map(|entry| Arc::new(Claim::new(entry, &subgraph)));
        Ok(Self { claim, ..self.clone() }.complete(body))
    }

    /// Gives the body an origin only if it can be bound in another way.
    fn complete(&self, mut body: Body) -> Model {
        body.signatures = self.signatures();
        #[cfg(feature = "data")]
        {
            body.source = Some((self.file.bytes.clone(), self.subgraph()));
        }
        let is_open = body.inputs.iter().any(|input| !input.open_axes.is_empty());
        if is_open || body.signatures.has_others() {
            body.origin = Some(Arc::new(self.clone()));
        }
        Model(Arc::new(body))
    }

    fn in_file(&self, error: ModelError) -> ModelError {
        self.file.path.iter().fold(error, ModelError::in_file)
    }
}

impl Origin for Entry {
    fn with_input_shapes(&self, shapes: &[&[usize]]) -> Result<Model, ModelError> {
        self.bind(Some(shapes)).map_err(|error| self.in_file(error))
    }

    fn with_signature(&self, place: usize) -> Result<Model, ModelError> {
        let entry = Self { signature: Some(place), is_chosen: true, ..self.clone() };
        entry.bind(None).map_err(|error| self.in_file(error))
    }

    fn claim_variables(&self) -> Result<(), ModelError> {
        let Some(claim) = &self.claim else { return Ok(()) };
        self.file.claims.add(self.subgraph(), claim).map_err(|error| self.in_file(error))
    }
}

/// A body that has only the ports that `subgraph` declares, if their types are valid.
/// Decoding has checked their indexes before it got as far as `misfit`.
fn unbound(subgraph: &Subgraph, misfit: &ModelError) -> Option<Body> {
    let tensors = Tensors::new(subgraph);
    let ports = |indexes: &[i32]| -> Option<Vec<_>> {
        let port = |&index: &i32| {
            let tensor = &subgraph.tensors[index as usize];
            let mut port =
                Port::declared(OperandId(0), &tensor.name, tensors.ty(index as usize).ok()?);
            port.normalization.clone_from(&tensor.normalization);
            port.open_axes = tensor.open_axes();
            Some(port)
        };
        indexes.iter().map(port).collect()
    };
    let (inputs, outputs) = (ports(&subgraph.inputs)?, ports(&subgraph.outputs)?);
    let open = inputs.iter().enumerate().filter(|(_, input)| !input.open_axes.is_empty());
    let open: Vec<_> = open
        .map(|(place, input)| {
            let Port { ty, open_axes, .. } = input;
            format!("input {place}, {:?}, on axes {open_axes:?}", ty.shape())
        })
        .collect();
    let reason = format!(
        "give the sizes that the file leaves open ({}), since the model does not fit those that it stores: {misfit}",
        open.join("; ")
    );
    Some(Body { inputs, outputs, unbound: Some(reason), ..Body::default() })
}
