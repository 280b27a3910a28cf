//! Wherever memory runs out, the call fails with an error, and works once there is more.

use hexbridge::verify::noise_inputs;
use hexbridge::{
    Activation, BinaryFunction, Conv2dOptions, DataType, Device, Error, Interpolation, Model,
    ModelBuilder, OperandId, Options, PadFill, Padding, Plan, Runtime, Sampling, Tensor,
    TensorType, UnaryFunction,
};

use crate::support::libraries::stub_library;
use crate::support::models::{q, views};
use crate::support::process::{PLAIN_HEAP, memory, test_alone};
use crate::support::tflite::{self, F16, F32, Tflite, tensor};

/// Less than the headroom that hexbridge keeps, so that no gap in it can hide between two limits.
const STEP: usize = 768 << 10;

fn limit_address_space(bytes: u64) {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a live value.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &raw const limit) }, 0);
}

/// Repeats calls under a limit that rises until they succeed.
#[derive(Default)]
struct Sweep {
    refusals: usize,
}

impl Sweep {
    fn until_ok<T>(&mut self, mut call: impl FnMut() -> Result<T, Error>) -> T {
        for limit in (memory("VmSize") + STEP as u64..).step_by(STEP).take(1000) {
            limit_address_space(limit);
            let result = call();
            limit_address_space(libc::RLIM_INFINITY);
            match result {
                Err(Error::OutOfMemory(_)) => self.refusals += 1,
                result => return result.unwrap(),
            }
        }
        panic!("no limit is high enough");
    }
}

/// Takes a model from its making to its second run, and holds the results to those without a limit.
fn sweep_on(runtime: &Runtime, devices: &[Device], make: impl Fn() -> Result<Model, Error>) {
    let model = Sweep::default().until_ok(make);
    let inputs = noise_inputs(&model, 0).unwrap();
    for &device in devices {
        let (mut sweep, options) = (Sweep::default(), Options::default().device(device).threads(2));
        let plan = sweep.until_ok(|| Plan::new(&model, runtime.target(), &options));
        let reason = plan.operations().iter().find_map(|operation| operation.reason());
        assert!(device != Device::Hexagon || reason.is_none(), "{reason:?}");
        let compiled = sweep.until_ok(|| plan.compile(runtime));
        let [mut limited, mut free] = [(); 2].map(|()| compiled.session());
        let found = [(); 2].map(|()| sweep.until_ok(|| limited.run(&views(&inputs))));
        assert!(found == [(); 2].map(|()| free.run(&views(&inputs)).unwrap()), "{device:?}");
        assert!(sweep.refusals > 0, "{device:?} never ran out");
    }
}

/// For a model of one input and one output.
fn sweep(
    input: TensorType,
    build: impl Fn(&mut ModelBuilder, OperandId) -> Result<OperandId, Error>,
) {
    sweep_on(&Runtime::simulator(), &[Device::Cpu, Device::Hexagon], || {
        let mut b = ModelBuilder::new();
        let x = b.input("x", input.clone())?;
        let y = build(&mut b, x)?;
        b.finish([y])
    });
}

/// A constant whose bytes are all `byte`.
fn filled(b: &mut ModelBuilder, ty: TensorType, byte: u8) -> Result<OperandId, Error> {
    let mut tensor = Tensor::zeros(ty)?;
    tensor.as_mut().fill(byte);
    b.constant_tensor("", tensor)
}

fn codes(shape: &[usize]) -> TensorType {
    TensorType::i8(shape, q(0.01, 0))
}

test_alone! { &PLAIN_HEAP, fn large_weights() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.tflite");
    std::fs::write(&path, tflite::large_layer().bytes()).unwrap();
    let devices = [Device::Cpu, Device::Hexagon, Device::Auto];
    sweep_on(&Runtime::simulator(), &devices, || Model::open(&path));
    // SAFETY: nothing changes the file.
    sweep_on(&Runtime::load(stub_library()).unwrap(), &[Device::Hexagon], || unsafe { Model::map(&path) });
}}

