//! A plan as JSON, for the command and for C programs.

use hexbridge_graph::{Estimate, Node, NodeKind};
use serde_json::{Value, json};

use super::{Partition, Placement, Plan};
use crate::model::Port;

impl Plan {
    /// The inputs, the outputs, the placements, the partitions with their node lists, and the
    /// [summary](Self::summary), as one JSON object.
    pub fn to_json(&self) -> String {
        let summary = self.summary();
        let operations = operation_tree(self.operations(), &summary.operation_packets);
        let partitions: Vec<_> =
            self.partitions().iter().zip(&summary.partitions).map(partition).collect();
        let ports = |ports: &[Port]| ports.iter().map(port).collect::<Vec<_>>();
        let plan = json!({
            "signatures": self.model.signatures(),
            "signature": self.model.signature(),
            "inputs": ports(self.model.inputs()),
            "outputs": ports(self.model.outputs()),
            "operations": operations,
            "partitions": partitions,
            "arena_bytes": self.layout.len,
            "chip": summary.chip.to_string(),
            "multiply_adds": summary.multiply_adds,
            "dsp_multiply_adds": summary.dsp_multiply_adds,
            "estimated_packets": summary.packets(),
            "least_dsp_ms": summary.least_time().as_secs_f64() * 1e3,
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
fn operation_tree(placements: &[Placement], packets: &[u64]) -> Vec<Value> {
    let (mut own, mut children) = (Vec::new(), vec![Vec::new(); placements.len()]);
    // An operation comes after its parent.
    for (placement, &packets) in placements.iter().zip(packets).rev() {
        let (mut value, inside) =
            (operation(placement, packets), std::mem::take(&mut children[placement.id().index()]));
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

fn operation(placement: &Placement, packets: u64) -> Value {
    json!({
        "name": placement.name(),
        "type": placement.kind(),
        "device": placement.place().to_string(),
        "reason": placement.reason(),
        "limit": placement.max_error(),
        "multiply_adds": placement.multiply_adds(),
        "estimated_packets": packets,
    })
}

fn partition((partition, estimate): (&Partition, &Estimate)) -> Value {
    let graph = partition.graph();
    json!({
        "nodes": graph.iter().filter_map(Node::as_op).count(),
        "const_bytes": partition.const_bytes(),
        "input_bytes": partition.crossing_bytes[0],
        "output_bytes": partition.crossing_bytes[1],
        "weight_bytes": estimate.weight_bytes,
        "activation_bytes": estimate.activation_bytes,
        "estimated_packets": estimate.packets(),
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
