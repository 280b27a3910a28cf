//! One graph for each way in which the runtime computes, with a digest of what it gave.
//!
//! The digests are of hexagon_nn 2.20.1 for V66, run under CPU emulation.

use hexbridge_graph::Op::*;
use hexbridge_graph::Padding::{Same, Valid};
use hexbridge_graph::{Graph, Output, Shape};

use super::chain::Arg::*;
use super::chain::{Link, chain, link, pool};

const S: Shape = [1, 7, 9, 32];
const ROW: Shape = [1, 1, 1, 32];

/// The bytes of an input: any codes, or 32-bit values that are small as floats and as integers.
pub fn pattern(declared: Output, index: usize) -> Vec<u8> {
    let mut state = 0x9e37_79b9_u32.wrapping_mul(index as u32 + 1);
    let mut next = move || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        state
    };
    match declared.element_size {
        1 => (0..declared.bytes()).map(|_| (next() >> 24) as u8).collect(),
        _ => (0..declared.bytes() / 4)
            .flat_map(|_| (next() as i32 as f32 / 2e8).to_le_bytes())
            .collect(),
    }
}

/// FNV-1a.
pub fn digest(bytes: impl Iterator<Item = u8>) -> u32 {
    bytes.fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

#[rustfmt::skip]
pub fn cases() -> Vec<(&'static str, u32, Graph)> {
    let (a, b, out) = (R(0.031, 90), R(0.047, 150), R(0.053, 120));
    let pair = |op, second, rest: &[_]| link(op, &[&[X(S), second, a, b], rest].concat(), S);
    let unary = |op, rest: &[_]| link(op, &[&[X(S), a], rest].concat(), S);
    let softmax = |shape| link(QuantizedSoftmax_8, &[X(shape), R(0.11, 9)], shape);
    let resize = |op, input: Shape, size: &'static [i32; 2], aligned: &'static [i32]| {
        link(op, &[X(input), Ints(size), a, Ints(aligned)], [1, size[0] as usize, size[1] as usize, input[3]])
    };
    let reduce = |op, rest: &[_]| link(op, &[&[X(S), a, Ints(&[1, 2])], rest].concat(), ROW);
    let narrow = link(Requantize_32to8, &[Previous, out], S);
    let cases: Vec<(_, _, Vec<Link>)> = vec![
        ("add", 0xe317_f214, vec![pair(QuantizedAdd_8p8to8, X(S), &[out])]),
        ("add with a high gain", 0xdce8_1176, vec![pair(QuantizedAdd_8p8to8, X(S), &[R(0.001, 9)])]),
        ("adaptive subtract", 0xd9ce_621f, vec![pair(QuantizedSub_8p8to8, X(ROW), &[])]),
        ("adaptive add of one element", 0xfb69_0373, vec![pair(QuantizedAdd_8p8to8, Fill([1; 4], 255), &[])]),
        ("fused add", 0xe317_f214, vec![pair(QuantizedAdd_8p8to32, X(S), &[]), narrow.clone()]),
        ("bias add", 0x99d1_4c78, vec![pair(QuantizedAdd_8p8to32, Fill(ROW, 7), &[]), narrow.clone()]),
        ("wide subtract", 0xf4c2_4dd3, vec![pair(QuantizedSub_8p8to32, X(S), &[]), link(QuantizeDownAndShrinkRange_32to8, &[Previous], S)]),
        ("wide multiply", 0x5c5e_03ef, vec![pair(QuantizedMul_8x8to32, X(S), &[]), narrow]),
        ("multiply", 0x1aa4_1c29, vec![pair(QuantizedMul_8x8to8, X(S), &[])]),
        ("flat multiply", 0x92b6_3cfc, vec![link(QuantizedMul_8x8to8, &[X([1, 7, 9, 1]), X(ROW), a, b], S)]),
        ("minimum", 0x924e_09f8, vec![pair(QuantizedMinimum_8, X(S), &[out])]),
        ("divide", 0xd4c2_ccc8, vec![pair(QuantizedDiv_8, Fill(ROW, 99), &[out])]),
        ("root", 0x1c45_deb1, vec![link(QuantizedSqrt_8, &[X(S), R(0.1, 0)], S)]),
        ("requantize down", 0x42bc_8852, vec![unary(Requantize_8to8, &[out])]),
        ("requantize up", 0xc739_a6cc, vec![unary(Requantize_8to8, &[R(0.013, 3)])]),
        ("quantize", 0x2a8e_7e83, vec![link(Quantize, &[Words(S), F(-7.0), F(9.0)], S)]),
        ("dequantize", 0xefb9_24c3, vec![unary(Dequantize, &[])]),
        ("clamp", 0x3911_0861, vec![unary(QuantizedClamp_8, &[F(-1.0), F(2.0)])]),
        ("sigmoid", 0xa1a3_7fc5, vec![unary(QuantizedSigmoid_8, &[])]),
        ("tanh", 0xce6c_6041, vec![unary(QuantizedTanh_8, &[])]),
        ("softmax", 0xd4ba_3bc8, vec![softmax(S)]),
        ("softmax of pairs", 0xc831_676c, vec![softmax([1, 1, 300, 2])]),
        ("deep softmax", 0xb660_78bc, vec![softmax([1, 1, 4, 1500])]),
        ("prelu", 0xe8cc_0b58, vec![unary(QuantizedPRelu_8, &[Floats(&[-1.3; 32])])]),
        ("quantized prelu", 0x17f5_c630, vec![unary(QuantizedPRelu_8_V2, &[X(ROW), R(0.004, 30), out])]),
        ("max pool", 0x683b_581e, vec![pool(QuantizedMaxPool_8, S, 3, 2, Same)]),
        ("global average", 0x24c5_f7af, vec![pool(QuantizedAvgPool_8, S, 7, 3, Valid)]),
        ("2x2 average", 0x42f2_835b, vec![pool(QuantizedAvgPool_8, S, 2, 2, Same)]),
        ("3x3 average", 0x84f5_7654, vec![pool(QuantizedAvgPool_8, S, 3, 1, Same)]),
        ("5x5 average", 0x8227_b894, vec![pool(QuantizedAvgPool_8, S, 5, 2, Same)]),
        ("average wider than its input", 0xee83_1152, vec![pool(QuantizedAvgPool_8, S, 12, 1, Same)]),
        ("L2 pool", 0x9bf6_0ad6, vec![pool(QuantizedL2Pool_8, S, 3, 1, Same)]),
        ("mean", 0x24c8_bd64, vec![reduce(QuantizedMean_8, &[R(0.01, 40)])]),
        ("sum", 0x7f1d_9778, vec![reduce(QuantizedSum_8to32, &[])]),
        ("lowest", 0x8d8c_9062, vec![reduce(QuantizedMin_8, &[])]),
        ("arg max", 0x067e_2a5c, vec![link(ArgMax_8toInt32, &[X(S), Ints(&[-1]), a], [1, 7, 9, 1])]),
        ("L2 normalization", 0x2707_083b, vec![unary(L2Normalize_8, &[Ints(&[2])])]),
        ("L2 normalization in floats", 0xb9a1_8b05, vec![unary(L2Normalize_8_ref, &[])]),
        ("LRN", 0xf87f_0962, vec![unary(QuantizedLRN_8, &[Floats(&[5.0; 5]), F(2.0), F(0.1), F(0.75)])]),
        ("bilinear", 0xf737_55b7, vec![resize(QuantizedResizeBilinear_8, S, &[11, 20], &[1])]),
        ("bilinear, doubled", 0x44df_f5de, vec![resize(QuantizedResizeBilinear_8, S, &[14, 18], &[0])]),
        ("flat bilinear", 0xc343_ec90, vec![resize(QuantizedResizeBilinear_8, [1, 7, 9, 2], &[11, 16], &[0])]),
        ("flat bilinear, quadrupled", 0x1779_6462, vec![resize(QuantizedResizeBilinear_8, [1, 5, 4, 2], &[20, 16], &[1])]),
        ("nearest", 0x548c_ad24, vec![resize(ResizeNearestNeighbor_8, S, &[11, 20], &[1])]),
    ];
    cases.into_iter().map(|(name, digest, links)| (name, digest, chain(&links))).collect()
}

/// The declared inputs of a graph from [`chain`].
pub fn declared_inputs(graph: &Graph) -> &[Output] {
    &graph.nodes()[0].as_op().unwrap().outputs
}
