//! A graph as text, one line per node.

use std::fmt::{self, Display, Formatter};

use crate::graph::Graph;
use crate::node::{Constant, Input, Node, NodeKind, OpNode, Output, Padding, Shape, elements};

/// Constants of up to this many 32-bit values show them.
const SHOWN_VALUES: usize = 8;

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|node| writeln!(f, "{node}"))
    }
}

impl Display for Node {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.kind {
            NodeKind::Const(constant) => write!(f, "%{} = {constant}", self.id)?,
            NodeKind::Op(node) => write!(f, "%{} = {node}", self.id)?,
        }
        self.origin.map_or(Ok(()), |origin| write!(f, "  # operation {origin}"))
    }
}

impl Display for OpNode {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}(", self.op)?;
        separated(f, &self.inputs)?;
        f.write_str(")")?;
        if self.padding != Padding::Na {
            write!(f, " {}", self.padding)?;
        }
        if !self.outputs.is_empty() {
            f.write_str(" -> ")?;
        }
        separated(f, &self.outputs)
    }
}

impl Display for Constant {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "Const {}", Sizes(self.shape))?;
        let count = elements(self.shape);
        if self.data.is_empty() {
            Ok(())
        } else if count <= SHOWN_VALUES && self.data.len() == 4 * count {
            f.write_str(" = ")?;
            separated(f, self.data.as_chunks().0.iter().map(|&bytes| Word(bytes)))
        } else {
            write!(f, ", {} bytes", self.data.len())
        }
    }
}

impl Display for Input {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.output_idx {
            0 => write!(f, "%{}", self.src_id),
            index => write!(f, "%{}.{index}", self.src_id),
        }
    }
}

impl Display for Output {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", Sizes(self.max_sizes), self.element_size)
    }
}

struct Sizes(Shape);

impl Display for Sizes {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [batches, height, width, depth] = self.0;
        write!(f, "[{batches},{height},{width},{depth}]")
    }
}

/// Four bytes of unknown type. A small integer would be a subnormal or a NaN as a float.
struct Word([u8; 4]);

impl Display for Word {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match i32::from_le_bytes(self.0) {
            small if small.unsigned_abs() < 1 << 23 => write!(f, "{small}"),
            _ => write!(f, "{:?}", f32::from_le_bytes(self.0)),
        }
    }
}

fn separated(f: &mut Formatter<'_>, items: impl IntoIterator<Item: Display>) -> fmt::Result {
    let mut separator = "";
    items
        .into_iter()
        .try_for_each(|item| write!(f, "{}{item}", std::mem::replace(&mut separator, ", ")))
}

#[cfg(test)]
mod tests {
    use crate::graph::Graph;
    use crate::node::{Output, Padding};
    use crate::op::Op;
    use crate::range::Range;

    #[test]
    fn lists_every_descriptor() {
        let mut graph = Graph::new();
        let [x] = graph.input(&[Output::new([1, 4, 4, 3], 1)]).outputs();
        graph.set_origin(Some(7));
        let [min, max] = graph.range(Range::new(-1.5, 2.0));
        let window = graph.window(2, 2);
        let inputs = [x, min, max, window, window];
        let outputs = Output::with_range([1, 2, 2, 3], 1);
        let y = graph.node(Op::QuantizedMaxPool_8, Padding::Valid, &inputs, &outputs);
        graph.set_origin(None);
        graph.list(&[3, -1]);
        graph.output(&y.outputs::<2>());
        let expected = "\
%1 = INPUT() -> [1,4,4,3]x1
%2 = Const [1,1,1,1] = -1.5  # operation 7
%3 = Const [1,1,1,1] = 2.0  # operation 7
%4 = Const [1,2,2,1]  # operation 7
%5 = QuantizedMaxPool_8(%1, %2, %3, %4, %4) VALID -> [1,2,2,3]x1, [1,1,1,1]x4, [1,1,1,1]x4  # operation 7
%6 = Const [1,1,1,2] = 3, -1
%7 = OUTPUT(%5, %5.1)
";
        assert_eq!(graph.to_string(), expected);
    }
}
