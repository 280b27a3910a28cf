//! The screen that `inspect` opens with: what a model costs on the DSP.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use hexbridge::{OperationId, Placement, Plan, Summary};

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
            row("", "The body of each branch and loop counts once.".to_owned())?;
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
    writeln!(out, "\n{HEADING}{:36} packets   share{HEADING:#}", "dearest on the DSP")?;
    for &(operation, packets) in costs.iter().take(OPERATIONS) {
        let (id, kind) = (operation.id(), printable(operation.kind()));
        let (share, bar) =
            (percent(packets, summary.packets()), bar_of(packets as f64 / most as f64));
        writeln!(out, "{id:6}  {kind:28} {:>7} {share:>7} {GOOD}{bar}{GOOD:#}", count(packets))?;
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

/// Neither 0% nor 100% unless it is so.
fn percent(part: u64, whole: u64) -> String {
    match part {
        0 => "0%".to_owned(),
        _ if part == whole => "100%".to_owned(),
        _ => format!("{:.1}%", (100.0 * part as f64 / whole as f64).clamp(0.1, 99.9)),
    }
}

/// A positive number to three digits.
fn digits(value: f64) -> String {
    let decimals = [99.95, 9.995, 0.9995].iter().take_while(|&&least| value < least).count();
    format!("{value:.decimals$}")
}

/// A figure, and the prefix of the thousands that it counts.
fn scaled(figure: u64) -> (String, &'static str) {
    let mut prefixes = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter();
    match prefixes.find(|&(unit, _)| figure as f64 >= 0.9995 * unit) {
        Some((unit, prefix)) => (digits(figure as f64 / unit), prefix),
        None => (figure.to_string(), ""),
    }
}

pub fn count(figure: u64) -> String {
    let (number, prefix) = scaled(figure);
    format!("{number} {prefix}").trim_end().to_owned()
}

fn bytes(figure: u64) -> String {
    let (number, prefix) = scaled(figure);
    format!("{number} {prefix}B")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_have_three_digits() {
        let shown = [0, 999, 1000, 12_349, 999_499, 999_500, 2_761_000_000].map(count);
        assert_eq!(shown, ["0", "999", "1.00 k", "12.3 k", "999 k", "1.00 M", "2.76 G"]);
        assert_eq!([bytes(7), bytes(150_528)], ["7 B", "151 kB"]);
    }

    #[test]
    fn a_share_is_not_rounded_to_all_or_nothing() {
        let shown = [0, 1, 50_000, 99_999, 100_000].map(|part| percent(part, 100_000));
        assert_eq!(shown, ["0%", "0.1%", "50.0%", "99.9%", "100%"]);
    }
}
