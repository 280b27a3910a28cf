//! Each recipe for data movement: its nodes, and that they move exactly what the CPU moves.

use fastrand::Rng;
use hexbridge::{AxisSlice, DataType, Device, Model, ModelBuilder, OperandId, PadFill, TensorType};

use crate::support::models::{listing, model_of, plan_for, q, run_on, session_on, steps_apart};

type Build = fn(&mut ModelBuilder, OperandId) -> Result<OperandId, hexbridge::Error>;

fn codes(shape: &[usize]) -> TensorType {
    TensorType::i8(shape, q(0.1, -20))
}

fn runs<const N: usize>(axes: [(usize, usize); N]) -> [AxisSlice; N] {
    axes.map(|(start, count)| AxisSlice::new(start, count))
}

fn indices(b: &mut ModelBuilder, shape: &[usize], values: &[i64]) -> OperandId {
    b.constant("", TensorType::new(DataType::I64, shape), values).unwrap()
}

#[test]
fn each_recipe_has_its_nodes_and_is_exact() {
    let (image, floats) = (|| codes(&[1, 6, 6, 32]), || TensorType::f32([2, 3, 4]));
    let recipes: [(&str, TensorType, Build); 18] = [
        ("a crop is a move to space", image(), |b, x| {
            b.slice(x, &runs([(0, 1), (1, 4), (2, 3), (0, 32)]))
        }),
        ("half the depth is a split", image(), |b, x| {
            b.slice(x, &runs([(0, 1), (0, 6), (0, 6), (16, 16)]))
        }),
        ("batches are cut in two steps", codes(&[2, 3, 3, 3]), |b, x| {
            b.slice(x, &runs([(0, 2), (1, 2), (1, 2), (1, 2)]))
        }),
        ("strided pixels are gathered", image(), |b, x| {
            let [batch, rows, columns, depth] = runs([(0, 1), (0, 3), (0, 6), (0, 32)]);
            b.slice(x, &[batch, rows.step(2), columns, depth])
        }),
        ("a reversed row", codes(&[5]), |b, x| b.slice(x, &[AxisSlice::new(4, 5).step(-1)])),
        ("images join as they are", image(), |b, x| b.concat(&[x, x], 1, None)),
        ("vectors join flat along any axis", codes(&[2, 5]), |b, x| b.concat(&[x, x], 0, None)),
        ("another scale is requantized first", image(), |b, x| b.concat(&[x, x], 3, q(0.05, -20))),
        ("a pad value beyond the range saturates", image(), |b, x| {
            b.pad(x, &[[0, 0], [1, 0], [0, 2], [0, 0]], PadFill::Value(1e3))
        }),
        ("a float pad value is joined on", floats(), |b, x| {
            b.pad(x, &[[0, 0], [1, 2], [0, 0]], PadFill::Value(1.5))
        }),
        ("a mirror", floats(), |b, x| b.pad(x, &[[1, 0], [0, 2], [3, 3]], PadFill::Reflect)),
        ("a mirror of a whole axis is gathered", codes(&[2, 3]), |b, x| {
            b.pad(x, &[[0, 0], [3, 1]], PadFill::Symmetric)
        }),
        ("five axes that merge", codes(&[2, 3, 4, 5, 2]), |b, x| b.transpose(x, &[0, 3, 4, 1, 2])),
        ("five axes that do not", codes(&[2, 3, 4, 5, 2]), |b, x| b.transpose(x, &[1, 3, 0, 4, 2])),
        ("many float tiles", floats(), |b, x| b.tile(x, &[1, 1, 33])),
        ("a channel shuffle", image(), |b, x| b.channel_shuffle(x, 3, 2)),
        ("an image narrower than its block", codes(&[1, 4, 1, 3]), |b, x| {
            b.space_to_batch(x, [2, 3], [[0, 0], [1, 1]])
        }),
        ("positions along two axes", floats(), |b, x| {
            let positions = indices(b, &[2, 2], &[1, 2, 0, 1]);
            b.gather_nd(x, positions)
        }),
    ];
    let mut listings = String::new();
    for (name, input, build) in recipes {
        let model = model_of(input, |b, x| build(b, x).unwrap());
        listings += &format!("# {name}\n{}\n", listing(&model));
        assert_eq!(steps_apart(&model), 0.0, "{name}");
    }
    insta::assert_snapshot!(listings);
}

fn random_slice(rng: &mut Rng, size: usize) -> AxisSlice {
    let (start, stride) = (rng.usize(..size), *rng.choice(&[1_isize, 1, 1, 2, -1, -3]).unwrap());
    let most = (if stride > 0 { size - 1 - start } else { start }) / stride.unsigned_abs() + 1;
    if rng.bool() {
        AxisSlice::new(0, size)
    } else {
        AxisSlice::new(start, rng.usize(1..=most)).step(stride)
    }
}

