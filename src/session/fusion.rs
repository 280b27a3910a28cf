//! Finds the CPU primitives that can spare a pass over memory: by sharing a kernel, or by writing
//! over an input.
//!
//! Primitives that share a kernel run where the last of them would, so those before it are put off.

use std::collections::BTreeMap;

use super::partition::Group;
use crate::cpu::{Form, Job, LONGEST_FORMULA, Layer, reads_untransposed};
use crate::model::{Body, DataType, OperandId, Operation};

/// The most groups by which a primitive is put off for one other. Its inputs take up memory meanwhile.
const LONGEST_DELAY: usize = 16;

/// A smaller tensor stays in the cache anyway, so writing over it does not pay for the copy that this takes.
const LEAST_OVERWRITTEN: usize = 64 << 10;

/// The job that runs at each primitive. A primitive that has none is part of a later one's job, or
/// is not the CPU's. No primitives share a kernel unless `joins`.
pub(super) fn jobs(body: &Body, groups: &[Group], joins: bool) -> Vec<Option<Job>> {
    let mut finder = Finder::new(body, groups);
    let on_cpu = groups.iter().rev().filter_map(|group| match *group {
        Group::Cpu { primitive } => Some(primitive),
        Group::Dsp { .. } => None,
    });
    let mut jobs = vec![None; body.primitives.len()];
    let joiners: [Joiner; 4] =
        [Finder::untransposed, Finder::separable, Finder::layer, Finder::formula];
    let single: Joiner = |_, index| Some(Job::new(vec![index], Form::Single));
    for find in joiners.into_iter().filter(|_| joins).chain([single]) {
        for index in on_cpu.clone() {
            if let Some(job) = finder.is_free[index].then(|| find(&finder, index)).flatten() {
                let last = job.last();
                finder.claim(&job);
                jobs[last] = Some(job);
            }
        }
    }
    let last_reads = finder.last_reads();
    jobs.iter_mut()
        .flatten()
        .for_each(|job| job.overwritten = finder.overwritten(job, &last_reads));
    jobs
}

/// Looks for a job around a primitive that is free.
type Joiner<'a> = fn(&Finder<'a>, usize) -> Option<Job>;

struct Finder<'a> {
    body: &'a Body,
    /// By operand.
    reader_counts: Vec<usize>,
    producers: Vec<Option<usize>>,
    last_readers: Vec<Option<usize>>,
    /// By primitive: the group at which it runs.
    times: Vec<usize>,
    /// By primitive: whether it is the CPU's, and in no job yet.
    is_free: Vec<bool>,
}

impl<'a> Finder<'a> {
    fn new(body: &'a Body, groups: &[Group]) -> Self {
        let count = body.primitives.len();
        let (mut times, mut is_free) = (vec![0; count], vec![false; count]);
        for (time, group) in groups.iter().enumerate() {
            match group {
                &Group::Cpu { primitive } => (times[primitive], is_free[primitive]) = (time, true),
                Group::Dsp { primitives, .. } => primitives.iter().for_each(|&at| times[at] = time),
            }
        }
        let mut last_readers = vec![None; body.operands.0.len()];
        for (index, primitive) in body.primitives.iter().enumerate() {
            primitive
                .operation
                .inputs()
                .iter()
                .for_each(|id| last_readers[id.index()] = Some(index));
        }
        let (reader_counts, producers) = (body.reader_counts(), body.producers());
        Self { body, reader_counts, producers, last_readers, times, is_free }
    }

    fn claim(&mut self, job: &Job) {
        let time = self.times[job.last()];
        for &index in &job.primitives {
            (self.times[index], self.is_free[index]) = (time, false);
        }
    }

    fn output(&self, index: usize) -> OperandId {
        self.body.primitives[index].outputs[0]
    }

    fn element_count(&self, id: OperandId) -> usize {
        self.body.operands[id].ty.element_count()
    }

    fn can_join(&self, first: usize, last: usize) -> bool {
        self.is_free[first]
            && self.is_free[last]
            && self.times[last] <= self.times[first] + LONGEST_DELAY
    }

    /// The primitive that makes `id`, if `last`'s job has all of its `reads` and may take it too.
    fn private_producer(&self, id: OperandId, reads: usize, last: usize) -> Option<usize> {
        let producer = self.producers[id.index()]?;
        (self.reader_counts[id.index()] == reads && self.can_join(producer, last))
            .then_some(producer)
    }

    /// A product, and the transpose that makes its weights.
    fn untransposed(&self, last: usize) -> Option<Job> {
        let Operation::MatMul(product) = &self.body.primitives[last].operation else { return None };
        let first = self.private_producer(product.right, 1, last)?;
        reads_untransposed(&self.body.operands, &self.body.primitives[first])
            .then(|| Job::new(vec![first, last], Form::Untransposed))
    }

    /// The one primitive that reads `id`, if it may join the job of `first`.
    fn sole_reader(&self, id: OperandId, first: usize) -> Option<usize> {
        let reader = self.last_readers[id.index()]?;
        (self.reader_counts[id.index()] == 1 && self.can_join(first, reader)).then_some(reader)
    }

