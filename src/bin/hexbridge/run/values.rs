//! A run's outputs as plain numbers.

use std::fmt::{self, Display};
use std::io::Write;

use anyhow::Result;
use hexbridge::data::input::reshaped;
use hexbridge::data::names;
use hexbridge::{Port, Tensor};
use serde_json::{Value, json};

use crate::terminal::HEADING;

const SHOWN_VALUES: usize = 10;
/// A larger output belongs in a `.npy` file.
const MOST_JSON_VALUES: usize = 1 << 16;
/// An output is dequantized in pieces, since the values take up to eight times its memory.
const PIECE_BYTES: usize = 1 << 16;

pub fn print(out: &mut dyn Write, ports: &[&Port], results: &[Tensor]) -> Result<()> {
    for (index, (port, result)) in ports.iter().zip(results).enumerate() {
        writeln!(out, "{HEADING}output {index}{HEADING:#} {}: {}", names(port), result.ty())?;
        match summarize_integers(result, SHOWN_VALUES) {
            Some(summary) => writeln!(out, "  {summary}")?,
            None => writeln!(out, "  {}", summarize_values(result, SHOWN_VALUES)?)?,
        }
    }
    Ok(())
}

pub fn to_json(port: &Port, result: &Tensor) -> Result<Value> {
    let mut output = match summarize_integers(result, MOST_JSON_VALUES) {
        Some(summary) => summary.into_json(),
        None => summarize_values(result, MOST_JSON_VALUES)?.into_json(),
    };
    output["name"] = json!(port.name());
    output["signature_name"] = json!(port.signature_name());
    output["type"] = json!(result.ty().data_type().to_string());
    output["shape"] = json!(result.ty().shape());
    Ok(output)
}

/// For the types whose numbers a float32 cannot hold.
fn summarize_integers(tensor: &Tensor, kept: usize) -> Option<Summary<i64>> {
    match (tensor.as_slice::<i64>(), tensor.as_slice::<i32>()) {
        (Some(numbers), _) => Some(Summary::keeping(kept).with(numbers.iter().copied())),
        (_, Some(numbers)) if tensor.ty().quantization().is_none() => {
            Some(Summary::keeping(kept).with(numbers.iter().copied().map(i64::from)))
        }
        _ => None,
    }
}

fn summarize_values(tensor: &Tensor, kept: usize) -> Result<Summary<f32>> {
    tensor.as_ref().chunks(PIECE_BYTES).try_fold(Summary::keeping(kept), |summary, piece| {
        let ty = reshaped(tensor.ty(), &[piece.len() / tensor.ty().data_type().size()]);
        Ok(summary.with(Tensor::from_bytes(ty, piece)?.values().iter().map(|&value| value as f32)))
    })
}

/// The first of some numbers, and the range of those that are not NaN.
struct Summary<T> {
    kept: usize,
    first: Vec<T>,
    has_more: bool,
    range: Option<[T; 2]>,
}

impl<T: Copy + PartialOrd> Summary<T> {
    fn keeping(kept: usize) -> Self {
        Self { kept, first: Vec::new(), has_more: false, range: None }
    }

    fn with(mut self, numbers: impl Iterator<Item = T>) -> Self {
        for number in numbers {
            self.has_more = self.first.len() == self.kept;
            self.first.extend((!self.has_more).then_some(number));
            match &mut self.range {
                Some([least, _]) if number < *least => *least = number,
                Some([_, most]) if number > *most => *most = number,
                None if number.partial_cmp(&number).is_some() => self.range = Some([number; 2]),
                Some(_) | None => {}
            }
        }
        self
    }
}

impl<T: Copy + Into<Value>> Summary<T> {
    fn into_json(self) -> Value {
        let [min, max] = [0, 1].map(|end| Value::from(self.range.map(|range| range[end])));
        let values = Value::from((!self.has_more).then_some(self.first));
        json!({ "values": values, "min": min, "max": max })
    }
}

impl<T: Display> Display for Summary<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.first.iter().map(T::to_string)).join(", "))?;
        match &self.range {
            _ if !self.has_more => Ok(()),
            Some([least, most]) => write!(f, ", ... (from {least} to {most})"),
            None => f.write_str(", ..."),
        }
    }
}
