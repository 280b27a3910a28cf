//! The table in which a skel lists its methods, in the order of their numbers.
//!
//! Qualcomm's interface compiler writes it, as the `Interface` of its `slim.h`, of which each
//! generated file in FastRPC's sources has a copy. The offsets here are those for 32-bit pointers.

use std::ffi::CStr;

use super::SkelFault;
use super::image::{Address, Image};

// In `Interface`.
const METHODS: Address = 4;
const FIRST_NAME_OF_METHOD: Address = 16;
const NAME_OFFSETS: Address = 20;
const NAMES: Address = 24;
// In `Method`.
const PARAMETER_COUNT: Address = 16;
const PARAMETERS: Address = 20;
// In `Type`, which starts with its size, and with which `Parameter` starts.
const DETAIL: Address = 4;
const KIND: Address = 12;
const MODE: Address = 14;
// In `StructType`, which starts with their count.
const MEMBERS: Address = 4;

const PRIMITIVE: u64 = 0x2;
const ENUM: u64 = 0x3;
const STRING: u64 = 0x4;
const STRUCTURE: u64 = 0x6;
const SEQUENCE: u64 = 0x9;
/// Marks a type that has a sequence within it.
const COMPLEX: u64 = 0x10;
const COMPLEX_STRUCTURE: u64 = COMPLEX | STRUCTURE;
const COMPLEX_SEQUENCE: u64 = COMPLEX | SEQUENCE;

/// Real skels have about 50.
const MOST_METHODS: u64 = 1024;
const NAME_ROOM: usize = 256;
/// More parameters or members than any method that we call has, so a list cut here never matches.
const LONGEST_LIST: u64 = 16;

pub(super) struct Table<'a> {
    image: &'a Image<'a>,
    /// Each method's name and record.
    methods: Vec<(&'a CStr, Address)>,
}

impl<'a> Table<'a> {
    pub fn at(image: &'a Image<'a>, interface: Address) -> Result<Self, SkelFault> {
        let field = |offset| image.follow(interface + offset);
        let method = |number: u64| {
            let first_name = image.number::<2>(field(FIRST_NAME_OF_METHOD)? + 2 * number)?;
            let offset = image.number::<2>(field(NAME_OFFSETS)? + 2 * first_name)?;
            let name = image.text(field(NAMES)? + offset, NAME_ROOM)?;
            Some((name, image.follow(field(METHODS)? + 4 * number)?))
        };
        let count = image.number::<4>(interface).filter(|&count| count <= MOST_METHODS);
        let methods = count.and_then(|count| (0..count).map(method).collect());
        Ok(Self { image, methods: methods.ok_or(SkelFault::Damaged)? })
    }

    /// A method's number, and which of the `known` lists of parameters it has.
    pub fn find(
        &self,
        method: &'static str,
        known: &[&'static str],
    ) -> Result<(u32, usize), SkelFault> {
        let mut named =
            (0..).zip(&self.methods).filter(|(_, (name, _))| name.to_str() == Ok(method));
        let (number, &(_, record)) = named.next().ok_or(SkelFault::LacksMethod(method))?;
        if named.next().is_some() {
            return Err(SkelFault::ListedTwice(method));
        }
        let found = self.parameters(record).ok_or(SkelFault::Damaged)?;
        match known.iter().position(|&parameters| parameters == found) {
            Some(variant) => Ok((number, variant)),
            None => Err(SkelFault::OtherParameters { method, found, expected: known[0] }),
        }
    }

    /// All that decides how a method's call is packed, in words close to the interface file's.
    fn parameters(&self, method: Address) -> Option<String> {
        self.list(method + PARAMETER_COUNT, method + PARAMETERS, |parameter| {
            let mode = self.image.number::<1>(parameter + MODE)?;
            let mode = *["in", "out", "inout", "rout", "inrout"].get(mode as usize)?;
            Some(format!("{mode} {}", self.type_name(parameter, 0)?))
        })
    }

    /// `depth` ends the recursion on types that contain themselves.
    fn type_name(&self, record: Address, depth: usize) -> Option<String> {
        let detail = || self.image.follow(record + DETAIL);
        let sequence = |item| Some(format!("sequence<{}>", self.type_name(item, depth + 1)?));
        match (self.image.number::<1>(record + KIND)?, self.image.number::<4>(record)?, depth) {
            (PRIMITIVE, 1, _) => Some("byte".to_owned()),
            (PRIMITIVE | ENUM, 4, _) => Some("word".to_owned()),
            (PRIMITIVE | STRUCTURE, size, _) => Some(format!("{size} bytes")),
            (STRING, ..) => Some("string".to_owned()),
            (SEQUENCE, _, ..=2) => sequence(detail()?),
            (COMPLEX_SEQUENCE, _, 0) => sequence(self.image.follow(detail()?)?),
            (COMPLEX_STRUCTURE, _, 1) => {
                let member = |member| self.type_name(member, depth + 1);
                Some(format!("{{{}}}", self.list(detail()?, detail()? + MEMBERS, member)?))
            }
            (kind, ..) => Some(format!("type {kind:#x}")),
        }
    }

    /// Describes an array of pointers, given the fields that hold its length and its address.
    fn list(
        &self,
        length: Address,
        array: Address,
        describe: impl Fn(Address) -> Option<String>,
    ) -> Option<String> {
        let item = |index| describe(self.image.follow(self.image.follow(array)? + 4 * index)?);
        let items: Option<Vec<_>> =
            (0..self.image.number::<4>(length)?.min(LONGEST_LIST)).map(item).collect();
        Some(items?.join(", "))
    }
}
