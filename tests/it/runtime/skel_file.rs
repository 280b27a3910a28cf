//! Writes files with all of a skel that hexbridge reads: exports, relocations and tables of methods.
//! They have no code. The fuzz target starts from them too.

/// A type of the interface language.
#[derive(Clone)]
pub enum Type {
    Primitive(u32),
    Enum,
    String,
    /// With its size.
    FlatStructure(u32),
    Structure(Vec<Type>),
    Sequence(Box<Type>),
}

pub const IN: u8 = 0;
pub const ROUT: u8 = 3;
const INROUT: u8 = 4;
pub const LONG: Type = Type::Primitive(4);

pub type Method = (String, Vec<(u8, Type)>);

pub struct SkelFile {
    /// Starts each export's name.
    pub interface: &'static str,
    pub version: u32,
    pub has_domains: bool,
    /// In the order of the plain interface.
    pub methods: Vec<Method>,
}

/// The methods of `hexagon_nn.idl` that hexbridge calls.
fn methods(perfinfo_bytes: u32) -> Vec<Method> {
    let sequence = |item| Type::Sequence(Box::new(item));
    let (octets, structures) =
        (|| sequence(Type::Primitive(1)), |size| sequence(Type::FlatStructure(size)));
    let tensors = || sequence(Type::Structure(vec![LONG, LONG, LONG, LONG, octets(), LONG, LONG]));
    let after = |longs: usize, rest: &[(u8, Type)]| [&vec![(IN, LONG); longs], rest].concat();
    let methods = [
        ("config", vec![]),
        ("init", vec![(ROUT, LONG)]),
        ("getlog", after(1, &[(INROUT, octets())])),
        ("append_node", after(3, &[(IN, Type::Enum), (IN, structures(8)), (IN, structures(48))])),
        ("append_const_node", after(6, &[(IN, octets())])),
        ("prepare", after(1, &[])),
        ("teardown", after(1, &[])),
        ("set_powersave_level", after(1, &[])),
        ("get_perfinfo", after(1, &[(ROUT, structures(perfinfo_bytes)), (ROUT, LONG)])),
        ("reset_perfinfo", after(2, &[])),
        ("last_execution_cycles", after(1, &[(ROUT, LONG), (ROUT, LONG)])),
        ("version", vec![(ROUT, LONG)]),
        ("op_name_to_id", vec![(IN, Type::String), (ROUT, LONG)]),
        ("op_id_to_name", after(1, &[(ROUT, Type::String)])),
        ("execute_new", after(1, &[(IN, tensors()), (ROUT, tensors())])),
    ];
    methods.map(|(name, parameters)| (name.to_owned(), parameters)).into()
}

fn unused(count: usize) -> impl Iterator<Item = Method> {
    (0..count).map(|index| (format!("unused_{index}"), vec![(IN, LONG)]))
}

impl SkelFile {
    /// Has both interfaces. Its numbers run across 31, where the packing changes.
    pub fn recent() -> Self {
        let methods = unused(20).chain(methods(16)).collect();
        Self { interface: "hexagon_nn", version: 0x21A01, has_domains: true, methods }
    }

    /// Has the plain interface, wide counters, and its methods in the opposite order.
    pub fn old() -> Self {
        let methods = unused(25).chain(methods(24).into_iter().rev()).collect();
        Self { interface: "hexagon_nn", version: 0x20500, has_domains: false, methods }
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut file = Writer { bytes: vec![0; HEADERS], pointers: Vec::new() };
        let (name, plain) = (self.interface, file.table(&self.methods));
        let mut exports = vec![(format!("{name}_slim"), plain), (format!("{name}_skel_invoke"), 4)];
        if self.has_domains {
            let own = ["open", "close"].map(|name| (name.to_owned(), vec![]));
            let table = file.table(&[&own[..], &self.methods].concat());
            exports.push((format!("{name}_domains_slim"), table));
            exports.push((format!("{name}_domains_skel_handle_invoke"), 4));
        }
        let names: Vec<_> = self.methods.iter().map(|method| method.0.as_str()).collect();
        let for_the_mock = format!("\nmock skel {:#x} {}\n", self.version, names.join(" "));
        [file.finish(&exports), for_the_mock.into()].concat()
    }
}

/// The ELF header and two program headers.
const HEADERS: usize = 52 + 2 * 32;
/// Where the file is loaded, so that an address is no offset.
const BASE: u32 = 0x3000;

#[derive(Clone, Copy)]
enum Field {
    Number(u32),
    /// It is 0 in the file, and its relocation has the address.
    Pointer(u32),
}
use Field::{Number, Pointer};

struct Writer {
    bytes: Vec<u8>,
    pointers: Vec<[u32; 2]>,
}

impl Writer {
    fn address(&self) -> u32 {
        BASE + self.bytes.len() as u32
    }

