//! Says a window's padding in the runtime's terms.

use hexbridge_graph::Padding;

use super::{Builder, Quantized};
use crate::model::Sweep;

/// The kind of padding that gives these very windows, if one does.
pub(super) fn native_padding(sweeps: [Sweep; 2]) -> Option<Padding> {
    let gives = |padding, sweep: &Sweep| {
        if padding == Padding::Valid {
            let output = (sweep.input + sweep.stride).saturating_sub(sweep.span()) / sweep.stride;
            return sweep.before == 0 && sweep.output == output;
        }
        let total = Sweep { before: 0, ..*sweep }.after();
        let before = if padding == Padding::Same { total / 2 } else { total.div_ceil(2) };
        sweep.output == sweep.input.div_ceil(sweep.stride) && sweep.before == before
    };
    let kinds = [Padding::Valid, Padding::Same, Padding::SameCaffe];
    kinds.into_iter().find(|&padding| sweeps.iter().all(|sweep| gives(padding, sweep)))
}

impl Builder<'_> {
    /// `x` with all the zeros that `sweeps` reach, for a node with `VALID` padding.
    pub fn pad_for(&mut self, x: Quantized, sweeps: [Sweep; 2]) -> Quantized {
        let [rows, columns] = sweeps.map(|sweep| [sweep.before, sweep.after()]);
        self.pad(x, [[0, 0], rows, columns, [0, 0]])
    }

    /// The input and the padding for a convolution node with these windows.
    pub fn windowed(&mut self, x: Quantized, sweeps: [Sweep; 2]) -> (Quantized, Padding) {
        match native_padding(sweeps) {
            Some(padding) => (x, padding),
            None => (self.pad_for(x, sweeps), Padding::Valid),
        }
    }
}
