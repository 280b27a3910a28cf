//! The nodes that check and print. `node_lists` holds the limits of each check.

use hexbridge_graph::{Graph, Input, Op, Output, Padding, Rule};
use hexbridge_stub::{FUNCTIONS, Simulator};

use crate::support::{Client, Tensor, run};

/// Gives the absolute values of four floats. A node on the input and `others` follows `OUTPUT`.
fn watched(op: Op, others: impl FnOnce(&mut Graph) -> Vec<Input>) -> Graph {
    let (mut graph, declared) = (Graph::new(), [Output::new([1, 1, 2, 2], 4)]);
    let x = graph.input(&declared).output(0);
    let y = graph.node(Op::Abs_f, Padding::Na, &[x], &declared).output(0);
    graph.output(&[y]);
    let copy = graph.node(Op::Nop, Padding::Na, &[x], &declared).output(0);
    let inputs = [vec![copy], others(&mut graph)].concat();
    graph.node(op, Padding::Na, &inputs, &[]);
    graph
}

fn input() -> [Tensor; 1] {
    [Tensor::new([1, 1, 2, 2], &[1.0_f32, -2.0, 0.5, 8.0])]
}

#[test]
fn a_check_runs_though_no_output_needs_it_and_names_what_differs() {
    let close_to = |shape, last| {
        run(
            &watched(Op::Close_f, |graph| vec![graph.floats(shape, &[1.0, -2.0, 0.5, last])]),
            &input(),
        )
    };
    assert_eq!(close_to([1, 1, 2, 2], 8.5).unwrap()[0].values::<f32>(), [1.0, 2.0, 0.5, 8.0]);
    let refusal = close_to([1, 1, 2, 2], 9.0).unwrap_err();
    assert!(
        refusal.log.contains("rule K1") && refusal.log.contains("element 3 is 8, but should be 9"),
        "{refusal:?}"
    );
    assert_eq!(close_to([1, 1, 1, 4], 8.0).unwrap_err().rule(), Some(Rule::K1));
}

#[test]
fn prints_reach_the_log_from_debug_level_1_on() {
    let printed = |op, level, limits: &[i32]| {
        let (simulator, graph) = (
            Simulator::new(),
            watched(op, |graph| limits.iter().map(|&at| graph.list(&[at])).collect()),
        );
        let client = Client::prepared(&simulator, &graph).unwrap();
        // SAFETY: it takes no pointer.
        assert_eq!(unsafe { (FUNCTIONS.set_debug_level)(client.handle(), client.id, level) }, 0);
        client.execute(&input()).unwrap();
        client
            .log()
            .lines()
            .map(|line| line.trim_start_matches("execute_new:0:").to_owned())
            .collect::<Vec<_>>()
    };
    assert!(printed(Op::PPrint_f, 0, &[]).is_empty());
    assert_eq!(printed(Op::PPrint_f, 1, &[3, 1]), ["[0,0,0,1]: -2.000000", "[0,0,1,1]: 8.000000"]);
    assert_eq!(printed(Op::PPrint_32, 1, &[2]), ["[0,0,0,0]: 0x3f800000", "[0,0,0,1]: 0xc0000000"]);
    assert_eq!(printed(Op::PPrint_8, 1, &[2, 1, 9]), ["[0,0,1,0]: 0x80", "[0,0,1,1]: 0x3f"]);
}
