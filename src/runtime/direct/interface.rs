//! The methods that hexbridge calls, and their numbers in one skel.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::SkelFault;
use super::image::Image;
use super::table::Table;

/// Real skels have about 1 MiB.
pub(super) const MOST_SKEL_BYTES: u64 = 64 << 20;

/// The dispatcher of the interface whose handles name a skel and a DSP.
pub(in crate::runtime) const DOMAINS_DISPATCHER: &str = "hexagon_nn_domains_skel_handle_invoke";

/// A skel has one dispatcher, or two, for the same functions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Dispatcher {
    /// Opened by a URI. Closing its last handle ends the DSP process.
    Domains,
    /// Opened by the interface's name, on the default DSP of the FastRPC library.
    Plain,
}

impl Dispatcher {
    /// The symbols of its code and of its table.
    fn symbols(self) -> (&'static str, &'static str) {
        match self {
            Self::Domains => (DOMAINS_DISPATCHER, "hexagon_nn_domains_slim"),
            Self::Plain => ("hexagon_nn_skel_invoke", "hexagon_nn_slim"),
        }
    }
}

macro_rules! methods {
    ($($name:ident: $parameters:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(super) struct Numbers {
            $(pub $name: u32,)*
            pub get_perfinfo: u32,
        }

        impl Numbers {
            fn read(table: &Table, get_perfinfo: u32) -> Result<Self, SkelFault> {
                Ok(Self { $($name: table.find(stringify!($name), &[$parameters])?.0,)* get_perfinfo })
            }
        }
    };
}

// With the parameters that `packing` counts on.
methods! {
    version: "rout word",
    config: "",
    set_powersave_level: "in word",
    op_name_to_id: "in string, rout word",
    op_id_to_name: "in word, rout string",
    init: "rout word",
    append_const_node: "in word, in word, in word, in word, in word, in word, in sequence<byte>",
    append_node: "in word, in word, in word, in word, in sequence<8 bytes>, in sequence<48 bytes>",
    prepare: "in word",
    execute_new: "in word, \
        in sequence<{word, word, word, word, sequence<byte>, word, word}>, \
        rout sequence<{word, word, word, word, sequence<byte>, word, word}>",
    teardown: "in word",
    getlog: "in word, inrout sequence<byte>",
    reset_perfinfo: "in word, in word",
    last_execution_cycles: "in word, rout word, rout word",
}

/// The forms of `get_perfinfo`, with the words in an entry. MACE's had more before 0.12.
const PERFINFO: [(&str, usize); 2] = [
    ("in word, rout sequence<16 bytes>, rout word", 4),
    ("in word, rout sequence<24 bytes>, rout word", 6),
];

/// How to call one skel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::runtime) struct Interface {
    pub(super) dispatcher: Dispatcher,
    pub(super) numbers: Numbers,
    pub counter_words: usize,
}

impl Interface {
    pub(super) fn of_file(path: &Path) -> Result<Self, SkelFault> {
        let read = || {
            // Opening a pipe would wait for a writer.
            if !path.metadata()?.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            let mut bytes = Vec::new();
            File::open(path)?.take(MOST_SKEL_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
        };
        Self::of(&read().map_err(SkelFault::Unreadable)?)
    }

    pub fn of(file: &[u8]) -> Result<Self, SkelFault> {
        if file.len() as u64 > MOST_SKEL_BYTES {
            return Err(SkelFault::TooLarge);
        }
        let image = Image::of(file)?;
        let with_table = |dispatcher: Dispatcher| {
            let (code, table) = dispatcher.symbols();
            Some((dispatcher, image.export(code).and(image.export(table))?))
        };
        let (dispatcher, address) = with_table(Dispatcher::Domains)
            .or_else(|| with_table(Dispatcher::Plain))
            .ok_or(SkelFault::OtherInterface)?;
        let table = Table::at(&image, address)?;
        let (get_perfinfo, form) = table.find("get_perfinfo", &PERFINFO.map(|form| form.0))?;
        let numbers = Numbers::read(&table, get_perfinfo)?;
        Ok(Self { dispatcher, numbers, counter_words: PERFINFO[form].1 })
    }

    /// Whether closing the handle ends the DSP process, if it is the program's last.
    pub fn close_ends_session(&self) -> bool {
        self.dispatcher == Dispatcher::Domains
    }
}