    fn data(&mut self, bytes: &[u8]) -> u32 {
        let start = self.address();
        self.bytes.extend(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        start
    }

    fn words(&mut self, words: &[u32]) -> u32 {
        self.data(&Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())))
    }

    fn halves(&mut self, halves: impl Iterator<Item = usize>) -> u32 {
        self.data(&Vec::from_iter(halves.flat_map(|half| (half as u16).to_le_bytes())))
    }

    fn record(&mut self, fields: &[Field]) -> u32 {
        let start = self.address();
        for &field in fields {
            match field {
                Number(number) => _ = self.words(&[number]),
                Pointer(target) => {
                    let place = self.words(&[0]);
                    self.pointers.push([place, target]);
                }
            }
        }
        start
    }

    /// The `Type` of `slim.h`, or with a mode its `Parameter`.
    fn ty(&mut self, ty: &Type, mode: u8) -> Field {
        let (kind, size, detail) = match ty {
            Type::Primitive(size) => (0x2, *size, Number(0)),
            Type::Enum => (0x3, 4, Number(0)),
            Type::String => (0x4, 8, Number(0)),
            Type::FlatStructure(size) => (0x6, *size, Number(0)),
            Type::Structure(members) => {
                let members: Vec<_> = members.iter().map(|member| self.ty(member, 0)).collect();
                let fields = [Number(members.len() as u32), Pointer(self.record(&members))];
                (0x16, 32, Pointer(self.record(&fields)))
            }
            Type::Sequence(item) => match self.ty(item, 0) {
                record if matches!(**item, Type::Structure(_)) => {
                    (0x19, 8, Pointer(self.record(&[record])))
                }
                record => (0x9, 8, record),
            },
        };
        let last = Number(u32::from_le_bytes([kind, 4, mode, 0]));
        Pointer(self.record(&[Number(size), detail, Number(0), last]))
    }

    fn method(&mut self, parameters: &[(u8, Type)]) -> Field {
        let parameters: Vec<_> = parameters.iter().map(|(mode, ty)| self.ty(ty, *mode)).collect();
        let list = [Number(parameters.len() as u32), Pointer(self.record(&parameters))];
        Pointer(self.record(&[&[Number(0); 4][..], &list, &[Number(0)]].concat()))
    }

    /// Strings that end in NUL, after an empty one; and the offset of each.
    fn strings<'a>(&mut self, texts: impl Iterator<Item = &'a String>) -> (u32, Vec<usize>) {
        let mut all = String::from("\0");
        let offsets = texts.map(|text| {
            all += &format!("{text}\0");
            all.len() - text.len() - 1
        });
        let offsets = offsets.collect();
        (self.data(all.as_bytes()), offsets)
    }

    fn table(&mut self, methods: &[Method]) -> u32 {
        let records: Vec<_> = methods.iter().map(|method| self.method(&method.1)).collect();
        let (names, offsets) = self.strings(methods.iter().map(|method| &method.0));
        // In a real table, the names of a method's parameters follow its own.
        let offsets = self.halves(offsets.into_iter().flat_map(|offset| [offset, 0]));
        let firsts = self.halves((0..methods.len()).map(|number| 2 * number));
        let head = [Number(methods.len() as u32), Pointer(self.record(&records))];
        self.record(&[&head[..], &[Number(0); 2], &[firsts, offsets, names].map(Pointer)].concat())
    }

    /// Like a signed skel, it has no section headers.
    fn finish(mut self, exports: &[(String, u32)]) -> Vec<u8> {
        const GLOBAL_OBJECT_IN_SECTION_1: u32 = 0x0001_0011;
        const R_HEX_RELATIVE: u32 = 35;
        let (names, offsets) = self.strings(exports.iter().map(|export| &export.0));
        let symbols = self.words(&[0; 4]);
        for ((_, address), name) in exports.iter().zip(offsets) {
            self.words(&[name as u32, *address, 28, GLOBAL_OBJECT_IN_SECTION_1]);
        }
        // One bucket, whose chain runs from the last symbol to the first.
        let count = exports.len() as u32;
        let hash =
            self.words(&Vec::from_iter([1, count + 1, count, 0].into_iter().chain(0..count)));
        let entries = self.pointers.iter().flat_map(|&[at, target]| [at, R_HEX_RELATIVE, target]);
        let entries: Vec<_> = entries.collect();
        let (rela, rela_bytes) = (self.words(&entries), 4 * entries.len() as u32);
        let dynamic = self.words(&[4, hash, 5, names, 6, symbols, 7, rela, 8, rela_bytes, 0, 0]);

        let (len, dynamic_len) = (self.address() - BASE, self.address() - dynamic);
        let body = std::mem::take(&mut self.bytes).split_off(HEADERS);
        self.data(b"\x7FELF\x01\x01\x01\0\0\0\0\0\0\0\0\0");
        // A shared object for Hexagon, with its program headers right after this header.
        self.halves([3, 164].into_iter());
        self.words(&[1, 0, 52, 0, 0x60]);
        self.halves([52, 32, 2, 40, 0, 0].into_iter());
        self.words(&[1, 0, BASE, BASE, len, len, 6, 0x1000]);
        self.words(&[2, dynamic - BASE, dynamic, dynamic, dynamic_len, dynamic_len, 6, 4]);
        [self.bytes, body].concat()
    }
}
