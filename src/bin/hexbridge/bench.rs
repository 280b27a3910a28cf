//! `hexbridge bench`.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use hexbridge::{Cost, Device, Plan, ReasonKind, Session, Tensor, TensorView};
use serde_json::{Value, json};

use crate::columns::OperationColumns;
use crate::engine::Engine;
use crate::inputs::Inputs;
use crate::model_file::ModelFile;
use crate::terminal::{self, GOOD, HEADING, bar_of};

/// Times a model, on seeded noise unless inputs are named
#[derive(Args)]
#[command(after_help = "Example:\n  hexbridge bench model.tflite --runs 50 --profile")]
pub struct Bench {
    #[command(flatten)]
    model: ModelFile,
    #[command(flatten)]
    inputs: Inputs,
    /// Timed runs, after one to warm up
    #[arg(long, value_name = "N", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    runs: u32,
    /// Also show what each operation costs
    #[arg(long)]
    profile: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

struct Report {
    prepare: Duration,
    /// Ascending.
    times: Vec<Duration>,
    peak_rss_mb: Option<f64>,
    dsp_cycles: Option<u64>,
    simulated: bool,
    /// The timed runs that the CPU did because the DSP failed.
    fallback_runs: usize,
    /// The mean of each operation, if it was asked for.
    costs: Option<Vec<Cost>>,
}

impl Bench {
    pub fn run(self, engine: &Engine, out: &mut dyn Write) -> Result<()> {
        let start = Instant::now();
        let model = self.model.open()?;
        let reading = start.elapsed();
        let (model, inputs) = self.inputs.read_or_seed(model, 0)?;
        let start = Instant::now();
        let (plan, runtime) = engine.plan(&model, Device::Auto)?;
        let progress = terminal::spinner("preparing");
        let mut session = plan.compile(&runtime)?.session();
        let prepare = reading + start.elapsed();
        drop(progress);
        let inputs: Vec<_> = inputs.iter().map(Tensor::view).collect();
        let (times, fallback_runs) = self.time(&mut session, &inputs)?;
        let used_dsp = !plan.partitions().is_empty() && fallback_runs < times.len();
        let report = Report {
            prepare,
            times,
            fallback_runs,
            peak_rss_mb: peak_rss_mb(),
            dsp_cycles: if used_dsp && !runtime.is_simulator() {
                dsp_cycles(&mut session, &inputs)?
            } else {
                None
            },
            simulated: runtime.is_simulator() && used_dsp,
            costs: self.profile.then(|| self.mean_costs(&mut session, &inputs)).transpose()?,
        };
        let plan = session.compiled().plan_of_last_run();
        if self.json {
            writeln!(out, "{}", report.to_json(plan))?;
        } else {
            report.print(out, plan)?;
        }
        Ok(())
    }

    /// The times, ascending, and how many of the runs fell back.
    fn time(&self, session: &mut Session, inputs: &[TensorView]) -> Result<(Vec<Duration>, usize)> {
        let progress = terminal::counter(self.runs);
        let mut outputs = session.run(inputs)?;
        let (mut times, mut fallback_runs) = (Vec::with_capacity(self.runs as usize), 0);
        for _ in 0..self.runs {
            let start = Instant::now();
            session.run_into(inputs, &mut outputs)?;
            times.push(start.elapsed());
            fallback_runs += usize::from(fell_back(session));
            progress.inc(1);
        }
        times.sort_unstable();
        Ok((times, fallback_runs))
    }

    /// Of the runs that went the way of the last one, to the DSP or back to the CPU.
    fn mean_costs(&self, session: &mut Session, inputs: &[TensorView]) -> Result<Vec<Cost>> {
        let progress = terminal::counter(self.runs);
        let mut ways = [(Vec::new(), 0_u32), (Vec::new(), 0)];
        for _ in 0..self.runs {
            let costs = session.profile(inputs)?;
            let (totals, runs) = &mut ways[usize::from(fell_back(session))];
            totals.resize(costs.len(), Cost::default());
            for (total, cost) in totals.iter_mut().zip(costs) {
                total.host_time += cost.host_time;
                total.dsp_cycles =
                    cost.dsp_cycles.map(|more| more.saturating_add(total.dsp_cycles.unwrap_or(0)));
            }
            *runs += 1;
            progress.inc(1);
        }
        let (mut totals, runs) = std::mem::take(&mut ways[usize::from(fell_back(session))]);
        for total in &mut totals {
            total.host_time /= runs;
            total.dsp_cycles = total.dsp_cycles.map(|cycles| cycles / u64::from(runs));
        }
        Ok(totals)
    }
}

/// Of the last run or, where loops and branches decide how often the DSP is called, of another.
fn dsp_cycles(session: &mut Session, inputs: &[TensorView]) -> Result<Option<u64>> {
    let has_bodies = session.compiled().plan().operations().iter().any(|it| it.parent().is_some());
    Ok(match session.dsp_cycles() {
        None if has_bodies => session
            .profile(inputs)?
            .iter()
            .filter_map(|cost| cost.dsp_cycles)
            .reduce(u64::saturating_add),
        cycles => cycles,
    })
}

/// Whether the CPU did the last run because the DSP failed, in that run or before the first.
fn fell_back(session: &Session) -> bool {
    let mut operations = session.compiled().plan_of_last_run().operations().iter();
    operations.any(|operation| operation.reason_kind() == Some(ReasonKind::DspFailed))
}

impl Report {
    fn median_ms(&self) -> f64 {
        let last = self.times.len() - 1;
        ms(self.times[last / 2] + self.times[last.div_ceil(2)]) / 2.0
    }

