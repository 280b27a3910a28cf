//! True classes in a `.npy` file.

use anyhow::{Context, Result, bail, ensure};
use npyz::NpyFile;

use crate::data::input::Array;

/// Numbers or names in a list; or rows with a 1 for the class, among zeros.
pub(super) fn read(file: &[u8], classes: usize) -> Result<Vec<String>> {
    let mut data = file;
    let array = Array::read_header(&mut data)?;
    ensure!(
        data.len() as u64 == array.byte_len(),
        "it has {} bytes of data, but its header promises {}",
        data.len(),
        array.byte_len()
    );
    if let Ok(names) = NpyFile::new(file)?.data::<String>() {
        return Ok(names.collect::<Result<_, _>>()?);
    }
    let numbers = array.real_numbers(data)?;
    match array.shape[..] {
        [_, columns] if columns == classes => {
            numbers.chunks(classes).enumerate().map(one_hot).collect()
        }
        ref shape if shape.iter().filter(|&&size| size != 1).count() <= 1 => {
            Ok(numbers.iter().map(f64::to_string).collect())
        }
        ref shape => bail!(
            "it has the shape {shape:?}; expected a class for each sample, or a row of {classes} with a single 1"
        ),
    }
}

fn one_hot((number, row): (usize, &[f64])) -> Result<String> {
    let is_single = row.iter().filter(|&&value| value != 0.0).count() == 1;
    let class = row.iter().position(|&value| value == 1.0).filter(|_| is_single);
    Ok(class.with_context(|| format!("row {number} is not a single 1 among zeros"))?.to_string())
}
