//! Keeps equal constants at one address, by which later stages know that they are equal.

use bytes::Bytes;
use foldhash::HashSet;
use hexbridge_kernels::{AlignedBytes, OutOfMemory};

#[derive(Clone, Default)]
pub(crate) struct Constants {
    by_content: HashSet<Bytes>,
    /// The [`address`] of each, which spares hashing a constant that comes again.
    addresses: HashSet<(usize, usize)>,
    bytes: u64,
}

/// Where `data` starts, and its length.
pub(crate) fn address(data: &[u8]) -> (usize, usize) {
    (data.as_ptr().addr(), data.len())
}

impl Constants {
    /// `data`, or an equal constant that came earlier.
    pub fn share(&mut self, data: Bytes) -> Result<Bytes, OutOfMemory> {
        if self.addresses.contains(&address(&data)) {
            return Ok(data);
        }
        self.by_content.get(&data).cloned().map_or_else(|| self.insert(data), Ok)
    }

    /// An aligned copy of `data`, or an equal constant that came earlier.
    pub fn copy_of(&mut self, data: &[u8]) -> Result<Bytes, OutOfMemory> {
        match self.by_content.get(data) {
            Some(known) => Ok(known.clone()),
            None => self.insert(Bytes::from_owner(AlignedBytes::copy_of(data)?)),
        }
    }

    fn insert(&mut self, data: Bytes) -> Result<Bytes, OutOfMemory> {
        let grown = self.by_content.try_reserve(1).and(self.addresses.try_reserve(1));
        grown.map_err(|_| OutOfMemory::of(2 * self.by_content.len() * size_of::<Bytes>()))?;
        self.addresses.insert(address(&data));
        self.by_content.insert(data.clone());
        self.bytes += data.len() as u64;
        Ok(data)
    }

    /// The bytes of all of them.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_bytes_get_one_address_and_count_once() {
        let mut constants = Constants::default();
        let first = constants.copy_of(&[1, 2, 3]).unwrap();
        let again = [constants.copy_of(&[1, 2, 3]), constants.share(vec![1, 2, 3].into())];
        assert_eq!(again.map(|data| address(&data.unwrap())), [address(&first); 2]);
        assert_eq!(constants.share(first.slice(..2)).unwrap(), [1, 2][..]);
        assert_eq!(constants.bytes(), 5);
    }
}
