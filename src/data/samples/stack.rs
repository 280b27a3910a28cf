//! An array of samples, stacked along the batch or along a new first axis.

use std::io::{self, Read};

use anyhow::{Context, Result, bail, ensure};
use memmap2::Mmap;

use super::Part;
use crate::data::input::{Array, Wanted};

pub(super) struct Stack<'a> {
    pub count: usize,
    /// One sample, as an array of its own.
    sample: Array,
    /// The indexes of the stack's first axis that one sample takes.
    rows_each: usize,
    done: usize,
    file: Box<dyn Read + 'a>,
    /// In Fortran's order each sample is spread over the whole array. So the first makes this copy.
    whole: Option<Mmap>,
}

impl<'a> Stack<'a> {
    /// `file` is at the data of `whole`.
    pub fn new(whole: Array, file: Box<dyn Read + 'a>, input: &Wanted) -> Result<Self> {
        let wanted = input.port.ty().shape();
        let (mut sample, rows) = (whole.clone(), whole.shape.first().copied().unwrap_or(0));
        let batch = wanted.first().copied().unwrap_or(1).max(1);
        let rows_each = if whole.shape.len() == wanted.len() + 1 {
            sample.shape.remove(0);
            1
        } else if whole.shape.len() == wanted.len() && rows > 0 && rows.is_multiple_of(batch) {
            sample.shape[0] = batch;
            batch
        } else if whole.shape.len() + 1 == wanted.len() && rows > 0 {
            // One sample, without its batch axis.
            rows
        } else {
            bail!(
                "it has shape {:?}; expected samples of shape {wanted:?}, joined along the first axis or stacked along a new one",
                whole.shape
            );
        };
        sample.shape_for(input).with_context(|| {
            format!("in the stack of shape {:?}, one sample does not fit", whole.shape)
        })?;
        Ok(Self { count: rows / rows_each, sample, rows_each, done: 0, file, whole: None })
    }

    pub fn next(&mut self) -> Result<Part> {
        let (len, mut bytes) = (self.sample.byte_len(), Vec::new());
        if self.sample.is_in_columns {
            let (run, done, count) =
                (self.rows_each * self.sample.element_size(), self.done, self.count);
            let runs = self.whole()?.chunks_exact(run).skip(done).step_by(count);
            runs.for_each(|run| bytes.extend(run));
        } else {
            self.file.by_ref().take(len).read_to_end(&mut bytes)?;
        }
        ensure!(
            bytes.len() as u64 == len,
            "the file ends here, though its header promises {} samples",
            self.count
        );
        self.done += 1;
        Ok(Part::Array(self.sample.clone(), bytes))
    }

    fn whole(&mut self) -> Result<&Mmap> {
        Ok(match &mut self.whole {
            Some(whole) => whole,
            none => {
                let promised = self.sample.byte_len().saturating_mul(self.count as u64);
                let mut copy = tempfile::tempfile()?;
                let len = io::copy(&mut self.file.by_ref().take(promised), &mut copy)?;
                ensure!(
                    len == promised,
                    "it has {len} bytes of data, but its header promises {promised}"
                );
                // SAFETY: the file has no name, so nothing else can change it.
                none.insert(unsafe { Mmap::map(&copy) }?)
            }
        })
    }
}
