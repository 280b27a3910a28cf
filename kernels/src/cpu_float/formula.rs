//! Functions of each element, any number in a row. They go block by block, so that what lies
//! between two of them never leaves the first-level cache.

use super::{
    BLOCK, Binary, Block, Broadcast, Engine, FloatFunction, Format, Lines, Purpose, Source,
    Storage, elements,
};
use crate::isa::Isa;

/// The floats that all buffers of a formula should have together.
const CACHED: usize = 4 * BLOCK;

/// The result of a [`Term`].
#[derive(Clone, Copy, Debug)]
pub struct Value(usize);

/// How a [`Term::Choice`] compares.
#[derive(Clone, Copy, Debug)]
pub enum Condition {
    /// `a == b`.
    Equal,
    /// `a < b`.
    Less,
    /// `a <= b`.
    LessEqual,
}

/// One step of a [`Formula`].
pub enum Term {
    /// The values of the run's tensor of this number. One that repeats has floats, or codes of up to 16 bits.
    Input(usize, Format, Broadcast),
    /// The floats that the output holds when a run starts.
    Overwritten,
    /// A function of one value.
    Unary(FloatFunction, Value),
    /// A function of two values.
    Binary(Binary, [Value; 2]),
    /// The first of the second pair if the condition holds for the first pair, and else the second.
    Choice(Condition, [Value; 2], [Value; 2]),
}

/// The terms of a formula so far.
#[derive(Default)]
pub struct Terms(Vec<Term>);

impl Terms {
    /// The most that a formula has.
    pub const MOST: usize = 32;

    /// Adds a term, which may use the values of those before it.
    pub fn push(&mut self, term: Term) -> Value {
        self.0.push(term);
        Value(self.0.len() - 1)
    }

    /// The formula that writes `len` values of the last term, which is a function, in `format`.
    pub fn finish(self, len: usize, format: Format) -> Formula {
        let Self(terms) = self;
        let block = (CACHED / terms.len()).clamp(BLOCK / 4, BLOCK).next_multiple_of(64).min(len);
        let buffer_len = |term: &Term| match term {
            Term::Overwritten => 0,
            Term::Input(_, format, at) if format.storage == Storage::F32 && at.is_dense() => 0,
            Term::Input(_, _, broadcast) => broadcast.buffer_len(block).min(len),
            Term::Unary(..) | Term::Binary(..) | Term::Choice(..) => block,
        };
        let buffers = Vec::from_iter(terms.iter().map(buffer_len));
        let floats = buffers.iter().map(|&len| whole_lines(len)).sum();
        let lines = Lines { count: len.div_ceil(block), work: block * terms.len() / 2, floats };
        let overwrites = terms.iter().any(|term| matches!(term, Term::Overwritten));
        let terms = terms.into_iter().zip(buffers).collect();
        Formula { terms, format, block, lines, overwrites }
    }
}

/// So many floats, rounded up to cache lines.
fn whole_lines(floats: usize) -> usize {
    floats.next_multiple_of(16)
}

/// Gives the bytes of each tensor of a run, by its number.
pub type Tensors<'a> = dyn Fn(usize) -> &'a [u8] + Sync + 'a;

/// A function of the elements of several tensors, which are broadcast to the output's shape.
pub struct Formula {
    /// Each with the floats of its buffer.
    terms: Vec<(Term, usize)>,
    format: Format,
    /// The elements that are worked on at a time.
    block: usize,
    lines: Lines,
    overwrites: bool,
}

/// Where a block lies.
#[derive(Clone, Copy)]
struct Place {
    start: usize,
    /// Whether the buffers hold nothing yet.
    is_first: bool,
}

impl Formula {
    /// The bytes of scratch memory that a run needs.
    pub fn scratch_len(&self, engine: &Engine) -> usize {
        self.lines.scratch_len(engine)
    }

