//! Samples of the convolutions of volumes.

use super::Argument::{List, Tensor};
use super::Field::{Byte, Int};
use super::call::arguments;
use super::{Call, Sample};
use crate::bind::{Binder, Conv3d};
use crate::model::{Activation, ModelError, OperandId, Padding};

type Bind = fn(&mut Binder, Conv3d) -> Result<OperandId, ModelError>;

fn convolution(name: &'static str, bind: Bind, call: Call) -> Sample {
    Sample::on(&[1, 4, 4, 4, 8], name, move |s, x| {
        let operands = [x, s.weights(&[3, 3, 3, 8, 8])?, s.bias(8)?];
        s.b.decompose(name, operands, |binder, [input, filter, bias]| {
            let (stride, dilation) = ([2; 3], [1; 3]);
            let (padding, activation) = (Padding::Same, Activation::None);
            bind(
                binder,
                Conv3d { input, filter, bias: Some(bias), stride, dilation, padding, activation },
            )
        })
    })
    .tflite(call.options(106, [Byte(0), Int(2), Int(2), Int(2)]))
}

pub(super) fn samples() -> Vec<Sample> {
    vec![
        convolution("CONV_3D", Binder::conv_3d, Call::default()),
        convolution(
            "CONV_3D_TRANSPOSE",
            |binder, convolution| binder.transpose_conv_3d(convolution, [8; 3]),
            arguments([List(&[1, 8, 8, 8, 8]), Tensor(1), Tensor(0), Tensor(2)]),
        ),
    ]
}
