//! Sends graphs to a simulator as a C program would.

use std::ffi::CString;

use bytemuck::Pod;
use hexbridge_graph::sys::{hexagon_nn_input, hexagon_nn_output, hexagon_nn_tensordef};
use hexbridge_graph::{
    Build, Graph, Input, Node, NodeKind, Range, Rule, Shape, check_for, elements,
};
use hexbridge_stub::{FUNCTIONS, Simulator};

#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub shape: Shape,
    pub data: Vec<u8>,
}

impl Tensor {
    pub fn new<T: Pod>(shape: Shape, values: &[T]) -> Self {
        Self { shape, data: bytemuck::cast_slice(values).to_vec() }
    }

    pub fn random(seed: u64, shape: Shape) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        Self { shape, data: (0..elements(shape)).map(|_| rng.u8(..)).collect() }
    }

    pub fn values<T: Pod>(&self) -> Vec<T> {
        bytemuck::pod_collect_to_vec(&self.data)
    }

    pub fn descriptor(&self) -> hexagon_nn_tensordef {
        let shape = self.shape.map(|size| size as u32);
        hexagon_nn_tensordef::new(shape, self.data.as_ptr().cast_mut(), self.data.len())
    }
}

/// The range in results 1 and 2.
pub fn range_of(outputs: &[Tensor]) -> Range {
    Range::new(outputs[1].values()[0], outputs[2].values()[0])
}

/// A call that failed.
#[derive(Debug, PartialEq)]
pub struct Refusal {
    pub status: i32,
    pub log: String,
}

impl Refusal {
    /// The rule that the log names.
    pub fn rule(&self) -> Option<Rule> {
        Rule::ALL.iter().copied().find(|rule| self.log.contains(&format!("rule {rule}:")))
    }
}

/// One graph in a simulator.
pub struct Client<'a> {
    simulator: &'a Simulator,
    pub id: i32,
    /// The capacity of each output buffer.
    pub capacities: Vec<usize>,
}

impl<'a> Client<'a> {
    pub fn new(simulator: &'a Simulator) -> Result<Self, Refusal> {
        let mut client = Self { simulator, id: 0, capacities: Vec::new() };
        // SAFETY: the pointer is valid.
        let status = unsafe { (FUNCTIONS.init)(simulator.handle(), &mut client.id) };
        client.result(status).map(|()| client)
    }

    pub fn prepared(simulator: &'a Simulator, graph: &Graph) -> Result<Self, Refusal> {
        let mut client = Self::new(simulator)?;
        client.append_all(graph)?;
        client.prepare().map(|()| client)
    }

    pub fn handle(&self) -> u64 {
        self.simulator.handle()
    }

    pub fn result(&self, status: i32) -> Result<(), Refusal> {
        if status == 0 { Ok(()) } else { Err(Refusal { status, log: self.log() }) }
    }

    pub fn log(&self) -> String {
        let mut text = vec![0; 4096];
        // SAFETY: the buffer has that length.
        unsafe { (FUNCTIONS.getlog)(self.handle(), self.id, text.as_mut_ptr(), text.len() as i32) };
        String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned()
    }

    pub fn append_all(&mut self, graph: &Graph) -> Result<(), Refusal> {
        let capacity = |input: &Input| match &graph.get(input.src_id)?.kind {
            NodeKind::Const(constant) => Some(constant.data.len()),
            NodeKind::Op(node) => Some(node.outputs.get(input.output_idx as usize)?.capacity()),
        };
        graph.iter().try_for_each(|node| self.append(node))?;
        let output = graph.iter().find(|node| node.op_name() == "OUTPUT").and_then(Node::as_op);
        self.capacities =
            output.iter().flat_map(|node| &node.inputs).filter_map(capacity).collect();
        Ok(())
    }

    pub fn append(&self, node: &Node) -> Result<(), Refusal> {
        let (handle, id) = (self.handle(), node.id.0);
        self.result(match &node.kind {
            NodeKind::Const(constant) => {
                let [b, h, w, d] = constant.shape.map(|size| size as u32);
                let (data, len) = (constant.data.as_ptr(), constant.data.len() as i32);
                // SAFETY: the data has that length.
                unsafe { (FUNCTIONS.append_const_node)(handle, self.id, id, b, h, w, d, data, len) }
            }
            NodeKind::Op(node) => {
                let ins: Vec<hexagon_nn_input> =
                    node.inputs.iter().map(|&input| input.into()).collect();
                let outs: Vec<hexagon_nn_output> =
                    node.outputs.iter().map(|&out| out.into()).collect();
                let (op, padding) = (self.op_id(node.op.name()).unwrap(), node.padding as u32);
                let (n_in, n_out) = (ins.len() as i32, outs.len() as i32);
                // SAFETY: the arrays have those lengths.
                unsafe {
                    (FUNCTIONS.append_node)(
                        handle,
                        self.id,
                        id,
                        op,
                        padding,
                        ins.as_ptr(),
                        n_in,
                        outs.as_ptr(),
                        n_out,
                    )
                }
            }
        })
    }

