//! The life cycle, the diagnostics, and misuse of the calls.

use std::ptr::{null, null_mut};

use hexbridge_graph::Rule::{self, *};
use hexbridge_graph::sys::{hexagon_nn_output, hexagon_nn_perfinfo, hexagon_nn_tensordef};
use hexbridge_graph::{Graph, Node, NodeId, NodeKind, Op, OpNode, Output, Padding, status};
use hexbridge_stub::{FUNCTIONS, Simulator, THREADS_OPTION};

use crate::layers::{CONV_CHAIN, Layer};
use crate::one_node::assert_boundary;
use crate::support::{Client, Refusal, Tensor, run, verdict};

const ROW: Output = Output::new([1, 1, 1, 200], 1);

/// Nodes 1, 2 and 3: `INPUT`, `Nop`, `OUTPUT`.
pub fn copying() -> Graph {
    let mut graph = Graph::new();
    let x = graph.input(&[ROW]).outputs::<1>();
    let y = graph.node(Op::Nop, Padding::Na, &x, &[ROW]);
    graph.output(&y.outputs::<1>());
    graph
}

pub fn row() -> [Tensor; 1] {
    [Tensor::random(3, ROW.max_sizes)]
}

fn op(node: &mut Node) -> &mut OpNode {
    let NodeKind::Op(node) = &mut node.kind else { panic!("it is a constant") };
    node
}

fn rule<T>(result: Result<T, Refusal>) -> Option<Rule> {
    result.err().map(|refusal| refusal.rule().unwrap_or_else(|| panic!("{refusal:?}")))
}

#[test]
fn graphs_must_be_wired_soundly() {
    type Edit = fn(&mut Vec<Node>);
    fn add(nodes: &mut Vec<Node>, copied: usize, id: u32) {
        nodes.push(Node { id: NodeId(id), ..nodes[copied].clone() });
    }
    let cases: [(Option<Rule>, Edit); 16] = [
        (None, |nodes| add(nodes, 1, (1 << 31) - 1)),
        (Some(I1), |nodes| add(nodes, 1, 1 << 31)),
        (Some(I1), |nodes| nodes[2].id = NodeId(0)),
        (Some(I2), |nodes| add(nodes, 1, 2)),
        (Some(I3), |nodes| op(&mut nodes[1]).op = Op::Add_f),
        (Some(I4), |nodes| nodes.swap(0, 1)),
        (Some(I4), |nodes| op(&mut nodes[1]).inputs[0].src_id = NodeId(9)),
        (Some(I5), |nodes| op(&mut nodes[1]).inputs[0].src_id = NodeId(2)),
        (Some(I6), |nodes| op(&mut nodes[1]).inputs[0].output_idx = 1),
        (None, |nodes| op(&mut nodes[1]).outputs[0].max_sizes[3] = 129),
        (Some(I7), |nodes| op(&mut nodes[1]).outputs[0].max_sizes[3] = 128),
        (Some(I9), |nodes| op(&mut nodes[1]).outputs[0].max_sizes = [1 << 8; 4]),
        (Some(I10), |nodes| add(nodes, 0, 4)),
        (Some(I11), |nodes| nodes.truncate(2)),
        (Some(I12), |nodes| add(nodes, 2, 4)),
        (Some(I14), |nodes| op(&mut nodes[0]).outputs[0].max_sizes[0] = 0),
    ];
    for (index, (expected, edit)) in cases.into_iter().enumerate() {
        let mut nodes = copying().into_iter().collect();
        edit(&mut nodes);
        assert_eq!(verdict(&nodes.into_iter().collect()), expected, "case {index}");
    }
}

#[test]
fn constants_must_have_their_bytes() {
    let negated = |shape, len| {
        let mut graph = Graph::new();
        let x = graph.constant(shape, vec![0; len]);
        let y = graph.node(Op::Neg_f, Padding::Na, &[x], &[ROW]);
        graph.output(&[y.output(0)]);
        verdict(&graph)
    };
    assert_eq!(negated([1, 1, 2, 3], 24), None);
    assert_eq!(negated([1, 1, 2, 3], 23), Some(I8));
    assert_eq!(negated([1, 1, 1, (1 << 28) - 1], 0), Some(I8));
    assert_eq!(negated([1 << 7; 4], 0), Some(I9));
}

