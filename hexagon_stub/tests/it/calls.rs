//! The calls that only some host libraries have.

use std::ptr::{null, null_mut};

use hexbridge_graph::header::*;
use hexbridge_graph::{Build, Chip, Graph, Op, Output, Padding, Rule, status};
use hexbridge_stub::table::{build, execute_forms, init_with_info, power, report, start};
use hexbridge_stub::{Call, Fault, Simulator};

use crate::interface::{copying, row};
use crate::support::{Client, Tensor};

#[test]
fn each_way_to_vote_sets_the_one_vote() {
    let simulator = Simulator::new();
    let handle = simulator.handle();
    let after = |status| (status == status::OK).then(|| simulator.power_vote()).unwrap();
    for vote in [power::set_powersave_details, power::set_clocks] {
        let corners =
            [NN_CORNER_TURBO, NN_CORNER_NOMINAL, NN_CORNER_SVS2, u32::MAX, NN_CORNER_RELEASE];
        let votes = corners.map(|corner| after(vote(handle, corner, NN_DCVS_DEFAULT, 0)));
        assert_eq!(votes, [Some(0), Some(102), Some(255), Some(255), None]);
    }
    assert_eq!([after(power::boost(handle, 100)), after(power::slow(handle))], [Some(0), None]);
    assert_eq!(after(power::disable_dcvs(handle)), Some(0));
    assert_eq!(after(power::remove_clocks(handle)), None);
}

#[test]
fn options_that_would_change_results_are_refused() {
    let status_on = |chip, option_id, uint_value| {
        let (simulator, option) =
            (Simulator::of(Build::new(chip)), hexagon_nn_uint_option { option_id, uint_value });
        // SAFETY: there is one option.
        unsafe { start::config_with_options(simulator.handle(), &option, 1, null(), 0) }
    };
    assert_eq!(status_on(Chip::V66, NN_OPTION_HVX_THREADS, 2), status::OK);
    assert_eq!(
        [256 << 10, u32::MAX, 0].map(|bytes| status_on(Chip::V66, NN_OPTION_VTCM_REQ, bytes)),
        [0, 0, -1]
    );
    assert_eq!(status_on(Chip::V60, NN_OPTION_VTCM_REQ, 0), status::OK);
    assert_eq!(status_on(Chip::V60, NN_OPTION_LASTPLUSONE, 0), 1);

    let simulator = Simulator::new();
    let client = Client::new(&simulator).unwrap();
    let print =
        hexagon_nn_string_option { option_id: NN_OPTION_ENABLE_GRAPH_PRINT, string_data: [0; 256] };
    let configure = |count| {
        client.result(start::graph_config(client.handle(), client.id, null(), 0, &print, count))
    };
    assert_eq!(configure(0), Ok(()));
    assert!(configure(1).unwrap_err().log.contains("is not simulated"));
}

#[test]
fn arguments_that_change_nothing_are_checked_too() {
    let simulator = Simulator::new();
    let (client, handle) = (Client::new(&simulator).unwrap(), simulator.handle());
    for (count, expected) in [(0, status::OK), (1, status::REFUSED), (-1, status::REFUSED)] {
        let statuses = [
            // SAFETY: the pointers are null.
            unsafe { start::config_with_options(handle, null(), 0, null(), count) },
            start::graph_config(handle, client.id, null(), count, null(), 0),
            start::print_log(handle, null(), count),
        ];
        assert_eq!(statuses, [expected; 3], "{count}");
    }
    let mut id = 0;
    // SAFETY: one pointer is valid, and the other is null.
    let refusal = unsafe { init_with_info(handle, &mut id, null()) };
    assert_eq!((refusal, id), (status::REFUSED, 0));
}

#[test]
fn a_list_keeps_the_nodes_before_one_that_is_refused() {
    let simulator = Simulator::new();
    let mut client = Client::new(&simulator).unwrap();
    let (handle, tensor) = (client.handle(), Tensor::random(1, [1, 1, 2, 3]));
    let constants =
        [1, 0].map(|node_id| hexagon_nn_const_node { node_id, tensor: tensor.descriptor() });
    // SAFETY: there are two nodes, of a live tensor.
    let status = unsafe { build::append_const_node_list(handle, client.id, constants.as_ptr(), 2) };
    assert_eq!(client.result(status).unwrap_err().rule(), Some(Rule::I1));

    let mut source = hexagon_nn_input { src_id: 1, output_idx: 0 };
    let inputs = &raw mut source;
    let nodes = [client.op_id("OUTPUT").unwrap(), 9999].map(|operation| hexagon_nn_op_node {
        node_id: 2,
        operation,
        padding: NN_PAD_NA,
        inputs,
        inputsLen: 1,
        outputs: null_mut(),
        outputsLen: 0,
    });
    // SAFETY: there are two nodes, each with one input.
    let status = unsafe { build::append_node_list(handle, client.id, nodes.as_ptr(), 2) };
    assert_eq!(client.result(status).unwrap_err().rule(), Some(Rule::I3));
    // SAFETY: the pointer is null.
    assert_eq!(unsafe { build::append_node_list(handle, client.id, null(), 1) }, status::REFUSED);

    client.capacities = vec![6];
    client.prepare().unwrap();
    assert_eq!(client.execute(&[]).unwrap(), [tensor]);
}

