//! Writes a run's outputs as `.npy` files: all of them, or none.

mod leftovers;

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hexbridge::{DataType, Scalar, Tensor};
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};
use num_complex::Complex32;

use self::leftovers::Staging;
use crate::terminal;

/// Every file is whole before the first one takes its name. What earlier runs have left goes.
pub fn save(folder: &Path, outputs: &[Tensor]) -> Result<()> {
    fs::create_dir_all(folder)?;
    let staging = Staging::new(folder)?;
    let names: Vec<_> = (0..outputs.len()).map(file_name).collect();
    let mut moves = Vec::new();
    for (name, output) in names.iter().zip(outputs) {
        let (target, staged) = (folder.join(name), staging.path().join(name));
        ensure!(!target.is_dir(), "{name} is a folder");
        write(&staged, output).with_context(|| name.clone())?;
        if target.symlink_metadata().is_ok() {
            moves.push((target.clone(), staged.with_extension("old")));
        }
        moves.push((staged, target));
    }
    let (stale, foreign) = leftovers::outputs_from(folder, outputs.len());
    moves.extend(stale.iter().map(|name| (folder.join(name), staging.path().join(name))));
    for (done, (from, to)) in moves.iter().enumerate() {
        if let Err(error) = fs::rename(from, to) {
            moves[..done].iter().rev().try_for_each(|(from, to)| fs::rename(to, from))?;
            return Err(error.into());
        }
    }
    for name in foreign {
        terminal::note(format_args!("{name} is not of this run, and stays since it may be yours"));
    }
    if let Err(error) = leftovers::remove_abandoned(folder) {
        terminal::note(format_args!("cannot clear up after an interrupted run: {error}"));
    }
    Ok(())
}

fn file_name(index: usize) -> String {
    format!("output_{index}.npy")
}

fn write(path: &Path, tensor: &Tensor) -> Result<()> {
    fn stored<T: Scalar + AutoSerialize>(path: &Path, tensor: &Tensor) -> io::Result<()> {
        write_elements(path, tensor, tensor.as_slice::<T>().unwrap_or_default())
    }
    Ok(match tensor.ty().data_type() {
        DataType::F32 => stored::<f32>(path, tensor),
        DataType::F16 => stored::<half::f16>(path, tensor),
        DataType::I64 => stored::<i64>(path, tensor),
        DataType::I32 => stored::<i32>(path, tensor),
        DataType::I16 => stored::<i16>(path, tensor),
        DataType::U16 => stored::<u16>(path, tensor),
        DataType::I8 => stored::<i8>(path, tensor),
        DataType::U8 => stored::<u8>(path, tensor),
        DataType::Bool => {
            let flags: Vec<_> = tensor.as_ref().iter().map(|&byte| byte != 0).collect();
            write_elements(path, tensor, &flags)
        }
        DataType::Complex64 => {
            write_elements::<Complex32>(path, tensor, bytemuck::cast_slice(tensor.as_ref()))
        }
        other => bail!("{other} cannot be written"),
    }?)
}

fn write_elements<T: AutoSerialize>(
    path: &Path,
    tensor: &Tensor,
    elements: &[T],
) -> io::Result<()> {
    let shape: Vec<_> = tensor.ty().shape().iter().map(|&size| size as u64).collect();
    let file = BufWriter::new(File::create(path)?);
    let mut writer =
        WriteOptions::<T>::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
    elements.iter().try_for_each(|element| writer.push(element))?;
    writer.finish()
}
