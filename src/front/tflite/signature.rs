//! Reads a file's signatures: its named entry points, each with names for its inputs and outputs.

use std::collections::HashMap;

use super::table::Table;
use crate::model::{ModelError, Port};

/// A `SignatureDef` of the schema.
#[derive(Debug)]
pub(super) struct Signature {
    pub name: String,
    pub subgraph: u32,
    pub inputs: Vec<Alias>,
    pub outputs: Vec<Alias>,
}

/// A signature's name for a tensor of its subgraph.
#[derive(Debug)]
pub(super) struct Alias {
    name: String,
    tensor: i32,
}

pub(super) fn read(model: Table) -> Result<Vec<Signature>, ModelError> {
    let alias = |_, table: Table| Ok(Alias { name: table.text(0)?, tensor: table.number(1)? });
    model.tables(7, "signature")?.map(|_, table| {
        Ok(Signature {
            inputs: table.tables(0, "signature input")?.map(alias)?,
            outputs: table.tables(1, "signature output")?.map(alias)?,
            name: table.text(2)?,
            subgraph: table.number(4)?,
        })
    })
}

/// Gives each name to a port of its tensor; `tensors` has the tensor of each port. If a tensor is
/// listed twice, each of its ports gets a name before one gets a second.
pub(super) fn name_ports(ports: &mut [Port], tensors: &[i32], aliases: &[Alias]) {
    let mut places: HashMap<i32, Vec<usize>> = HashMap::new();
    for (place, &tensor) in tensors.iter().enumerate().rev() {
        places.entry(tensor).or_default().push(place);
    }
    for Alias { name, tensor } in aliases {
        // Tools that cut a model short leave the names of its former outputs behind.
        let Some(places) = places.get_mut(tensor) else {
            log::info!("the signature's {name:?} is tensor {tensor}, which is no input or output");
            continue;
        };
        let place = if places.len() > 1 { places.pop() } else { places.first().copied() };
        if let Some(port) = place.and_then(|place| ports.get_mut(place)) {
            port.signature_names.push(name.clone());
        }
    }
}
