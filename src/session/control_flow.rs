//! Runs branches and loops.
//!
//! The operation's outputs hold the carried values. A body gets copies of its inputs before it runs,
//! and its outputs are copied back, so that its memory is laid out like any model's.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;

use super::bodies::InnerPlan;
use super::compiled::Program;
use super::plan::Plan;
use crate::error::{Error, InputError};
use crate::interrupt;
use crate::model::operation::{Argument, ControlFlow, Flow};
use crate::model::{ModelError, OperandId, OperationId, Primitive};
use crate::options::Options;
use crate::runtime::{Deadline, TimeoutError};

/// What all bodies share during one run.
pub(super) struct Run<'a> {
    pub scratch: &'a mut [u8],
    /// The run's own, which replaces the plan's.
    pub deadline: Option<Deadline>,
    options: &'a Options,
    /// How long a loop may take, with those inside it.
    loop_timeout: Option<Duration>,
    /// That of the outermost loop that is running.
    loop_deadline: Option<Deadline>,
    iterations: u64,
}

impl<'a> Run<'a> {
    pub fn new(options: &'a Options, scratch: &'a mut [u8], deadline: Option<Deadline>) -> Self {
        let loop_timeout = options.deadline.filter(|_| deadline.is_none());
        Self { scratch, deadline, options, loop_timeout, loop_deadline: None, iterations: 0 }
    }

    /// Allows a loop at most `timeout`, if there is one.
    pub fn limit_loops(&mut self, timeout: Option<Duration>) {
        self.loop_timeout = self.loop_timeout.into_iter().chain(timeout).min();
    }

    fn check_deadline(&self) -> Result<(), TimeoutError> {
        let mut deadlines = self.deadline.iter().chain(&self.loop_deadline);
        deadlines.try_for_each(|deadline| deadline.check(TimeoutError::CONTROL_FLOW))
    }
}

/// Performs the actions of a body, in the part of the arena that is its own.
pub(super) type RunBody<'a> =
    dyn FnMut(&InnerProgram, &mut [u8], &mut Run) -> Result<(), Error> + 'a;

/// A branch or a loop that is ready to run.
pub(super) struct Controller {
    pub operation: OperationId,
    kind: String,
    is_loop: bool,
    condition: Source,
    /// Give the carried values their start.
    starts: Vec<Transfer>,
    pub bodies: Vec<InnerProgram>,
}

pub(super) struct InnerProgram {
    pub program: Program,
    pub first_operation: usize,
    offset: usize,
    /// Around each call.
    each_call: Transfers,
    /// Around all calls, for the values that stay in the body's memory from one to the next.
    all_calls: Transfers,
}

#[derive(Default)]
struct Transfers {
    before: Vec<Transfer>,
    after: Vec<Transfer>,
}

struct Transfer {
    from: Source,
    to: usize,
}

#[derive(PartialEq)]
enum Source {
    Arena(Range<usize>),
    Constant(Bytes),
}

impl Source {
    /// Where an operand of `plan` is, if the plan's memory starts at `offset`.
    fn of(plan: &Plan, offset: usize, id: OperandId) -> Self {
        let (operand, start) =
            (&plan.model.0.operands[id], offset + plan.layout.offsets[id.index()]);
        let in_arena = || Self::Arena(start..start + operand.ty.byte_len());
        operand.data.clone().map_or_else(in_arena, Self::Constant)
    }
}

fn copy(transfers: &[Transfer], arena: &mut [u8]) {
    for Transfer { from, to } in transfers {
        match from {
            Source::Arena(range) => arena.copy_within(range.clone(), *to),
            Source::Constant(data) => arena[*to..][..data.len()].copy_from_slice(data),
        }
    }
}

