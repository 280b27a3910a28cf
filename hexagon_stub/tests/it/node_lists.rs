//! The node lists of the differential test: their results, and what becomes of them if spoilt.

#[path = "../../../examples/differential/nodes/mod.rs"]
#[expect(dead_code, reason = "no library is loaded here")]
mod nodes;

use fastrand::Rng;
use hexbridge_graph::NodeKind;
use hexbridge_stub::Simulator;
use nodes::{Callee, Digest, KINDS};

/// What `differential LIBRARY --count 24 --nodes` prints for 2.20.1 on V60, under emulation.
const RECORDED: [(&str, u32); KINDS.len()] = [
    ("shallow_convolution", 0xb026_fa11),
    ("convolution", 0xfe05_a846),
    ("depthwise", 0xfb6b_3fcb),
    ("matrix_product", 0x4942_24b8),
    ("scaled_channels", 0xe334_24b1),
    ("bias_add", 0x17bf_3998),
    ("batch_norm", 0x0e59_c240),
    ("float_extremes", 0x3434_0e34),
    ("auto_quantize", 0x9488_c2d9),
    ("converting_ends", 0xbac4_aaf3),
    ("batches", 0xae47_5de7),
    ("cast", 0x03f6_ae21),
    ("axis_shuffle", 0xdf15_3def),
    ("crop", 0x42de_b315),
    ("drop_alpha", 0xbd73_c5de),
    ("reciprocal", 0x9fc7_1a43),
    ("moments", 0xf026_2dd4),
    ("instance_norm", 0x3636_0514),
    ("correlation", 0x35dd_ed20),
    ("transform", 0x8f3e_e55b),
    ("glimpse", 0xdd91_5cf1),
    ("region_pool", 0xda21_6190),
    ("region_align", 0x7138_a0be),
    ("keypoints", 0xf9ff_8126),
    ("decode_boxes", 0x6818_b699),
    ("transform_boxes", 0x3811_a2e7),
    ("transform_box_codes", 0xea55_0a35),
    ("proposals", 0xe48b_b947),
    ("quantized_proposals", 0x58c4_f363),
    ("suppress_by_class", 0x3297_e856),
    ("suppress_softly", 0xd1ff_f829),
    ("single_shot", 0x0a72_d5f1),
    ("check", 0x0b0b_e3f0),
    ("network", 0x5e43_0f7d),
    ("scaled_convolution", 0x95b0_eb64),
];

#[test]
fn results_are_those_of_the_runtime() {
    for (kind, (name, recorded)) in KINDS.iter().zip(RECORDED) {
        let mut digest = Digest::EMPTY;
        for seed in 1..=24 {
            match Callee::Simulator(Simulator::new()).run(&kind.case(seed)) {
                Ok(results) => digest.add(&results),
                Err(refusal) => assert!(refusal.contains("rule "), "{refusal}"),
            }
        }
        assert_eq!((kind.name, digest), (name, Digest(recorded)));
    }
}

/// Overwrites one word of `bytes`, or all, with a value at the edge of what floats or integers hold.
fn spoil(rng: &mut Rng, bytes: &mut [u8]) {
    let floats = [0.0, -1.0, 1e-30, 1e9, 3e38, -3e38, f32::INFINITY, f32::NAN].map(f32::to_bits);
    let integers = [1, 3, 40_000, 1 << 30, -1, i32::MAX, i32::MIN].map(i32::cast_unsigned);
    let word = rng.choice([&floats[..], &integers].concat()).unwrap().to_le_bytes();
    let (only, everywhere) = (rng.usize(..bytes.len().div_ceil(4).max(1)), rng.bool());
    for (_, piece) in bytes.chunks_mut(4).enumerate().filter(|&(at, _)| everywhere || at == only) {
        piece.copy_from_slice(&word[..piece.len()]);
    }
}

#[test]
fn a_spoilt_operand_gives_a_result_or_a_named_rule() {
    let mut failures = Vec::new();
    for (kind, seed) in KINDS.iter().flat_map(|kind| (0..12).map(move |seed| (kind, seed))) {
        let (mut case, mut rng) = (kind.case(seed), Rng::with_seed(seed));
        let mut nodes = case.graph.nodes().to_vec();
        for node in &mut nodes {
            if let NodeKind::Const(constant) = &mut node.kind
                && rng.u8(..8) == 0
            {
                let mut bytes = constant.data.to_vec();
                spoil(&mut rng, &mut bytes);
                constant.data = bytes.into();
            }
        }
        case.graph = nodes.into_iter().collect();
        for input in &mut case.executions[0].inputs {
            if rng.u8(..4) == 0 {
                spoil(&mut rng, &mut input.data);
            }
        }
        let failure = Callee::Simulator(Simulator::new()).run(&case).err();
        let is_explained =
            |log: &String| log.contains("rule ") || log.contains("but its buffer holds");
        failures.extend(failure.filter(|log| !is_explained(log)).map(|log| (kind.name, seed, log)));
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