#[test]
fn an_execution_must_fit_the_graph() {
    let simulator = Simulator::new();
    let mut client = Client::prepared(&simulator, &copying()).unwrap();
    let bytes = |shape, len| Tensor { shape, data: vec![7; len] };
    assert_eq!(rule(client.execute(&[])), Some(I13));
    assert_eq!(rule(client.execute(&[bytes([1, 1, 1, 257], 257)])), Some(I7));
    assert_eq!(rule(client.execute(&[bytes([1, 1, 2, 3], 5)])), Some(I8));
    assert_eq!(rule(client.execute(&[bytes([1, 0, 2, 3], 0)])), Some(I14));
    let reshaped = [bytes([2, 4, 4, 8], 256)];
    assert_eq!(client.execute(&reshaped).unwrap(), reshaped);
    client.capacities.push(1);
    assert_eq!(rule(client.execute(&row())), Some(I13));
}

#[test]
fn a_short_output_buffer_learns_what_is_needed() {
    let (simulator, input, mut buffer) = (Simulator::new(), row(), [9; 199]);
    let client = Client::prepared(&simulator, &copying()).unwrap();
    let empty = Tensor { shape: [0; 4], data: Vec::new() }.descriptor();
    let mut sinks = [hexagon_nn_tensordef { data: buffer.as_mut_ptr(), dataLen: 199, ..empty }];
    // SAFETY: both buffers have the lengths that are given.
    let status = unsafe { client.execute_raw(&[input[0].descriptor()], &mut sinks) };
    assert_eq!(status, status::BUFFER_TOO_SMALL);
    assert_eq!((sinks[0].depth, sinks[0].data_valid_len, buffer), (200, 200, [9; 199]));
}

#[test]
fn calls_must_come_in_order() {
    let (simulator, graph) = (Simulator::new(), copying());
    let mut client = Client::new(&simulator).unwrap();
    client.append_all(&graph).unwrap();
    assert_eq!(rule(client.execute(&row())), Some(I15));
    client.prepare().unwrap();
    assert_eq!(rule(client.append(&graph.nodes()[1])), Some(I15));
    assert_eq!(client.execute(&row()).unwrap(), row());
    assert_eq!(rule(client.prepare()), Some(I15));
    assert_eq!(rule(client.execute(&row())), Some(I16));
}

#[test]
fn only_a_prepare_that_fails_on_a_dsp_blocks_the_process() {
    let simulator = Simulator::new();
    let sound = Client::prepared(&simulator, &copying()).unwrap();
    let twice = copying().into_iter().chain(copying()).collect();
    assert_eq!(rule(Client::prepared(&simulator, &twice)), Some(I2));
    assert_eq!(rule(sound.execute(&row())), None);
    assert_eq!(rule(Client::prepared(&simulator, &Graph::new())), Some(I11));
    assert_eq!(rule(sound.execute(&row())), Some(I16));
    assert_eq!(rule(Client::prepared(&simulator, &copying())), Some(I16));
    assert_eq!(rule(run(&copying(), &row())), None);
}

#[test]
fn a_constant_can_come_in_pieces() {
    let simulator = Simulator::new();
    let mut client = Client::new(&simulator).unwrap();
    let (handle, id) = (client.handle(), client.id);
    // SAFETY: it takes no pointer.
    let status =
        unsafe { FUNCTIONS.append_empty_const_node.unwrap()(handle, id, 1, 1, 1, 1, 5, 5) };
    assert_eq!(status, 0);
    let piece = |node, data: &[u8], offset| {
        // SAFETY: the data has that length.
        let status = unsafe {
            FUNCTIONS.populate_const_node.unwrap()(
                handle,
                id,
                node,
                data.as_ptr(),
                data.len() as i32,
                offset,
            )
        };
        rule(client.result(status))
    };
    assert_eq!([piece(1, &[4, 5], 3), piece(1, &[1, 2], 0)], [None; 2]);
    assert_eq!([piece(1, &[9, 9], 4), piece(1, &[9], u32::MAX), piece(2, &[9], 0)], [Some(I17); 3]);
    let mut graph = Graph::new();
    graph.reserve_ids(NodeId(1));
    graph.output(&[NodeId(1).output(0)]);
    client.append_all(&graph).unwrap();
    client.prepare().unwrap();
    client.capacities = vec![5];
    assert_eq!(client.execute(&[]).unwrap()[0].data, [1, 2, 0, 4, 5]);
}

