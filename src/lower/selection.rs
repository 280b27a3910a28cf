//! Picks one of the fragments that each primitive offers, so that the whole costs little.
//!
//! A fragment's cost depends on its neighbours, since a tensor that changes its shape or its layout
//! between two is copied. So each primitive keeps the cheapest way to each form of its result, given
//! the ways to its inputs. The picking then goes backwards, when the readers are known. That is
//! exact for a chain. Where a tensor has several readers, each answers for its share.

use std::rc::Rc;

use foldhash::HashMap;

use super::fragment::Definition;
use super::price::{Form, Prices};
use super::{Edge, Fragment, Lowered, Target};
use crate::model::{Body, OperandId, Operands, Primitive};

/// The most forms of one result that later primitives may choose among.
const MOST_FORMS: usize = 4;

/// A fragment with the forms in which it finds its inputs.
pub(super) struct Candidate {
    pub fragment: Fragment,
    reads: Vec<Form>,
    gives: Vec<(OperandId, Form)>,
    /// Its own packets.
    own_packets: u64,
    /// With what the forms of its inputs cost beyond the cheapest.
    packets: u64,
}

/// The ways to compute one primitive, of which there is at least one. The cheapest comes first.
pub(crate) struct Offers(pub(super) Vec<Candidate>);

impl Offers {
    /// Why they are slower than the CPU, if they are.
    pub fn slow(&self) -> Option<&'static str> {
        self.0[0].fragment.slow
    }

    /// What the first takes, without its neighbours.
    pub fn own_packets(&self) -> u64 {
        self.0[0].own_packets
    }

    pub(super) fn into_cheapest(mut self) -> Fragment {
        self.0.swap_remove(0).fragment
    }
}

/// The forms in which the primitives so far can leave their results on the DSP.
#[derive(Default)]
pub(super) struct Supply {
    /// Each with its packets beyond the cheapest, in a share for one reader.
    forms: HashMap<OperandId, Rc<[(Form, u64)]>>,
    readers: Vec<usize>,
    prices: Prices,
}

impl Supply {
    pub fn new(body: &Body) -> Self {
        Self { readers: body.reader_counts(), ..Self::default() }
    }

    /// Of these operands alone, each numbered by its place among them.
    pub fn renumbered(&self, ids: &[OperandId]) -> Self {
        let entry = |(id, place)| Some((OperandId(place), Rc::clone(self.forms.get(id)?)));
        Self { forms: ids.iter().zip(0..).filter_map(entry).collect(), ..Self::default() }
    }

    /// None for what comes from the host, which can give any shape.
    pub fn forms(&self, id: OperandId) -> impl Iterator<Item = Form> {
        self.forms.get(&id).into_iter().flat_map(|forms| forms.iter().map(|&(form, _)| form))
    }

    /// Prices the fragments of one primitive, and keeps those that a reader could prefer.
    pub fn offer(
        &mut self,
        operands: &Operands,
        target: &Target,
        fragments: Vec<Fragment>,
    ) -> Offers {
        let mut all = Vec::new();
        for fragment in fragments {
            self.add_candidates(operands, target, fragment, &mut all);
        }
        all.sort_by_key(|candidate| candidate.packets);
        let mut kept: Vec<Candidate> = Vec::new();
        for candidate in all {
            let mut is_beaten = |cheaper: &Candidate| {
                let pairs = cheaper.gives.iter().zip(&candidate.gives);
                let changes = pairs.map(|(&(id, from), &(_, to))| {
                    self.prices.change(target, element_size(operands, id), from, to)
                });
                cheaper.packets + changes.sum::<u64>() <= candidate.packets
            };
            if kept.len() < MOST_FORMS && !kept.iter().any(&mut is_beaten) {
                kept.push(candidate);
            }
        }
        self.record(&kept);
        Offers(kept)
    }

