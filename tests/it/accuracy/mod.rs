//! Seeded 8-bit operations, with scales far apart and extreme zero points, stay within the ceiling
//! and within their own limit of a float64 definition, on every chip and on older runtimes.
//!
//! `HEXBRIDGE_TEST_ROUNDS` sets how many graphs each test runs.

mod elementwise;
mod maker;
mod normalizations;
mod windows;

use hexbridge::graph::Build;
use hexbridge::{Chip, Device, OperandId, Options, Place, Plan, Runtime};

use self::maker::Maker;
use crate::support::models::views;

const CEILING: u32 = 2;
const VERSIONS: [u32; 5] = [0x21401, 0x21401, 0x21401, 0x20F00, 0x20500];

/// An operation's result, and the real values that it should have. A NaN stands for any.
type Expected = (OperandId, Vec<f64>);

/// `least_share` of the graphs must be offloaded, and have results that are not saturated.
fn assert_within_limits(least_share: f64, operation: fn(&mut Maker) -> Expected) {
    assert_for_magnitudes(least_share, operation, |_| 1.0);
}

/// As [`assert_within_limits`], and again with scales that the runtime's ranges cannot hold.
fn assert_at_any_scale(least_share: f64, operation: fn(&mut Maker) -> Expected) {
    assert_within_limits(least_share, operation);
    assert_for_magnitudes(0.6 * least_share, operation, |m| {
        m.pick(&[1e-5, 1e-8, 1e-16, 1e-30, 1e12])
    });
}

fn assert_for_magnitudes(
    least_share: f64,
    operation: fn(&mut Maker) -> Expected,
    magnitude: fn(&mut Maker) -> f32,
) {
    let rounds = std::env::var("HEXBRIDGE_TEST_ROUNDS").map_or(150, |text| text.parse().unwrap());
    let (mut offloaded, mut telling, mut faults) = (0, 0, Vec::new());
    for seed in 0..rounds {
        let mut maker = Maker::new(seed);
        maker.magnitude = magnitude(&mut maker);
        let (result, expected) = operation(&mut maker);
        let build = Build::new(maker.pick(Chip::ALL)).with_version(maker.pick(&VERSIONS));
        let (runtime, strict) = (Runtime::simulator_for(build), seed % 3 == 0);
        let model = maker.builder.finish([result]).unwrap();
        let options = Options::default().device(Device::Hexagon).strict(strict);
        let plan = Plan::new(&model, runtime.target(), &options).unwrap();
        if plan.operations()[0].place() != Place::Hexagon {
            continue;
        }
        let found = plan.compile(&runtime).unwrap().session().run(&views(&maker.inputs));
        let found = found.unwrap_or_else(|error| panic!("seed {seed}: {error}")).remove(0);
        let (coding, values) = (found.ty().quantization().unwrap(), found.values());
        assert_eq!(values.len(), expected.len(), "seed {seed}");
        let codes = maker::codes_of(found.ty().data_type());
        let mut worst = 0;
        let mut is_telling = false;
        for (value, exact) in values.into_iter().zip(expected).filter(|(_, exact)| !exact.is_nan())
        {
            let nearest = coding.code(exact).clamp(*codes.start(), *codes.end());
            worst = worst.max(coding.code(value).abs_diff(nearest));
            is_telling |= ![*codes.start(), *codes.end(), coding.zero_point].contains(&nearest);
        }
        let limit = plan.operations()[0].max_error();
        if worst > limit || limit > if strict { 1 } else { CEILING } {
            let nodes = plan.partitions()[0].graph().iter().filter(|node| node.as_op().is_some());
            let nodes: Vec<_> = nodes.map(|node| node.op_name()).collect();
            faults.push(format!("seed {seed}, {build}: {worst} off, limit {limit}: {nodes:?}"));
        }
        (offloaded, telling) = (offloaded + 1, telling + u32::from(is_telling));
    }
    println!("of {rounds} graphs, {offloaded} are offloaded, {telling} with unsaturated results");
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
    assert!(f64::from(telling) >= least_share * rounds as f64, "only {telling} tell anything");
}
