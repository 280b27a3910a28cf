//! Where the tensors of a prepared graph live.

use std::collections::BTreeSet;
use std::sync::Arc;

use hexbridge_graph::nodes::Fact;
use hexbridge_kernels::AlignedBytes;

use crate::constants::ConstantData;
use crate::nodes::Packings;

/// Where one tensor lives.
pub(super) enum Place {
    Constant {
        /// Gone once every reader has packed it.
        data: Option<Arc<ConstantData>>,
        readers: usize,
    },
    /// A buffer of the arena, shared with tensors whose lives do not overlap.
    Slot(usize),
}

/// The data of all tensors.
#[derive(Default)]
pub(super) struct Store {
    pub places: Vec<Place>,
    pub slots: Vec<AlignedBytes>,
}

impl Store {
    pub fn slot(&mut self, tensor: usize) -> &mut AlignedBytes {
        match self.places[tensor] {
            Place::Slot(slot) => &mut self.slots[slot],
            Place::Constant { .. } => unreachable!("no node writes a constant"),
        }
    }

    /// Notes that one reader no longer needs a tensor, if it is a constant.
    pub fn release(&mut self, tensor: usize) {
        if let Place::Constant { data, readers } = &mut self.places[tensor] {
            *readers -= 1;
            data.take_if(|_| *readers == 0);
        }
    }
}

/// The inputs of one node.
#[derive(Clone, Copy)]
pub(crate) struct Tensors<'a> {
    pub(super) indices: &'a [usize],
    pub(super) facts: &'a [Fact],
    pub(super) store: &'a Store,
}

impl<'a> Tensors<'a> {
    pub fn fact(&self, index: usize) -> &'a Fact {
        &self.facts[self.indices[index]]
    }

    /// What has been packed from an input, if it is a constant that is still there.
    pub fn packings(&self, index: usize) -> Option<&'a Packings> {
        match &self.store.places[*self.indices.get(index)?] {
            Place::Constant { data, .. } => data.as_ref().map(|data| &data.packings),
            Place::Slot(_) => None,
        }
    }

    #[inline]
    pub fn bytes(&self, index: usize) -> Option<&'a [u8]> {
        match &self.store.places[self.indices[index]] {
            Place::Constant { data, .. } => data.as_ref().map(|data| &*data.bytes),
            Place::Slot(slot) => Some(&self.store.slots[*slot][..self.fact(index).len]),
        }
    }
}

/// Hands out slots to tensors in the order of their lives.
#[derive(Default)]
pub(super) struct SlotPlanner {
    sizes: Vec<usize>,
    /// The size and number of each free slot.
    free: BTreeSet<(usize, usize)>,
}

impl SlotPlanner {
    /// Tensors up to this size, such as ranges, keep to slots of their own.
    const SMALL: usize = 128;

    /// The smallest free slot that is large enough, else the largest, which grows, else a new one.
    pub fn take(&mut self, size: usize) -> usize {
        let size = size.max(Self::SMALL);
        let same_class =
            |&(free, _): &(usize, usize)| (free == Self::SMALL) == (size == Self::SMALL);
        let best = self.free.range((size, 0)..).next().or(self.free.last()).copied();
        let Some(entry @ (free, slot)) = best.filter(same_class) else {
            self.sizes.push(size);
            return self.sizes.len() - 1;
        };
        self.free.remove(&entry);
        self.sizes[slot] = free.max(size);
        slot
    }

    pub fn give_back(&mut self, slot: usize) {
        self.free.insert((self.sizes[slot], slot));
    }

    pub fn into_slots(self) -> Vec<AlignedBytes> {
        self.sizes.iter().map(|_| AlignedBytes::default()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::SlotPlanner;

    #[test]
    fn a_chain_needs_two_large_slots() {
        let mut planner = SlotPlanner::default();
        let mut previous = [planner.take(1000), planner.take(4)];
        for size in [4000, 500, 8000, 300] {
            let next = [planner.take(size), planner.take(4)];
            assert!(next.iter().all(|slot| !previous.contains(slot)));
            previous.into_iter().for_each(|slot| planner.give_back(slot));
            previous = next;
        }
        planner.sizes.sort();
        assert_eq!(planner.sizes, [128, 128, 1000, 8000]);
    }
}
