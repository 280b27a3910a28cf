//! Every rule of the runtime. `docs/rules.md` is made from this table.

use std::fmt;

use crate::build::Build;
use crate::chip::Chip;

/// When the simulator refuses a graph that breaks a rule, unless an append already did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// In prepare, as the vendor runtime does, which then blocks every later graph.
    FailsPrepare,
    /// In prepare, although the vendor's prepare succeeds.
    Prepare,
    /// In an execution, on its real shapes and ranges.
    Execute,
}

/// The builds that a rule is confined to.
#[derive(Clone, Copy)]
enum Scope {
    V65,
    BeforeV66,
    /// Version 2.15.0 has the fault, and any that has not been checked may have it.
    Not2_20,
    BeforeTflite,
}

macro_rules! rules {
    ($($id:ident $stage:ident $(on $scope:ident)? $requirement:literal $(=> $way_round:literal)?;)*) => {
        /// Something that a graph must respect, or the runtime fails, crashes or is silently wrong.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Rule {
            $(#[doc = $requirement] $id,)*
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$(Self::$id),*];

            /// Its id, such as `R10`.
            pub const fn id(self) -> &'static str {
                match self { $(Self::$id => stringify!($id),)* }
            }

            /// What it demands.
            pub const fn requirement(self) -> &'static str {
                match self { $(Self::$id => $requirement,)* }
            }

            /// How to get the same result within the rule, where that takes a trick.
            pub fn way_round(self) -> Option<&'static str> {
                match self { $(Self::$id => None$(.or(Some($way_round)))?,)* }
            }

            /// Whether a build needs it.
            pub fn applies_to(self, build: Build) -> bool {
                match match self { $(Self::$id => None$(.or(Some(Scope::$scope)))?,)* } {
                    None => true,
                    Some(Scope::V65) => build.chip == Chip::V65,
                    Some(Scope::BeforeV66) => build.chip < Chip::V66,
                    Some(Scope::Not2_20) => build.may_have_old_faults(),
                    Some(Scope::BeforeTflite) => build.version < Build::TFLITE_VERSION,
                }
            }

            /// When the simulator enforces it.
            pub const fn stage(self) -> Stage {
                match self { $(Self::$id => Stage::$stage,)* }
            }
        }
    };
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id())
    }
}

