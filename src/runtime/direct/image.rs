//! A skel's file as the DSP's loader sees it: data at addresses, exports, and relocated pointers.
//!
//! Only the program headers are used, since signing a skel removes its section headers.

use std::collections::HashMap;
use std::ffi::CStr;

use elf::abi::{DT_HASH, DT_RELA, DT_RELASZ, DT_STRTAB, DT_SYMTAB, EM_QDSP6, PT_DYNAMIC, PT_LOAD};
use elf::dynamic::DynamicTable;
use elf::endian::LittleEndian;
use elf::file::Class::ELF32;
use elf::hash::SysVHashTable;
use elf::relocation::RelaIterator;
use elf::segment::ProgramHeader;
use elf::string_table::StringTable;
use elf::symbol::SymbolTable;
use elf::{ElfBytes, ParseError};

use super::SkelFault;

/// The relocation of a pointer to the library's own data.
const R_HEX_RELATIVE: u32 = 35;
/// Real skels have two.
const MOST_LOADED_SEGMENTS: usize = 16;

pub(super) type Address = u64;

pub(super) struct Image<'a> {
    segments: Vec<(Address, &'a [u8])>,
    dynamic: DynamicTable<'a, LittleEndian>,
    /// Where each pointer points, by its own address.
    pointers: HashMap<Address, Address>,
}

impl<'a> Image<'a> {
    pub fn of(file: &'a [u8]) -> Result<Self, SkelFault> {
        let elf = ElfBytes::<LittleEndian>::minimal_parse(file).map_err(|error| {
            let is_cut = matches!(error, ParseError::SliceReadError(_));
            if is_cut { SkelFault::CutShort } else { SkelFault::NotForHexagon }
        })?;
        if (elf.ehdr.class, elf.ehdr.e_machine) != (ELF32, EM_QDSP6) {
            return Err(SkelFault::NotForHexagon);
        }
        let contents =
            |header: &ProgramHeader| elf.segment_data(header).map_err(|_| SkelFault::CutShort);
        let (mut segments, mut dynamic) = (Vec::new(), &[][..]);
        for header in elf.segments().into_iter().flatten() {
            match (header.p_type, contents(&header)?) {
                (PT_LOAD, bytes) => segments.push((header.p_vaddr, bytes)),
                (PT_DYNAMIC, bytes) => dynamic = bytes,
                _ => {}
            }
        }
        if segments.len() > MOST_LOADED_SEGMENTS {
            return Err(SkelFault::Damaged);
        }
        let dynamic = DynamicTable::new(LittleEndian, ELF32, dynamic);
        let mut image = Self { segments, dynamic, pointers: HashMap::new() };
        image.pointers = image.relocations().ok_or(SkelFault::Damaged)?;
        Ok(image)
    }

    fn relocations(&self) -> Option<HashMap<Address, Address>> {
        let table = self.table(DT_RELA)?.get(..self.dynamic_value(DT_RELASZ)? as usize)?;
        let relocations = RelaIterator::new(LittleEndian, ELF32, table);
        let relative = relocations.filter(|relocation| relocation.r_type == R_HEX_RELATIVE);
        Some(relative.map(|it| (it.r_offset, Address::from(it.r_addend as u32))).collect())
    }

    fn dynamic_value(&self, tag: i64) -> Option<u64> {
        self.dynamic.iter().find(|entry| entry.d_tag == tag).map(|entry| entry.d_val())
    }

    fn table(&self, tag: i64) -> Option<&'a [u8]> {
        self.bytes_from(self.dynamic_value(tag)?)
    }

    /// The rest of the segment that has `address`.
    fn bytes_from(&self, address: Address) -> Option<&'a [u8]> {
        self.segments.iter().find_map(|&(start, bytes)| {
            let offset = usize::try_from(address.checked_sub(start)?).ok()?;
            bytes.get(offset..).filter(|rest| !rest.is_empty())
        })
    }

    /// The address of a symbol that the skel defines.
    pub fn export(&self, name: &str) -> Option<Address> {
        let symbols = SymbolTable::new(LittleEndian, ELF32, self.table(DT_SYMTAB)?);
        let names = StringTable::new(self.table(DT_STRTAB)?);
        let index = SysVHashTable::new(LittleEndian, ELF32, self.table(DT_HASH)?).ok()?;
        let (_, symbol) = index.find(name.as_bytes(), &symbols, &names).ok()??;
        (!symbol.is_undefined()).then_some(symbol.st_value)
    }

    /// The unsigned number of `WIDTH` bytes at `address`.
    pub fn number<const WIDTH: usize>(&self, address: Address) -> Option<u64> {
        let bytes = self.bytes_from(address)?.first_chunk::<WIDTH>()?;
        Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// Where the pointer at `address` points.
    pub fn follow(&self, address: Address) -> Option<Address> {
        self.pointers.get(&address).copied()
    }

    /// The C string at `address`, if it ends within `room` bytes.
    pub fn text(&self, address: Address, room: usize) -> Option<&'a CStr> {
        let bytes = self.bytes_from(address)?;
        CStr::from_bytes_until_nul(&bytes[..room.min(bytes.len())]).ok()
    }
}
