//! How far the estimates are from the counts.

use std::collections::BTreeMap;

use hexbridge_graph::cost::Coefficients;

use crate::observations::Run;

/// How many estimates `worst` shows of each op and kernel.
const SHOWN: usize = 6;

/// The relative error of a whole run. A kernel that was never counted makes it large.
fn error(coefficients: &Coefficients, run: &Run) -> f64 {
    let packets = run.works.iter().filter_map(|(work, _)| coefficients.packets(work));
    packets.sum::<f64>() / run.total - 1.0
}

fn row(name: &str, mut errors: Vec<f64>) {
    errors.sort_by(f64::total_cmp);
    let [median, ninth, worst] =
        [5, 9, 10].map(|tenths| 100.0 * errors[(errors.len() - 1) * tenths / 10]);
    println!("{name:56} {:6} {median:7.1}% {ninth:7.1}% {worst:7.1}%", errors.len());
}

/// Prints the errors of each kernel, and of the whole runs of each op.
pub fn errors<'a>(coefficients: &Coefficients, runs: impl Iterator<Item = &'a Run>) {
    let (mut kernels, mut ops) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for run in runs {
        ops.entry(run.op.name().to_owned()).or_default().push(error(coefficients, run).abs());
        for (work, cycles) in &run.works {
            if let (Some(packets), Some(cycles)) = (coefficients.packets(work), cycles) {
                kernels
                    .entry(work.kernel.to_string())
                    .or_default()
                    .push((packets / cycles - 1.0).abs());
            }
        }
    }
    for (heading, table) in [("kernel", kernels), ("whole run of", ops)] {
        println!("{heading:56} probes   median  9 in 10    worst");
        let all = table.values().flatten().copied().collect();
        table.into_iter().for_each(|(name, errors)| row(&name, errors));
        row("all", all);
        println!();
    }
}

/// Prints the worst estimates of the ops and the kernels whose names have `part`.
pub fn worst(coefficients: &Coefficients, runs: &[Run], part: &str) {
    let mut found: BTreeMap<String, Vec<(f64, f64, &Run)>> = BTreeMap::new();
    for run in runs {
        found.entry(run.op.to_string()).or_default().push((
            error(coefficients, run),
            run.total,
            run,
        ));
        for (work, cycles) in &run.works {
            if let (Some(packets), &Some(cycles)) = (coefficients.packets(work), cycles) {
                found.entry(work.kernel.to_string()).or_default().push((
                    packets / cycles - 1.0,
                    cycles,
                    run,
                ));
            }
        }
    }
    for (name, mut cases) in found.into_iter().filter(|(name, _)| name.contains(part)) {
        cases.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
        println!("{name}");
        for (error, cycles, run) in cases.into_iter().take(SHOWN) {
            println!("  {:+.0}% of {cycles}: {}", 100.0 * error, run.listing);
        }
    }
}
