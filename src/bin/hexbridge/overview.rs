//! The screen that `inspect` opens with: what a model costs on the DSP.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use hexbridge::text::{BODIES_COUNT_ONCE, bytes, count, digits, percent};
use hexbridge::{OperationId, Placement, Plan, Summary};

use crate::columns::OperationColumns;
use crate::terminal::{GOOD, HEADING, NOTABLE, bar_of, printable};

/// The most operations, kinds of operation and groups of reasons that are listed.
const OPERATIONS: usize = 6;
const KINDS: usize = 4;
const REASONS: usize = 4;

pub fn print(out: &mut dyn Write, plan: &Plan, summary: &Summary) -> io::Result<()> {
    let mut row = |name: &str, text: String| writeln!(out, "{HEADING}{name:14}{HEADING:#} {text}");
    row("chip", summary.chip.to_string())?;
    let (all, on_dsp) = (summary.multiply_adds, summary.dsp_multiply_adds);
    let share =
        if all == 0 { String::new() } else { format!(", {} on the DSP", percent(on_dsp, all)) };
    row("multiply-adds", format!("{}{share}", count(all)))?;
    if summary.partitions.is_empty() {
        row("partitions", "none, so the DSP is not used".to_owned())?;
    } else {
        let (calls, packets) = (summary.partitions.len(), summary.packets());
        let [input, output] = [summary.input_bytes, summary.output_bytes].map(bytes);
        row("partitions", format!("{calls}, with {input} to the DSP and {output} back in a run"))?;
        let [weights, activations] =
            [summary.weight_bytes(), summary.activation_bytes()].map(bytes);
        row(
            "DSP memory",
            format!("about {weights} for weights and {activations} for activations"),
        )?;
        let density = match on_dsp as f64 / packets as f64 {
            ..0.05 => String::new(),
            density => format!(", at {density:.1} multiply-adds each"),
        };
        row("DSP packets", format!("about {} in a run{density}", count(packets)))?;
        let (time, threads) =
            (summary.least_time().as_secs_f64() * 1e3, summary.chip.vector_threads());
        let clock = Summary::CLOCK_GHZ;
        row(
            "DSP time",
            format!(
                "at least {} ms, with {threads} threads at {clock} GHz that never stall",
                digits(time)
            ),
        )?;
        if plan.operations().iter().any(|operation| operation.parent().is_some()) {
            row("", BODIES_COUNT_ONCE.to_owned())?;
        }
        print_dearest(out, plan.operations(), summary)?;
    }
    print_reasons(out, plan.operations(), summary)
}

fn print_dearest(
    out: &mut dyn Write,
    operations: &[Placement],
    summary: &Summary,
) -> io::Result<()> {
    let costs = operations.iter().zip(summary.operation_packets.iter().copied());
    let mut costs: Vec<_> = costs.filter(|&(_, packets)| packets > 0).collect();
    costs.sort_by_key(|&(_, packets)| Reverse(packets));
    let Some(&(_, most)) = costs.first() else { return Ok(()) };
    let dearest = &costs[..costs.len().min(OPERATIONS)];
    let columns = OperationColumns::fitting(dearest.iter().map(|&(operation, _)| operation));
    let title = "dearest on the DSP";
    let width = columns.width().max(title.len());
    writeln!(out, "\n{HEADING}{title:width$}  packets   share{HEADING:#}")?;
    for &(operation, packets) in dearest {
        let row = columns.row(operation);
        let (share, bar) =
            (percent(packets, summary.packets()), bar_of(packets as f64 / most as f64));
        writeln!(out, "{row:width$}  {:>7} {share:>7} {GOOD}{bar}{GOOD:#}", count(packets))?;
    }
    let kinds = by_kind(costs.into_iter(), |kind, packets| {
        format!("{kind} {}", percent(packets, summary.packets()))
    });
    writeln!(out, "  in all: {kinds}")
}

fn print_reasons(
    out: &mut dyn Write,
    operations: &[Placement],
    summary: &Summary,
) -> io::Result<()> {
    if !summary.reasons.is_empty() {
        writeln!(out, "\n{HEADING}on the CPU{HEADING:#}")?;
    }
    for (_, group) in summary.reasons.iter().take(REASONS) {
        let group = group.iter().map(|id: &OperationId| &operations[id.index()]);
        let kinds = by_kind(group.clone().map(|operation| (operation, 1)), |kind, times| {
            format!("{times} {kind}")
        });
        let mut reasons = group.filter_map(Placement::reason);
        let first = reasons.next().unwrap_or_default();
        let others = match reasons.filter(|&reason| reason != first).collect::<BTreeSet<_>>().len()
        {
            0 => String::new(),
            more => format!(" (and {more} like it)"),
        };
        writeln!(out, "  {NOTABLE}{kinds}{NOTABLE:#}\n      {}{others}", printable(first))?;
    }
    match summary.reasons.iter().skip(REASONS).map(|(_, group)| group.len()).sum() {
        0_usize => Ok(()),
        more => writeln!(out, "  {more} more, for the reasons listed below"),
    }
}

/// Sums figures by the kind of their operation, and lists the largest.
fn by_kind<'a>(
    figures: impl Iterator<Item = (&'a Placement, u64)>,
    show: impl Fn(&str, u64) -> String,
) -> String {
    let mut sums = BTreeMap::<_, u64>::new();
    for (operation, figure) in figures {
        let sum = sums.entry(operation.kind()).or_default();
        *sum = sum.saturating_add(figure);
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|&(_, sum)| Reverse(sum));
    let mut shown: Vec<_> =
        sums.iter().take(KINDS).map(|&(kind, sum)| show(&printable(kind), sum)).collect();
    shown.extend((sums.len() > KINDS).then(|| "...".to_owned()));
    shown.join(", ")
}
