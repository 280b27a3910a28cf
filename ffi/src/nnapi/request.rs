//! The inputs and outputs of an execution, and one computation on them.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hexbridge::front::AlignedBytes;
use hexbridge::front::nnapi::{Argument, OperandType, combine_dimensions};

use super::deadline::Deadline;
use super::descriptor::DescribedTensor;
use super::loops;
use super::memory::Memory;
use super::program::{Binding, Port, Program};
use super::region::{OpenRegion, Position, Region};
use super::status::{Code, NnapiResult, ensure};

/// Where the caller says that an input or output is.
pub enum Location<'a> {
    Omitted,
    Buffer(Region),
    Memory { memory: &'a Memory, offset: usize, length: usize },
}

/// An input or output that has been set.
#[derive(Clone)]
struct Slot {
    /// `None` if it is omitted.
    region: Option<Region>,
    dimensions: Vec<usize>,
    /// If it is a described memory.
    tensor: Option<Arc<DescribedTensor>>,
}

#[derive(Clone)]
pub struct Request {
    inputs: Vec<Option<Slot>>,
    outputs: Vec<Option<Slot>>,
    /// Whether a buffer may be longer than its tensor.
    pub padded: bool,
    pub loop_timeout: Duration,
}

pub struct OutputShape {
    pub dimensions: Vec<usize>,
    /// Whether its buffer is long enough.
    pub fits: bool,
}

/// What a computation has found, unless it failed.
pub struct Report {
    pub shapes: Vec<OutputShape>,
    /// `None` if an output does not fit, and so nothing ran.
    pub run_time: Option<Duration>,
}