rules! {
    // The interface
    I1 Prepare "Node ids, and the ids of sources, lie from 1 to 2^31 - 1.";
    I2 Prepare "No two nodes share an id.";
    I3 Prepare "A node has an op that the runtime knows, with as many inputs and outputs as it takes.";
    I4 FailsPrepare "Every source, even of an unused node, is appended before its reader.";
    I5 Prepare "No node reads its own output.";
    I6 FailsPrepare "An input names an output that its source has.";
    I7 Execute "A result fits the bytes declared for it, rounded up to 128."
        => "Declare four sizes, and the exact shape and element size";
    I8 Execute "A tensor that is read as data has all the bytes that its shape needs.";
    I9 Prepare "A constant has fewer than 2^28 elements, and a tensor fewer than 2^31 bytes.";
    I10 Prepare "There is at most one INPUT node, and it has outputs."
        => "Give one INPUT node an output per tensor, or leave it out if there are none";
    I11 FailsPrepare "There is an OUTPUT node, and it has inputs.";
    I12 Prepare "There is no second OUTPUT node." => "List every result in one OUTPUT node";
    I13 Execute "An execution passes one tensor per output of INPUT and per input of OUTPUT.";
    I14 Execute "No tensor has a size of 0." => "Keep empty tensors on the host";
    I15 Execute "The calls come in order: init, appends, one prepare, executions, teardown.";
    I16 Execute "After a failed prepare, no graph of the process is prepared or executed: a DSP would block for good."
        => "Check each graph on the host first; after a failure, replace the DSP process";
    I17 Execute "A piece of a constant lies within a constant that was appended before.";
    I18 Execute "The operands of a node have the shapes and values that its op is defined for.";

    // Convolutions and products
    R1 Execute "The weights have the input's depth; bias and channel scales have the output's (or the only scale is 1); a VALID filter fits the input; every range holds zero, and is finite unless it is the output's. A dilated, grouped or transposed node has a finite output range, and exactly the declared input and output sizes.";
    R2 FailsPrepare "A Supernode, or a chain that prepare fuses into one, has constant weights, bias, strides, scales and ranges, the input's range aside."
        => "Use the chain of separate nodes, with a Nop on the 32-bit sums";
    R3 FailsPrepare "Channel scales lie from 1/2048 to 1."
        => "Raise a small scale to 1/1024, and shrink that channel's weights to match";
    R4 Execute "Input step times weight step is at most twice the output step."
        => "Produce the result at the step of the products, then use Requantize_8to8";
    R5 Execute "For each channel, bias minus output minimum is below 2^30 steps of that channel's products."
        => "Raise the small channel scales, and shrink their weights to match";
    R6 Execute "A Supernode with an input depth of 4 or less and a width stride of 3 has channel scales."
        => "Pass the single scale 1";
    R7 Execute "A Supernode with 3x3x2x2 weights at stride 1 has no channel scales, and an output range that spans at least 1/128, less than 2^30 product steps and, if it is one group of several, has zero on a code."
        => "Add a third output channel";
    R8 Execute "A depthwise Supernode has depth multiplier 1, a filter 3, 5 or 7 wide and 2 to 14 high (at most 7 high if 7 wide), and a width stride of 1 or 2."
        => "Extend the filter with zeros, or use a Supernode with diagonal weights";
    R9 Execute "A depthwise Supernode with channel scales and a depth above 32 is neither 5 wide at width stride 2 nor 7 wide at width stride 1."
        => "Widen 5 to 7 with zeros, or split into parts of 32 channels";
    R10 Execute "A convolution finds enough spare columns left of its input: depthwise nodes use them up. Around an input of one row it finds enough spare rows too: concatenations, pools and moves between space, depth and batch leave few, and a bilinear resize passes that on to its result, however high."
        => "Put a QuantizedPad_8 that pads nothing in between";
    R11 Prepare "Supernodes that alone feed a concatenation have equal output ranges. The same as L2, which is the id that is reported."
        => "Put a Requantize_8to8 on an input";
    R12 Execute "QuantizedMatMul_8x8to32 has constant weights and rows longer than 16; SuperFC has rows of at least 32, in multiples of 16."
        => "Use a 1x1 Supernode or, for variable weights, an unfused 1x1 convolution chain";
    R13 FailsPrepare "A dilated convolution has stride 1, and VALID padding or else SAME with an odd filter size on each dilated axis; unless its filter is one row high, its input is higher than the dilation. A grouped one has at most 1024 equal groups and, if more than one, no channel scales."
        => "Spread the filter with zeros; split the groups into Supernodes";
    R14 Execute "A transposed convolution gives no position that its filter cannot reach; at stride 1x1, each padding is below the filter size and the output size follows from it.";
    R15 Execute "In a batch normalization, which a 1x1 depthwise chain is fused into, a product step is 2^-15 to 63 output steps, a bias step is below 511 product steps (16383 for 8-bit biases), and bias and output minimum together stay below 2^23 product steps."
        => "Put a Nop on the 32-bit sums";
    R16 Execute "A Supernode's filter is at most 31 wide and 32736 deep, and its strides are below 32768."
        => "Exchange height and width, or use the chain of separate nodes with a Nop on the 32-bit sums";

    // Other 8-bit nodes
    M1 Execute "A max pool whose window and output are above 1x1, a PRelu node and an instance normalization find four spare columns left of their input."
        => "Put a QuantizedPad_8 that pads nothing in between";
    A1 Execute "Of the operands of an add or a subtract to 8 bits, fused or not, at most one is broadcast."
        => "Use QuantizedSub_8p8to32 and Requantize_32to8, on a negated second operand for an add";
    A2 Execute "If both input steps of QuantizedSub_8p8to8 are below half its output step, two input codes of 0 give at most the code 255."
        => "Add the QuantizedNeg_8 of the second operand";
    A3 Execute "The sum of the input steps of an add to 8 bits, or the larger one of a subtract, is below 4095 output steps."
        => "Use QuantizedSub_8p8to32 and Requantize_32to8";
    A4 Prepare "A Relu, ReluX or Clamp after QuantizedAdd_8p8to32 and Requantize_32to8 has the requested range as its bounds: prepare would replace the range by them."
        => "Use QuantizedAdd_8p8to8, then QuantizedClamp_8";
    A5 Execute "Each input step of an element-wise minimum or maximum is below 16 output steps."
        => "Put a Requantize_8to8 before it";
    A6 Execute "An element-wise minimum or maximum does not pair a single element with more."
        => "Repeat the element along an axis, or use QuantizedClamp_8";
    A7 Execute "A divisor is one value, or one for each channel, and holds no zero.";
    A8 Execute "The input range of QuantizedSqrt_8 starts at zero." => "Look the codes up with Gather_8";
    A9 Execute "The output range of an add or a subtract to 8 bits, fused or not, is constant and holds zero."
        => "Leave the range out, and follow with Requantize_8to8";
    A10 Execute "The output offset of QuantizedMul_8x8to8 fits 16 bits. It can overflow, on some data, if both zero codes lie on one side of the middle and the range grows below zero."
        => "Negate one operand and the product with QuantizedNeg_8";
    C1 Execute "Zero falls on a code of the output range of Requantize_8to8, and its input step is below 32768 output steps."
        => "Make the range from a step and a zero code";
    C2 Execute "The range of Quantize holds zero, and no value lies more than 1500 spans outside it."
        => "Put a Clamp_f before it";
    C3 Prepare "A Requantize_8to8 to the range of the Requantize_32to8 before it reads that range too: prepare would drop it."
        => "Scale both of its ranges by one factor";
    V1 Execute "For a softmax, beta times the input step lies from 0 to 88, or to 44.3 for at least 5632 codes in flat rows of 1408 or more; and the depth is at most 65536.";
    V2 Execute "A PRelu node has one slope for each channel." => "Repeat the slope";
    V3 Execute "The slopes of QuantizedPRelu_8_V2 are not a constant."
        => "Use QuantizedPRelu_8, then Requantize_8to8";
    V4 Prepare "No QuantizedRelu_8 takes its range from a Supernode whose minimum is negative: prepare would drop it and change the Supernode's range."
        => "Give it a constant range, or use QuantizedClamp_8";
    V5 FailsPrepare "The slopes of QuantizedPRelu_8 are a constant, and below 128 in size.";
    V6 Execute "The higher gain of a PRelu node, in output steps per input step, lies from 1/2 to below 128; or below 16384 for QuantizedPRelu_8_V2.";
    P1 Execute "A max pool whose output is wider than 1 pads at most four columns on each side."
        => "Pad with the minimum by QuantizedPad_8, then use VALID";
    P2 Execute "QuantizedL2Pool_8 leaves at most one last row and column out of all windows, and pads no more before than after."
        => "Slice the rest off first";
    P3 Execute "An average pool's window has at most 2^14 pixels, and is at most 129 long where it is padded; if the output is 1x1, it has at most 2^22 and is below 32768 long. An L2 pool's has at most 256.";
    D1 Execute "If a mean or a sum reduces several axes, no kept axis before one of them is above 1, and all but the first are listed in rising order."
        => "Reshape so that one axis is reduced, or use QuantizedAvgPool_8";
    D2 Execute "The input step of QuantizedMean_8, in output steps, is at most 127 and at most the number of elements averaged."
        => "Keep the input range, then use Requantize_8to8";
    D3 Execute "A mean or a sum has at most 2^21 input elements." => "Use QuantizedAvgPool_8";
    D4 Execute "L2Normalize_8 works along an axis other than the depth, of at most 32768 elements."
        => "Transpose the depth into the width, and back";
    D5 FailsPrepare "QuantizedLRN_8 has constant parameters: a size of at least 1, a bias of at least 1e-6, alpha above 0, and beta between 0 and 1.";
    D6 Execute "The window of QuantizedLRN_8 lies along the depth, and is 3 to 64 long.";
    S1 Prepare on BeforeTflite "A resize has no input for half-pixel centres.";
    S2 Execute "A bilinear resize of several batches has an odd number of slices of 32 channels."
        => "Resize each batch alone, and concatenate";
    S3 Execute "A nearest-neighbour resize with aligned corners gives more than one row and column."
        => "Pick the pixels with Gather_8";
    S4 Execute "A bilinear resize with aligned corners, at most 2 channels and a width that is a power of two gives more than one row and column. If it makes a width of 1, 4, 16, 64 or 256 four times as large, two or four threads can share its rows evenly."
        => "Pad the depth to 3";

    // Concatenation and other 8-bit data movement
    L1 Execute "QuantizedConcat_8 has an axis from 0 to 3, which is 3 if the result is 1x1 or there are over 1024 inputs."
        => "Join along the depth, then reshape";
    L2 Prepare "If all inputs of a QuantizedConcat_8 come from Supernodes, directly or through max pools, their ranges are equal: prepare would widen each to the union."
        => "Put a Requantize_8to8 on an input";
    L3 FailsPrepare "If all inputs of a QuantizedConcat_8 come from Supernodes, none is listed twice, and a single one is joined along the depth."
        => "Put a Requantize_8to8 on an input";
    L4 Execute "The inputs of QuantizedPack_8 have one batch." => "Reshape, then concatenate";
    L5 Execute "A slice whose result has several batches leaves one of height, width and depth uncut: the later batches would land in the wrong place."
        => "Use two slices, one after the other";
    L6 Execute "The input of SpaceToBatchND_8 is at least as wide as the block." => "Pad it with QuantizedPad_8 first";
    L7 Execute "Each amount of a mirror pad is below the size of its axis, in symmetric mode too."
        => "Gather with constant indices";
    L8 Execute "The value of a QuantizedPad_8 or QuantizedPad_16 is infinite or lies within the input's range."
        => "Clamp the value";
    L9 Execute "A node that moves codes to a common range keeps them within a step. QuantizedPack_8 does so only for equal minima; it, a 1x1 concatenation, a split on depth and a channel shuffle misread a minimum above zero."
        => "Bring the inputs to one range with Requantize_8to8";
    L10 FailsPrepare "A concatenation or pack has three inputs per tensor and an axis, and only from 2.26.1 on may a concatenation add an output range; a mirror pad has a mirror padding; optional masks and ranges come whole or not at all.";
    L11 Prepare "If a shuffle of 2 or 4 groups takes codes and range from a concatenation along the depth, the joined tensors have four spare columns on their left: prepare merges the two nodes."
        => "Give the shuffle a constant range";

    // Float nodes (F)
    F1 Prepare "There is no DepthwiseConv2d_f: prepare would turn it into 8-bit arithmetic."
        => "Use DepthwiseConv2d_f_ref, or Conv2d_f with a block-diagonal filter";
    F2 Execute "The leading padding of Deconv_f is a multiple of its stride: it would use the wrong filter taps."
        => "Use padding VALID, then slice";
    F3 FailsPrepare "The parameters of LRN_f are constants. The window's first value is at least 1; bias, alpha and beta are not negative; bias and alpha are not both 0.";
    F4 FailsPrepare "A slice, of any type, has constant starts and sizes that lie within the declared input, and room for its result.";
    F5 Execute "A slice has no negative start, and its source declares its exact shape: prepare plans from the declaration.";
    F6 Execute "The alpha of PRelu_f is one value, or one per channel: only its first row would be used."
        => "Use Maximum_f, Minimum_f, Mul_f and Add_f";

    // 16-bit nodes (W)
    W1 Execute "A product with a 16-bit result has constant weights, and constant ranges for weights and bias.";
    W2 Execute "The output step of such a product is 1 to 2^17 times input step times weight step, and its bias step is below 512 times that.";
    W3 Execute "The config and ranges of an LSTM node do not depend on data. The cell count is the state's depth and a multiple of 16, and each gate lies within the depth of the sums."
        => "Pad gates and state with zeros";
    W4 Execute "QuantizedLstmOutput_16x16to8 with 128 cells reads sums whose depth is a multiple of 64."
        => "Pad the sums";
    W5 Execute "The input of a 16-bit tangent, logistic function or LSTM node has a range from -R to R, with R from 0.5 to 32768.";
    W6 Execute "The output step of QuantizedAdd_16 and QuantizedSub_16 is at least 1/8192 of the larger input step: the range would be widened.";
    W7 Execute "The output step of QuantizedMul_16 is above the product of the input steps: below it the range is widened, and at it the result is negated.";
    W8 Execute "The input range of Convert_16_8 reaches at most 512 output steps: larger values wrap."
        => "Use Dequantize_16, then Quantize";
    W9 Execute "There is no Requantize_16_16, Requantize_u16_u16, Convert_16_u16 or Convert_u16_16: they always fail."
        => "Add zero with QuantizedAdd_16";
    W10 Prepare "Products with 16-bit results that share a weight constant give it one zero point."
        => "Send the weights once per zero point";

    // New rows go at the end, since `rule as usize` is public.
    I19 Prepare "An execution has at most 252 inputs and 254 outputs, which is what one FastRPC call carries."
        => "Split the graph, or join tensors before they cross";
    R17 Execute on V65 "The input rows of a Supernode fit 8 MiB: 4 x the larger of filter height and height stride x (width + 4 + 8 x width stride) x depth, with the width rounded up to a multiple of 4 and the depth to one of 32. They are at most 32760 wide, or the DSP process dies. Nodes with 3x3x2x2 weights at stride 1, or without scales on a depth of 4 or less at a width stride of 4 or less, are free of it."
        => "Put more of the pixels along the height, or convolve slices of the width";
    R18 FailsPrepare on Not2_20 "Channel scales are at least 1/32."
        => "Raise a small scale and shrink that channel's weights to match, or give the channels with small scales a node of their own";
    R19 Execute on Not2_20 "In SuperFC, a product step is 2^-22 to 255/256 output steps. In a Supernode on V66's signed kernels it is at most one output step, times the share of the weight codes' reach from their zero point that fits a signed byte."
        => "Produce the result at a coarser step, then use Requantize_8to8";
    R20 Execute on Not2_20 "The output range of a Supernode, depthwise too, spans at least 1/128: it would be widened."
        => "Scale the ranges of weights, bias and output by one factor, and give the readers the true range as constants";
    R21 Prepare on Not2_20 "No QuantizedDepthwiseConv2d_8x8to32 has constant 1x1 weights for several channels at stride 1: prepare would lay them along the width."
        => "Use QuantizedMul_8x8to32, with the weights along the depth";
    R22 Execute on Not2_20 "A depthwise Supernode pads at most two rows at the bottom, unless prepare pads for it: it would write past its input, into other tensors."
        => "Pad with QuantizedPad_8, then use VALID";
    R23 Execute on Not2_20 "For each channel of a Supernode, 255 x the input's zero point x the weights of a window, with the depth rounded up to a multiple of 32, and the offset of R5 together stay below 2^31."
        => "Use the chain of separate nodes, with a Nop on the 32-bit sums";
    R24 Execute on BeforeV66 "A Supernode, depthwise too, pads at most three rows at the top, unless prepare pads for it: it would write before its input, into other tensors. That rules out SAME for a 9x1 filter, and SAME_CAFFE for some that are 8 or 9 high."
        => "Pad with QuantizedPad_8, then use VALID";
    A11 Execute on Not2_20 "There is no QuantizedDiv_8: it would truncate, wrap, and misplace the range for a negative divisor."
        => "Multiply by the reciprocal";
    A12 Prepare on Not2_20 "No QuantizedMul_8x8to32 between a Supernode and QuantizeDownAndShrinkRange_32to8 has one negative constant as its second operand: prepare would fold it into the Supernode's ranges."
        => "Use Requantize_32to8";
    D7 Execute on Not2_20 "There is no L2Normalize_8: it would divide a vector of zeros by zero."
        => "Use L2Normalize_8_ref, or LRN_f between Dequantize and Quantize";
    T1 Execute "A comparison or Select_8 reads both operands with the range 0 to 255. Other ranges make it round, which is not simulated."
        => "Bring the operands to one range, then give that of the codes";
    T2 Execute "If an operand of a comparison is a single code, the first such is a constant other than 0: for 0 the node reads stale memory."
        => "Compare with 1 instead, or tile the operand";
    T3 Execute "The three operands of a choice have one shape, since it does not broadcast, and each condition is 0 or 1."
        => "Tile the operands";
    R25 Execute "DeconvBias_8x8to32 is a matrix product: its input is one column of pixels, its filter 1x1, and it has no stride, dilation, padding or groups. The rows are a multiple of 4, the columns one of 32 and the depth is at most 32768: other sizes can write past the output."
        => "Pad the operands, and slice the result";
    R26 Execute "DeconvBias_8x8to32 has a given output range, in which a product step is 2^-22 to below 1 output step, and biases below 2^24 product steps."
        => "Produce the result at just above the step of the products, then use Requantize_8to8";
    R27 Execute "The working memory of DeconvBias_8x8to32, which has 4 bytes for each result, fits 8 MiB: it would move the scratch memory that other nodes point into."
        => "Multiply fewer rows at a time";
    R28 Execute on Not2_20 "SuperFC has a finite output range: how it would adapt one is not simulated."
        => "End the chain with Requantize_32to8";
    R29 Execute "A fused node whose output range adapts finds it within three tries, and no result lies 2^28 steps outside a range that it tries."
        => "Give the range";
    C4 Execute "The floats that AutoQuantize or QuantizeINPUT_f_to_8 takes its range from are numbers below 1e38 in size.";
    C5 FailsPrepare "A constant of up to 8192 floats that AutoQuantize reads holds numbers below 1e38 in size: prepare quantizes it.";
    E1 FailsPrepare "There is at most one BatchSeqConfig. It has three constant lists: the most batches of a pass, with a factor of that and options; the batch axes of the inputs, not all -1; and those of the outputs.";
    E2 Prepare "A graph with BatchSeqConfig has the plain INPUT and OUTPUT nodes.";
    E3 Execute "Under BatchSeqConfig, every input has a batch axis: one with -1 would not be copied. Inputs and outputs have the same size along that axis and sizes of 1 before it, and an input has exactly the bytes of its shape."
        => "Repeat a shared input for each batch, or make it a constant";
    E4 FailsPrepare "QuantizeINPUT_f_to_8 and DequantizeOUTPUT_8tof have three tensors for each of the graph's: codes, minimum and maximum.";
    E5 Execute "An execution passes them four: data, minimum, maximum, and a 32-bit flag that asks for floats. The data has exactly the bytes of its shape, and only codes are dequantized.";
    I20 Execute "No node that computes declares elements of 8 bytes for its result: it writes narrower ones, densely packed, and the caller would misread them."
        => "Declare int32 indices, and widen them on the host";
    R30 Execute "QuantizedCorrelation1d_8x8to8 has constant ranges and parameters, no shift, a first input of the declared shape, and a second that is wider by twice the displacement. A product step is at least 2^-31 output steps, and no sum of products can reach 2^31 of either."
        => "Pad the second input with QuantizedPad_8";
    R31 Prepare "QuantizedCorrelation1d_8x8to8 does not read the only input of a graph: it keeps an address that can change."
        => "Put a Nop before it";
    R32 Execute "QuantizedCorrelation1d_8x8to8 runs once: later it computes nothing, and reports success."
        => "Prepare the graph anew for each execution";
    A13 Execute "The input range of QuantizedRecip_8 holds zero, and the input has no element on the code nearest to zero.";
    D8 Execute "Moments_8to32 is declared with exactly as many means and variances as it gives, each of at most 2^22 elements. Unless all reduced axes have size 1, the innermost run of them has not."
        => "Leave axes of size 1 out of the list";
    D9 FailsPrepare "QuantizedInstanceNormBG_8 has constant parameters, with one gain and one offset for each channel.";
    D10 Execute "An 8-bit instance normalization has images of at least 3 rows, and of at most 2^22 pixels and 2^14 columns. Its results reach above 0 and span at most 255, and in no channel is an input step 64 output steps or more, or the offset 2^14.";
    L12 FailsPrepare "A constant axis of AxisShuffle_8 lies from -4 to 3.";
    L13 Execute "QuantizedCrop_8 has four offsets, and its result lies within the input. If it cuts batches or channels, its lists of strides are those of input and result.";
    T4 Execute "No float that is cast to an integer is a NaN.";
    X1 Execute "The operands of an image or detection node agree in their numbers of boxes, classes and anchors. Only the transform of an image, the glimpse, the alignment of regions, the keypoints, Box_Decoder_f and MultiClassNms_8 take several batches."
        => "Give each image a node, or an execution, of its own";
    X2 Execute "Coefficients and coordinates are numbers, and a region to pool lies within 2^24 pixels. A glimpse sticks out of its image on at most one side of each axis, and uniform noise is drawn from an image that is not constant.";
    X3 Execute "A region to align is in order and ends within its image, whose index is below the numbers of images and of regions. A cell has at most 256 distinct samples along each side, an input step is below 255 output steps, and a result is within 2^15 of them.";
    X4 Execute "The deltas that Box_Decoder_f and SsdDetectionOut take the exponential of lie from -87 to 88.";
    X5 Execute "The layout of heat maps is a constant, and each has at least 2 rows and columns and fewer than 32768 pixels.";
    X6 Execute "The boxes of AxisAlignedBBoxTransform_q8q16 are in order, below 4096 pixels and in an image that exists. Its deltas have a range within -255 to 6.9, and its image sizes one within 0 to 8192.";
    X7 Execute "With 256 boxes or more, AxisAlignedBBoxTransform_q8q16 has an odd number of classes, or at least 64: it would pair deltas with the wrong boxes."
        => "Add a class, or split the boxes";
    X8 Execute "Proposal_f has at most 50,000 boxes and ranks at most 200,000; Proposal_q8q16 has at most 2^15 and ranks at most 2^18. The nodes with classes have fewer than 2^16 of them, and classes times any limit or number of boxes is at most 2^24.";
    X9 FailsPrepare "The most boxes that Proposal_q8q16 or BoxWithNmsLimit_q8q16 may give is a constant.";
    X10 FailsPrepare "Every node after Proposal_q8q16 depends on it, and is neither a check nor a second one."
        => "Append the other nodes before it";
    X11 Execute "MultiClassNms_8 and SsdDetectionOut have inputs and outputs of exactly the declared sizes. The limit for each class, the priors and the flag for variances are constants.";
    X12 Execute "The scores of MultiClassNms_8 have a range that starts at 0 and holds the least score. All boxes of BoxWithNmsLimit_q8q16 are of one image, or it would read past their indices, and below 4096 pixels.";
    X13 Execute "SsdDetectionOut has one image, locations that the classes share, and at least 2 classes, or 4 on V66: with fewer it never ends.";
    X14 Prepare "The coefficients of ImageTransform_f are not the Dequantize of a QuantizedConcat_8 of five tensors: prepare would dequantize each by itself."
        => "Dequantize each, and join them with Concat_f";
    X15 Prepare "The results of SsdDetectionOut, and the range that MultiClassNms_8 gives, are read only by Dequantize, a cast of int32 to float, or float arithmetic on two operands. They have no length, so OUTPUT and nodes that copy would take nothing."
        => "Dequantize the scores, convert the integers, and multiply the floats by 1";
    X16 Execute "The depth of QuantizedRoiAlignV2_8 is no multiple of 128: it would not write the last 128 channels."
        => "Pad the depth by one, and slice the result";
    A14 Prepare "A QuantizedMul_8x8to32 by one constant that is not negative, between a fused node and QuantizeDownAndShrinkRange_32to8, has no other reader; and that node is not dilated, grouped, transposed or 3x3x2x2. Prepare folds the factor into its ranges."
        => "Use Requantize_32to8";
    K1 Execute "The tensor that Check or a Close node is given agrees with its reference, as that node measures it.";
}
