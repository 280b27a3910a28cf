//! The model as boxes and arrows, and the reasons for what stays on the CPU.

use std::collections::{BTreeMap, HashSet};

use askama::Template;

use super::layout::{Cell, lay_out};
use super::{device_class, device_name};
use crate::model::{Port, TensorType};
use crate::session::{Place, Placement, Plan, Subject, Summary, Vertex};
use crate::text::{count, name_within, printable};

/// In pixels.
const BOX_WIDTH: usize = 216;
const BOX_HEIGHT: usize = 52;
const COLUMN_GAP: usize = 16;
const ROW_GAP: usize = 30;
const ARROW_LENGTH: usize = 7;
/// The characters that fit a line of a box.
const LINE: usize = 33;
/// The operations that a reason links to. The table has them all.
const LINKED_OPERATIONS: usize = 12;

#[derive(Template)]
#[template(path = "drawing.html")]
pub struct Drawing {
    width: usize,
    height: usize,
    shapes: Vec<Shape>,
    edges: Vec<Edge>,
    stretches: Vec<Stretch>,
    operation_count: usize,
    reasons: Vec<Reason>,
}

struct Shape {
    x: usize,
    y: usize,
    /// `None` for an input or an output.
    operation: Option<usize>,
    class: &'static str,
    device: &'static str,
    heading: String,
    name: String,
    remark: String,
}

struct Edge {
    path: String,
    /// The operations at its ends, where both are such.
    joins: Option<[usize; 2]>,
}

/// Successive operations on one device, with the folded ones between them.
struct Stretch {
    first: usize,
    len: usize,
    place: Place,
}

struct Reason {
    text: String,
    /// Each one's number and type.
    operations: Vec<(usize, String)>,
    further_operations: usize,
}

impl Drawing {
    pub fn new(plan: &Plan, summary: &Summary) -> Self {
        let vertices = plan.flow();
        let cells = lay_out(&Vec::from_iter(vertices.iter().map(|vertex| &vertex.sources[..])));
        let shapes = vertices.iter().zip(cells).map(|(it, cell)| shape(plan, summary, it, cell));
        let shapes = Vec::from_iter(shapes);
        let edges = vertices.iter().zip(&shapes).flat_map(|(vertex, reader)| {
            vertex.sources.iter().map(|&source| edge(&shapes[source], reader))
        });
        let computed =
            Vec::from_iter(plan.operations().iter().filter(|it| it.place() != Place::Folded));
        let stretches = computed.chunk_by(|a, b| a.place() == b.place()).map(|run| {
            let [first, last] = [run[0], run[run.len() - 1]].map(|it| it.id().index());
            Stretch { first, len: last + 1 - first, place: run[0].place() }
        });
        Self {
            width: shapes.iter().map(|it| it.x + BOX_WIDTH + COLUMN_GAP).max().unwrap_or(0),
            height: shapes.iter().map(|it| it.y + BOX_HEIGHT + ROW_GAP).max().unwrap_or(0),
            edges: edges.collect(),
            shapes,
            stretches: stretches.collect(),
            operation_count: plan.operations().len(),
            reasons: reasons(plan.operations()),
        }
    }

    /// The page opens at the first of these operations.
    pub fn mark_faults(&mut self, faulty: &HashSet<usize>) {
        for shape in &mut self.shapes {
            if shape.operation.is_some_and(|operation| faulty.contains(&operation)) {
                (shape.class, shape.remark) = ("fault", "✕ beyond a limit".to_owned());
            }
        }
    }
}

fn shape(plan: &Plan, summary: &Summary, vertex: &Vertex, cell: Cell) -> Shape {
    let x = COLUMN_GAP + cell.column * (BOX_WIDTH + COLUMN_GAP);
    let y = ROW_GAP + cell.row * (BOX_HEIGHT + ROW_GAP);
    let port = |side: &str, index: usize, port: &Port| Shape {
        x,
        y,
        operation: None,
        class: "port",
        device: "",
        heading: format!("{side} {index}"),
        name: name_within(port.signature_name().unwrap_or(port.name()), LINE),
        remark: start_of(&sizes(vertex.ty), LINE),
    };
    match vertex.subject {
        Subject::Input(index, input) => port("input", index, input),
        Subject::Output(index, output) => port("output", index, output),
        Subject::Operation(id) => {
            let operation = &plan.operations()[id.index()];
            let device = device_name(operation.place());
            let remark = match (operation.reason(), summary.operation_packets[id.index()]) {
                (Some(reason), _) => printable(reason),
                (None, 0) => sizes(vertex.ty),
                (None, packets) => format!("{}, {} packets", sizes(vertex.ty), count(packets)),
            };
            // The heading is in larger letters, and shares its line with the device.
            let room = LINE - 5 - device.len();
            Shape {
                x,
                y,
                operation: Some(id.index()),
                class: device_class(operation.place()),
                device,
                heading: start_of(&format!("{id} {}", printable(operation.kind())), room),
                name: name_within(operation.name(), LINE),
                remark: start_of(&remark, LINE + 5),
            }
        }
    }
}

fn sizes(ty: &TensorType) -> String {
    let shape = Vec::from_iter(ty.shape().iter().map(usize::to_string)).join("×");
    format!("{shape} {}", ty.data_type())
}

fn start_of(text: &str, most: usize) -> String {
    match text.chars().count() <= most {
        true => text.to_owned(),
        false => text.chars().take(most - 1).chain(['…']).collect(),
    }
}

/// Straight down the source's column, and across in the gap above the reader.
fn edge(source: &Shape, reader: &Shape) -> Edge {
    let [from, to] = [source, reader].map(|shape| shape.x + BOX_WIDTH / 2);
    let (start, gap, end) = (source.y + BOX_HEIGHT, reader.y - ROW_GAP, reader.y);
    let bent = end - ARROW_LENGTH;
    let joins = source.operation.zip(reader.operation).map(Into::into);
    Edge {
        path: format!("M{from} {start}V{gap}C{from} {bent} {to} {gap} {to} {bent}V{end}"),
        joins,
    }
}

/// The reason that holds back most operations comes first.
fn reasons(operations: &[Placement]) -> Vec<Reason> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for operation in operations {
        if let Some(reason) = operation.reason() {
            groups.entry(reason).or_default().push(operation);
        }
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, group)| (std::cmp::Reverse(group.len()), group[0].id()));
    let link = |operation: &&Placement| (operation.id().index(), printable(operation.kind()));
    let reason = |(text, group): (&str, Vec<&Placement>)| Reason {
        text: printable(text),
        operations: group.iter().take(LINKED_OPERATIONS).map(link).collect(),
        further_operations: group.len().saturating_sub(LINKED_OPERATIONS),
    };
    groups.into_iter().map(reason).collect()
}
