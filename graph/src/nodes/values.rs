//! Numbers in bytes of any alignment.

use std::marker::PhantomData;

use bytemuck::Pod;

/// The elements of a parameter such as a list of axes.
#[derive(Clone, Copy, Debug)]
pub struct Values<'a, T> {
    bytes: &'a [u8],
    element: PhantomData<T>,
}

impl<'a, T: Pod> Values<'a, T> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, element: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.bytes.len() / size_of::<T>()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, index: usize) -> Option<T> {
        self.bytes.chunks_exact(size_of::<T>()).nth(index).map(bytemuck::pod_read_unaligned)
    }

    pub fn iter(
        &self,
    ) -> impl ExactSizeIterator<Item = T> + DoubleEndedIterator + Clone + use<'a, T> {
        self.bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    /// The elements, if there are exactly `N`.
    pub fn to_array<const N: usize>(&self) -> Option<[T; N]> {
        (self.len() == N)
            .then(|| std::array::from_fn(|index| self.get(index).unwrap_or(T::zeroed())))
    }
}
