//! The data of constants, which all graphs of a simulator keep once.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, Weak};

use foldhash::HashMap;
use hexbridge_kernels::{AlignedBytes, OutOfMemory, ensure_room};

use crate::lock::lock;
use crate::nodes::Packings;

/// A shorter constant takes less than an entry for it would.
const WORTH_SHARING: usize = 256;

pub(crate) struct ConstantData {
    pub bytes: AlignedBytes,
    /// What convolutions have made of the bytes.
    pub packings: Packings,
}

impl ConstantData {
    pub fn new(bytes: AlignedBytes) -> Arc<Self> {
        Arc::new(Self { bytes, packings: Packings::default() })
    }
}

/// Lets `Bytes` own a constant's data.
pub(crate) struct Owner(pub Arc<ConstantData>);

impl AsRef<[u8]> for Owner {
    fn as_ref(&self) -> &[u8] {
        &self.0.bytes
    }
}

/// The constants that some graph still holds, by their hash.
#[derive(Default)]
pub(crate) struct Constants(Mutex<HashMap<u64, Weak<ConstantData>>>);

impl Constants {
    /// A copy of `bytes`, or an equal constant.
    pub fn copy_of(&self, bytes: &[u8]) -> Result<Arc<ConstantData>, OutOfMemory> {
        let copy = || AlignedBytes::copy_of(bytes).map(ConstantData::new);
        if bytes.len() < WORTH_SHARING {
            return copy();
        }
        let mut known = lock(&self.0);
        let hash = known.hasher().hash_one(bytes);
        if let Some(equal) =
            known.get(&hash).and_then(Weak::upgrade).filter(|it| *it.bytes == *bytes)
        {
            return Ok(equal);
        }
        if known.len() == known.capacity() {
            known.retain(|_, data| data.strong_count() > 0);
            let len = known.len();
            ensure_room(4 * known.capacity() * size_of::<(u64, usize)>())?;
            // At least as many insertions again pass before the next sweep.
            known.reserve(len);
        }
        copy().inspect(|copy| drop(known.insert(hash, Arc::downgrade(copy))))
    }
}
