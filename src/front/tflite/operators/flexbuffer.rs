//! Reads numbers from a FlexBuffers map, the form of a custom operator's options.
//!
//! The `flexbuffers` crate has no verifier, and panics on damaged data.

const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const MAP: u8 = 9;
const BOOL: u8 = 26;

/// Far more than any operator has. It bounds the search for a key.
const MOST_KEYS: usize = 256;

pub(super) struct Map<'a> {
    bytes: &'a [u8],
    len: usize,
    keys: usize,
    key_width: usize,
    values: usize,
    width: usize,
}

impl<'a> Map<'a> {
    /// The buffer ends with the offset of its root, the root's type, and the width of that offset.
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let [rest @ .., root_type, root_width] = bytes else { return None };
        let (root_width, width) = (usize::from(*root_width), 1 << (root_type & 3));
        let values = follow(bytes, rest.len().checked_sub(root_width)?, root_width)?;
        // Before the values lie the offset of the keys, their width, and their number.
        let header = values.checked_sub(3 * width)?;
        let size = |at| usize::try_from(unsigned(bytes, at, width)?).ok();
        let (key_width, len) = (size(header + width)?, size(header + 2 * width)?);
        let keys = follow(bytes, header, width)?;
        let is_valid = root_type >> 2 == MAP && key_width <= 8 && len <= MOST_KEYS;
        is_valid.then_some(Self { bytes, len, keys, key_width, values, width })
    }

    /// The integer, float or boolean under `key`.
    pub fn number(&self, key: &str) -> Option<f64> {
        let index = (0..self.len).find(|index| {
            let text = follow(self.bytes, self.keys + index * self.key_width, self.key_width);
            let rest = text.and_then(|at| self.bytes[at..].strip_prefix(key.as_bytes()));
            rest.is_some_and(|rest| rest.first() == Some(&0))
        })?;
        let bits = unsigned(self.bytes, self.values + index * self.width, self.width)?;
        let unused = 64 - 8 * self.width;
        // The types follow the values.
        match (self.bytes.get(self.values + self.len * self.width + index)? >> 2, self.width) {
            (INT, _) => Some(((bits << unused) as i64 >> unused) as f64),
            (UINT | BOOL, _) => Some(bits as f64),
            (FLOAT, 4) => Some(f32::from_bits(bits as u32).into()),
            (FLOAT, 8) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }
}

fn unsigned(bytes: &[u8], at: usize, width: usize) -> Option<u64> {
    let mut word = [0; 8];
    word.get_mut(..width)?.copy_from_slice(bytes.get(at..)?.get(..width)?);
    Some(u64::from_le_bytes(word))
}

/// Offsets point backwards.
fn follow(bytes: &[u8], at: usize, width: usize) -> Option<usize> {
    at.checked_sub(unsigned(bytes, at, width)?.try_into().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(large: f64) -> Vec<u8> {
        let mut builder = flexbuffers::Builder::default();
        let mut map = builder.start_map();
        map.push("count", -3);
        map.push("count_too", 200_u8);
        map.push("flag", true);
        map.push("large", large);
        map.push("text", "no number");
        map.end_map();
        builder.take_buffer()
    }

    #[test]
    fn reads_what_the_reference_library_writes() {
        for large in [0.5, 1e300] {
            let bytes = written(large);
            let map = Map::new(&bytes).unwrap();
            let found =
                ["count", "count_too", "flag", "large", "text", "cou"].map(|k| map.number(k));
            assert_eq!(found, [Some(-3.0), Some(200.0), Some(1.0), Some(large), None, None]);
        }
    }

    #[test]
    fn survives_any_damaged_byte() {
        let (whole, mut refused) = (written(0.5), 0);
        for (at, byte) in (0..whole.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut bytes = whole.clone();
            bytes[at] = byte;
            refused += usize::from(Map::new(&bytes).and_then(|map| map.number("large")).is_none());
        }
        assert!(refused > 0);
    }
}
