//! Times typical layers: `cargo bench -p hexbridge-kernels [-- FILTER [THREADS]]`.
//!
//! Each figure is the fastest of many runs, with the layer's data in the cache.

use std::time::{Duration, Instant};

use hexbridge_kernels::{
    Codes, Conv8, ConvF32, ConvShape, Filter8, FilterF32, FixedPoint, Isa, Layout, Pool,
    Requantize, Rescale,
};

/// Name, side, filter size, stride, input channels and output channels.
const LAYERS: &[(&str, usize, usize, usize, usize, usize)] = &[
    ("first", 224, 3, 2, 3, 32),
    ("first", 224, 3, 2, 3, 8),
    ("first", 48, 7, 2, 1, 64),
    ("spatial", 32, 3, 1, 16, 16),
    ("spatial", 8, 3, 1, 64, 64),
    ("spatial", 24, 3, 1, 64, 64),
    ("spatial", 64, 3, 1, 128, 128),
    ("spatial", 48, 3, 2, 32, 64),
    ("narrow", 128, 7, 1, 32, 3),
    ("narrow", 128, 3, 1, 8, 1),
    ("pointwise", 112, 1, 1, 8, 16),
    ("pointwise", 112, 1, 1, 32, 16),
    ("pointwise", 112, 1, 1, 16, 96),
    ("pointwise", 56, 1, 1, 144, 24),
    ("pointwise", 56, 1, 1, 24, 144),
    ("pointwise", 28, 1, 1, 192, 32),
    ("pointwise", 14, 1, 1, 96, 576),
    ("pointwise", 14, 1, 1, 576, 96),
    ("pointwise", 48, 1, 1, 8, 48),
    ("pointwise", 64, 1, 1, 32, 32),
    ("pointwise", 7, 1, 1, 40, 120),
    ("pointwise", 28, 1, 1, 128, 128),
    ("pointwise", 32, 1, 1, 64, 64),
    ("pointwise", 14, 1, 1, 512, 512),
    ("pointwise", 5, 1, 1, 512, 512),
    ("pointwise", 7, 1, 1, 320, 1280),
    ("pointwise", 1, 1, 1, 1280, 1001),
    ("pointwise", 1, 1, 1, 128, 512),
    ("depthwise", 112, 3, 1, 8, 8),
    ("depthwise", 112, 3, 1, 32, 32),
    ("depthwise", 320, 3, 1, 64, 64),
    ("depthwise", 112, 3, 2, 96, 96),
    ("depthwise", 56, 3, 1, 144, 144),
    ("depthwise", 28, 3, 1, 192, 192),
    ("depthwise", 14, 3, 1, 576, 576),
    ("depthwise", 7, 3, 1, 960, 960),
    ("depthwise", 20, 5, 1, 240, 240),
];

fn fastest_microseconds(mut run: impl FnMut()) -> f64 {
    let (begin, mut fastest) = (Instant::now(), Duration::MAX);
    while begin.elapsed() < Duration::from_millis(40) {
        let start = Instant::now();
        run();
        fastest = fastest.min(start.elapsed());
    }
    fastest.as_secs_f64() * 1e6
}

/// The first `len` elements that start on a cache line.
fn aligned<T>(values: &mut [T], len: usize) -> &mut [T] {
    let skipped = values.as_ptr().align_offset(64);
    &mut values[skipped..][..len]
}

/// The times of int8, uint8, uint8 in fixed point and float, then of packing int8.
fn measure(pool: &Pool, shape: &ConvShape, [inputs, weights, outputs]: [usize; 3]) -> Vec<f64> {
    let (isa, mut rng, mut times) = (Isa::detect(), fastrand::Rng::with_seed(1), Vec::new());
    let layout = if shape.groups > 1 { Layout::Hwio } else { Layout::Ohwi };
    let mut bytes = |len| (0..len).map(|_| rng.u8(..)).collect::<Vec<_>>();
    let (mut input, codes, mut output) = (bytes(inputs + 64), bytes(weights), bytes(outputs + 64));
    let (input, output) = (aligned(&mut input, inputs), aligned(&mut output, outputs));
    let int8 = Filter8 {
        input: Codes::signed(3),
        weights: &codes,
        codes: Codes::signed(0),
        layout,
        bias: &[],
    };
    let uint8 = Filter8 { input: Codes::unsigned(3), codes: Codes::unsigned(120), ..int8 };
    let rescale =
        Requantize::Rescale(Rescale { scales: &[0.001], output: uint8.input, clamp: [0, 255] });
    let fixed = Requantize::FixedPoint(FixedPoint { left_shift: 0, multipliers: &[1 << 21] });
    for (filter, stage) in [(int8, rescale), (uint8, rescale), (uint8, fixed)] {
        let conv = Conv8::new(isa, shape, &filter, &stage).unwrap();
        let mut scratch = vec![0; conv.scratch_len(pool.threads())];
        times.push(fastest_microseconds(|| conv.run(pool, input, output, &mut scratch)));
    }
    let (mut input, weights, mut output) =
        (vec![0.5; inputs + 64], vec![0.5; weights], vec![0.0; outputs + 64]);
    let (input, output) = (aligned(&mut input, inputs), aligned(&mut output, outputs));
    let filter = FilterF32 { weights: &weights, layout, bias: &[], clamp: [0.0, 6.0] };
    let conv = ConvF32::new(isa, shape, &filter).unwrap();
    let mut scratch = vec![0; conv.scratch_len(pool.threads())];
    times.push(fastest_microseconds(|| conv.run(pool, input, output, &mut scratch)));
    times.push(fastest_microseconds(|| drop(Conv8::new(isa, shape, &int8, &rescale))));
    times
}

fn main() {
    let mut arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let filter = arguments.next().unwrap_or_default();
    let pool = Pool::new(arguments.next().map_or(1, |threads| threads.parse().expect("THREADS")));
    println!("{}: microseconds (G multiply-adds a second)", Isa::detect().name());
    println!(
        "{:30}{}",
        "",
        ["int8", "uint8", "fixed point", "float", "packing"]
            .map(|title| format!("{title:>15}"))
            .concat()
    );
    for &(name, side, kernel, stride, in_channels, out_channels) in
        LAYERS.iter().filter(|layer| layer.0.contains(&filter))
    {
        let (groups, out_side) = (if name == "depthwise" { in_channels } else { 1 }, side / stride);
        let shape = ConvShape {
            input: [side; 2],
            output: [out_side; 2],
            groups,
            kernel: [kernel; 2],
            stride: [stride; 2],
            padding: [(kernel - stride) / 2; 2],
            ..ConvShape::matmul(1, in_channels, out_channels)
        };
        let weights = kernel * kernel * in_channels / groups * out_channels;
        let times = measure(
            &pool,
            &shape,
            [side * side * in_channels, weights, out_side * out_side * out_channels],
        );
        print!("{:30}", format!("{name} {side} {kernel}/{stride} {in_channels}>{out_channels}"));
        for time in &times[..4] {
            print!("{time:9.1} ({:3.0})", (weights * out_side * out_side) as f64 / time / 1e3);
        }
        println!("{:15.1}", times[4]);
    }
}