test_alone! { &PLAIN_HEAP, fn folded_float_weights() {
    let mut file = Tflite::default();
    let halves = file.constant(tensor(F16, &[1024, 1024]), &vec![0x3c00_u16; 1 << 20]);
    let weights = file.tensor(tensor(F32, &[1024, 1024]));
    let (x, y) = (file.input(tensor(F32, &[1, 1024])), file.output(tensor(F32, &[1, 1024])));
    file.operator("DEQUANTIZE", &[halves], &[weights]);
    file.operator("FULLY_CONNECTED", &[x, weights, -1], &[y]).options(8, []);
    let bytes = bytes::Bytes::from(file.bytes());
    sweep_on(&Runtime::simulator(), &[Device::Cpu, Device::Hexagon], || Model::from_bytes(bytes.clone()));
}}

test_alone! { &PLAIN_HEAP, fn filters_that_lowering_makes_larger() {
    sweep(codes(&[1, 18, 18, 128]), |b, x| {
        let filter = filled(b, codes(&[128, 2, 2, 128]), 1)?;
        let options = Conv2dOptions::default().dilation(15, 15).stride(2, 2).padding(Padding::Valid);
        b.conv_2d(x, filter, None, options, q(0.1, 0))
    });
    // Weights that fit no signed byte.
    sweep(TensorType::u8([4, 1536], q(0.01, 128)), |b, x| {
        let weights = filled(b, TensorType::u8([32, 1536], q(0.001, 0)), 200)?;
        b.fully_connected(x, weights, None, Activation::None, q(0.5, 128))
    });
}}

test_alone! { &PLAIN_HEAP, fn constants_and_tables_of_other_operations() {
    sweep(codes(&[1, 16, 256, 128]), |b, x| {
        let divisors = filled(b, codes(&[1, 16, 256, 128]), 50)?;
        b.binary(BinaryFunction::Div, x, divisors, Activation::None, None)
    });
    sweep(TensorType::f32([4]), |b, x| {
        let indices = filled(b, TensorType::new(DataType::I32, [1 << 19]), 0)?;
        b.gather(x, indices, 0)
    });
    sweep(TensorType::f32([1, 1024]), |b, x| b.pad(x, &[[0, 1023], [0, 0]], PadFill::Value(1.0)));
    sweep(TensorType::f32([1, 1, 3, 1]), |b, x| {
        b.resize(x, [1, 1 << 18], Interpolation::Bilinear, Sampling::HalfPixel)
    });
}}

test_alone! { &PLAIN_HEAP, fn activations_state_and_outputs() {
    let ty = TensorType::f32([1, 64, 128, 128]);
    sweep(ty.clone(), |b, x| {
        let state = b.state("sum", ty.clone())?;
        let sum = b.add(x, state, None)?;
        b.keep_state(state, sum)?;
        b.unary(UnaryFunction::Abs, sum, None)
    });
}}

test_alone! { &PLAIN_HEAP, fn weights_that_come_with_each_run() {
    sweep(codes(&[2048, 2048]), |b, weights| {
        let x = filled(b, codes(&[1, 2048]), 1)?;
        b.fully_connected(x, weights, None, Activation::None, q(0.1, 0))
    });
}}

test_alone! { &PLAIN_HEAP, fn many_small_operations() {
    let mut file = Tflite::default();
    let mut x = file.input(tensor(F32, &[4]));
    for _ in 0..3000 {
        let y = file.tensor(tensor(F32, &[4]));
        file.operator("NEG", &[x], &[y]);
        x = y;
    }
    file.outputs = vec![x];
    let bytes = bytes::Bytes::from(file.bytes());
    sweep_on(&Runtime::simulator(), &[Device::Cpu, Device::Hexagon], || Model::from_bytes(bytes.clone()));
}}