    pub fn op_id(&self, name: &str) -> Option<u32> {
        let (name, mut op) = (CString::new(name).unwrap(), 0);
        // SAFETY: both pointers are valid.
        (unsafe { FUNCTIONS.op_name_to_id.unwrap()(self.handle(), name.as_ptr(), &mut op) } == 0)
            .then_some(op)
    }

    pub fn prepare(&self) -> Result<(), Refusal> {
        // SAFETY: it takes no pointer.
        self.result(unsafe { (FUNCTIONS.prepare)(self.handle(), self.id) })
    }

    pub fn execute(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>, Refusal> {
        let inputs: Vec<_> = inputs.iter().map(Tensor::descriptor).collect();
        let mut outputs: Vec<_> = self
            .capacities
            .iter()
            .map(|&len| Tensor { shape: [0; 4], data: vec![0; len] })
            .collect();
        let writable = |tensor: &mut Tensor| {
            let descriptor = tensor.descriptor();
            hexagon_nn_tensordef { data: tensor.data.as_mut_ptr(), ..descriptor }
        };
        let mut sinks: Vec<_> = outputs.iter_mut().map(writable).collect();
        // SAFETY: the descriptors are of live tensors.
        self.result(unsafe { self.execute_raw(&inputs, &mut sinks) })?;
        for (output, sink) in outputs.iter_mut().zip(sinks) {
            output.shape =
                [sink.batches, sink.height, sink.width, sink.depth].map(|size| size as usize);
            output.data.truncate(sink.data_valid_len as usize);
        }
        Ok(outputs)
    }

    /// # Safety
    /// Each descriptor's pointer is null or valid for its length.
    pub unsafe fn execute_raw(
        &self,
        inputs: &[hexagon_nn_tensordef],
        outputs: &mut [hexagon_nn_tensordef],
    ) -> i32 {
        let (n_in, n_out) = (inputs.len() as i32, outputs.len() as i32);
        // SAFETY: the arrays have those lengths, and the caller vouches for what they point to.
        unsafe {
            (FUNCTIONS.execute_new)(
                self.handle(),
                self.id,
                inputs.as_ptr(),
                n_in,
                outputs.as_mut_ptr(),
                n_out,
            )
        }
    }
}

impl Drop for Client<'_> {
    fn drop(&mut self) {
        // SAFETY: it takes no pointer.
        unsafe { (FUNCTIONS.teardown)(self.handle(), self.id) };
    }
}

/// Runs a graph once, on a simulator of its own.
pub fn run(graph: &Graph, inputs: &[Tensor]) -> Result<Vec<Tensor>, Refusal> {
    run_on(Build::default(), graph, inputs)
}

pub fn run_on(build: Build, graph: &Graph, inputs: &[Tensor]) -> Result<Vec<Tensor>, Refusal> {
    Client::prepared(&Simulator::of(build), graph)?.execute(inputs)
}

/// The rule that a graph breaks, if any. `check` and the simulator, given zeros, must agree.
#[track_caller]
pub fn verdict(graph: &Graph) -> Option<Rule> {
    verdict_on(Build::default(), graph)
}

pub fn run_on_zeros(build: Build, graph: &Graph) -> Result<Vec<Tensor>, Refusal> {
    let input = graph.iter().find(|node| node.op_name() == "INPUT").and_then(Node::as_op);
    let declared = input.iter().flat_map(|node| &node.outputs);
    let zeros: Vec<_> =
        declared.map(|out| Tensor { shape: out.max_sizes, data: vec![0; out.bytes()] }).collect();
    run_on(build, graph, &zeros)
}

#[track_caller]
pub fn verdict_on(build: Build, graph: &Graph) -> Option<Rule> {
    let checked = check_for(graph, build).err();
    let refusal = run_on_zeros(build, graph).err();
    let rule = checked.as_ref().map(|violation| violation.rule);
    assert_eq!(
        refusal.as_ref().map(Refusal::rule),
        rule.map(Some),
        "{checked:?}, {refusal:?}\n{graph}"
    );
    rule
}