/// The status, the result, and the words of extra information.
fn execute_with_info(client: &Client, input: &Tensor, capacity: usize) -> (i32, u32, Vec<u32>) {
    let (mut buffer, mut extra) = (vec![0; capacity], [7_u32; 4]);
    let mut output = hexagon_nn_tensordef {
        data: buffer.as_mut_ptr(),
        dataLen: capacity as i32,
        ..input.descriptor()
    };
    let mut info = hexagon_nn_execute_info {
        result: 99,
        extraInfo: extra.as_mut_ptr().cast(),
        extraInfoLen: 16,
        extraInfoValidLen: 0,
    };
    // SAFETY: each pointer is to a live value of the stated size.
    let status = unsafe {
        execute_forms::execute_with_info(
            client.handle(),
            client.id,
            &input.descriptor(),
            1,
            &mut output,
            1,
            &mut info,
        )
    };
    (status, info.result, extra[..info.extraInfoValidLen as usize / 4].to_vec())
}

#[test]
fn an_execution_with_info_names_the_node_that_failed() {
    let (simulator, [x]) = (Simulator::new(), row());
    let mut client = Client::new(&simulator).unwrap();
    client.append_all(&copying()).unwrap();
    assert_eq!(execute_with_info(&client, &x, 200), (0, NN_EXECUTE_GRAPH_NOT_PREPARED, vec![]));
    client.prepare().unwrap();
    assert_eq!(execute_with_info(&client, &x, 200), (0, NN_EXECUTE_SUCCESS, vec![]));
    assert_eq!(
        execute_with_info(&client, &x, 199),
        (0, NN_EXECUTE_BUFFER_SIZE_ERROR, vec![3, 1, 0])
    );
    let too_long = Tensor::random(1, [1, 1, 1, 300]);
    assert_eq!(execute_with_info(&client, &too_long, 300), (0, NN_EXECUTE_ERROR, vec![1, 0, 0]));
    assert!(client.log().contains("rule I7"));
    simulator.inject(Call::Execute, 1, Fault::Interrupt);
    assert_eq!(execute_with_info(&client, &x, 200), (status::INTERRUPTED, 99, vec![]));
    simulator.new_process();
    assert_eq!(execute_with_info(&client, &x, 200), (0, NN_EXECUTE_GRAPH_NOT_FOUND, vec![]));
}

#[test]
fn cycles_add_up_over_prepare_and_executions() {
    let simulator = Simulator::new();
    let client = Client::prepared(&simulator, &copying()).unwrap();
    let cycles = |call: unsafe extern "C" fn(u64, i32, *mut u32, *mut u32) -> i32| {
        let (mut low, mut high) = (0, 0);
        // SAFETY: both pointers are valid.
        assert_eq!(unsafe { call(client.handle(), client.id, &mut low, &mut high) }, 0);
        u64::from(high) << 32 | u64::from(low)
    };
    let of_prepare = cycles(report::last_execution_cycles);
    client.execute(&row()).unwrap();
    assert_eq!(
        cycles(report::multi_execution_cycles),
        of_prepare + cycles(report::last_execution_cycles)
    );
}

#[test]
fn nodes_and_memory_are_those_that_prepare_leaves() {
    let (simulator, mut graph) = (Simulator::new(), Graph::new());
    let [x, _unused] = [100, 7].map(|len| graph.constant([1, 1, 1, len], vec![1; len]));
    let y = graph.node(Op::CastUInt8ToInt32, Padding::Na, &[x], &[Output::new([1, 1, 1, 100], 4)]);
    graph.output(&[y.output(0)]);
    let used = || {
        let mut stats = HAP_mem_stats::default();
        // SAFETY: the pointer is valid.
        assert_eq!(unsafe { report::get_mem_stats(simulator.handle(), &mut stats) }, 0);
        assert_eq!(stats.bytes_free + stats.bytes_used, 1 << 32);
        stats.bytes_used
    };
    let count = |client: &Client| {
        let mut count = 0;
        // SAFETY: the pointer is valid.
        (unsafe { report::get_num_nodes_in_graph(client.handle(), client.id, &mut count) } == 0)
            .then_some(count)
    };
    let mut client = Client::new(&simulator).unwrap();
    client.append_all(&graph).unwrap();
    assert_eq!((used(), count(&client)), (107, None));
    client.prepare().unwrap();
    assert_eq!((used(), count(&client)), (500, Some(3)));
    drop(client);
    assert_eq!(used(), 0);
}
