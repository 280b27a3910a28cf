//! A plan as JSON, for the command and for C programs.

use hexbridge_graph::{Node, NodeKind};
use serde_json::{Value, json};

use super::{Partition, Placement, Plan};
use crate::model::Port;

impl Plan {
    /// The inputs, the outputs, the placements and the partitions, with their node lists, as one JSON object.
    pub fn to_json(&self) -> String {
        let operations = operation_tree(self.operations());
        let partitions: Vec<_> = self.partitions().iter().map(partition).collect();
        let ports = |ports: &[Port]| ports.iter().map(port).collect::<Vec<_>>();
        let plan = json!({
            "signatures": self.model.signatures(),
            "signature": self.model.signature(),
            "inputs": ports(self.model.inputs()),
            "outputs": ports(self.model.outputs()),
            "operations": operations,
            "partitions": partitions,
            "arena_bytes": self.layout.len,
        });
        plan.to_string()
    }
}

fn port(port: &Port) -> Value {
    json!({
        "name": port.name(),
        "signature_name": port.signature_name(),
        "type": port.ty().data_type().to_string(),
        "shape": port.ty().shape(),
        "open_axes": port.open_axes(),
    })
}

/// The model's own operations, each with those of its bodies.
fn operation_tree(placements: &[Placement]) -> Vec<Value> {
    let (mut own, mut children) = (Vec::new(), vec![Vec::new(); placements.len()]);
    // An operation comes after its parent.
    for placement in placements.iter().rev() {
        let (mut value, inside) =
            (operation(placement), std::mem::take(&mut children[placement.id().index()]));
        if !inside.is_empty() {
            value["operations"] = inside.into_iter().rev().collect();
        }
        match placement.parent() {
            Some(parent) => {
                (value["id"], value["role"]) =
                    (json!(placement.id().index()), json!(placement.role()));
                children[parent.index()].push(value);
            }
            None => own.push(value),
        }
    }
    own.reverse();
    own
}

fn operation(placement: &Placement) -> Value {
    json!({
        "type": placement.kind(),
        "device": placement.place().to_string(),
        "reason": placement.reason(),
        "limit": placement.max_error(),
    })
}

fn partition(partition: &Partition) -> Value {
    let graph = partition.graph();
    json!({
        "nodes": graph.iter().filter_map(Node::as_op).count(),
        "const_bytes": partition.const_bytes(),
        "node_list": graph.iter().map(node).collect::<Vec<_>>(),
    })
}

fn node(node: &Node) -> Value {
    let mut value = json!({ "id": node.id.0, "op": node.op_name(), "operation": node.origin });
    match &node.kind {
        NodeKind::Const(constant) => {
            value["shape"] = json!(constant.shape);
            value["bytes"] = json!(constant.data.len());
        }
        NodeKind::Op(op) => {
            value["padding"] = json!(op.padding.to_string());
            value["inputs"] =
                op.inputs.iter().map(|input| json!([input.src_id.0, input.output_idx])).collect();
            let output = |output: &hexbridge_graph::Output| json!({ "max_sizes": output.max_sizes, "elementsize": output.element_size });
            value["outputs"] = op.outputs.iter().map(output).collect();
        }
    }
    value
}
