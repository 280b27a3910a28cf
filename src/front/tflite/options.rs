//! How an operator's options are declared, and read from a file or from a LiteRT node.
//!
//! A file stores them as a FlatBuffers table (`schema.fbs`). LiteRT copies that table into a C
//! struct (`builtin_op_data.h`), which is all that a delegate sees. [`options!`] makes both readers
//! from one declaration.

use std::ffi::c_void;

use bytes::Bytes;

use super::table::Table;
use crate::model::ModelError;

/// The options of a LiteRT node.
#[derive(Clone, Copy, Debug)]
pub struct NodeOptions<'a> {
    /// The node's `builtin_data`: null, or the C struct of its operator.
    pub builtin: *const c_void,
    /// The operator's version. An older LiteRT's struct lacks the fields of versions that it does not run.
    pub version: i32,
    /// A custom operator's options, as the file stores them.
    pub custom: &'a [u8],
}

/// What a decoder takes as its options: a struct made by [`options!`], the [`Bytes`] of a custom
/// operator, or `()` for none.
pub(super) trait Options: Sized + Send + Sync + 'static {
    /// Reads them from a file's `Operator` table.
    fn from_file(operator: Table) -> Result<Self, ModelError>;

    /// # Safety
    /// The node's operator must be one that takes these options.
    unsafe fn from_node(node: NodeOptions) -> Result<Self, ModelError>;
}

impl Options for () {
    fn from_file(_: Table) -> Result<Self, ModelError> {
        Ok(())
    }

    unsafe fn from_node(_: NodeOptions) -> Result<Self, ModelError> {
        Ok(())
    }
}

impl Options for Bytes {
    fn from_file(operator: Table) -> Result<Self, ModelError> {
        operator.blob(5, 9)
    }

    unsafe fn from_node(node: NodeOptions) -> Result<Self, ModelError> {
        Ok(Self::copy_from_slice(node.custom))
    }
}

/// The schema's two unions of option tables.
#[derive(Clone, Copy)]
pub(super) enum Union {
    BuiltinOptions,
    BuiltinOptions2,
}

impl Union {
    /// Its slot in the `Operator` table.
    fn slot(self) -> u16 {
        match self {
            Self::BuiltinOptions => 3,
            Self::BuiltinOptions2 => 11,
        }
    }
}

/// The options of a builtin operator. Only [`options!`] implements this.
pub(super) trait BuiltinTable: Sized + Send + Sync + 'static {
    const UNION: Union;
    /// The table's place in its union, from 1.
    const TAG: u8;
    /// The start of LiteRT's C struct. Its default is all zeros.
    type Params: Default;

    fn from_table(table: Table) -> Result<Self, ModelError>;

    /// # Safety
    /// `params` must point to LiteRT's struct for these options, or to a zeroed one. It may end
    /// after the fields that `version` of the operator has.
    unsafe fn from_params(params: *const Self::Params, version: i32) -> Result<Self, ModelError>;
}

impl<T: BuiltinTable> Options for T {
    fn from_file(operator: Table) -> Result<Self, ModelError> {
        match operator.union(T::UNION.slot(), "options")? {
            Some((tag, table)) if tag == T::TAG => T::from_table(table),
            // If the table is missing or is another operator's, LiteRT leaves its struct zeroed.
            // That differs from an empty table, whose fields have the schema's defaults.
            // SAFETY: the struct is zeroed.
            Some(_) | None => unsafe { T::from_params(&T::Params::default(), 1) },
        }
    }

    unsafe fn from_node(node: NodeOptions) -> Result<Self, ModelError> {
        if node.builtin.is_null() {
            return Err(ModelError::Malformed("LiteRT gives none".to_owned()));
        }
        // SAFETY: by the caller's promise, this is the struct for these options.
        unsafe { T::from_params(node.builtin.cast(), node.version) }
    }
}

