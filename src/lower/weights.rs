//! Constant bytes that remember what has been computed from them, so that a matrix with many
//! readers is gone through once.

use std::any::Any;
use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;

use bytes::Bytes;
use foldhash::HashMap;

/// By the name of a computation and its parameters.
type Results = HashMap<(&'static str, Vec<usize>), Box<dyn Any>>;

/// Clones share the bytes and what is remembered.
#[derive(Clone, Debug, Default)]
pub(super) struct Weights {
    bytes: Bytes,
    results: Rc<RefCell<Results>>,
}

impl Weights {
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        Self { bytes: bytes.into(), results: Rc::default() }
    }

    /// What `compute` gives for these bytes, now or earlier. `parameters` must hold all else that it reads.
    pub fn remember<T: Clone + 'static>(
        &self,
        name: &'static str,
        parameters: &[usize],
        compute: impl FnOnce(&[u8]) -> T,
    ) -> T {
        let key = (name, parameters.to_vec());
        let known =
            self.results.borrow().get(&key).and_then(|result| result.downcast_ref().cloned());
        known.unwrap_or_else(|| {
            let result = compute(self);
            self.results.borrow_mut().insert(key, Box::new(result.clone()));
            result
        })
    }

    /// As [`Self::remember`], for other weights.
    pub fn derive(
        &self,
        name: &'static str,
        parameters: &[usize],
        compute: impl FnOnce(&[u8]) -> Vec<u8>,
    ) -> Self {
        self.remember(name, parameters, |bytes| Self::new(compute(bytes)))
    }

    /// int8 codes as uint8.
    pub fn unsigned(&self) -> Self {
        self.derive("unsigned", &[], |codes| codes.iter().map(|code| code ^ 0x80).collect())
    }

    /// The bytes of a matrix of `rows` rows, transposed.
    pub fn transposed(&self, rows: usize) -> Self {
        self.derive("transposed", &[rows], |bytes| {
            let mut result = vec![0; bytes.len()];
            hexbridge_kernels::movement::transpose(
                bytes,
                &[rows, bytes.len() / rows],
                &[1, 0],
                &mut result,
                1,
            );
            result
        })
    }

    /// Replaces the bytes from `start` on. These weights then share nothing.
    pub fn overwrite(&mut self, start: usize, new: &[u8]) {
        let mut bytes = Vec::from(std::mem::take(self).bytes);
        bytes[start..][..new.len()].copy_from_slice(new);
        *self = Self::new(bytes);
    }
}

impl Deref for Weights {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl From<Weights> for Bytes {
    fn from(weights: Weights) -> Self {
        weights.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_computed_once_for_its_bytes_and_parameters() {
        let mut weights = Weights::new(vec![1, 2, 3, 4, 5, 6]);
        let (copy, first) = (weights.clone(), weights.unsigned().transposed(2));
        assert_eq!(*first, [129, 132, 130, 133, 131, 134]);
        assert_eq!(copy.unsigned().transposed(2).as_ptr(), first.as_ptr());
        assert_eq!(*copy.unsigned().transposed(3), [129, 131, 133, 130, 132, 134]);
        weights.overwrite(5, &[0]);
        assert_eq!((weights.unsigned()[5], copy.unsigned()[5]), (128, 134));
    }
}