#[test]
fn ops_have_names_and_those_not_simulated_are_refused_by_name() {
    let simulator = Simulator::new();
    let client = Client::new(&simulator).unwrap();
    let name = |op, len| {
        let mut text = [1u8; 40];
        // SAFETY: the buffer is at least that long.
        let status = unsafe {
            (FUNCTIONS.op_id_to_name)(client.handle(), op, text.as_mut_ptr().cast(), len)
        };
        (status == 0).then(|| {
            std::ffi::CStr::from_bytes_until_nul(&text).unwrap().to_str().unwrap().to_owned()
        })
    };
    let names: Vec<_> = (0..).map_while(|op| name(op, 40)).collect();
    assert_eq!(names.len(), 434);
    assert!(names.iter().zip(0..).all(|(name, op)| client.op_id(name) == Some(op)));
    assert_eq!((name(2, 4).as_deref(), name(2, 3), client.op_id("nop")), (Some("Nop"), None, None));

    let append = |op| {
        // SAFETY: the arrays are empty.
        client.result(unsafe {
            (FUNCTIONS.append_node)(client.handle(), client.id, 1, op, 0, null(), 0, null(), 0)
        })
    };
    let refusal = append(client.op_id("Range_int32").unwrap()).unwrap_err();
    assert_eq!(refusal.log, "append_node:0:the op Range_int32 is not simulated\n");
    assert_eq!([rule(append(434)), rule(append(client.op_id("Const").unwrap()))], [Some(I3); 2]);
    assert_eq!(client.log(), "");
}

#[test]
fn counters_and_listing_are_of_the_prepared_graph() {
    let (simulator, layer) = (Simulator::new(), Layer::new(CONV_CHAIN, [1, 4, 4, 8], [3, 3, 8, 8]));
    let graph = layer.graph();
    let client = Client::prepared(&simulator, &graph).unwrap();
    let (handle, id, last) = (client.handle(), client.id, graph.len() as u32);
    let counters = |capacity| {
        let (mut entries, mut count) = ([hexagon_nn_perfinfo::default(); 3], 0);
        // SAFETY: the capacity is at most 3.
        let status = unsafe {
            (FUNCTIONS.get_perfinfo)(handle, id, entries.as_mut_ptr(), capacity, &mut count)
        };
        (status == 0 && count == 3).then(|| entries.map(|entry| (entry.node_id, entry.executions)))
    };
    for _ in 0..2 {
        client.execute(&[Tensor::new(layer.input, &[0u8; 128])]).unwrap();
    }
    assert_eq!((counters(3), counters(2)), (Some([(1, 2), (last - 1, 2), (last, 2)]), None));

    let (mut op, mut low, mut high, mut text) = (0, 0, 0, [0; 2000]);
    // SAFETY: each pointer is valid for what is written to it.
    unsafe {
        assert_eq!(FUNCTIONS.get_nodetype.unwrap()(handle, id, last - 1, &mut op), 0);
        assert_eq!(FUNCTIONS.get_nodetype.unwrap()(handle, id, last - 2, &mut op), -1);
        assert_eq!(FUNCTIONS.last_execution_cycles.unwrap()(handle, id, &mut low, &mut high), 0);
        assert_eq!((FUNCTIONS.reset_perfinfo)(handle, id, 3), -1);
        assert_eq!((FUNCTIONS.reset_perfinfo)(handle, id, 5), 0);
        assert_eq!((FUNCTIONS.snpprint)(handle, id, text.as_mut_ptr(), 10), 0);
        assert_eq!(text[..11], *b"simulated\0\0");
        assert_eq!((FUNCTIONS.snpprint)(handle, id, text.as_mut_ptr(), 2000), 0);
    }
    assert_eq!(Some(op), client.op_id("Supernode_8x8p32to8"));
    assert_ne!((low, high), (0, 0));
    assert_eq!(counters(3).unwrap().map(|entry| entry.1), [0; 3]);
    let text = String::from_utf8_lossy(&text);
    assert!(text.contains("= Supernode_8x8p32to8(") && text.contains("14 nodes total"), "{text}");
}