/// Declares a table of `schema.fbs`, with its union and its tag there.
///
/// Each field has its slot in the table, its name in the schema, a type that implements
/// [`Field`](super::fields::Field), and the schema's default unless that is zero. The fields stand
/// **in the order of LiteRT's C struct**, from which `#[repr(C)]` computes their offsets. Fields at
/// the struct's end may be left out if they change no result. The compiler warns of a field that
/// nothing reads, so one that is only there for the layout starts with an underscore.
///
/// A field that the oldest supported LiteRT lacks has `[since N]`, the operator's version that
/// brought it. In a node of an earlier version it reads as zero, and its memory is not touched.
macro_rules! options {
    ($(
        $(#[$attribute:meta])*
        struct $name:ident in $union:ident($tag:literal) {
            $($slot:literal $field:ident $([since $since:literal])?: $type:ty $(= $default:expr)?),+ $(,)?
        }
    )+) => {$(
        $(#[$attribute])*
        struct $name {
            $($field: $type),+
        }

        const _: () = {
            use $crate::front::tflite::fields::Field;
            use $crate::front::tflite::options::{BuiltinTable, Union};
            use $crate::front::tflite::table::Table;
            use $crate::model::ModelError;

            #[repr(C)]
            #[derive(Default)]
            struct Params {
                $($field: <$type as Field>::C),+
            }

            impl BuiltinTable for $name {
                const UNION: Union = Union::$union;
                const TAG: u8 = $tag;
                type Params = Params;

                fn from_table(table: Table) -> Result<Self, ModelError> {
                    Ok(Self {$(
                        $field: $(if !table.has($slot)? { $default } else)? {
                            Field::from_table(table, $slot)?
                        }
                    ),+})
                }

                unsafe fn from_params(params: *const Params, _version: i32) -> Result<Self, ModelError> {
                    // SAFETY: the caller's promise covers each field that is read, and what it points to.
                    unsafe {
                        Ok(Self {$(
                            $field: Field::from_c(
                                $(if _version < $since { Default::default() } else)? {
                                    (*params).$field
                                }
                            )?
                        ),+})
                    }
                }
            }
        };
    )+};
}
pub(super) use options;

#[cfg(test)]
mod tests {
    use std::ffi::c_char;
    use std::ptr::null;

    use flatbuffers::{FlatBufferBuilder, field_index_to_field_offset as slot};

    use super::*;
    use crate::front::tflite::table::Source;

    options! {
        /// `StableHLOCompositeOptions`, whose C struct has another order. The default and the version are made up.
        #[derive(Debug, PartialEq)]
        struct CompositeOptions in BuiltinOptions2(21) {
            0 name: String,
            1 decomposition_subgraph_index: i32,
            4 version: i32 = 7,
            2 composite_attributes [since 2]: Bytes,
        }
    }

    fn composite(name: &str, index: i32, version: i32, data: &'static [u8]) -> CompositeOptions {
        CompositeOptions {
            name: name.to_owned(),
            decomposition_subgraph_index: index,
            version,
            composite_attributes: data.into(),
        }
    }

    /// Reads an operator that has a table without a version in the union at `union_slot`.
    fn read_file(union_slot: u16, tag: u8) -> CompositeOptions {
        let mut builder = FlatBufferBuilder::new();
        let (name, attributes) = (builder.create_string("norm"), builder.create_vector(b"abc"));
        let start = builder.start_table();
        builder.push_slot_always(slot(0), name);
        builder.push_slot_always(slot(1), 2_i32);
        builder.push_slot_always(slot(2), attributes);
        let table = builder.end_table(start);
        let start = builder.start_table();
        builder.push_slot_always(slot(union_slot), tag);
        builder.push_slot_always(slot(union_slot + 1), table);
        let operator = builder.end_table(start);
        builder.finish_minimal(operator);
        let bytes = Bytes::copy_from_slice(builder.finished_data());
        Options::from_file(Source::new(&bytes).root().unwrap()).unwrap()
    }

    #[test]
    fn a_table_counts_only_in_its_own_union_and_under_its_own_tag() {
        assert_eq!(read_file(11, 21), composite("norm", 2, 7, b"abc"));
        assert_eq!(read_file(11, 20), composite("", 0, 0, b""));
        assert_eq!(read_file(3, 21), composite("", 0, 0, b""));
    }

    #[test]
    fn a_node_gives_the_fields_of_its_version_or_an_error() {
        #[repr(C)]
        struct Params(*const c_char, i32, i32, *const u8, usize);
        let params = Params(c"norm".as_ptr(), 2, 3, b"abc".as_ptr(), 3);
        // SAFETY: the pointer is null, or is to the layout of `TfLiteStablehloCompositeParams`.
        let read = |builtin, version| unsafe {
            Options::from_node(NodeOptions { builtin, version, custom: &[] })
        };
        let params = (&raw const params).cast();
        assert_eq!(composite("norm", 2, 3, b"abc"), read(params, 2).unwrap());
        assert_eq!(composite("norm", 2, 3, b""), read(params, 1).unwrap());
        assert!(read(null(), 2).is_err());
    }
}
