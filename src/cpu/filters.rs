//! Packs each filter once, however many kernels read it.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use hexbridge_kernels::{AlignedBytes, ConvPlan, FilterForm, Layout, OutOfMemory, PackedFilter};

use super::KernelError;
use crate::memory::Reader;
use crate::model::{OperandId, Operands, limits};

/// The weights of one product, and how that is computed.
pub(super) struct Filter {
    pub plan: ConvPlan,
    pub layout: Layout,
    /// The operands whose bytes follow each other.
    pub parts: Vec<OperandId>,
    /// If there are any, the parts are pairs of matrices side by side, of which these columns count.
    pub columns: Option<Range<usize>>,
}

/// Knows weights by their address, since many tensors may have one buffer.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    form: FilterForm,
    layout: Layout,
    parts: Vec<*const [u8]>,
    columns: Option<Range<usize>>,
}

impl Filter {
    fn key(&self, weights: Reader) -> Key {
        let parts = self.parts.iter().map(|&id| std::ptr::from_ref(weights.bytes(id))).collect();
        Key { form: self.plan.form(), layout: self.layout, parts, columns: self.columns.clone() }
    }

    fn pack(&self, weights: Reader) -> Result<PackedFilter, KernelError> {
        limits::check_packed(self.plan.packed_bytes())?;
        Ok(match self.parts[..] {
            [only] => self.plan.pack(weights.bytes(only), self.layout)?,
            _ => self.plan.pack(&self.joined(weights)?, self.layout)?,
        })
    }

    fn joined(&self, weights: Reader) -> Result<AlignedBytes, OutOfMemory> {
        let Some(columns) = &self.columns else {
            return concatenated(self.parts.iter().map(|&id| weights.bytes(id)));
        };
        let rows = |id| weights.bytes(id).chunks(weights.operands()[id].shape()[1]);
        let pairs = self.parts.chunks(2).flat_map(|pair| rows(pair[0]).zip(rows(pair[1])));
        concatenated(pairs.flat_map(|(left, right)| {
            let [start, end] = [columns.start, columns.end];
            let in_right = start.saturating_sub(left.len())..end.saturating_sub(left.len());
            [&left[start.min(left.len())..end.min(left.len())], &right[in_right]]
        }))
    }
}

fn concatenated<'a>(
    pieces: impl Iterator<Item = &'a [u8]> + Clone,
) -> Result<AlignedBytes, OutOfMemory> {
    let len = pieces.clone().map(<[u8]>::len).fold(0, usize::saturating_add);
    let (mut whole, mut start) = (AlignedBytes::zeroed(len)?, 0);
    for piece in pieces {
        whole[start..][..piece.len()].copy_from_slice(piece);
        start += piece.len();
    }
    Ok(whole)
}

/// The filters that have been packed. Their weights must stay as they are while this lives.
#[derive(Default)]
pub(super) struct PackedFilters(RefCell<HashMap<Key, Arc<PackedFilter>>>);

impl PackedFilters {
    pub fn get(&self, filter: &Filter, weights: Reader) -> Result<Arc<PackedFilter>, KernelError> {
        let (mut packed, key) = (self.0.borrow_mut(), filter.key(weights));
        if let Some(known) = packed.get(&key) {
            return Ok(Arc::clone(known));
        }
        Ok(Arc::clone(packed.entry(key).or_insert(filter.pack(weights)?.into())))
    }
}

/// Adds up what constant filters will take, before any is packed.
#[derive(Default)]
pub(super) struct Tally {
    seen: HashSet<Key>,
    pub bytes: u64,
}

impl Tally {
    pub fn add(&mut self, filter: &Filter, operands: &Operands) {
        if filter.parts.iter().all(|&id| operands[id].data.is_some()) {
            let is_new = self.seen.insert(filter.key(Reader::new(operands, &[], &[])));
            let packed = if is_new { filter.plan.packed_bytes() } else { 0 };
            self.bytes = self.bytes.saturating_add(packed).saturating_add(filter.plan.own_bytes());
        }
    }
}
