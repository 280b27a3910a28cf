//! The node lists of the differential test give the bytes that the vendor's runtime gave.

#[path = "../../../examples/differential/nodes/mod.rs"]
#[expect(dead_code, reason = "no library is loaded here")]
mod nodes;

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
