//! The functions of `hexagon_nn.h`, packed as Qualcomm's generated stubs pack them.
//!
//! A call's words are its `in` numbers and the length of each sequence or string, in the order of
//! the parameters. Its results are its `rout` numbers. Each sequence or string is a buffer.
//!
//! The caller of each function promises that its arguments are as `hexagon_nn.h` says.

use std::ffi::{CStr, c_char, c_int};
use std::iter::once;
use std::slice;

use hexbridge_graph::status;
use hexbridge_graph::sys::{
    hexagon_nn_input, hexagon_nn_output, hexagon_nn_perfinfo, hexagon_nn_tensordef,
};

use super::interface::Numbers;
use super::remote::{Buffer, MOST_BUFFERS, Remote};

/// What a call sends and receives, apart from its method.
#[derive(Default)]
struct Call<'a> {
    words: &'a [u32],
    sent: &'a [Buffer],
    results: &'a [*mut u32],
    received: &'a [Buffer],
}

impl Call<'_> {
    /// Writes the results only after a success.
    ///
    /// # Safety
    /// The buffers and results are live, and the parameters are those of the method.
    unsafe fn make(self, remote: &Remote, method: fn(&Numbers) -> u32) -> c_int {
        // No method has more.
        let mut values = [0_u32; 2];
        let values = &mut values[..self.results.len()];
        let packed = (!values.is_empty()).then(|| Buffer::of_mut(values));
        let received = packed.into_iter().chain(self.received.iter().copied());
        // SAFETY: the caller's promise.
        unsafe {
            let number = method(&remote.interface.numbers);
            let status = remote.invoke(number, self.words, self.sent.iter().copied(), received);
            if status == status::OK {
                self.results.iter().zip(values).for_each(|(result, value)| result.write(*value));
            }
            status
        }
    }
}

/// Defines a function by the [`Call`] that it makes to the method of the same name.
macro_rules! packed {
    ($($name:ident($($argument:ident: $ty:ty),*) => $call:expr;)*) => {
        $(#[allow(clippy::too_many_arguments, reason = "they are those of the header")]
        pub unsafe fn $name(remote: &Remote, $($argument: $ty),*) -> c_int {
            // SAFETY: the caller's promise, and `Interface` has checked the method's parameters.
            unsafe { $call.make(remote, |numbers| numbers.$name) }
        })*
    };
}

packed! {
    version(version: *mut c_int) => Call { results: &[version.cast()], ..Call::default() };
    config() => Call::default();
    set_powersave_level(level: u32) => Call { words: &[level], ..Call::default() };
    op_id_to_name(op: u32, name: *mut c_char, len: c_int) => Call {
        words: &[op, len as u32],
        received: &[Buffer::new(name, len)],
        ..Call::default()
    };
    init(graph: *mut c_int) => Call { results: &[graph.cast()], ..Call::default() };
    append_const_node(
        graph: c_int, id: u32, b: u32, h: u32, w: u32, d: u32, data: *const u8, len: c_int
    ) => Call {
        words: &[graph as u32, id, b, h, w, d, len as u32],
        sent: &[Buffer::new(data, len)],
        ..Call::default()
    };
    append_node(
        graph: c_int, id: u32, op: u32, padding: u32,
        inputs: *const hexagon_nn_input, input_count: c_int,
        outputs: *const hexagon_nn_output, output_count: c_int
    ) => Call {
        words: &[graph as u32, id, op, padding, input_count as u32, output_count as u32],
        sent: &[Buffer::new(inputs, input_count), Buffer::new(outputs, output_count)],
        ..Call::default()
    };
    prepare(graph: c_int) => Call { words: &[graph as u32], ..Call::default() };
    teardown(graph: c_int) => Call { words: &[graph as u32], ..Call::default() };
    // An `inrout` sequence goes both ways, with a length for each.
    getlog(graph: c_int, log: *mut u8, len: c_int) => Call {
        words: &[graph as u32, len as u32, len as u32],
        sent: &[Buffer::new(log, len)],
        received: &[Buffer::new(log, len)],
        ..Call::default()
    };
    reset_perfinfo(graph: c_int, event: u32) =>
        Call { words: &[graph as u32, event], ..Call::default() };
    last_execution_cycles(graph: c_int, low: *mut u32, high: *mut u32) =>
        Call { words: &[graph as u32], results: &[low, high], ..Call::default() };
}

pub unsafe fn op_name_to_id(remote: &Remote, name: *const c_char, op: *mut u32) -> c_int {
    // SAFETY: as in `packed`.
    unsafe {
        let name = CStr::from_ptr(name).to_bytes_with_nul();
        let (words, sent) = (&[name.len() as u32], &[Buffer::of(name)]);
        Call { words, sent, results: &[op], received: &[] }
            .make(remote, |numbers| numbers.op_name_to_id)
    }
}

/// `entries` has room for `capacity` entries of the skel's own size.
pub unsafe fn get_perfinfo(
    remote: &Remote,
    graph: c_int,
    entries: *mut hexagon_nn_perfinfo,
    capacity: c_int,
    count: *mut u32,
) -> c_int {
    // SAFETY: as in `packed`.
    unsafe {
        let len = capacity * remote.interface.counter_words as c_int;
        let received = &[Buffer::new(entries.cast::<u32>(), len)];
        Call { words: &[graph as u32, capacity as u32], sent: &[], results: &[count], received }
            .make(remote, |numbers| numbers.get_perfinfo)
    }
}

/// A tensor's data is a buffer of its own. Its other fields travel with those of the other
/// tensors, in one buffer for each direction. It allocates nothing.
pub unsafe fn execute_new(
    remote: &Remote,
    graph: c_int,
    inputs: *const hexagon_nn_tensordef,
    input_count: c_int,
    outputs: *mut hexagon_nn_tensordef,
    output_count: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    let (inputs, outputs) = unsafe {
        (
            slice::from_raw_parts(inputs, input_count as usize),
            slice::from_raw_parts_mut(outputs, output_count as usize),
        )
    };
    let (mut given, mut room, mut made) =
        ([[0; 7]; MOST_BUFFERS], [0; MOST_BUFFERS], [[0; 6]; MOST_BUFFERS]);
    let (Some(given), Some(room), Some(made)) = (
        given.get_mut(..inputs.len()),
        room.get_mut(..outputs.len()),
        made.get_mut(..outputs.len()),
    ) else {
        return status::REFUSED;
    };
    for (fields, x) in given.iter_mut().zip(inputs) {
        let len = x.dataLen as u32;
        *fields = [x.batches, x.height, x.width, x.depth, len, x.data_valid_len, x.unused];
    }
    room.iter_mut().zip(&*outputs).for_each(|(len, output)| *len = output.dataLen as u32);

    let data = |tensor: &hexagon_nn_tensordef| Buffer::new(tensor.data, tensor.dataLen);
    let words = [graph, input_count, output_count].map(c_int::cast_unsigned);
    let sent = once(Buffer::of(given)).chain(inputs.iter().map(data)).chain([Buffer::of(room)]);
    let received = once(Buffer::of_mut(made)).chain(outputs.iter().map(data));
    // SAFETY: as in `packed`.
    let status =
        unsafe { remote.invoke(remote.interface.numbers.execute_new, &words, sent, received) };
    if status == status::OK {
        for (y, fields) in outputs.iter_mut().zip(made) {
            [y.batches, y.height, y.width, y.depth, y.data_valid_len, y.unused] = *fields;
        }
    }
    status
}
