//! `hexbridge demo`: a network, built here, that tells which way stripes run.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use clap::Args;
use hexbridge::{
    Activation, Conv2dOptions, Device, Model, ModelBuilder, Options, Plan, Quantization, Reduction,
    SoftmaxOptions, TensorType, TensorView, verify,
};

use crate::engine::Engine;
use crate::inspect;
use crate::terminal::{GOOD, HEADING};

const DIRECTIONS: [&str; 4] = ["horizontal", "vertical", "rising", "falling"];
const SIDE: usize = 9;
/// One picture for each direction.
const SHAPE: [usize; 4] = [DIRECTIONS.len(), SIDE, SIDE, 1];
const SCORE: Quantization = Quantization::new(1.0 / 256.0, 0);
/// The steps by which the rounding of three layers may differ between devices.
const TOLERANCE: f64 = 4.0;

/// Runs a small built-in network, and shows its nodes and its answers
#[derive(Args)]
#[command(after_help = "Example:\n  hexbridge demo")]
pub struct Demo {}

impl Demo {
    pub fn run(self, engine: &Engine, out: &mut dyn Write) -> Result<()> {
        let model = network()?;
        let (plan, runtime) = engine.plan(&model, Device::Hexagon)?;
        let on_cpu = Plan::new(&model, runtime.target(), &Options::default().device(Device::Cpu))?;
        let pictures = stripes(SIDE, 230, 20);
        let inputs = [TensorView::new(&SHAPE, &pictures)];
        let compiled = plan.compile(&runtime)?;
        let found = compiled.session().run(&inputs)?;
        let plan = compiled.plan_of_last_run();

        writeln!(out, "Four filters, a mean and a softmax tell which way stripes run.")?;
        inspect::print_partitions(out, plan, true)?;
        print_answers(out, &pictures, &found[0].values())?;
        if plan.partitions().is_empty() {
            return Ok(writeln!(out, "\nAll of it ran on the CPU.")?);
        }
        let expected = on_cpu.compile(&runtime)?.session().run(&inputs)?;
        let steps = verify::largest_tensor_gap(&found, &expected);
        ensure!(steps <= TOLERANCE, "the CPU's scores differ by {steps} of 256 steps");
        writeln!(out, "\n{GOOD}The CPU agrees{GOOD:#}, to within {steps} of 256 steps.")?;
        Ok(())
    }
}

/// A square for each direction, in which every third line is `on`.
fn stripes(side: usize, on: u8, off: u8) -> Vec<u8> {
    let pixel = |index: usize| {
        let (direction, row, column) = (index / side / side, index / side % side, index % side);
        let line = [row, column, row + column, row + 2 * column][direction];
        if line % 3 == 1 { on } else { off }
    };
    (0..DIRECTIONS.len() * side * side).map(pixel).collect()
}

/// Each filter is a patch of stripes with weights 2 and -1, which sum to zero across other stripes.
fn network() -> Result<Model> {
    let (brightness, response) =
        (Quantization::new(1.0 / 255.0, 0), Quantization::new(6.0 / 255.0, 0));
    let filter_type =
        TensorType::u8([DIRECTIONS.len(), 3, 3, 1], Quantization::new(1.0 / 32.0, 128));
    let mut b = ModelBuilder::new();
    let pictures = b.input("pictures", TensorType::u8(SHAPE, brightness))?;
    let filters = b.constant("filters", filter_type, &stripes(3, 128 + 64, 128 - 32))?;
    let options = Conv2dOptions::default().activation(Activation::Relu);
    let matches = b.conv_2d(pictures, filters, None, options, response)?;
    let means = b.reduce(Reduction::Mean, matches, &[1, 2], false, response)?;
    let scores = b.softmax(means, SoftmaxOptions::default().beta(3.0), SCORE)?;
    Ok(b.finish([scores])?)
}

fn print_answers(out: &mut dyn Write, pictures: &[u8], scores: &[f64]) -> io::Result<()> {
    writeln!(out)?;
    for row in 0..SIDE {
        let line = |picture: &[u8]| -> String {
            let pixels = picture[row * SIDE..][..SIDE].iter();
            pixels.map(|&pixel| if pixel > 128 { "##" } else { ". " }).collect()
        };
        writeln!(out, "{}", pictures.chunks(SIDE * SIDE).map(line).collect::<Vec<_>>().join("  "))?;
    }
    for row in scores.chunks(DIRECTIONS.len()) {
        let best = (0..row.len()).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap_or(0);
        let answer = format!("{} ({:.0}%)", DIRECTIONS[best], 100.0 * row[best]);
        write!(out, "{HEADING}{answer:width$}{HEADING:#}", width = 2 * SIDE + 2)?;
    }
    writeln!(out)
}