impl Request {
    pub fn new(program: &Program) -> Self {
        let inputs = vec![None; program.description.inputs().len()];
        Self {
            inputs,
            outputs: vec![None; program.description.outputs().len()],
            padded: false,
            loop_timeout: loops::DEFAULT_TIMEOUT,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.inputs.iter().chain(&self.outputs).all(Option::is_none)
    }

    pub fn set(
        &mut self,
        program: &Program,
        port: Port,
        ty: Option<OperandType>,
        location: Location,
    ) -> NnapiResult {
        let (declared, is_input) = (program.operand(port)?, matches!(port, Port::Input(_)));
        let mut dimensions = refined(port, declared, ty)?;
        let (region, tensor) = match location {
            Location::Omitted => (None, None),
            Location::Buffer(region) => (Some(region), None),
            Location::Memory { memory, offset, length } => {
                if is_input { memory.require_readable() } else { memory.require_writable() }?;
                let region = match &memory.tensor {
                    Some(tensor) if (offset, length) == (0, 0) => {
                        dimensions = tensor.dimensions_as(program, port, &dimensions)?;
                        memory.whole.clone()
                    }
                    _ => memory.region(offset, length)?,
                };
                (Some(region), memory.tensor.clone())
            }
        };
        let needed = declared.byte_len(&dimensions);
        let is_open = is_input && region.is_some() && needed.is_none();
        ensure!(!is_open, BadData, "{port} has the open dimensions {dimensions:?}; give its type");
        let slot = match port {
            Port::Input(index) => &mut self.inputs[index as usize],
            Port::Output(index) => &mut self.outputs[index as usize],
        };
        ensure!(slot.is_none(), BadState, "{port} is set already");
        if let (Some(given), Some(needed)) = (region.as_ref().map(Region::len), needed) {
            let fits = given == needed || (self.padded && given > needed);
            ensure!(fits, BadData, "{port} takes {needed} bytes, not {given}");
        }
        let region = region.map(|region| region.truncated(needed.unwrap_or(usize::MAX)));
        *slot = Some(Slot { region, dimensions, tensor });
        Ok(())
    }

    pub fn check_complete(&self) -> NnapiResult {
        for (side, slots) in [("input", &self.inputs), ("output", &self.outputs)] {
            if let Some(index) = slots.iter().position(Option::is_none) {
                return Err(Code::BadData.because(format!("{side} {index} is not set")));
            }
        }
        Ok(())
    }

    /// Whether every output that is wanted has a known size.
    pub fn has_sized_outputs(&self, program: &Program) -> bool {
        let mut outputs = self.outputs.iter().flatten().zip(program.description.outputs());
        outputs.all(|(slot, ty)| slot.region.is_none() || ty.byte_len(&slot.dimensions).is_some())
    }

    /// Writes every output or none. The request must be complete.
    pub fn compute(&self, program: &Program, deadline: Deadline) -> NnapiResult<Report> {
        let result = self.bind_and_run(program, deadline);
        let written = result.as_ref().is_ok_and(|report| report.run_time.is_some());
        described(&self.outputs).for_each(|tensor| tensor.set_initialized(written));
        result
    }

    fn bind_and_run(&self, program: &Program, deadline: Deadline) -> NnapiResult<Report> {
        // Android's HAL forbids this, although its runtime does not.
        let is_forbidden = program.is_for_driver() && self.writes_a_described_input();
        ensure!(!is_forbidden, BadData, "a described memory is both an input and an output");
        let initialized = described(&self.inputs).all(DescribedTensor::is_initialized);
        ensure!(initialized, OpFailed, "nothing has been written to an input's memory");
        let (arguments, tensors) = self.arguments(program)?;
        let binding = program.binding(arguments, deadline)?;
        let shapes = self.shapes(&binding)?;
        if shapes.iter().any(|shape| !shape.fits) {
            return Ok(Report { shapes, run_time: None });
        }
        let start = Instant::now();
        self.run(program, &binding, &tensors, deadline)?;
        Ok(Report { shapes, run_time: Some(start.elapsed()) })
    }

    fn writes_a_described_input(&self) -> bool {
        let written: HashSet<_> = described(&self.outputs).map(std::ptr::from_ref).collect();
        described(&self.inputs).any(|tensor| written.contains(&std::ptr::from_ref(tensor)))
    }

    /// What the binding needs of each input, and the inputs that are left for the run.
    fn arguments(&self, program: &Program) -> NnapiResult<(Vec<Argument>, Vec<OpenRegion>)> {
        let (mut arguments, mut tensors) = (Vec::new(), Vec::new());
        for (position, Slot { region, dimensions, .. }) in self.inputs.iter().flatten().enumerate()
        {
            arguments.push(match region.as_ref().map(Region::open).transpose()? {
                None => Argument::Omitted,
                Some(region) if program.description.is_parameter(position) => {
                    // SAFETY: the caller must not write an input during a computation.
                    let value =
                        Bytes::from_owner(AlignedBytes::copy_of(unsafe { region.bytes() })?);
                    Argument::Parameter(dimensions.clone(), value)
                }
                Some(region) => {
                    tensors.push(region);
                    Argument::Tensor(dimensions.clone())
                }
            });
        }
        Ok((arguments, tensors))
    }

    fn shapes(&self, binding: &Binding) -> NnapiResult<Vec<OutputShape>> {
        let mut shapes = Vec::new();
        for (slot, port) in self.outputs.iter().flatten().zip(binding.model().outputs()) {
            let (index, shape, expected) = (shapes.len(), port.ty().shape(), &slot.dimensions);
            let agree = combine_dimensions(shape, expected).is_some_and(|both| both == shape);
            ensure!(agree, OpFailed, "output {index} has shape {shape:?}, not {expected:?}");
            let fits = slot.region.as_ref().is_none_or(|r| r.len() >= port.ty().byte_len());
            shapes.push(OutputShape { dimensions: shape.to_vec(), fits });
        }
        Ok(shapes)
    }

    fn run(
        &self,
        program: &Program,
        binding: &Binding,
        inputs: &[OpenRegion],
        deadline: Deadline,
    ) -> NnapiResult {
        let sizes = binding.model().outputs().iter().map(|port| port.ty().byte_len());
        let mut buffers: Vec<_> = (self.outputs.iter().flatten().zip(sizes))
            .map(|(slot, size)| match &slot.region {
                Some(region) => region.truncated(size).open().map(OutputBuffer::Caller),
                None => Ok(OutputBuffer::Discard(AlignedBytes::zeroed(size)?)),
            })
            .collect::<NnapiResult<_>>()?;
        let written = disjoint_positions(&buffers)?;
        // One that an output overlaps, as a recurrent state may, is copied before any is written.
        let copies: Vec<_> = (inputs.iter())
            .map(|input| {
                // SAFETY: the caller must not write an input during a computation.
                let copy = || AlignedBytes::copy_of(unsafe { input.bytes() });
                overlaps(&written, &input.positions()).then(copy).transpose()
            })
            .collect::<Result<_, _>>()?;
        let inputs: Vec<_> = (inputs.iter().zip(&copies))
            // SAFETY: as above, and no output overlaps an input that has no copy.
            .map(|(input, copy)| copy.as_deref().unwrap_or_else(|| unsafe { input.bytes() }))
            .collect();
        let mut outputs: Vec<_> = (buffers.iter_mut())
            .map(|buffer| match buffer {
                // SAFETY: outputs are writable, are the computation's alone, and overlap neither
                // each other nor an input that is borrowed.
                OutputBuffer::Caller(region) => unsafe { region.bytes_mut() },
                OutputBuffer::Discard(bytes) => &mut bytes[..],
            })
            .collect();
        program.run(binding, &inputs, &mut outputs, deadline, self.loop_timeout)?;
        buffers.iter().filter_map(OutputBuffer::callers).try_for_each(OpenRegion::write_back)
    }
}

/// Where one output is written.
enum OutputBuffer {
    Caller(OpenRegion),
    Discard(AlignedBytes),
}

impl OutputBuffer {
    fn callers(&self) -> Option<&OpenRegion> {
        match self {
            Self::Caller(region) => Some(region),
            Self::Discard(_) => None,
        }
    }
}

/// The positions that the buffers cover, in order. They must not overlap.
fn disjoint_positions(buffers: &[OutputBuffer]) -> NnapiResult<Vec<Range<Position>>> {
    let ranges = buffers.iter().filter_map(OutputBuffer::callers).map(OpenRegion::positions);
    let mut ranges: Vec<_> = ranges.filter(|range| !range.is_empty()).collect();
    ranges.sort_unstable_by_key(|range| range.start);
    ensure!(ranges.is_sorted_by(|a, b| a.end <= b.start), BadData, "two outputs overlap");
    Ok(ranges)
}

fn overlaps(sorted: &[Range<Position>], range: &Range<Position>) -> bool {
    let next = sorted.get(sorted.partition_point(|other| other.end <= range.start));
    next.is_some_and(|other| other.start < range.end)
}

fn described(slots: &[Option<Slot>]) -> impl Iterator<Item = &DescribedTensor> {
    slots.iter().flatten().filter_map(|slot| slot.tensor.as_deref())
}

/// The dimensions of `port` once the caller's type, if there is one, has filled in open ones.
fn refined(
    port: Port,
    declared: &OperandType,
    given: Option<OperandType>,
) -> NnapiResult<Vec<usize>> {
    let Some(given) = given else { return Ok(declared.dimensions().to_vec()) };
    let (old, new) = (declared.dimensions(), given.dimensions());
    ensure!(given.code() == declared.code(), BadData, "{port} is not {}", given.code());
    let refines = combine_dimensions(old, new).is_some_and(|both| both == new);
    ensure!(refines, BadData, "{port} has the dimensions {old:?}, so it cannot have {new:?}");
    Ok(new.to_vec())
}
