//! Runs a model on the caller's [`Buffer`]s, and lends the DSP those that it can use in place.

use std::time::Duration;

use foldhash::HashMap;
use hexbridge_kernels::try_reserve;

use super::compiled::{Action, Program};
use super::control_flow::Run;
use super::plan::{Plan, Task};
use super::{Session, byte_lens};
use crate::error::{Error, InputError};
use crate::lower::Edge;
use crate::model::OperandId;
use crate::runtime::{Buffer, Deadline, Transfer};

/// One tensor of one DSP call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Slot {
    action: usize,
    /// Among the call's inputs and then its outputs.
    tensor: usize,
}

/// Which ports a plan lets the DSP use in place. Ports count the inputs and then the outputs.
pub(super) struct Routes {
    /// By port: its slot, or why it is always copied.
    slots: Vec<Result<Slot, Transfer>>,
    ports: HashMap<Slot, usize>,
}

impl Routes {
    fn of(plan: &Plan) -> Self {
        let (body, owner) = (&*plan.model.0, |id: OperandId| plan.layout.owners[id.index()]);
        let (mut readers, mut slot_of) = (vec![0_usize; body.operands.0.len()], HashMap::default());
        let mut count = |read: &[OperandId]| read.iter().for_each(|&id| readers[owner(id)] += 1);
        count(&Vec::from_iter(body.results()));
        for (action, task) in plan.tasks.iter().enumerate() {
            match task {
                Task::Cpu(job) => count(&job.inputs(&body.primitives)),
                Task::ControlFlow { primitive, .. } => {
                    count(&body.primitives[*primitive].operation.inputs());
                }
                Task::Dsp { partition } => {
                    let call = &plan.partitions[*partition];
                    count(&call.inputs);
                    // Work after the call could fail, and must then leave the outputs as they were.
                    let outputs = call.outputs.iter().filter(|_| action + 1 == plan.tasks.len());
                    for (tensor, &id) in call.inputs.iter().chain(outputs).enumerate() {
                        slot_of.insert(owner(id), (Slot { action, tensor }, id));
                    }
                }
            }
        }
        let route = |port: OperandId| {
            let found = slot_of.get(&owner(port)).filter(|_| readers[owner(port)] == 1);
            let &(slot, id) = found.ok_or(Transfer::UsedByHost)?;
            let is_unchanged = matches!(Edge::of(&body.operands[id].ty.element), Edge::Copy);
            is_unchanged.then_some(slot).ok_or(Transfer::Converted)
        };
        let slots: Vec<_> =
            body.inputs.iter().chain(&body.outputs).map(|port| route(port.operand)).collect();
        let ports = slots.iter().enumerate().filter_map(|(port, slot)| Some((slot.ok()?, port)));
        Self { ports: ports.collect(), slots }
    }
}

impl Program {
    fn routes(&self) -> &Routes {
        self.routes.get_or_init(|| Routes::of(&self.plan))
    }

    fn transfer(&self, port: usize, buffer: &Buffer, deadline: Option<Deadline>) -> Transfer {
        self.routes().slots[port].map_or_else(
            |reason| reason,
            |Slot { action, tensor }| {
                let graph = self.actions[action].graph().expect("a slot is that of a DSP call");
                graph.transfer(tensor, buffer, deadline)
            },
        )
    }
}

/// The buffer of each port.
fn by_port<'a>(
    inputs: &'a [&Buffer],
    outputs: &'a [&mut Buffer],
) -> impl Fn(usize) -> &'a Buffer + Copy {
    |port| inputs.get(port).map_or_else(|| &*outputs[port - inputs.len()], |input| *input)
}

