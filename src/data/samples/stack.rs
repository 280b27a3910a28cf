//! An array of samples, stacked along the batch or along a new first axis.

use std::io::{self, Read};

use anyhow::{Context, Result, bail, ensure};
use memmap2::Mmap;

use crate::Tensor;
use crate::data::input::{Array, Scaling, Wanted};

pub struct Stack<'a> {
    pub count: usize,
    /// One sample, as an array of its own.
    sample: Array,
    /// The indexes of the stack's first axis that one sample takes.
    rows_each: usize,
    done: usize,
    data: Data<'a>,
}

enum Data<'a> {
    InRows(Box<dyn Read + 'a>),
    /// In Fortran's order each sample is spread over the whole array.
    InColumns(Mmap),
}

impl<'a> Stack<'a> {
    pub fn new(mut file: Box<dyn Read + 'a>, input: &Wanted) -> Result<Self> {
        let (whole, wanted) = (Array::read_header(&mut file)?, input.port.ty().shape());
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
        let data = if whole.is_in_columns {
            let mut copy = tempfile::tempfile()?;
            let len = io::copy(&mut file.take(whole.byte_len()), &mut copy)?;
            ensure!(
                len == whole.byte_len(),
                "it has {len} bytes of data, but its header promises {}",
                whole.byte_len()
            );
            // SAFETY: the file has no name, so nothing else can change it.
            Data::InColumns(unsafe { Mmap::map(&copy) }?)
        } else {
            Data::InRows(file)
        };
        Ok(Self { count: rows / rows_each, sample, rows_each, done: 0, data })
    }

    pub fn next(&mut self, input: &Wanted, scaling: &Scaling) -> Result<Tensor> {
        let mut bytes = Vec::new();
        match &mut self.data {
            Data::InRows(file) => {
                file.take(self.sample.byte_len()).read_to_end(&mut bytes)?;
                ensure!(
                    bytes.len() as u64 == self.sample.byte_len(),
                    "the file ends here, though its header promises {} samples",
                    self.count
                );
            }
            Data::InColumns(all) => {
                let run = self.rows_each * self.sample.element_size();
                all.chunks_exact(run)
                    .skip(self.done)
                    .step_by(self.count)
                    .for_each(|run| bytes.extend(run));
            }
        }
        self.done += 1;
        self.sample.to_tensor(&bytes, input, scaling)
    }
}