#[test]
fn a_power_vote_lasts_until_it_is_withdrawn() {
    let simulator = Simulator::new();
    for (level, vote) in [(0, Some(0)), (200, Some(200)), (0x7FFF_FFFF, None)] {
        // SAFETY: it takes no pointer.
        assert_eq!(unsafe { (FUNCTIONS.set_powersave_level)(simulator.handle(), level) }, 0);
        assert_eq!(simulator.power_vote(), vote);
    }
}

#[test]
fn null_pointers_stale_ids_and_wild_sizes_are_errors() {
    let simulator = Simulator::new();
    let stale = Client::new(&simulator).unwrap().id;
    let (draft, ready) =
        (Client::new(&simulator).unwrap(), Client::prepared(&simulator, &copying()).unwrap());
    let (handle, id, f) = (simulator.handle(), draft.id, FUNCTIONS);
    let ninth_rank = hexagon_nn_output { rank: 9, ..ROW.into() };
    let no_data = hexagon_nn_tensordef { data: null_mut(), ..row()[0].descriptor() };
    // SAFETY: each pointer is null, or valid for its count.
    let statuses = unsafe {
        [
            (f.version)(handle, null_mut()),
            (f.init)(handle, null_mut()),
            f.op_name_to_id.unwrap()(handle, null(), &mut 0),
            f.op_name_to_id.unwrap()(handle, c"Nop".as_ptr(), null_mut()),
            (f.op_id_to_name)(handle, 0, null_mut(), 40),
            f.set_graph_option.unwrap()(handle, id, null(), 1),
            f.set_graph_option.unwrap()(handle, id, THREADS_OPTION.as_ptr(), -1),
            f.set_graph_option.unwrap()(handle, id, c"no_such_option".as_ptr(), 1),
            (f.append_const_node)(handle, id, 1, 1, 1, 1, 1, null(), 4),
            (f.append_const_node)(handle, id, 1, 1, 1, 1, 1, &0, -1),
            (f.append_const_node)(handle, id, 1, u32::MAX, u32::MAX, u32::MAX, u32::MAX, null(), 0),
            f.append_empty_const_node.unwrap()(handle, id, 1, 1, 1, 1, 1, u32::MAX),
            (f.append_node)(handle, id, 1, 2, 0, null(), 1, null(), 0),
            (f.append_node)(handle, id, 1, 0, 0, null(), 0, &ninth_rank, 1),
            (f.execute_new)(handle, ready.id, null(), 1, null_mut(), 1),
            ready.execute_raw(&[no_data], &mut [no_data]),
            (f.getlog)(handle, id, null_mut(), 9),
            (f.snpprint)(handle, id, &mut 0, 0),
            (f.get_perfinfo)(handle, ready.id, null_mut(), 9, &mut 0),
            f.last_execution_cycles.unwrap()(handle, id, null_mut(), null_mut()),
            (f.prepare)(handle, stale),
            (f.teardown)(handle, stale),
            (f.config)(0),
        ]
    };
    assert_eq!(statuses, [status::REFUSED; 23]);
    assert_eq!((ready.execute(&row()).unwrap(), simulator.graph_count()), (row().to_vec(), 2));
}

#[test]
fn many_threads_can_share_a_simulator_and_a_graph() {
    let simulator = Simulator::new();
    let shared = Client::prepared(&simulator, &copying()).unwrap();
    std::thread::scope(|scope| {
        for seed in 0..6 {
            let (simulator, shared) = (&simulator, &shared);
            scope.spawn(move || {
                for round in 0..20 {
                    let input = [Tensor::random(20 * seed + round, ROW.max_sizes)];
                    assert_eq!(
                        Client::prepared(simulator, &copying()).unwrap().execute(&input).unwrap(),
                        input
                    );
                    assert_eq!(shared.execute(&input).unwrap(), input);
                }
            });
        }
    });
    assert_eq!(simulator.graph_count(), 1);
}

#[test]
fn an_execution_fits_one_call() {
    let graph = |[inputs, outputs]: [usize; 2]| {
        let mut graph = Graph::new();
        let source = graph.input(&vec![Output::new([1; 4], 1); inputs]);
        graph.output(&vec![source.output(0); outputs]);
        graph
    };
    for refused in [[253, 254], [252, 255]] {
        assert_boundary(Rule::I19, [[252, 254], refused], graph);
    }
}
