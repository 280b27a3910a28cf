//! A row: all that hexbridge knows about one TFLite operator.
//!
//! A [`Row`] is generic over the options that its decoder takes. [`AnyRow`] hides that type so that
//! rows can stand in one list, and [`Decoder`] hides it once an operator's options have been read.

use std::any::Any;
use std::fmt;
use std::ops::RangeToInclusive;
use std::sync::Arc;

use bytes::Bytes;

use super::builtin::Builtin;
use super::call::{Call, Decoded};
use super::operators::Control;
use super::options::{BuiltinTable, NodeOptions, Options};
use super::table::Table;
use crate::model::ModelError;

/// What a message says of an operator whose fused activation is not supported.
pub(super) const FUSED_ACTIVATION: &str = "its fused activation";

/// Something that hexbridge lacks, as it reads after "GATHER with", and whether an operator needs it.
type Lack<O> = (&'static str, fn(&O) -> bool);

/// Which operator a row is for.
#[derive(Clone, Copy)]
pub(super) enum Key {
    /// `newest_version` is the newest that LiteRT runs. A later one may have options that the row
    /// does not read, and so is refused.
    Builtin {
        code: Builtin,
        newest_version: i32,
    },
    Custom(&'static str),
}

pub(super) struct Row<O: 'static> {
    key: Key,
    lacks: &'static [Lack<O>],
    decode: Decode<O>,
}

enum Decode<O> {
    Plain(fn(&mut Call) -> Decoded),
    WithOptions(fn(&mut Call, &O) -> Decoded),
    Control(fn(&O) -> Control),
}

/// The row of a builtin operator that has no options, or only such as repeat what its tensors say.
pub(super) const fn plain(
    code: Builtin,
    versions: RangeToInclusive<i32>,
    decode: fn(&mut Call) -> Decoded,
) -> Row<()> {
    Row::new(Key::Builtin { code, newest_version: versions.end }, Decode::Plain(decode))
}

/// The row of a builtin operator with options. The type that `decode` takes must be the operator's
/// own table, since the delegate reads LiteRT's memory by it.
pub(super) const fn with_options<O: BuiltinTable>(
    code: Builtin,
    versions: RangeToInclusive<i32>,
    decode: fn(&mut Call, &O) -> Decoded,
) -> Row<O> {
    Row::new(Key::Builtin { code, newest_version: versions.end }, Decode::WithOptions(decode))
}

/// The row of a builtin operator that uses a variable or calls a subgraph.
pub(super) const fn control<O: Options>(
    code: Builtin,
    versions: RangeToInclusive<i32>,
    describe: fn(&O) -> Control,
) -> Row<O> {
    Row::new(Key::Builtin { code, newest_version: versions.end }, Decode::Control(describe))
}

/// The row of a custom operator, whose options have a format of its own.
pub(super) const fn custom(
    name: &'static str,
    decode: fn(&mut Call, &Bytes) -> Decoded,
) -> Row<Bytes> {
    Row::new(Key::Custom(name), Decode::WithOptions(decode))
}

impl<O> Row<O> {
    const fn new(key: Key, decode: Decode<O>) -> Self {
        Self { key, lacks: &[], decode }
    }

    /// Names what is refused before decoding, so that one error can list all that a file needs.
    pub const fn lacks(self, lacks: &'static [Lack<O>]) -> Self {
        Self { lacks, ..self }
    }
}

pub(super) type ReadOptions = Result<Arc<dyn Decoder>, ModelError>;

/// A row, whatever its options.
pub(super) trait AnyRow {
    fn key(&self) -> Key;

    /// Reads the options from a file's `Operator` table.
    fn read_file(&'static self, operator: Table) -> ReadOptions;

    /// # Safety
    /// The node's operator must be this row's.
    unsafe fn read_node(&'static self, node: NodeOptions) -> ReadOptions;

    /// What it lacks.
    #[cfg(test)]
    fn limits(&self) -> Vec<&'static str>;
}

impl<O: Options> Row<O> {
    fn with(&'static self, options: O) -> Arc<dyn Decoder> {
        let control = match self.decode {
            Decode::Control(describe) => Some(describe(&options)),
            Decode::Plain(_) | Decode::WithOptions(_) => None,
        };
        Arc::new(RowWithOptions { row: self, options, control })
    }
}

impl<O: Options> AnyRow for Row<O> {
    fn key(&self) -> Key {
        self.key
    }

    fn read_file(&'static self, operator: Table) -> ReadOptions {
        Ok(self.with(O::from_file(operator)?))
    }

    unsafe fn read_node(&'static self, node: NodeOptions) -> ReadOptions {
        // SAFETY: the node's operator is this row's, and so takes its options.
        Ok(self.with(unsafe { O::from_node(node) }?))
    }

    #[cfg(test)]
    fn limits(&self) -> Vec<&'static str> {
        self.lacks.iter().map(|&(what, _)| what).collect()
    }
}

/// A row, with the options of one operator of a subgraph.
pub(super) trait Decoder: Send + Sync {
    /// What the operator needs and hexbridge lacks, as far as that shows before it is decoded.
    fn lacks(&self) -> Vec<&'static str>;

    fn decode(&self, call: &mut Call) -> Decoded;

    /// What it does, if it uses a variable or calls a subgraph. A `Scope` binds it then.
    fn control(&self) -> Option<&Control>;

    fn options(&self) -> &dyn Any;
}

impl fmt::Debug for dyn Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Decoder")
    }
}

struct RowWithOptions<O: 'static> {
    row: &'static Row<O>,
    options: O,
    control: Option<Control>,
}

impl<O: Options> Decoder for RowWithOptions<O> {
    fn lacks(&self) -> Vec<&'static str> {
        let needed = self.row.lacks.iter().filter(|(_, needs)| needs(&self.options));
        needed.map(|&(what, _)| what).collect()
    }

    fn decode(&self, call: &mut Call) -> Decoded {
        match self.row.decode {
            Decode::Plain(decode) => decode(call),
            Decode::WithOptions(decode) => decode(call, &self.options),
            Decode::Control(_) => Err(call.invalid("it cannot be decoded by itself")),
        }
    }

    fn control(&self) -> Option<&Control> {
        self.control.as_ref()
    }

    fn options(&self) -> &dyn Any {
        &self.options
    }
}
