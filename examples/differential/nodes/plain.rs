//! Single nodes on numbers and codes.

use hexbridge_graph::{Op, Output, Range, Shape};

use super::chains::pair;
use super::sketch::{Case, Sketch};

pub fn cast(mut s: Sketch) -> Case {
    let (shape, reach) = (s.shape(), s.pick(&[3.0, 400.0, 1e9, 1e12]));
    let (op, x, size) = match s.size(0..=4) {
        0 => (Op::CastFloat32ToInt32, s.floats(shape, -reach, reach), 4),
        1 => (Op::CastFloat32ToUInt8, s.floats(shape, -reach, reach), 1),
        2 => (Op::CastInt32ToUInt8, s.input(shape, |s, _| s.between(-reach, reach) as i32), 1),
        3 => (Op::Convert_int32_f, s.input(shape, |s, _| s.rng.i32(..)), 4),
        _ => (Op::CastUInt8ToFloat32, s.codes(shape)[0], 4),
    };
    s.end_with(op, &[x], &[Output::new(shape, size)])
}

pub fn axis_shuffle(mut s: Sketch) -> Case {
    let (mut shape, groups, axis) = (s.shape(), s.size(1..=4), s.pick(&[0, 1, 2, 3, -1, -3]));
    shape[(axis & 3) as usize] *= groups;
    let [x, min, max] = s.codes(shape);
    let inputs = [x, s.graph.list(&[axis]), s.int(groups), min, max];
    s.end_with(Op::AxisShuffle_8, &inputs, &Output::with_range(shape, 1))
}

pub fn crop(mut s: Sketch) -> Case {
    let shape = s.shape();
    let count = shape.map(|size| if s.one_in(2) { size } else { s.size(1..=size) });
    let offsets = [0, 1, 2, 3].map(|axis| s.size(0..=shape[axis] - count[axis]) as i32);
    let strides = |[_, h, w, d]: Shape| [h * w * d, w * d, d, 1].map(|stride| stride as i32);
    let lists = [offsets, strides(shape), strides(count)].map(|list| s.graph.list(&list));
    let inputs = [&s.codes(shape)[..], &lists, &[s.graph.constant(count, Vec::new())]].concat();
    s.end_with(Op::QuantizedCrop_8, &inputs, &Output::with_range(count, 1))
}

pub fn drop_alpha(mut s: Sketch) -> Case {
    let [b, h, w, _] = s.shape();
    let ([x, min, max], reverses) = (s.codes([b, h, w, 4]), s.flag());
    s.end_with(Op::RgbaToRgb_8, &[x, reverses, min, max], &Output::with_range([b, h, w, 3], 1))
}

pub fn reciprocal(mut s: Sketch) -> Case {
    let (shape, range, gap) = (s.shape(), s.range(), s.pick(&[1, 5, 60]));
    let codes: Vec<_> = (0..=255_u8).filter(|code| code.abs_diff(range.zero()) >= gap).collect();
    let x = s.input(shape, |s, _| s.pick(&codes));
    let x = s.with_range(x, range);
    s.end_with(Op::QuantizedRecip_8, &x, &Output::with_range(shape, 1))
}

pub fn moments(mut s: Sketch) -> Case {
    let shape = if s.one_in(8) { [1, s.size(150..=300), 256, s.pick(&[1, 3])] } else { s.shape() };
    let axes: Vec<_> = (0..s.size(1..=3)).map(|_| s.size(0..=3) as i32).collect();
    let kept =
        std::array::from_fn(|axis| if axes.contains(&(axis as i32)) { 1 } else { shape[axis] });
    let ([x, min, max], axes) = (s.codes(shape), s.graph.list(&axes));
    let outputs =
        [[Output::new(kept, 1), Output::new(kept, 4)], [Output::SCALAR; 2], [Output::SCALAR; 2]];
    s.end_with(Op::Moments_8to32, &[x, axes, min, max], outputs.as_flattened())
}

pub fn instance_norm(mut s: Sketch) -> Case {
    let [b, h, w, depth] = s.shape();
    let shape = [b, h + 2, w + s.pick(&[1, 1, 60]), depth];
    let bands: Vec<_> = (0..depth).map(|_| (s.rng.u8(..100), s.rng.u8(150..))).collect();
    let x = s.input(shape, |s, at| s.rng.u8(bands[at % depth].0..=bands[at % depth].1));
    let x = s.with_range(x, Range::new(-1.0, 3.0));
    let outputs = Output::with_range(shape, 1);
    if s.one_in(2) {
        return s.end_with(Op::QuantizedInstanceNorm_8, &x, &outputs);
    }
    let rows = [(); 2].map(|()| s.constant_codes([1, 1, 1, depth]));
    let inputs = [&x[..], &[s.scalar(1e-3)], rows.as_flattened()].concat();
    s.end_with(Op::QuantizedInstanceNormBG_8, &inputs, &outputs)
}

pub fn correlation(mut s: Sketch) -> Case {
    // Rule R32 allows no second.
    s.executions.truncate(1);
    let (shape @ [b, h, w, depth], displacement) = (s.shape(), s.size(0..=4));
    let ranges = [(); 2].map(|()| s.range());
    let operands = pair(
        s.codes_in(shape, ranges[0]),
        s.codes_in([b, h, w + 2 * displacement, depth], ranges[1]),
    );
    let step = ranges[0].step() * ranges[1].step() * s.pick(&[0.4, 1.0, 30.0, 100.0]);
    let output = s.graph.range(Range::from_step(step, 120));
    let inputs = [&operands[..], &[s.int(displacement), s.int(0)], &output].concat();
    let result = [b, h, w, 2 * displacement + 1];
    s.end_with(Op::QuantizedCorrelation1d_8x8to8, &inputs, &Output::with_range(result, 1))
}
