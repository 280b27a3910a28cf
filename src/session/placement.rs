//! The decision on each operation of a model.

use super::partition::Lowering;
use crate::lower::{Declined, ReasonKind};
use crate::model::{Body, Caption, Inlined, OperationId};
use crate::text;

/// Where an operation is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// On the DSP, or its simulator.
    Hexagon,
    /// On the CPU, wholly or in part.
    Cpu,
    /// Nowhere by itself: it is constant, merged into a neighbour, or not needed.
    Folded,
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Hexagon => "hexagon",
            Self::Cpu => "cpu",
            Self::Folded => "folded",
        })
    }
}

/// The decision on one operation of a model.
#[derive(Clone, Debug)]
pub struct Placement {
    id: OperationId,
    caption: Caption,
    place: Place,
    pub(super) reason: Option<Declined>,
    max_error: u32,
    multiply_adds: u64,
    pub(super) dsp_multiply_adds: u64,
    /// With the role of its body there.
    parent: Option<(OperationId, &'static str)>,
}

impl Placement {
    /// The operation's place in the model.
    pub fn id(&self) -> OperationId {
        self.id
    }

    /// Its name in the model's format, such as `CONV_2D`.
    pub fn kind(&self) -> &str {
        &self.caption.kind
    }

    /// The name of its first output, whole and as the model has it. It may be empty.
    pub fn name(&self) -> &str {
        &self.caption.name
    }

    /// The [name](Self::name) for a table: at most 40 characters, with control characters escaped.
    /// Of a converter's `a;b;c` it has `a`, and of a long path a part near the end.
    pub fn short_name(&self) -> String {
        text::short_name(self.name())
    }

    /// Where it is computed.
    pub fn place(&self) -> Place {
        self.place
    }

    /// Why it is on the CPU, if it is.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_ref().map(|reason| reason.text.as_str())
    }

    /// The kind of that [reason](Self::reason).
    pub fn reason_kind(&self) -> Option<ReasonKind> {
        self.reason.as_ref().map(|reason| reason.kind)
    }

    /// The most steps by which its results on the DSP can be off; 0 if none of it runs there.
    /// A step is one code or, for floats, a ten-thousandth of the largest magnitude.
    pub fn max_error(&self) -> u32 {
        self.max_error
    }

    /// Those of its convolutions, matrix products and LSTM steps. What its bodies do is not included.
    pub fn multiply_adds(&self) -> u64 {
        self.multiply_adds
    }

    /// The operation in whose body it is, such as a `WHILE`. `None` for the model's own operations.
    pub fn parent(&self) -> Option<OperationId> {
        self.parent.map(|(parent, _)| parent)
    }

    /// Which of its [parent's](Self::parent) bodies it is in: "condition", "body", "then", "else"
    /// or "initializer".
    pub fn role(&self) -> Option<&str> {
        self.parent.map(|(_, role)| role)
    }

    /// As the plan lists it in which the operations of its body start at `first`.
    pub(super) fn nested(&self, first: usize, owner: OperationId, role: &'static str) -> Self {
        let parent =
            self.parent.map_or((owner, role), |(parent, role)| (parent.after(first), role));
        Self { id: self.id.after(first), parent: Some(parent), ..self.clone() }
    }

    /// Counts in one of its parts, which is on the DSP or has a reason not to be.
    fn include(&mut self, max_error: u32, reason: Option<Declined>) {
        self.max_error = self.max_error.max(max_error);
        if self.place != Place::Cpu {
            self.place = if reason.is_some() { Place::Cpu } else { Place::Hexagon };
            self.reason = reason;
        }
    }
}

/// For a sentence: `3 (CONV_2D "block_1/Relu")`, with the [short name](Placement::short_name).
impl std::fmt::Display for Placement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({}", self.id, text::printable(self.kind()))?;
        match self.short_name().as_str() {
            "" => write!(f, ")"),
            name => write!(f, " \"{name}\")"),
        }
    }
}

pub(super) fn placements(body: &Body, lowerings: Vec<Lowering>) -> Vec<Placement> {
    let folded = |(caption, id): (&Caption, u32)| Placement {
        id: OperationId(id),
        caption: caption.clone(),
        place: Place::Folded,
        reason: None,
        max_error: 0,
        multiply_adds: 0,
        dsp_multiply_adds: 0,
        parent: None,
    };
    let mut placements: Vec<_> = body.captions.iter().zip(0..).map(folded).collect();
    for (primitive, lowering) in body.primitives.iter().zip(lowerings) {
        let max_error = lowering.as_ref().map_or(0, |fragment| fragment.max_error);
        let placement = &mut placements[primitive.origin.index()];
        if primitive.is_product() {
            let count = primitive.multiply_adds(&body.operands);
            placement.multiply_adds = placement.multiply_adds.saturating_add(count);
            if lowering.is_ok() {
                placement.dsp_multiply_adds = placement.dsp_multiply_adds.saturating_add(count);
            }
        }
        placement.include(max_error, lowering.err());
    }
    // Inner bodies come later, and so are summed up first.
    for &Inlined { parent, role, ref operations } in body.inlined.iter().rev() {
        for index in operations.clone() {
            let child = &mut placements[index];
            child.parent = Some((parent, role));
            if child.place != Place::Folded {
                let (max_error, reason) = (child.max_error, child.reason.clone());
                placements[parent.index()].include(max_error, reason);
            }
        }
    }
    placements
}
