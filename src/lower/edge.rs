//! How a tensor changes between the host and the DSP.

use crate::model::{DataType, Element, OperandId, Operands, TensorType};

/// The host's work where a tensor enters or leaves a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Edge {
    Copy,
    /// The runtime has no signed 8-bit codes, so int8 is uint8 there, 128 higher.
    FlipSign,
    /// The runtime takes only 1 as true.
    Truth,
    /// The runtime has no 64-bit integers. Only indexes leave it this way, and none enters.
    Widen,
}

impl Edge {
    pub fn of(element: &Element) -> Self {
        match element.data_type {
            DataType::I8 => Self::FlipSign,
            DataType::I64 => Self::Widen,
            DataType::Bool => Self::Truth,
            DataType::F32
            | DataType::F16
            | DataType::I32
            | DataType::I16
            | DataType::U16
            | DataType::U8
            | DataType::Complex64 => Self::Copy,
        }
    }

    /// The bytes of one element on the DSP.
    pub fn element_size(element: &Element) -> usize {
        element.data_type.size().min(4)
    }

    /// The bytes of these operands on the DSP.
    pub fn bytes(operands: &Operands, ids: &[OperandId]) -> u64 {
        let bytes = |ty: &TensorType| (ty.element_count() * Self::element_size(&ty.element)) as u64;
        ids.iter().map(|&id| bytes(&operands[id].ty)).sum()
    }

    pub fn convert(self, from: &[u8], to: &mut [u8]) {
        match self {
            Self::Copy => to.copy_from_slice(from),
            Self::FlipSign => to.iter_mut().zip(from).for_each(|(to, from)| *to = from ^ 0x80),
            Self::Truth => to.iter_mut().zip(from).for_each(|(to, from)| *to = *from.min(&1)),
            Self::Widen => {
                for (to, from) in to.as_chunks_mut().0.iter_mut().zip(from.as_chunks().0) {
                    *to = i64::from(i32::from_ne_bytes(*from)).to_ne_bytes();
                }
            }
        }
    }
}
