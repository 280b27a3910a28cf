//! Sends a node list to a library as it is, as another program would.

use std::ffi::{CString, c_int};

use hexbridge_graph::sys::{hexagon_nn_input, hexagon_nn_output, hexagon_nn_tensordef};
use hexbridge_graph::{Node, NodeKind};
use hexbridge_stub::{FUNCTIONS, Simulator};

use super::sketch::{Case, Execution, Tensor};

/// What runs a case.
pub enum Callee {
    Simulator(Simulator),
    Library(libloading::Library),
}

/// The results of each execution of a case, or the status and the log of the call that failed.
type Outcome = Result<Vec<Vec<Tensor>>, String>;

macro_rules! inferred {
    ($argument:expr) => {
        _
    };
}

/// Calls `hexagon_nn_NAME`, in a place that vouches for the arguments.
macro_rules! call {
    ($callee:expr, $name:ident($($argument:expr),*)) => {
        match $callee {
            Callee::Simulator(simulator) => {
                let function: Option<unsafe extern "C" fn(u64, $(inferred!($argument)),*) -> c_int> =
                    FUNCTIONS.$name.into();
                function.expect("the simulator has every call")(simulator.handle(), $($argument),*)
            }
            Callee::Library(library) => {
                let name = concat!("hexagon_nn_", stringify!($name));
                let function: libloading::Symbol<unsafe extern "C" fn($(inferred!($argument)),*) -> c_int> =
                    library.get(name.as_bytes()).expect(name);
                function($($argument),*)
            }
        }
    };
}

fn descriptor(tensor: &mut Tensor) -> hexagon_nn_tensordef {
    let shape = tensor.shape.map(|size| size as u32);
    hexagon_nn_tensordef::new(shape, tensor.data.as_mut_ptr(), tensor.data.len())
}

impl Callee {
    /// Prepares the graph of a case, and executes it once for each set of inputs.
    pub fn run(&self, case: &Case) -> Outcome {
        let mut graph: c_int = 0;
        // SAFETY: the pointer is valid.
        let status = unsafe { call!(self, init(&raw mut graph)) };
        let outcome = self.checked(graph, status).and_then(|()| self.run_as(graph, case));
        // SAFETY: it takes no pointer.
        unsafe { call!(self, teardown(graph)) };
        outcome
    }

    fn run_as(&self, graph: c_int, case: &Case) -> Outcome {
        case.graph.iter().try_for_each(|node| self.checked(graph, self.append(graph, node)))?;
        // SAFETY: it takes no pointer.
        self.checked(graph, unsafe { call!(self, prepare(graph)) })?;
        case.executions.iter().map(|execution| self.execute(graph, execution.clone())).collect()
    }

    fn checked(&self, graph: c_int, status: c_int) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        let mut log = vec![0_u8; 2000];
        // SAFETY: the buffer has that length.
        unsafe { call!(self, getlog(graph, log.as_mut_ptr(), log.len() as c_int)) };
        Err(format!("status {status}: {}", String::from_utf8_lossy(&log).trim_end_matches('\0')))
    }

    fn append(&self, graph: c_int, node: &Node) -> c_int {
        let id = node.id.0;
        match &node.kind {
            NodeKind::Const(constant) => {
                let [b, h, w, d] = constant.shape.map(|size| size as u32);
                let (data, len) = (constant.data.as_ptr(), constant.data.len() as c_int);
                // SAFETY: the data has that length.
                unsafe { call!(self, append_const_node(graph, id, b, h, w, d, data, len)) }
            }
            NodeKind::Op(node) => {
                let inputs: Vec<hexagon_nn_input> = node.inputs.iter().map(|&x| x.into()).collect();
                let outputs: Vec<hexagon_nn_output> =
                    node.outputs.iter().map(|&y| y.into()).collect();
                let (ins, n_in) = (inputs.as_ptr(), inputs.len() as c_int);
                let (outs, n_out) = (outputs.as_ptr(), outputs.len() as c_int);
                let (name, mut op) = (CString::new(node.op.name()).expect("a plain name"), 0_u32);
                let padding = node.padding as u32;
                // SAFETY: the name is terminated, and the arrays have those lengths.
                unsafe {
                    match call!(self, op_name_to_id(name.as_ptr(), &raw mut op)) {
                        0 => {
                            call!(self, append_node(graph, id, op, padding, ins, n_in, outs, n_out))
                        }
                        status => status,
                    }
                }
            }
        }
    }

    fn execute(&self, graph: c_int, mut execution: Execution) -> Result<Vec<Tensor>, String> {
        let inputs: Vec<_> = execution.inputs.iter_mut().map(descriptor).collect();
        let mut sinks: Vec<_> = execution.buffers.iter_mut().map(descriptor).collect();
        let (n_in, n_out) = (inputs.len() as c_int, sinks.len() as c_int);
        // SAFETY: the descriptors are of live tensors, and the arrays have those lengths.
        let status = unsafe {
            call!(self, execute_new(graph, inputs.as_ptr(), n_in, sinks.as_mut_ptr(), n_out))
        };
        // A check that fails is a result like any other: the same on both, or not.
        match self.checked(graph, status) {
            Err(log)
                if ["rule K1:", "op_check.c", "op_close.c"]
                    .iter()
                    .any(|sign| log.contains(sign)) =>
            {
                return Ok(Vec::new());
            }
            other => other?,
        }
        for (result, sink) in execution.buffers.iter_mut().zip(sinks) {
            // The shape of a result without a length is undefined.
            if sink.data_valid_len > 0 {
                result.shape =
                    [sink.batches, sink.height, sink.width, sink.depth].map(|size| size as usize);
            }
            result.data.truncate(sink.data_valid_len as usize);
        }
        Ok(execution.buffers)
    }
}