fn random_move(
    rng: &mut Rng,
    b: &mut ModelBuilder,
    x: OperandId,
) -> Result<OperandId, hexbridge::Error> {
    let shape = b.ty(x)?.shape().to_vec();
    let axis = rng.usize(..shape.len());
    let divisor = |rng: &mut Rng, size: usize| {
        (1..=rng.usize(1..5)).rfind(|&n| size.is_multiple_of(n)).unwrap()
    };
    match (rng.u8(..12), &shape[..]) {
        (0, _) => {
            let positions: Vec<_> =
                (0..rng.usize(1..4)).map(|_| rng.usize(..shape[axis]) as i64).collect();
            let positions = indices(b, &[positions.len()], &positions);
            let other = b.gather(x, positions, axis)?;
            b.concat(&[x, other, x], axis, None)
        }
        (1, _) if shape[axis] > 1 => {
            let (first, parts) = (rng.usize(1..shape[axis]), divisor(rng, shape[axis]));
            let sizes = if rng.bool() {
                vec![first, shape[axis] - first]
            } else {
                vec![shape[axis] / parts; parts]
            };
            let mut parts = b.split(x, axis, &sizes)?;
            parts.reverse();
            b.concat(&parts, axis, None)
        }
        (2, _) => {
            let fill = *rng
                .choice(&[
                    PadFill::Value(0.0),
                    PadFill::Value(3.0),
                    PadFill::Reflect,
                    PadFill::Symmetric,
                ])
                .unwrap();
            let most = |size: usize| (size - usize::from(fill == PadFill::Reflect)).min(2);
            let amounts: Vec<_> =
                shape.iter().map(|&size| [(); 2].map(|()| rng.usize(..=most(size)))).collect();
            b.pad(x, &amounts, fill)
        }
        (3, _) => {
            let mut order: Vec<_> = (0..shape.len()).collect();
            rng.shuffle(&mut order);
            b.transpose(x, &order)
        }
        (4, _) => b.tile(x, &shape.iter().map(|_| rng.usize(1..3)).collect::<Vec<_>>()),
        (5, _) => b.channel_shuffle(x, axis, divisor(rng, shape[axis])),
        (6, &[_, height, width, _]) => {
            b.space_to_depth(x, if height % 2 + width % 2 == 0 { 2 } else { 1 })
        }
        (7, &[.., depth]) if shape.len() == 4 && depth % 4 == 0 => b.depth_to_space(x, 2),
        (8 | 9, &[_, height, width, _]) => {
            let block = [rng.usize(1..4), rng.usize(1..6)];
            let pads = [0, 1].map(|side| {
                [1, (block[side] - ([height, width][side] + 1) % block[side]) % block[side]]
            });
            let batches = b.space_to_batch(x, block, pads)?;
            b.batch_to_space(batches, block, [[rng.usize(..2), 0], [0, rng.usize(..2)]])
        }
        _ => b.slice(x, &shape.iter().map(|&size| random_slice(rng, size)).collect::<Vec<_>>()),
    }
}

fn random_model(seed: u64) -> Model {
    let rng = &mut Rng::with_seed(seed);
    let rank = *rng.choice(&[1, 2, 3, 4, 4, 4, 4, 5, 6]).unwrap();
    let mut shape: Vec<_> = (0..rank).map(|_| rng.usize(1..if rank > 4 { 4 } else { 7 })).collect();
    shape[rank - 1] *= *rng.choice(&[1, 1, 8, 32]).unwrap();
    let ty = match rng.u8(..5) {
        0 => TensorType::f32(shape),
        1 => TensorType::new(DataType::I32, shape),
        2 => TensorType::u8(shape, q(0.5, 7)),
        _ => codes(&shape),
    };
    model_of(ty, |b, x| (0..2).fold(x, |x, _| random_move(rng, b, x).unwrap()))
}

#[test]
fn random_moves_of_any_rank_and_type_are_on_the_dsp_and_exact() {
    for seed in 0..300 {
        let model = random_model(seed);
        let nodes = listing(&model);
        assert!(
            run_on(&model, Device::Hexagon) == run_on(&model, Device::Cpu),
            "seed {seed}\n{nodes}"
        );
    }
}

#[test]
fn more_inputs_than_one_node_takes_are_joined_in_groups() {
    let model = model_of(codes(&[1, 1, 2, 16]), |b, x| b.concat(&[x; 1030], 1, None).unwrap());
    assert_eq!(listing(&model).matches("QuantizedConcat_8").count(), 3);
    assert_eq!(steps_apart(&model), 0.0);
}

#[test]
fn a_computed_index_out_of_range_fails_the_run_on_both_devices() {
    let mut b = ModelBuilder::new();
    let table = b.constant("table", codes(&[3]), &[5_i8, 6, 7]).unwrap();
    let index = b.input("index", TensorType::new(DataType::I32, [1])).unwrap();
    let entry = b.gather(table, index, 0).unwrap();
    let model = b.finish([entry]).unwrap();
    assert!(listing(&model).contains("Gather_8"));
    for device in [Device::Hexagon, Device::Cpu] {
        let (mut session, mut result) = (session_on(&model, device), [[0]]);
        session.run_into(&[2_i32.to_ne_bytes()], &mut result).unwrap();
        assert_eq!(result, [[7]]);
        assert!(session.run_into(&[3_i32.to_ne_bytes()], &mut result).is_err());
    }
}

#[test]
fn what_cannot_be_moved_says_why() {
    let cases: [(TensorType, Build, &str); 3] = [
        (TensorType::new(DataType::I16, [2, 3]), |b, x| b.transpose(x, &[1, 0]), "not int16"),
        (codes(&[4]), |b, x| b.split(x, 0, &[4, 0]).map(|parts| parts[0]), "empty"),
        (
            codes(&[2, 2]),
            |b, x| {
                let positions = b.input("positions", TensorType::new(DataType::I32, [1, 2]))?;
                b.gather_nd(x, positions)
            },
            "along one axis only",
        ),
    ];
    for (input, build, expected) in cases {
        let plan = plan_for(&model_of(input, |b, x| build(b, x).unwrap()), Device::Hexagon);
        let reason = plan.operations()[0].reason().unwrap();
        assert!(reason.contains(expected), "{reason}");
    }
}