    /// Some nodes follow the layout of their input, so a fragment is priced with its inputs in
    /// slices wherever they can be, and flat wherever they can be.
    fn add_candidates(
        &mut self,
        operands: &Operands,
        target: &Target,
        fragment: Fragment,
        candidates: &mut Vec<Candidate>,
    ) {
        let forms_of = |prefers_d32: bool| {
            let form = |&(id, shape): &_| {
                let is_sliced = |form: &Form| form.shape == shape && form.is_d32();
                let is_d32 = prefers_d32 || self.forms(id).all(|form| is_sliced(&form));
                self.forms(id).find(is_sliced).filter(|_| is_d32).unwrap_or(Form::flat(shape))
            };
            Vec::from_iter(fragment.inputs.iter().map(form))
        };
        let mut variants = vec![forms_of(true), forms_of(false)];
        variants.dedup();
        let copies = std::iter::repeat_n(fragment, variants.len());
        for (reads, fragment) in variants.into_iter().zip(copies) {
            let (own_packets, gives) = super::price::of(operands, target, &fragment, &reads);
            let mut packets = own_packets;
            for (&(id, _), &wanted) in fragment.inputs.iter().zip(&reads) {
                let size = element_size(operands, id);
                let forms = self.forms.get(&id).into_iter().flat_map(|forms| forms.iter());
                let ways = forms
                    .map(|&(form, extra)| extra + self.prices.change(target, size, form, wanted));
                packets += ways.min().unwrap_or(0);
            }
            candidates.push(Candidate { fragment, reads, gives, own_packets, packets });
        }
    }

    fn record(&mut self, kept: &[Candidate]) {
        for (place, &(id, _)) in kept[0].gives.iter().enumerate() {
            let readers = self.readers.get(id.index()).map_or(1, |&count| count.max(1)) as u64;
            let form = |candidate: &Candidate| {
                Some((
                    candidate.gives.get(place)?.1,
                    (candidate.packets - kept[0].packets) / readers,
                ))
            };
            self.forms.insert(id, kept.iter().filter_map(form).collect());
        }
        for &(id, definition) in &kept[0].fragment.outputs {
            if let Definition::Alias(source) = definition {
                self.forms.extend(self.forms.get(&source).cloned().map(|forms| (id, forms)));
            }
        }
    }
}

fn element_size(operands: &Operands, id: OperandId) -> usize {
    Edge::element_size(&operands[id].ty.element)
}

/// The fragment of each primitive of `body`, from its offers.
pub(crate) fn select(
    body: &Body,
    target: &Target,
    offers: Vec<Lowered<Offers>>,
) -> Vec<Lowered<Fragment>> {
    let mut demand = Demand::default();
    // The host takes any shape, but no slices.
    body.results().for_each(|id| demand.add(id, None));
    let pick = |(primitive, offers): (&Primitive, Lowered<Offers>)| {
        if offers.is_err() {
            primitive.operation.inputs().into_iter().for_each(|id| demand.add(id, None));
        }
        Ok(demand.pick(&body.operands, target, offers?))
    };
    let mut picked: Vec<_> = body.primitives.iter().zip(offers).rev().map(pick).collect();
    picked.reverse();
    picked
}

/// The forms in which the fragments picked so far read each operand. `None` is the host.
#[derive(Default)]
struct Demand {
    forms: HashMap<OperandId, Vec<Option<Form>>>,
    prices: Prices,
}

impl Demand {
    fn add(&mut self, id: OperandId, form: Option<Form>) {
        let known = self.forms.entry(id).or_default();
        // A few tell enough, and a tensor may have thousands of readers.
        if known.len() < MOST_FORMS && !known.contains(&form) {
            known.push(form);
        }
    }

    fn pick(&mut self, operands: &Operands, target: &Target, offers: Offers) -> Fragment {
        let Offers(mut candidates) = offers;
        if candidates.len() > 1 {
            candidates.sort_by_cached_key(|candidate| {
                let mut packets = candidate.packets;
                for &(id, given) in &candidate.gives {
                    for wanted in self.forms.get(&id).into_iter().flatten() {
                        let wanted = wanted.unwrap_or(Form::flat(given.shape));
                        packets +=
                            self.prices.change(target, element_size(operands, id), given, wanted);
                    }
                }
                packets
            });
        }
        let Candidate { fragment, reads, .. } = candidates.swap_remove(0);
        fragment.inputs.iter().zip(reads).for_each(|(&(id, _), form)| self.add(id, Some(form)));
        for &(id, definition) in &fragment.outputs {
            let wanted = self.forms.remove(&id).unwrap_or_default();
            if let Definition::Alias(source) = definition {
                wanted.into_iter().for_each(|form| self.add(source, form));
            }
        }
        fragment
    }
}
