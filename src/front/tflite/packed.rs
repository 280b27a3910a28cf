//! Weights of fewer than 8 bits, which are unpacked to int8 when they are read.

use super::subgraph::{Operator, Subgraph};

/// How codes lie in a byte. The first is in its lowest bits, and rows are not padded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// Four signed codes.
    Int2,
    /// Two signed codes.
    Int4,
    /// Two unsigned codes.
    Uint4,
}

impl Packing {
    fn bits(self) -> usize {
        match self {
            Self::Int2 => 2,
            Self::Int4 | Self::Uint4 => 4,
        }
    }

    /// Fills `codes` with int8, or says what is wrong.
    pub(super) fn unpack(self, packed: &[u8], codes: &mut [u8]) -> Result<(), String> {
        let (bits, unused) = (self.bits(), 8 - self.bits());
        let expected = codes.len().div_ceil(8 / bits);
        if packed.len() < expected {
            return Err(format!(
                "has {} bytes of data; expected {expected} for {} codes of {bits} bits",
                packed.len(),
                codes.len()
            ));
        }
        for (codes, byte) in codes.chunks_mut(8 / bits).zip(packed) {
            for (place, code) in codes.iter_mut().enumerate() {
                let at_top = byte >> (place * bits) << unused;
                *code = match self {
                    Self::Int2 | Self::Int4 => (at_top as i8 >> unused) as u8,
                    Self::Uint4 => at_top >> unused,
                };
            }
        }
        Ok(())
    }
}

/// What a message calls the tensors of [`misused`].
pub(super) const MISUSE: &str = "4-bit and 2-bit tensors other than dense weights";

/// The packed tensors for which int8 cannot stand in: a caller would see the other layout, an
/// operator that makes such codes would not keep to their range, and sparse ones count bytes.
pub(super) fn misused(subgraph: &Subgraph) -> impl Iterator<Item = usize> {
    let tensor = |index: i32| subgraph.tensors.get(index as usize);
    let is_packed = move |index: &&i32| tensor(**index).is_some_and(|own| own.packing.is_some());
    let moves_codes =
        move |operator: &Operator| operator.inputs.iter().any(|index| is_packed(&index));
    let made = subgraph.operators.iter().filter(move |operator| !moves_codes(operator));
    let read = subgraph.operators.iter().flat_map(|operator| &operator.inputs);
    let sparse =
        read.filter(move |&&index| tensor(index).is_some_and(|own| own.sparsity.is_some()));
    let ends = subgraph.inputs.iter().chain(&subgraph.outputs);
    let suspects = ends.chain(made.flat_map(|operator| &operator.outputs)).chain(sparse);
    suspects.filter(is_packed).map(|&index| index as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_start_in_the_low_bits_and_the_last_byte_may_be_partly_used() {
        let cases: [(Packing, &[i8]); 3] = [
            (Packing::Int4, &[-8, 7, -1]),
            (Packing::Uint4, &[8, 7, 15]),
            (Packing::Int2, &[0, -2, -1, 1, -1]),
        ];
        for (packing, expected) in cases {
            let mut codes = vec![0; expected.len()];
            packing.unpack(&[0x78, 0x1f], &mut codes).unwrap();
            assert_eq!(bytemuck::cast_slice::<u8, i8>(&codes), expected);
            let refusal = packing.unpack(&[0x78], &mut codes).unwrap_err();
            assert!(refusal.starts_with("has 1 bytes of data; expected 2"), "{refusal}");
        }
    }
}