impl Session {
    /// Runs the model on [`Buffer`]s of exactly their tensors' sizes. The DSP uses each in place
    /// where it can, and the others are copied. The result says which, for each input and then each
    /// output. A `deadline` is as in [`Self::run_into_within`].
    ///
    /// After the first run it allocates nothing. If it fails, the state is as it was. So are the
    /// outputs, unless the DSP fails while it writes one in place.
    pub fn run_buffers(
        &mut self,
        inputs: &[&Buffer],
        outputs: &mut [&mut Buffer],
        deadline: Option<Duration>,
    ) -> Result<&[Transfer], Error> {
        let model = self.compiled.model();
        let sizes = inputs.iter().map(|input| input.size());
        InputError::check_sizes("input", sizes, byte_lens(model.inputs()))?;
        let sizes = outputs.iter().map(|output| output.size());
        InputError::check_sizes("output", sizes, byte_lens(model.outputs()))?;
        outputs.iter().try_for_each(|output| output.check_writable())?;
        self.transfers.clear();
        try_reserve(&mut self.transfers, inputs.len() + outputs.len())?;
        self.transfers.resize(inputs.len() + outputs.len(), Transfer::UsedByHost);

        match self.perform_on_buffers(inputs, outputs, deadline.map(Deadline::after)) {
            Err(error) if self.compiled.plan().falls_back_on(&error) => {
                self.transfers.fill(Transfer::UsedByHost);
                self.fall_back(&error, &mut |cpu| {
                    cpu.run_buffers(inputs, outputs, deadline).map(drop)
                })?;
            }
            outcome => outcome.and_then(|()| self.deliver_to_buffers(outputs))?,
        }
        Ok(&self.transfers)
    }

    /// Nothing tells beforehand whether FastRPC's driver maps a descriptor, and its refusal has no
    /// status of its own. It shows in a call that fails with the buffers, and works with copies.
    fn perform_on_buffers(
        &mut self,
        inputs: &[&Buffer],
        outputs: &[&mut Buffer],
        deadline: Option<Deadline>,
    ) -> Result<(), Error> {
        let buffer = by_port(inputs, outputs);
        self.begin_run()?;
        for (port, transfer) in self.transfers.iter_mut().enumerate() {
            *transfer = self.compiled.0.transfer(port, buffer(port), deadline);
        }
        let outcome = self.perform_with_transfers(buffer, deadline);
        let is_suspect =
            matches!(&outcome, Err(Error::Runtime(error)) if error.may_be_of_a_buffer());
        if !is_suspect || !self.transfers.contains(&Transfer::InPlace) {
            return outcome;
        }
        let ports = 0..self.transfers.len();
        let lent: Vec<_> =
            ports.filter(|&port| self.transfers[port] == Transfer::InPlace).collect();
        lent.iter().for_each(|&port| self.transfers[port] = Transfer::NotShared);
        self.begin_run()?;
        self.perform_with_transfers(buffer, deadline)?;
        log::warn!("a call failed with buffers in place, so they are copied from now on");
        lent.iter().for_each(|&port| buffer(port).note_refusal());
        Ok(())
    }

    fn perform_with_transfers<'a>(
        &mut self,
        buffer: impl Fn(usize) -> &'a Buffer,
        deadline: Option<Deadline>,
    ) -> Result<(), Error> {
        for port in 0..self.compiled.model().inputs().len() {
            if self.transfers[port] != Transfer::InPlace {
                buffer(port).read(|bytes| self.put_input(port, bytes))?;
            }
        }
        let (program, arena) = (&*self.compiled.0, self.arena.as_mut());
        let run = &mut Run::new(&program.plan.options, self.scratch.as_mut(), deadline);
        run.limit_loops(self.loop_timeout);
        program.actions.iter().enumerate().try_for_each(|(index, action)| {
            let Action::Dsp { partition, graph } = action else {
                return program.perform(action, arena, run);
            };
            let loans = &|tensor| {
                let &port = program.routes().ports.get(&Slot { action: index, tensor })?;
                (self.transfers[port] == Transfer::InPlace).then(|| buffer(port))
            };
            program.offload(*partition, graph, arena, loans, deadline)
        })
    }

    fn deliver_to_buffers(&mut self, outputs: &mut [&mut Buffer]) -> Result<(), Error> {
        let first = self.transfers.len() - outputs.len();
        for (index, output) in outputs.iter_mut().enumerate() {
            if self.transfers[first + index] != Transfer::InPlace {
                output.write(|bytes| bytes.copy_from_slice(self.output(index)))?;
            }
        }
        self.end_run();
        Ok(())
    }
}
