//! Graphs of one node each, with seeded random shapes.

mod builder;
mod elementwise;
mod movement;
mod products;
mod windows;

use crate::observations::starts_cold;
use hexbridge_graph::cost::{Leaving, steps};
use hexbridge_graph::nodes::Family;
use hexbridge_graph::nodes::parameters::{Bias, Form};
use hexbridge_graph::{Build, Graph, Node, NodeKind, Op, Output, analyze_for};

use self::builder::Builder;

/// How often a seed is drawn again if its graph is too large or breaks a rule.
const ATTEMPTS: usize = 20;
/// Seeds from here on aim at the paths that random shapes seldom take.
const RARE: u64 = 10_000;

/// A graph that holds one node of `op`, with data for its inputs.
pub struct Probe {
    pub op: Op,
    pub graph: Graph,
    pub inputs: Vec<Vec<u8>>,
}

impl Probe {
    /// Copying it wakes the vector threads, so that the probe's node does not pay for that.
    fn add_unread_input(&mut self) {
        let unread = Output::new([1, 1, 1, 1024], 1);
        let mut nodes = self.graph.nodes().to_vec();
        if let NodeKind::Op(input) = &mut nodes[0].kind {
            input.outputs.push(unread);
        }
        self.graph = nodes.into_iter().collect();
        self.inputs.push(vec![0; unread.bytes()]);
    }

    /// Its nodes and its constants other than ranges, on one line.
    pub fn summary(&self) -> String {
        let is_telling = |node: &&Node| {
            node.as_constant()
                .is_none_or(|it| it.shape != [1; 4] || it.data.len() != 4 || it.data[3] == 0)
        };
        let lines: Vec<_> = self.graph.iter().filter(is_telling).map(Node::to_string).collect();
        lines.join("; ")
    }
}

/// The op and the seed of each probe. Kernels with more paths get more.
pub fn list(has: impl Fn(Op) -> bool) -> Vec<(Op, u64)> {
    use Family::*;
    #[expect(clippy::wildcard_enum_match_arm, reason = "most kernels have one path")]
    let count = |family| match family {
        Supernode(Form::Dense, Bias::Wide) => 1500,
        Supernode(Form::Depthwise, Bias::Wide) | Transpose(_) => 500,
        Add(_) | MaxPool | AveragePool | QuantizedConcat | Softmax | Arithmetic32(_) => 200,
        Supernode(..) | Pad(..) | Split(_) | Gather(_) | SpaceToBatch(_) | BatchToSpace(_)
        | DepthToSpace(_) | ReduceSum(_) | Resize(_) => 120,
        Multiply | Add16(_) | Multiply16 | MatMul16(_) | FloatBinary(_) | IntegerBinary(_)
        | MinOrMax(_) | Compare(_) | Slice(_) | StridedSlice(_) => 80,
        Requantize | SCurve(_) | Prelu | QuantizedPrelu | BatchNorm(_) | Negate | Shuffle(_)
        | ArgExtreme(_) | MirrorPad(_) => 80,
        _ => 40,
    };
    #[expect(clippy::wildcard_enum_match_arm, reason = "most kernels have no rare path")]
    let rare = |family| match family {
        Add(_) | Arithmetic32(_) | Add16(_) | Multiply16 | FloatBinary(_) | IntegerBinary(_) => 60,
        MinOrMax(_) | Compare(_) | Softmax | Resize(_) | ArgExtreme(_) | QuantizedConcat
        | Split(_) | Transpose(_) => 40,
        _ => 0,
    };
    let seeds = |family| (0..count(family)).chain(RARE..RARE + rare(family));
    let ops = Op::ALL.iter().copied().filter(|&op| has(op));
    ops.flat_map(|op| op.family().into_iter().flat_map(seeds).map(move |seed| (op, seed))).collect()
}

/// Nothing if the op has no probes, or the build refuses all that were drawn.
pub fn draw(op: Op, seed: u64, build: Build) -> Option<Probe> {
    let name =
        op.name().bytes().fold(seed, |hash, byte| hash.wrapping_mul(1_000_003) ^ u64::from(byte));
    let mut rng = fastrand::Rng::with_seed(name);
    (0..ATTEMPTS).find_map(|_| {
        let (mut b, family) = (Builder::new(op, rng.fork(), seed >= RARE), op.family()?);
        let node = products::node(&mut b, family)
            .or_else(|| elementwise::node(&mut b, family))
            .or_else(|| windows::node(&mut b, family))
            .or_else(|| movement::node(&mut b, family))?;
        let mut probe = b.finish(node);
        let analysis =
            analyze_for(&probe.graph, build).ok().filter(|it| it.violations().is_empty())?;
        let steps = steps(&analysis, |_| Leaving::Flat);
        if starts_cold(&steps) && steps[1].is_own && steps[1].node == node {
            probe.add_unread_input();
        }
        Some(probe)
    })
}
