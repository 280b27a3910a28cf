//! `hexbridge inspect`.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use hexbridge::data::names;
use hexbridge::report::Page;
use hexbridge::text::{ADVICE_TO_QUANTIZE, count};
use hexbridge::{Device, Model, Place, Plan};

use crate::columns::OperationColumns;
use crate::engine::Engine;
use crate::html::Html;
use crate::model_file::ModelFile;
use crate::overview;
use crate::terminal::{GOOD, HEADING, NOTABLE, printable};

/// Shows what a model costs on the DSP, what runs where and why, and the nodes that go to the DSP
#[derive(Args)]
#[command(after_help = "Examples:
  hexbridge inspect model.tflite --chip v66 --brief
  hexbridge inspect model.tflite --html report.html
  hexbridge inspect unet.tflite --shape 1x256x256x3
  hexbridge inspect model.tflite --dot | dot -Tsvg > model.svg")]
pub struct Inspect {
    #[command(flatten)]
    model: ModelFile,
    /// Leave out the node lists
    #[arg(long, group = "form")]
    brief: bool,
    /// Print JSON
    #[arg(long, group = "form")]
    json: bool,
    /// Draw the partitions and their nodes for Graphviz
    #[arg(long, group = "form")]
    dot: bool,
    #[command(flatten)]
    html: Html,
}

impl Inspect {
    pub fn run(self, engine: &Engine, out: &mut dyn Write) -> Result<()> {
        let html = self.html.file(&self.model, [])?;
        let model = self.model.open()?.at_present_sizes()?;
        let (mut plan, runtime) = engine.plan_quietly(&model, Device::Auto)?;
        plan.advise_on_device()?;
        if let Some(file) = html {
            file.write(Page::new(&self.model.title(), &plan, &runtime)?.inspection())?;
        }
        if self.json {
            writeln!(out, "{}", plan.to_json())?;
        } else if self.dot {
            write!(out, "{}", plan.to_dot())?;
        } else {
            let summary = plan.summary();
            overview::print(out, &plan, &summary)?;
            writeln!(out)?;
            print_ports(out, &model)?;
            print_operations(out, &plan, &summary.operation_packets)?;
            print_partitions(out, &plan, !self.brief)?;
            if plan.is_mostly_float() {
                writeln!(out, "\n{ADVICE_TO_QUANTIZE}")?;
            }
        }
        Ok(())
    }
}

fn print_ports(out: &mut dyn Write, model: &Model) -> io::Result<()> {
    for signature in model.signatures() {
        let remark = if model.signature() == Some(signature) { "" } else { " (not shown)" };
        writeln!(out, "{HEADING}signature{HEADING:#} {signature:?}{remark}")?;
    }
    for (side, ports) in [("input", model.inputs()), ("output", model.outputs())] {
        for (index, port) in ports.iter().enumerate() {
            write!(out, "{HEADING}{side} {index}{HEADING:#} {}: {}", names(port), port.ty())?;
            match port.open_axes() {
                [] => writeln!(out)?,
                open => writeln!(out, ", any size on axes {open:?}")?,
            }
        }
    }
    Ok(())
}

fn print_operations(out: &mut dyn Write, plan: &Plan, packets: &[u64]) -> io::Result<()> {
    let operations = plan.operations();
    let [dsp, cpu, folded] = [Place::Hexagon, Place::Cpu, Place::Folded]
        .map(|place| operations.iter().filter(|operation| operation.place() == place).count());
    writeln!(
        out,
        "\n{HEADING}operations{HEADING:#}: {dsp} on the DSP, {cpu} on the CPU, {folded} folded"
    )?;
    let columns = OperationColumns::fitting(operations);
    let mut children = vec![Vec::new(); operations.len()];
    let mut pending = Vec::new();
    for operation in operations.iter().rev() {
        match operation.parent() {
            Some(parent) => children[parent.index()].push(operation),
            None => pending.push((operation, 0)),
        }
    }
    while let Some((operation, depth)) = pending.pop() {
        pending.extend(children[operation.id().index()].iter().map(|&child| (child, depth + 1)));
        let role = operation
            .role()
            .map_or(String::new(), |role| format!("{}[{role}] ", "  ".repeat(depth)));
        let (place, kind) = (operation.place(), printable(operation.kind()));
        let style = if place == Place::Cpu { NOTABLE } else { GOOD };
        write!(
            out,
            "{}{style}{place:7}{style:#}  {role}{kind}",
            columns.number_and_name(operation)
        )?;
        if let packets @ 1.. = packets[operation.id().index()] {
            write!(out, ", {} packets", count(packets))?;
        }
        if let steps @ 2.. = operation.max_error() {
            write!(out, " {NOTABLE}(up to {steps} steps off){NOTABLE:#}")?;
        }
        match operation.reason() {
            Some(reason) => writeln!(out, ": {}", printable(reason))?,
            None => writeln!(out)?,
        }
    }
    Ok(())
}

pub fn print_partitions(out: &mut dyn Write, plan: &Plan, with_nodes: bool) -> io::Result<()> {
    for (index, partition) in plan.partitions().iter().enumerate() {
        let (graph, bytes) = (partition.graph(), partition.const_bytes());
        let nodes = graph.iter().filter(|node| node.as_op().is_some()).count();
        writeln!(
            out,
            "\n{HEADING}partition {index}{HEADING:#}: {nodes} nodes, {bytes} bytes of constants"
        )?;
        if with_nodes {
            write!(out, "{graph}")?;
        }
    }
    Ok(())
}
