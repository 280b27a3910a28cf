//! A plan as a drawing for Graphviz.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use hexbridge_graph::{Graph, Op};

use super::plan::{Partition, Plan, Task};
use crate::model::{OperandId, OperationId, Port};

impl Plan {
    /// The partitions with their nodes, and the CPU's operations between them, in Graphviz's
    /// language. Constants are left out.
    pub fn to_dot(&self) -> String {
        let drawing =
            Drawing { whole: self, plan: self, first_operation: 0, first_partition: 0, prefix: "" };
        format!("digraph plan {{\n  node [shape=box];\n{drawing}}}\n")
    }
}

/// One body: the model's own, or one of a branch or a loop.
struct Drawing<'a> {
    whole: &'a Plan,
    plan: &'a Plan,
    /// Where those of `plan` start among those of `whole`.
    first_operation: usize,
    first_partition: usize,
    /// Sets the names of its shapes apart.
    prefix: &'a str,
}

impl Display for Drawing<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (plan, body, prefix) = (self.plan, &*self.plan.model.0, self.prefix);
        // Which shape writes each tensor, and which read it.
        let (mut writers, mut readers) = (HashMap::new(), Vec::new());
        for (index, port) in body.inputs.iter().enumerate() {
            writers.insert(port.operand, draw_port(f, prefix, "input", index, port)?);
        }
        for (index, port) in body.outputs.iter().enumerate() {
            readers.push((port.operand, draw_port(f, prefix, "output", index, port)?));
        }
        let mut connect = |inputs: &[OperandId], entry: &str, outputs: &[OperandId], exit: &str| {
            readers.extend(inputs.iter().map(|&input| (input, entry.to_owned())));
            writers.extend(outputs.iter().map(|&output| (output, exit.to_owned())));
        };
        for task in &plan.tasks {
            let Task::Dsp { partition } = task else { continue };
            let index = self.first_partition + partition;
            let partition = &self.whole.partitions()[index];
            self.draw_partition(f, index, partition)?;
            let [entry, exit] =
                [Op::INPUT, Op::OUTPUT].map(|op| find(index, partition.graph(), op));
            connect(&partition.inputs, &entry, &partition.outputs, &exit);
        }
        let cpu_primitives = plan.tasks.iter().flat_map(|task| match task {
            Task::Cpu(job) => &job.primitives[..],
            Task::ControlFlow { primitive, .. } => std::slice::from_ref(primitive),
            Task::Dsp { .. } => &[],
        });
        for &index in cpu_primitives {
            let (shape, primitive) = (format!("{prefix}cpu{index}"), &body.primitives[index]);
            let label =
                format!("CPU\n{}", self.operation(primitive.origin.after(self.first_operation)));
            writeln!(f, "  {shape} [label={}, style=filled];", Quoted(&label))?;
            connect(&primitive.operation.inputs(), &shape, &primitive.outputs, &shape);
        }
        // A reshape on the CPU is no task: its result is its input.
        for primitive in &body.primitives {
            if let Some(input) = primitive.aliased_input(&body.operands)
                && let Some(writer) = writers.get(&input).cloned()
            {
                writers.entry(primitive.outputs[0]).or_insert(writer);
            }
        }
        for (tensor, reader) in readers {
            if let Some(writer) = writers.get(&tensor) {
                writeln!(
                    f,
                    "  {writer} -> {reader} [label=\"{:?}\"];",
                    body.operands[tensor].shape()
                )?;
            }
        }
        self.draw_bodies(f)
    }
}

impl Drawing<'_> {
    fn draw_bodies(&self, f: &mut Formatter) -> fmt::Result {
        for task in &self.plan.tasks {
            let Task::ControlFlow { primitive, flow, bodies } = task else { continue };
            let owner = self.plan.model.0.primitives[*primitive].origin.after(self.first_operation);
            for (body, role) in bodies.iter().zip(flow.kind.roles()) {
                let inner = Drawing {
                    whole: self.whole,
                    plan: &body.plan,
                    first_operation: self.first_operation + body.first_operation,
                    first_partition: self.first_partition + body.first_partition,
                    prefix: &format!("{role}{owner}_"),
                };
                let label = Quoted(&format!("{}, {role}", self.operation(owner))).to_string();
                writeln!(f, "  subgraph cluster_{role}{owner} {{\n  label={label};\n{inner}  }}")?;
            }
        }
        Ok(())
    }

    fn operation(&self, id: OperationId) -> String {
        let operation = &self.whole.operations()[id.index()];
        let lines =
            format!("{id}: {}\n{}", operation.kind().escape_debug(), operation.short_name());
        lines.trim_end().to_owned()
    }

    fn draw_partition(
        &self,
        f: &mut Formatter,
        index: usize,
        partition: &Partition,
    ) -> fmt::Result {
        writeln!(f, "  subgraph cluster{index} {{\n    label=\"DSP partition {index}\";")?;
        let graph = partition.graph();
        for (node, op) in graph.iter().filter_map(|node| Some((node, node.as_op()?))) {
            let mut lines = vec![format!("%{} {}", node.id, op.op)];
            lines.extend(op.outputs.first().map(ToString::to_string));
            lines.extend(node.origin.map(|origin| self.operation(OperationId(origin))));
            writeln!(f, "    dsp{index}_{} [label={}];", node.id, Quoted(&lines.join("\n")))?;
            let mut sources: Vec<_> = op.inputs.iter().map(|input| input.src_id).collect();
            sources.sort_unstable();
            sources.dedup();
            sources.retain(|&source| graph.get(source).is_some_and(|node| node.as_op().is_some()));
            for source in sources {
                writeln!(f, "    dsp{index}_{source} -> dsp{index}_{};", node.id)?;
            }
        }
        writeln!(f, "  }}")
    }
}

/// Returns the name of the shape.
fn draw_port(
    f: &mut Formatter,
    prefix: &str,
    side: &str,
    index: usize,
    port: &Port,
) -> Result<String, fmt::Error> {
    let label = format!("{side} {index}: {}\n{}", port.name.escape_debug(), port.ty.element);
    writeln!(f, "  {prefix}{side}{index} [shape=ellipse, label={}];", Quoted(&label))?;
    Ok(format!("{prefix}{side}{index}"))
}

/// The name of a partition's first node of this kind.
fn find(partition: usize, graph: &Graph, op: Op) -> String {
    let node = graph.iter().find(|node| node.as_op().is_some_and(|node| node.op == op));
    format!("dsp{partition}_{}", node.map_or(0, |node| node.id.0))
}

/// Text that Graphviz shows as it is. It would read escapes and entities otherwise.
struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let text = self.0.replace('&', "&amp;").replace('"', "&quot;").replace('\\', "\\\\");
        write!(f, "\"{}\"", text.replace('\n', "\\n"))
    }
}
