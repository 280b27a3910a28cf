//! What tells the ops of one [`Family`](super::Family) apart.

/// The type of the elements that a node moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    U8,
    I16,
    F32,
}

impl Element {
    /// The bytes of one element.
    pub fn size(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::I16 => 2,
            Self::F32 => 4,
        }
    }

    /// Whether a minimum and a maximum travel with the tensor.
    pub fn has_range(self) -> bool {
        match self {
            Self::U8 | Self::I16 => true,
            Self::F32 => false,
        }
    }
}

/// The convolution of a node that also adds a bias and requantizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Dense,
    Depthwise,
    FullyConnected,
    Dilated,
    Grouped,
    Transposed,
}

/// How a node that multiplies is given its biases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bias {
    /// As 8-bit codes.
    Codes,
    /// In 32 bits.
    Wide,
}

impl Bias {
    /// The bytes of one bias.
    pub fn size(self) -> usize {
        match self {
            Self::Codes => 1,
            Self::Wide => 4,
        }
    }
}

/// The product of a node that gives 32-bit sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Dense,
    Depthwise,
    Matrix,
}

/// Whether the second operand is added or subtracted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Plus,
    Minus,
}

/// What an element-wise node with 32-bit results computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator32 {
    Add,
    /// An add of one row, with arithmetic of its own. Prepare makes it of an add of a constant row.
    BiasAdd,
    Subtract,
    Multiply,
}

/// Whether a node looks for the lowest or the highest value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extreme {
    Min,
    Max,
}

/// Where a conversion from 32 bits to 8 gets its output range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputRange {
    /// From inputs 3 and 4.
    Given,
    /// From the lowest and the highest value.
    FromData,
}

/// The bounds of a clamp. Those that are not fixed are its last inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bounds {
    /// From 0 upwards.
    Relu,
    /// From 0 to a given maximum.
    ReluX,
    /// From a given minimum to a given maximum.
    Given,
}

/// An S-shaped activation function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Curve {
    Sigmoid,
    Tanh,
}

/// What a node makes of the sums along its axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Total {
    /// They are its 32-bit result.
    Sum,
    /// It divides them, and gives 8 bits.
    Mean,
}

/// The arithmetic of an 8-bit node that the runtime has in two versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    FixedPoint,
    Float,
}

/// How a resize samples its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    Bilinear,
    Nearest,
}

/// What a pad fills with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// Zero bytes.
    Zero,
    /// The 8-bit code of the float in input 4, or of 0.
    Value8,
    /// The code in input 4.
    Code8,
    /// The 16-bit code of the float in input 4, or else the code 0.
    Value16,
}

/// What a matrix product does with the batches, height and width of its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OuterAxes {
    Kept,
    /// They all become the width.
    Merged,
}

/// A function of one float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Negate,
    Absolute,
    Floor,
    /// Ties go to the even number.
    Round,
    Tanh,
    Sigmoid,
}

/// A function of two floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    /// An add whose second operand is one row.
    BiasAdd,
    Subtract,
    Multiply,
    Minimum,
    Maximum,
    Prelu,
}

/// What a float pool makes of each window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    Average,
    Max,
    L2,
}

/// What a comparison asks of its two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

/// A function of two int32 values. It wraps around.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntegerOperator {
    Add,
    Multiply,
    And,
    Xor,
}

/// A cast between plain numbers. It rounds towards zero, and saturates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversion {
    FloatToInt32,
    FloatToByte,
    Int32ToByte,
    ByteToFloat,
}

/// The type of the integers that a node checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Integer {
    U8,
    U16,
    I16,
    I32,
}

/// What a checking node demands of a tensor and its reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closeness {
    Identical,
    /// Each differs by at most a share of the reference's span.
    Floats,
    /// Each differs by at most a share of the reference's largest size.
    Integers(Integer),
    /// The values of codes differ by at most a share of the reference's range.
    Values(Integer),
    /// The mean of the squared differences of bytes is at most 1/2.
    MeanSquare,
    /// Few boxes are missing from the reference, in whatever order.
    Boxes,
}

/// How a node prints an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    Byte,
    Word,
    Float,
}

impl Notation {
    /// The bytes of one element.
    pub fn size(self) -> usize {
        match self {
            Self::Byte => 1,
            Self::Word | Self::Float => 4,
        }
    }
}
