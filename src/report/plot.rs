//! One figure for each operation, as bars over the operations' numbers.

use askama::Template;

use super::{device_class, device_name};
use crate::session::Placement;

/// An axis has at most this many intervals, but for those that rounding its ends adds.
const INTERVALS: f64 = 5.0;
/// How many operations the caption links to.
const LINKED_OPERATIONS: usize = 3;

/// What a plot shows.
#[derive(Clone, Copy)]
pub struct Quantity {
    pub title: &'static str,
    pub explanation: &'static str,
    pub unit: &'static str,
    /// What the line across each bar is, if the readings have one.
    pub mark: Option<&'static str>,
    pub show: fn(f64) -> String,
}

pub struct Reading<'a> {
    pub operation: &'a Placement,
    pub value: f64,
    pub mark: Option<f64>,
    pub is_faulty: bool,
}

impl<'a> Reading<'a> {
    pub fn new(operation: &'a Placement, value: f64) -> Self {
        Self { operation, value, mark: None, is_faulty: false }
    }
}

/// Positions are in percent of the plot, from its top left, so that it fits any window.
#[derive(Template)]
#[template(path = "plot.html")]
pub struct Plot {
    quantity: Quantity,
    bars: Vec<Bar>,
    bar_width: f64,
    x_ticks: Vec<Tick>,
    y_ticks: Vec<Tick>,
    /// Each kind of bar that there is: its class and its meaning.
    legend: Vec<(&'static str, &'static str)>,
    /// The indexes of the highest bars.
    highest: Vec<usize>,
}

struct Bar {
    operation: usize,
    class: &'static str,
    left: f64,
    top: f64,
    height: f64,
    mark: Option<f64>,
    description: String,
}

struct Tick {
    position: f64,
    label: String,
}

impl Plot {
    /// `None` if there is nothing to show. The plan has `operation_count` operations.
    pub fn new(quantity: Quantity, readings: &[Reading], operation_count: usize) -> Option<Self> {
        let figures = readings.iter().flat_map(|it| [Some(it.value), it.mark]).flatten();
        let axis = Axis::around(figures);
        let slot = 100.0 / operation_count as f64;
        let middle = |operation: f64| (operation + 0.5) * slot;
        let bar_width = (0.8 * slot).min(6.0);
        let (mut bars, mut legend) = (Vec::new(), Vec::new());
        for &Reading { operation, value, mark, is_faulty } in readings {
            let (class, meaning) = match is_faulty {
                true => ("fault", "beyond a limit"),
                false => (device_class(operation.place()), device_name(operation.place())),
            };
            if !legend.contains(&(class, meaning)) {
                legend.push((class, meaning));
            }
            let (end, base) = (axis.position(value), axis.position(0.0));
            bars.push(Bar {
                operation: operation.id().index(),
                class,
                left: middle(operation.id().index() as f64) - bar_width / 2.0,
                top: end.min(base),
                height: (end - base).abs(),
                mark: mark.map(|mark| axis.position(mark)),
                description: format!("{operation}: {} {}", (quantity.show)(value), quantity.unit),
            });
        }
        let mut highest = Vec::from_iter((0..bars.len()).filter(|&bar| readings[bar].value > 0.0));
        highest.sort_by(|&a, &b| readings[b].value.total_cmp(&readings[a].value));
        highest.truncate(LINKED_OPERATIONS);
        let x_step = round_step(operation_count as f64).max(1.0) as usize;
        let x_tick = |at: usize| Tick { position: middle(at as f64), label: at.to_string() };
        let y_tick = |at| Tick { position: axis.position(at), label: tick_label(at) };
        (!bars.is_empty()).then(|| Self {
            quantity,
            bars,
            bar_width,
            x_ticks: (0..operation_count).step_by(x_step).map(x_tick).collect(),
            y_ticks: axis.ticks().map(y_tick).collect(),
            legend,
            highest,
        })
    }
}

/// It goes from `first` steps to `last`, and includes 0.
struct Axis {
    step: f64,
    first: i32,
    last: i32,
}

impl Axis {
    fn around(figures: impl Iterator<Item = f64>) -> Self {
        let finite = figures.filter(|figure| figure.is_finite());
        let (least, most) =
            finite.fold((0.0_f64, 0.0_f64), |(least, most), it| (least.min(it), most.max(it)));
        let most = if least == most { 1.0 } else { most };
        let step = round_step(most - least);
        Self { step, first: (least / step).floor() as i32, last: (most / step).ceil() as i32 }
    }

    /// An infinite figure is at an end.
    fn position(&self, figure: f64) -> f64 {
        let share = (f64::from(self.last) - figure / self.step) / f64::from(self.last - self.first);
        100.0 * share.clamp(0.0, 1.0)
    }

    fn ticks(&self) -> impl Iterator<Item = f64> {
        (self.first..=self.last).map(|steps| f64::from(steps) * self.step)
    }
}

/// 1, 2 or 5 times a power of ten.
fn round_step(span: f64) -> f64 {
    let least = span / INTERVALS;
    let power = 10_f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].map(|it| it * power).into_iter().find(|&it| it >= least).unwrap_or(10.0 * power)
}

fn tick_label(figure: f64) -> String {
    let prefixes = [(1e9, " G"), (1e6, " M"), (1e3, " k")];
    let (unit, prefix) =
        prefixes.into_iter().find(|&(unit, _)| figure >= unit).unwrap_or((1.0, ""));
    // As f32, 3 times 0.2 prints as 0.6.
    match (figure / unit) as f32 {
        number if number == 0.0 || (1e-3..1e4).contains(&number.abs()) => {
            format!("{number}{prefix}")
        }
        _ => format!("{:e}", figure as f32),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_has_round_ticks_around_its_finite_figures() {
        for (figures, labels) in [
            (&[222e3, 4.0][..], "0, 50 k, 100 k, 150 k, 200 k, 250 k"),
            (&[0.7, f64::INFINITY], "0, 0.2, 0.4, 0.6, 0.8"),
            (&[-3.0, 31.0], "-10, 0, 10, 20, 30, 40"),
            (&[0.0], "0, 0.2, 0.4, 0.6, 0.8, 1"),
            (&[2.2e20], "0, 5e19, 1e20, 1.5e20, 2e20, 2.5e20"),
        ] {
            let axis = Axis::around(figures.iter().copied());
            assert_eq!(Vec::from_iter(axis.ticks().map(tick_label)).join(", "), labels);
            assert_eq!(axis.position(f64::INFINITY), 0.0);
        }
    }
}