    /// Computes the output.
    pub fn run(&self, engine: &Engine, tensors: &Tensors, output: &mut [u8], scratch: &mut [u8]) {
        let (isa, format, block_bytes) = (engine.isa, self.format, self.block * self.format.size());
        self.lines.run_on(engine, (output, block_bytes), scratch, &|first, output, floats| {
            let (results, floats) = floats.split_at_mut(whole_lines(self.block));
            for (index, bytes) in output.chunks_mut(block_bytes).enumerate() {
                let place = Place { start: (first + index) * self.block, is_first: index == 0 };
                if self.overwrites {
                    let results = &mut results[..bytes.len() / size_of::<f32>()];
                    self.evaluate(isa, place, tensors, elements(bytes), floats, results);
                    format.store(isa, results, bytes);
                } else {
                    format.write(isa, bytes, results, |results| {
                        self.evaluate(isa, place, tensors, &[], floats, results);
                    });
                }
            }
        });
    }

    fn evaluate<'a>(
        &self,
        isa: Isa,
        place: Place,
        tensors: &Tensors,
        overwritten: &'a [f32],
        mut floats: &'a mut [f32],
        results: &'a mut [f32],
    ) {
        let (len, mut results) = (results.len(), Some(results));
        let mut values = [&[][..]; Terms::MOST];
        for (index, (term, buffer_len)) in self.terms.iter().enumerate() {
            let buffer = results.take_if(|_| index + 1 == self.terms.len()).unwrap_or_else(|| {
                let lines = floats.split_off_mut(..whole_lines(*buffer_len));
                &mut lines.expect("the scratch memory has every buffer")[..*buffer_len]
            });
            let of = |Value(index)| values[index];
            values[index] = match *term {
                Term::Overwritten => overwritten,
                Term::Input(number, format, ref broadcast) => {
                    read(isa, Source(tensors(number), format), broadcast, (place, len), buffer)
                }
                Term::Unary(ref function, x) => {
                    function(of(x), &mut buffer[..len]);
                    &buffer[..len]
                }
                Term::Binary(function, [a, b]) => {
                    function.floats(isa, Purpose::of(self.format), [of(a), of(b)], buffer);
                    &buffer[..len]
                }
                Term::Choice(condition, compared, options) => {
                    condition.choose(isa, compared.map(of), options.map(of), buffer);
                    &buffer[..len]
                }
            };
        }
    }
}

/// The `len` values that `source` has for a block.
#[inline(always)]
fn read<'a>(
    isa: Isa,
    source @ Source(bytes, format): Source<'a>,
    broadcast: &Broadcast,
    (Place { start, is_first }, len): (Place, usize),
    buffer: &'a mut [f32],
) -> &'a [f32] {
    match (broadcast.is_dense(), format.storage) {
        (true, Storage::F32) => &elements(bytes)[start..][..len],
        (true, _) => source.read(isa, start, &mut buffer[..len]),
        (false, _) => broadcast.read(start..start + len, is_first, buffer, |start, buffer| {
            match format.size() {
                1 => gather_codes::<u8>(isa, source, broadcast, start, buffer),
                2 => gather_codes::<u16>(isa, source, broadcast, start, buffer),
                _ => isa.vectorize(
                    #[inline(always)]
                    || broadcast.gather(elements(bytes), start, buffer),
                ),
            }
        }),
    }
}

#[inline(never)]
fn gather_codes<T: bytemuck::Pod>(
    isa: Isa,
    Source(bytes, format): Source,
    broadcast: &Broadcast,
    start: usize,
    values: &mut [f32],
) {
    let mut block = Block::<T>::new();
    let codes = block.up_to(values.len());
    broadcast.gather(elements(bytes), start, codes);
    Source(bytemuck::cast_slice(codes), format).load(isa, 0, values);
}

impl Condition {
    fn choose(self, isa: Isa, compared: [&[f32]; 2], options: [&[f32]; 2], results: &mut [f32]) {
        isa.vectorize(
            #[inline(always)]
            move || match self {
                Self::Equal => choose(compared, options, results, |a, b| a == b),
                Self::Less => choose(compared, options, results, |a, b| a < b),
                Self::LessEqual => choose(compared, options, results, |a, b| a <= b),
            },
        );
    }
}

#[inline(always)]
fn choose(
    [a, b]: [&[f32]; 2],
    [if_true, if_false]: [&[f32]; 2],
    results: &mut [f32],
    holds: impl Fn(f32, f32) -> bool,
) {
    let pairs = a.iter().zip(b).zip(if_true.iter().zip(if_false));
    for (result, ((&a, &b), (&if_true, &if_false))) in results.iter_mut().zip(pairs) {
        *result = if holds(a, b) { if_true } else { if_false };
    }
}
