//! Any sequence of calls to the simulator's C functions ends in statuses, never in a panic.
//!
//! The input is a list of calls: a byte that picks the function, then its arguments.

#![no_main]

use hexbridge_graph::sys::{
    hexagon_nn_input, hexagon_nn_output, hexagon_nn_perfinfo, hexagon_nn_tensordef,
};
use hexbridge_stub::{FUNCTIONS, Simulator};

/// The most bytes of one tensor, so that a sound graph runs quickly.
const TENSOR_BYTES: u32 = 1 << 16;

struct Arguments<'a>(&'a [u8]);

impl Arguments<'_> {
    fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or_default()
    }

    /// One byte or, after a byte of 255, four.
    fn number(&mut self) -> u32 {
        match self.byte() {
            255 => u32::from_le_bytes([(); 4].map(|()| self.byte())),
            small => small.into(),
        }
    }

    fn shape(&mut self) -> [u32; 4] {
        [(); 4].map(|()| self.number())
    }

    fn len(&mut self) -> usize {
        self.number().min(TENSOR_BYTES) as usize
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> T) -> Vec<T> {
        (0..self.byte() % 64).map(|_| item(self)).collect()
    }

    /// A length, and a short pattern that is repeated to fill it.
    fn data(&mut self) -> Vec<u8> {
        let len = self.len();
        let pattern: Vec<_> = (0..len.min(48)).map(|_| self.byte()).collect();
        pattern.into_iter().cycle().take(len).collect()
    }

    fn input(&mut self) -> hexagon_nn_input {
        hexagon_nn_input { src_id: self.number(), output_idx: self.number() }
    }

    /// Sizes that would be slow to fill become ones that are refused.
    fn output(&mut self) -> hexagon_nn_output {
        let (rank, elementsize, mut max_sizes) = (self.number(), self.number(), [1; 8]);
        max_sizes[..4].copy_from_slice(&self.shape());
        let bytes = max_sizes
            .into_iter()
            .fold(elementsize, |bytes, size| bytes.saturating_mul(size.max(1)));
        let elementsize = if bytes > TENSOR_BYTES { u32::MAX } else { elementsize };
        hexagon_nn_output { rank, max_sizes, elementsize, ..Default::default() }
    }
}

fn descriptor((shape, data): &mut ([u32; 4], Vec<u8>)) -> hexagon_nn_tensordef {
    hexagon_nn_tensordef::new(*shape, data.as_mut_ptr(), data.len())
}

fn execute(handle: u64, graph: i32, arguments: &mut Arguments) -> i32 {
    let mut sources = arguments.list(|arguments| (arguments.shape(), arguments.data()));
    let mut sinks = arguments.list(|arguments| ([0; 4], vec![0; arguments.len()]));
    let inputs: Vec<_> = sources.iter_mut().map(descriptor).collect();
    let mut outputs: Vec<_> = sinks.iter_mut().map(descriptor).collect();
    let (n_in, n_out) = (inputs.len() as i32, outputs.len() as i32);
    // SAFETY: each array and buffer has the length that goes with it.
    unsafe {
        (FUNCTIONS.execute_new)(handle, graph, inputs.as_ptr(), n_in, outputs.as_mut_ptr(), n_out)
    }
}

fn call(handle: u64, graph: &mut i32, arguments: &mut Arguments) -> i32 {
    let (f, id) = (FUNCTIONS, *graph);
    // SAFETY: each array and buffer has the length that goes with it.
    unsafe {
        match arguments.byte() % 16 {
            0 | 1 => {
                let (node, [b, h, w, d], data) =
                    (arguments.number(), arguments.shape(), arguments.data());
                (f.append_const_node)(
                    handle,
                    id,
                    node,
                    b,
                    h,
                    w,
                    d,
                    data.as_ptr(),
                    data.len() as i32,
                )
            }
            2 | 3 => {
                let (node, op, padding) =
                    (arguments.number(), arguments.number(), arguments.number());
                let (ins, outs) =
                    (arguments.list(Arguments::input), arguments.list(Arguments::output));
                let (n_in, n_out) = (ins.len() as i32, outs.len() as i32);
                (f.append_node)(
                    handle,
                    id,
                    node,
                    op,
                    padding,
                    ins.as_ptr(),
                    n_in,
                    outs.as_ptr(),
                    n_out,
                )
            }
            4 => (f.prepare)(handle, id),
            5 | 6 => execute(handle, id, arguments),
            7 => {
                let (node, [b, h, w, d], len) =
                    (arguments.number(), arguments.shape(), arguments.len());
                f.append_empty_const_node.unwrap()(handle, id, node, b, h, w, d, len as u32)
            }
            8 => {
                let (node, data, offset) =
                    (arguments.number(), arguments.data(), arguments.number());
                f.populate_const_node.unwrap()(
                    handle,
                    id,
                    node,
                    data.as_ptr(),
                    data.len() as i32,
                    offset,
                )
            }
            9 => (f.init)(handle, graph),
            10 => (f.teardown)(handle, arguments.number().cast_signed()),
            11 => {
                let mut text = vec![0; arguments.len()];
                (f.snpprint)(handle, id, text.as_mut_ptr(), text.len() as i32)
            }
            12 => {
                let mut entries = vec![hexagon_nn_perfinfo::default(); arguments.byte().into()];
                (f.get_perfinfo)(handle, id, entries.as_mut_ptr(), entries.len() as i32, &mut 0)
            }
            13 => (f.reset_perfinfo)(handle, id, arguments.number()),
            14 => f.get_nodetype.unwrap()(handle, id, arguments.number(), &mut 0),
            _ => {
                let mut name = vec![0; arguments.byte().into()];
                (f.op_id_to_name)(handle, arguments.number(), name.as_mut_ptr(), name.len() as i32)
            }
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (simulator, mut arguments, mut graph) = (Simulator::new(), Arguments(bytes), 0);
    // SAFETY: the pointer is valid.
    unsafe { (FUNCTIONS.init)(simulator.handle(), &mut graph) };
    while !arguments.0.is_empty() {
        if call(simulator.handle(), &mut graph, &mut arguments) != 0 {
            let mut log = [0; 256];
            // SAFETY: the buffer has that length.
            unsafe { (FUNCTIONS.getlog)(simulator.handle(), graph, log.as_mut_ptr(), 256) };
            let log = String::from_utf8_lossy(&log);
            assert!(!log.contains("a bug in the simulator"), "{log}");
        }
    }
});
