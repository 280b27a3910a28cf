//! Element-wise operations on one 8-bit value are together one function of that value, and so one table.

use std::collections::BTreeMap;

use bytes::Bytes;
use foldhash::HashMap;
use hexbridge_kernels::ensure_room;

use crate::cpu;
use crate::error::Error;
use crate::lower::{self, Context, Target};
use crate::model::operation::Lookup;
use crate::model::{Body, Operand, OperandId, Operands, Operation, Primitive};
use crate::options::Device;

/// The most primitives in a chain. A GELU that is spelled out has eight.
const LONGEST: usize = 10;

/// Primitives of which the last one's result alone is read elsewhere.
struct Chain {
    /// The one tensor that they read, besides single constants.
    root: OperandId,
    /// From the last to the first.
    members: Vec<usize>,
}

/// `body` with a table for each chain that it makes cheaper, if there is any.
pub(super) fn as_tables(
    body: &Body,
    target: &Target,
    device: Device,
) -> Result<Option<Body>, Error> {
    ensure_room(body.working_bytes())?;
    let mut finder = Finder {
        body,
        target,
        producers: body.producers(),
        readers: body.reader_counts(),
        packets: HashMap::default(),
    };
    let mut replacements = HashMap::default();
    for last in (0..body.primitives.len()).rev() {
        if replacements.contains_key(&last) {
            continue;
        }
        for chain in finder.chains(last).into_iter().rev() {
            let Some(table) = tabulate(body, &chain) else { continue };
            // One lookup is less than any two operations on the CPU, but not on the DSP.
            if device == Device::Cpu || finder.pays_on_dsp(&chain, &table)? {
                replacements.extend(chain.members.iter().map(|&index| (index, None)));
                replacements.insert(last, Some(table));
                break;
            }
        }
    }
    if replacements.is_empty() {
        return Ok(None);
    }
    let kept = body.primitives.iter().enumerate().filter_map(|(index, primitive)| {
        replacements.remove(&index).unwrap_or_else(|| Some(primitive.clone()))
    });
    Ok(Some(Body { primitives: kept.collect(), ..body.keeping_its_oracle() }))
}

struct Finder<'a> {
    body: &'a Body,
    target: &'a Target,
    producers: Vec<Option<usize>>,
    readers: Vec<usize>,
    /// Of each primitive by itself on the DSP, once it is known. `None` if it does not lower.
    packets: HashMap<usize, Option<u64>>,
}

impl Finder<'_> {
    /// The tensors that a primitive reads, if it maps each of their codes by itself to a code.
    fn tensors_of(&self, index: usize) -> Option<Vec<OperandId>> {
        let (Primitive { operation, outputs, .. }, operands) =
            (&self.body.primitives[index], &self.body.operands);
        if !matches!(operation, Operation::Unary(_) | Operation::Binary(_) | Operation::Convert(_))
        {
            return None;
        }
        let (mut inputs, result) = (operation.inputs(), &operands[outputs[0]]);
        let has_codes = |id: &OperandId| {
            let element = &operands[*id].ty.element;
            element.is_quant8() && element.quantization().is_some()
        };
        let all_have_codes = inputs.iter().chain(outputs).all(has_codes);
        inputs.retain(|&id| operands[id].data.is_none() || operands[id].ty.element_count() != 1);
        let is_alike = |id: &OperandId| {
            operands[*id].data.is_none() && operands[*id].shape() == result.shape()
        };
        (all_have_codes && inputs.iter().all(is_alike)).then_some(inputs)
    }

    /// The chains of several primitives that end in `last`, from the shortest to the longest.
    fn chains(&self, last: usize) -> Vec<Chain> {
        // What the members read from outside, by producer, and how often.
        let mut open: BTreeMap<(Option<usize>, OperandId), usize> = BTreeMap::new();
        let (mut chains, mut members, mut next) = (Vec::new(), Vec::new(), last);
        while members.len() < LONGEST
            && let Some(tensors) = self.tensors_of(next)
        {
            members.push(next);
            tensors
                .iter()
                .for_each(|&id| *open.entry((self.producers[id.index()], id)).or_default() += 1);
            let Some(((producer, latest), reads)) = open.pop_last() else { break };
            if open.is_empty() && members.len() > 1 {
                chains.push(Chain { root: latest, members: members.clone() });
            }
            let Some(producer) = producer.filter(|_| reads == self.readers[latest.index()]) else {
                break;
            };
            next = producer;
        }
        chains
    }

    fn pays_on_dsp(&mut self, chain: &Chain, table: &Primitive) -> Result<bool, Error> {
        let alone = |primitive| -> Result<_, Error> {
            let context = &mut Context::default();
            let offers = lower::lower(&self.body.operands, primitive, self.target, context)?;
            Ok(offers.ok().map(|offers| offers.own_packets()))
        };
        let Some(joined) = alone(table)? else { return Ok(false) };
        let mut apart = 0_u64;
        for &index in &chain.members {
            let packets = match self.packets.get(&index) {
                Some(&known) => known,
                None => alone(&self.body.primitives[index])?,
            };
            self.packets.insert(index, packets);
            apart = apart.saturating_add(packets.unwrap_or(u64::MAX));
        }
        Ok(joined < apart)
    }
}

/// The primitive that gives the very codes that the CPU gives for `chain`.
fn tabulate(body: &Body, chain: &Chain) -> Option<Primitive> {
    let (mut operands, mut renamed) = (Operands::default(), HashMap::default());
    let of_all_codes = |id: OperandId, data| {
        let ty = body.operands[id].ty.element.clone().shaped([256]);
        Operand { name: String::new(), ty, data }
    };
    let all_codes = Some(Bytes::from_iter(0..=u8::MAX));
    renamed.insert(chain.root, operands.push(of_all_codes(chain.root, all_codes)));
    let mut results = Bytes::new();
    for &index in chain.members.iter().rev() {
        let mut primitive = body.primitives[index].clone();
        for id in primitive.operation.inputs_mut() {
            let Operand { ty, data, .. } = &body.operands[*id];
            let single = || Operand {
                name: String::new(),
                ty: ty.element.clone().shaped([1]),
                data: data.clone(),
            };
            *id = *renamed.entry(*id).or_insert_with(|| operands.push(single()));
        }
        let result = operands.push(of_all_codes(primitive.outputs[0], None));
        renamed.insert(std::mem::replace(&mut primitive.outputs[0], result), result);
        results = cpu::evaluate(&operands, &primitive).ok()?.pop()?;
        operands.0[result.index()].data = Some(results.clone());
    }
    let lookup = Lookup { input: chain.root, table: Box::new(results[..].try_into().ok()?) };
    Some(Primitive { operation: lookup.into(), ..body.primitives[chain.members[0]].clone() })
}