impl Controller {
    /// For `flow`, which is the operation of `primitive` in `plan`.
    pub fn new(
        plan: &Plan,
        primitive: &Primitive,
        flow: &ControlFlow,
        inner_plans: &[InnerPlan],
        mut compile: impl FnMut(&Plan) -> Result<Program, Error>,
    ) -> Result<Self, Error> {
        let (outputs, is_loop) = (&primitive.outputs, flow.kind == Flow::While);
        let outer = |id| Source::of(plan, 0, id);
        let to_output =
            |from, place: usize| Transfer { from, to: plan.layout.offsets[outputs[place].index()] };
        let mut bodies = Vec::new();
        for (which, (body, inner)) in flow.bodies.iter().zip(inner_plans).enumerate() {
            let InnerPlan { plan: ref own, first_operation, offset, .. } = *inner;
            let mut written = Vec::from_iter(outputs.iter().map(|_| None));
            for (port, &place) in body.model.outputs().iter().zip(&body.destinations) {
                written[place] = Some(Source::of(own, offset, port.operand));
            }
            let mut is_private = vec![is_loop; outputs.len()];
            flow.bodies[1 - which].touched().for_each(|place| is_private[place] = false);
            let (mut each_call, mut all_calls) = (Transfers::default(), Transfers::default());
            for (port, &argument) in body.model.inputs().iter().zip(&body.arguments) {
                let to = offset + own.layout.offsets[port.operand.index()];
                let (from, stays) = match argument {
                    Argument::Fixed(id) => (outer(id), is_loop),
                    Argument::Carried(place) => {
                        // A list that the body updates in place is not copied in each iteration.
                        let here = Source::of(own, offset, port.operand);
                        let last = written[place].take_if(|new| is_private[place] && *new == here);
                        let stays = last.is_some();
                        all_calls.after.extend(last.map(|from| to_output(from, place)));
                        (outer(outputs[place]), stays)
                    }
                };
                if stays { &mut all_calls } else { &mut each_call }
                    .before
                    .push(Transfer { from, to });
            }
            let written = written.into_iter().enumerate();
            each_call
                .after
                .extend(written.filter_map(|(place, from)| Some(to_output(from?, place))));
            let program = compile(own).map_err(|error| renumbered(error, first_operation))?;
            bodies.push(InnerProgram { program, first_operation, offset, each_call, all_calls });
        }
        let condition = match flow.kind {
            Flow::If { condition } => condition,
            Flow::While => outputs[flow.carried.len()],
        };
        let starts =
            flow.carried.iter().enumerate().map(|(place, &id)| to_output(outer(id), place));
        Ok(Self {
            operation: primitive.origin,
            kind: plan.model.0.captions[primitive.origin.index()].kind.clone(),
            is_loop,
            condition: outer(condition),
            starts: starts.collect(),
            bodies,
        })
    }

    pub fn run(
        &self,
        arena: &mut [u8],
        run: &mut Run,
        run_body: &mut RunBody,
    ) -> Result<(), Error> {
        copy(&self.starts, arena);
        if !self.is_loop {
            run.check_deadline()?;
            return self.bodies[usize::from(!self.holds(arena))].call(arena, run, run_body);
        }
        let enclosing = run.loop_deadline;
        run.loop_deadline = enclosing.or_else(|| run.loop_timeout.map(Deadline::after));
        self.bodies.iter().for_each(|body| copy(&body.all_calls.before, arena));
        loop {
            self.bodies[0].call(arena, run, run_body)?;
            if !self.holds(arena) {
                break;
            }
            run.check_deadline()?;
            interrupt::check()?;
            self.count_iteration(run)?;
            self.bodies[1].call(arena, run, run_body)?;
        }
        self.bodies.iter().for_each(|body| copy(&body.all_calls.after, arena));
        run.loop_deadline = enclosing;
        Ok(())
    }

    fn holds(&self, arena: &[u8]) -> bool {
        match &self.condition {
            Source::Arena(range) => arena[range.start] != 0,
            Source::Constant(data) => data[0] != 0,
        }
    }

    /// All loops count together, since nested ones would multiply a limit of their own.
    fn count_iteration(&self, run: &mut Run) -> Result<(), InputError> {
        let most = run.options.max_iterations;
        if run.iterations == most {
            let reason = format!(
                "it has not ended, and the run's loops have made {most} iterations; the option max_iterations allows more"
            );
            return Err(InputError::Value { id: self.operation, kind: self.kind.clone(), reason });
        }
        run.iterations += 1;
        Ok(())
    }
}

impl InnerProgram {
    fn call(&self, arena: &mut [u8], run: &mut Run, run_body: &mut RunBody) -> Result<(), Error> {
        copy(&self.each_call.before, arena);
        run_body(self, &mut arena[self.offset..], run)
            .map_err(|error| renumbered(error, self.first_operation))?;
        copy(&self.each_call.after, arena);
        Ok(())
    }
}

/// Makes an error in a body name its operation as the enclosing plan does.
fn renumbered(mut error: Error, first_operation: usize) -> Error {
    if let Error::Input(InputError::Value { id, .. })
    | Error::Model(ModelError::Operation { id, .. }) = &mut error
    {
        *id = id.after(first_operation);
    }
    error
}