    fn to_json(&self, plan: &Plan) -> Value {
        let mut report = json!({
            "prepare_ms": ms(self.prepare),
            "median_ms": self.median_ms(),
            "min_ms": ms(self.times[0]),
            "peak_rss_mb": self.peak_rss_mb,
            "dsp_cycles": self.dsp_cycles,
            "runs": self.times.len(),
            "simulated": self.simulated,
            "fallback_runs": self.fallback_runs,
        });
        if let Some(costs) = &self.costs {
            let rows = plan.operations().iter().zip(costs).map(|(operation, cost)| {
                json!({
                    "name": operation.name(),
                    "type": operation.kind(),
                    "device": operation.place().to_string(),
                    "host_ms": ms(cost.host_time),
                    "dsp_cycles": cost.dsp_cycles,
                })
            });
            report["operations"] = rows.collect();
        }
        report
    }

    fn print(&self, out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
        if let Some(costs) = &self.costs {
            print_profile(out, plan, costs)?;
        }
        writeln!(out, "prepare      {:12.3} ms", ms(self.prepare))?;
        writeln!(out, "median run   {:12.3} ms, of {}", self.median_ms(), self.times.len())?;
        writeln!(out, "fastest run  {:12.3} ms", ms(self.times[0]))?;
        if let Some(megabytes) = self.peak_rss_mb {
            writeln!(out, "peak memory  {megabytes:12.1} MB")?;
        }
        if let Some(cycles) = self.dsp_cycles {
            writeln!(out, "DSP cycles   {cycles:12}")?;
        }
        if self.fallback_runs > 0 {
            let (some, all) = (self.fallback_runs, self.times.len());
            writeln!(out, "The DSP failed, so the CPU did {some} of the {all} runs.")?;
        }
        if self.simulated {
            writeln!(
                out,
                "These are host times of the simulator; they say nothing of a DSP's speed."
            )?;
        }
        Ok(())
    }
}

/// The bars show cycles where a runtime counts them, and else host time.
fn print_profile(out: &mut dyn Write, plan: &Plan, costs: &[Cost]) -> io::Result<()> {
    let in_cycles = costs.iter().any(|cost| cost.dsp_cycles.is_some());
    let weight = |cost: &Cost| match in_cycles {
        true => cost.dsp_cycles.unwrap_or(0) as f64,
        false => ms(cost.host_time),
    };
    let total = costs.iter().map(weight).sum::<f64>().max(f64::MIN_POSITIVE);
    let largest = costs.iter().map(weight).fold(f64::MIN_POSITIVE, f64::max);
    let cycles = if in_cycles { "  DSP cycles" } else { "" };
    let columns = OperationColumns::fitting(plan.operations());
    writeln!(
        out,
        "{HEADING}{}  device      host ms{cycles}   share{HEADING:#}",
        columns.heading()
    )?;
    for (operation, cost) in plan.operations().iter().zip(costs) {
        let (row, place) = (columns.row(operation), operation.place());
        write!(out, "{row}  {place:7}  {:10.3}", ms(cost.host_time))?;
        if in_cycles {
            write!(out, "{:>12}", cost.dsp_cycles.map_or("-".to_owned(), |n| n.to_string()))?;
        }
        let bar = bar_of(weight(cost) / largest);
        writeln!(out, "{:7.1}% {GOOD}{bar}{GOOD:#}", 100.0 * weight(cost) / total)?;
    }
    writeln!(out)
}

fn ms(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

/// Where the system has Linux's `/proc`.
fn peak_rss_mb() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0 / 1e6)
}