    /// A convolution, with all after it that it can do too.
    fn longest_layer(&self, first: usize) -> Option<(Vec<usize>, Layer)> {
        let Body { operands, primitives, .. } = self.body;
        let (mut layer, mut members) = (Layer::of(operands, &primitives[first])?, vec![first]);
        let mut value = self.output(first);
        while let Some(next) = self.sole_reader(value, first)
            && let Some(longer) = layer.then(operands, value, &primitives[next])
        {
            members.push(next);
            (layer, value) = (longer, self.output(next));
        }
        // A reshape at the end costs nothing by itself.
        let is_alias = |index: &mut usize| primitives[*index].aliased_input(operands).is_some();
        while members.pop_if(is_alias).is_some() {}
        Some((members, layer))
    }

    fn layer(&self, first: usize) -> Option<Job> {
        let (members, layer) = self.longest_layer(first)?;
        Some(Job::new(members, Form::Layer(layer.into())))
    }

    fn separable(&self, first: usize) -> Option<Job> {
        let (members, depthwise) = self.longest_layer(first)?;
        let between = self.output(*members.last()?);
        let (later, pointwise) = self.longest_layer(self.sole_reader(between, first)?)?;
        (depthwise.can_feed(&self.body.operands, &pointwise)).then(|| {
            Job::new([members, later].concat(), Form::Separable([depthwise, pointwise].into()))
        })
    }

    /// The primitives that `index` brings into the formula of `last`, if it is a function of each
    /// float: itself, and before a selection its comparison.
    #[expect(clippy::wildcard_enum_match_arm, reason = "a kernel of its own is always right")]
    fn step(&self, index: usize, last: usize) -> Option<Vec<usize>> {
        let Body { operands, primitives, .. } = self.body;
        let is_float = |id: OperandId| operands[id].ty.data_type() == DataType::F32;
        let is_whole =
            |index| self.element_count(self.output(index)) == self.element_count(self.output(last));
        let step = match &primitives[index].operation {
            Operation::Unary(_) | Operation::Binary(_) => vec![index],
            Operation::Select(select) => {
                let before = self.private_producer(select.condition, 1, last)?;
                let Operation::Compare(compare) = &primitives[before].operation else {
                    return None;
                };
                (is_float(compare.a) && is_whole(before)).then(|| vec![before, index])?
            }
            _ => return None,
        };
        (is_float(self.output(index)) && is_whole(index)).then_some(step)
    }

    /// A function of each float, and those before it whose results nothing else reads.
    fn formula(&self, last: usize) -> Option<Job> {
        // What the members read from other primitives, and how often. The latest producer comes last.
        let mut open = BTreeMap::<(Option<usize>, OperandId), usize>::new();
        let (mut members, mut next) = (Vec::new(), Some(self.step(last, last)?));
        while let Some(step) = next {
            for id in step.iter().flat_map(|&index| self.body.primitives[index].operation.inputs())
            {
                *open.entry((self.producers[id.index()], id)).or_default() += 1;
            }
            members.splice(..0, step);
            let mut candidates = std::iter::from_fn(|| open.pop_last());
            next = candidates.find_map(|((_, id), reads)| {
                let step = self.step(self.private_producer(id, reads, last)?, last)?;
                (members.len() + step.len() <= LONGEST_FORMULA).then_some(step)
            });
        }
        Some(Job::new(members, Form::Formula))
    }

    /// For each operand, the group that reads its bytes last. `None` if that is not known here: it
    /// is a result, or has an alias.
    fn last_reads(&self) -> Vec<Option<usize>> {
        let mut last_reads = vec![Some(0); self.body.operands.0.len()];
        for (primitive, &time) in self.body.primitives.iter().zip(&self.times) {
            let is_alias = primitive.aliased_input(&self.body.operands).is_some();
            for id in primitive.operation.inputs() {
                let last = &mut last_reads[id.index()];
                *last = last.filter(|_| !is_alias).map(|last: usize| last.max(time));
            }
        }
        self.body.results().for_each(|id| last_reads[id.index()] = None);
        last_reads
    }

    /// The input into whose memory `job` may write.
    fn overwritten(&self, job: &Job, last_reads: &[Option<usize>]) -> Option<OperandId> {
        let (Body { operands, primitives, .. }, last) = (self.body, job.last());
        let is_alias = |index: usize| primitives[index].aliased_input(operands).is_some();
        match job.form {
            // Otherwise a loop would copy a whole list to store one row of it.
            Form::Single => primitives[last].operation.updated_input().filter(|&id| {
                let is_shared =
                    operands[id].data.is_some() || self.producers[id.index()].is_some_and(is_alias);
                self.reader_counts[id.index()] == 1 && !is_shared
            }),
            Form::Formula => {
                let len = operands[self.output(last)].ty.byte_len();
                job.inputs(primitives).into_iter().find(|&id| {
                    len >= LEAST_OVERWRITTEN
                        && operands[id].ty.byte_len() == len
                        && last_reads[id.index()] == Some(self.times[last])
                        && self.producers[id.index()].is_some_and(|index| !is_alias(index))
                })
            }
            Form::Layer(_) | Form::Separable(_) | Form::Untransposed => None,
        }
    }
}
