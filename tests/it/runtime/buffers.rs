//! Buffers that the DSP uses in place. A memfd stands for a dma-buf, which the mock maps for itself.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use hexbridge::Transfer::{
    Converted, Deadline, InPlace, Misaligned, NoMargin, NotShared, UsedByHost,
};
use hexbridge::{
    Buffer, Device, Error, Model, ModelBuilder, OperandId, Options, Runtime, Session, Tensor,
    TensorType, Transfer, UnaryFunction,
};

use super::mocks::{Board, FLAVOURS, Flavour, on_each, set};
use super::{convolution, hexagon, image, open, reference, run, running_sum};
use crate::c_clients::program;
use crate::support::models::{model_of, noise, q, session_on};
use crate::support::tflite::colour_classifier;

const FRAME_BYTES: usize = 3 * 4096;
/// Of the input of `convolution(4)`, and of its output.
const INPUT: usize = 128;
const OUTPUT: usize = 64;

fn frame() -> File {
    // SAFETY: the name ends in NUL, and nothing else owns the new descriptor.
    let file = unsafe { File::from_raw_fd(libc::memfd_create(c"frame".as_ptr(), 0)) };
    file.set_len(FRAME_BYTES as u64).unwrap();
    file
}

fn import(file: &File, offset: usize, len: usize) -> Result<Buffer, Error> {
    // SAFETY: no test shrinks a frame, or writes one during a run.
    unsafe { Buffer::import(file.as_fd(), offset, len) }
}

/// The input that `run` makes for the seed 1, at an offset in a frame of its own.
fn input_at(offset: usize, model: &Model) -> Buffer {
    let (file, tensor) = (frame(), noise(model.inputs()[0].ty(), 1));
    file.write_all_at(tensor.as_ref(), offset as u64).unwrap();
    import(&file, offset, tensor.as_ref().len()).unwrap()
}

fn bytes_of(buffer: &Buffer) -> Vec<u8> {
    buffer.read(<[u8]>::to_vec).unwrap()
}

/// Runs on `input` and on outputs from `runtime`, and checks them against `expected`'s next run.
#[track_caller]
fn transfers(
    session: &mut Session,
    input: &Buffer,
    runtime: &Runtime,
    expected: &mut Session,
) -> Vec<Transfer> {
    let expected = run(expected, 1).unwrap();
    let new = |tensor: &Tensor| Buffer::new(runtime, tensor.as_ref().len()).unwrap();
    let mut outputs: Vec<_> = expected.iter().map(new).collect();
    let done = session.run_buffers(&[input], &mut Vec::from_iter(&mut outputs), None).unwrap();
    for (output, tensor) in outputs.iter().zip(&expected) {
        assert_eq!(bytes_of(output), tensor.as_ref());
    }
    done.to_vec()
}

/// [`transfers`] for a new session, on an input at `offset`.
#[track_caller]
fn transfers_of(
    model: &Model,
    runtime: &Runtime,
    options: &Options,
    offset: usize,
) -> Vec<Transfer> {
    let mut session = open(model, runtime, options).unwrap();
    transfers(&mut session, &input_at(offset, model), runtime, &mut reference(model))
}

fn start_counting(board: &Board, faults: &str) -> Runtime {
    let runtime = board.start(faults);
    set("MOCK_COUNTS_COPIES", "1");
    runtime
}

/// For each execution, the bytes that the DSP did not find in a caller's own buffer.
fn copied(board: &Board) -> Vec<usize> {
    let journal = board.journal();
    journal.iter().filter_map(|line| line.strip_prefix("copied ")?.parse().ok()).collect()
}

/// How much of the frames' mappings this process has touched, in KiB.
fn touched() -> Vec<usize> {
    let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
    let resident = |map: &str| map.split("Rss:").nth(1)?.split_whitespace().next()?.parse().ok();
    maps.split("memfd:frame").skip(1).map(|map| resident(map).unwrap()).collect()
}

#[test]
fn with_every_flavour_the_dsp_uses_a_frame_that_the_host_never_touches() {
    on_each(&FLAVOURS, |board| {
        let (runtime, model) = (start_counting(board, ""), convolution(4));
        let (mut session, file) = (open(&model, &runtime, &hexagon()).unwrap(), frame());
        let (input, mut output) = (input_at(4224, &model), import(&file, 8192, OUTPUT).unwrap());
        assert_eq!(session.run_buffers(&[&input], &mut [&mut output], None).unwrap(), [InPlace; 2]);
        assert_eq!((copied(board), touched()), (vec![0], vec![0, 0]));

        let (mut expected, mut found) = (vec![0; FRAME_BYTES], vec![1; FRAME_BYTES]);
        let result = run(&mut reference(&model), 1).unwrap();
        expected[8192..][..OUTPUT].copy_from_slice(result[0].as_ref());
        file.read_exact_at(&mut found, 0).unwrap();
        assert_eq!(found, expected);
        // An ordinary run afterwards is lent nothing.
        assert_eq!(run(&mut session, 1).unwrap(), result);
        assert_eq!(copied(board), [INPUT + OUTPUT]);
    });
}

#[test]
fn an_input_is_copied_unless_it_is_aligned_and_has_its_margin() {
    on_each(&[Flavour::Direct], |board| {
        let (runtime, model) = (start_counting(board, ""), convolution(4));
        for (offset, transfer, bytes) in [
            (0, InPlace, 0),
            (64, Misaligned, INPUT),
            (4096 - 384, InPlace, 0),
            (4096 - 256, NoMargin, INPUT),
            (FRAME_BYTES - INPUT, NoMargin, INPUT),
        ] {
            assert_eq!(transfers_of(&model, &runtime, &hexagon(), offset), [transfer, InPlace]);
            assert_eq!(copied(board), [bytes], "at {offset}");
        }
    });
}

#[test]
fn rpcmem_is_placed_for_any_size_and_outlives_recoveries_and_the_runtime() {
    on_each(&[Flavour::Direct], |board| {
        let double = |len| {
            let ty = TensorType::u8([1, 1, 1, len], q(0.1, 0));
            model_of(ty, |b, x| b.add(x, x, q(0.2, 0)).unwrap())
        };
        let runtime = start_counting(board, "execute_new=die");
        let inputs = [1, 3900, 4096].map(|len| {
            let (model, mut input) = (double(len), Buffer::new(&runtime, len).unwrap());
            let tensor = noise(model.inputs()[0].ty(), 1);
            input.write(|bytes| bytes.copy_from_slice(tensor.as_ref())).unwrap();
            let mut session = open(&model, &runtime, &hexagon()).unwrap();
            let done = transfers(&mut session, &input, &runtime, &mut reference(&model));
            assert_eq!(done, [InPlace; 2]);
            (input, tensor)
        });
        assert_eq!(copied(board), [0; 4], "one execution was repeated");
        drop(runtime);
        assert_eq!(board.journal().last().unwrap(), "end session");
        inputs.iter().for_each(|(input, tensor)| assert_eq!(bytes_of(input), tensor.as_ref()));
    });
}

#[test]
fn tensors_that_the_host_has_work_on_are_copied() {
    on_each(&[Flavour::Direct], |board| {
        let runtime = board.start("");
        let of = |model: &Model| transfers_of(model, &runtime, &hexagon(), 0);
        let signed = TensorType::i8([1, 4, 4, 8], q(0.1, 0));
        assert_eq!(of(&model_of(signed, |b, x| b.add(x, x, q(0.2, 0)).unwrap())), [Converted; 2]);
        // Its output is its next state too.
        let (sum, input) = (running_sum(), input_at(0, &running_sum()));
        let (mut session, mut expected) =
            (open(&sum, &runtime, &hexagon()).unwrap(), reference(&sum));
        for _ in 0..3 {
            assert_eq!(
                transfers(&mut session, &input, &runtime, &mut expected),
                [InPlace, UsedByHost]
            );
        }
        // A reshape on the host moves no bytes, so it stands in no way.
        let reshaped = model_of(image(), |b, x| {
            let flat = b.reshape(x, &[1, 1, 1, 128]).unwrap();
            let doubled = b.add(flat, flat, q(0.2, 128)).unwrap();
            b.reshape(doubled, &[128]).unwrap()
        });
        assert_eq!(of(&reshaped), [InPlace; 2]);
        assert_eq!(of(&with_a_sine(|x, _| x)), [UsedByHost, InPlace, UsedByHost]);
        assert_eq!(of(&with_a_sine(|_, doubled| doubled)), [InPlace, UsedByHost, UsedByHost]);
        let on_cpu = hexagon().device(Device::Cpu);
        assert_eq!(transfers_of(&running_sum(), &runtime, &on_cpu, 0), [UsedByHost; 2]);
    });
}

/// Gives twice its input from the DSP, and from the CPU the sine of one of the two.
fn with_a_sine(choose: fn(OperandId, OperandId) -> OperandId) -> Model {
    let mut b = ModelBuilder::new();
    let x = b.input("x", TensorType::f32([1, 8])).unwrap();
    let doubled = b.add(x, x, None).unwrap();
    let sine = b.unary(UnaryFunction::Sin, choose(x, doubled), None).unwrap();
    b.finish([doubled, sine]).unwrap()
}

#[test]
fn memory_that_no_dsp_maps_is_copied() {
    let model = convolution(4);
    assert_eq!(transfers_of(&model, &Runtime::simulator(), &hexagon(), 0), [NotShared; 2]);
    on_each(&[Flavour::Direct], |board| {
        let runtime = start_counting(board, "");
        set("MOCK_NO_RPCMEM", "1");
        assert_eq!(transfers_of(&model, &runtime, &hexagon(), 0), [InPlace, NotShared]);
        assert_eq!(copied(board), [OUTPUT]);
        // What newer and older FastRPC give when the driver cannot map a descriptor.
        for status in ["14", "-1"] {
            set("MOCK_IMPORT_STATUS", status);
            let (mut session, input) =
                (open(&model, &runtime, &hexagon()).unwrap(), input_at(0, &model));
            for refusals in [1, 0] {
                let done = transfers(&mut session, &input, &runtime, &mut reference(&model));
                assert_eq!((done, board.count("import refused")), (vec![NotShared; 2], refusals));
            }
        }
    });
}

#[test]
fn a_late_call_keeps_its_input_mapped_and_never_writes_an_output() {
    on_each(&[Flavour::Direct], |board| {
        let (runtime, model) = (board.start("execute_new=hang:1000"), convolution(4));
        let mut session = open(&model, &runtime, &hexagon()).unwrap();
        let (input, mut output) = (input_at(0, &model), Buffer::new(&runtime, OUTPUT).unwrap());
        let late =
            session.run_buffers(&[&input], &mut [&mut output], Some(Duration::from_millis(200)));
        assert!(matches!(late, Err(Error::Timeout(_))));
        drop(input);
        // This waits for the late call. The mock objects if a registered range is gone by its end.
        let patient = hexagon().deadline(Duration::from_secs(60));
        assert_eq!(transfers_of(&model, &runtime, &patient, 0), [InPlace, Deadline]);
        assert_eq!((bytes_of(&output), touched()), (vec![0; OUTPUT], vec![]));
        board.journal();
    });
}

#[test]
fn a_run_that_the_dsp_fails_goes_to_the_cpu_and_blames_no_buffer() {
    on_each(&[Flavour::Direct], |board| {
        let (runtime, model) =
            (board.start("execute_new#1=fail,execute_new#2=fail"), convolution(4));
        let mut session = open(&model, &runtime, &hexagon().cpu_fallback(true)).unwrap();
        let (input, mut on_cpu) = (input_at(0, &model), session_on(&model, Device::Cpu));
        assert_eq!(transfers(&mut session, &input, &runtime, &mut on_cpu), [UsedByHost; 2]);
        assert_eq!(transfers(&mut session, &input, &runtime, &mut reference(&model)), [InPlace; 2]);
    });
}

#[test]
fn a_repeated_run_on_buffers_allocates_nothing() {
    on_each(&[Flavour::Direct], |board| {
        let (runtime, model) = (board.start(""), convolution(4));
        let mut session = open(&model, &runtime, &hexagon()).unwrap();
        let mut output = Buffer::new(&runtime, OUTPUT).unwrap();
        for input in [0, 64].map(|offset| input_at(offset, &model)) {
            let mut once = || _ = session.run_buffers(&[&input], &mut [&mut output], None).unwrap();
            once();
            assert_eq!(allocation_counter::measure(once).count_total, 0);
        }
    });
}

#[test]
fn what_cannot_be_a_buffer_is_named() {
    let (file, model) = (frame(), convolution(4));
    let read_only = File::open(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap();
    let (pipe, _writer) = std::io::pipe().unwrap();
    let run_on = |input: Result<Buffer, Error>, output: &File| {
        let mut output = import(output, 4096, OUTPUT)?;
        reference(&model).run_buffers(&[&input?], &mut [&mut output], None).map(drop)
    };
    run_on(import(&read_only, 0, INPUT), &file).unwrap();
    for (input, output, words) in [
        (import(&file, FRAME_BYTES - 1, INPUT), &file, "it has only 12288 bytes"),
        (import(&file, usize::MAX, INPUT), &file, "2 GiB"),
        (import(&File::from(OwnedFd::from(pipe)), 0, INPUT), &file, "cannot be mapped"),
        (import(&file, 0, INPUT + 1), &file, "input 0 has 129 bytes; expected 128"),
        (import(&file, 0, INPUT), &read_only, "open for reading only"),
        (Buffer::new(&Runtime::simulator(), usize::MAX), &file, "a buffer"),
    ] {
        let error = run_on(input, output).unwrap_err().to_string();
        assert!(error.contains(words), "{error:?} lacks {words:?}");
    }
}

#[test]
fn c_has_the_same_buffers() {
    let board = Board::with(Flavour::Direct);
    let model = board.write("model.tflite", colour_classifier().bytes());
    let mut client = board.command(program("buffers"));
    client.env("HEXBRIDGE_RUNTIME", board.library()).env("MOCK_COUNTS_COPIES", "1");
    let output = client.arg(model).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    assert_eq!(copied(&board)[1..], [195, 0, 192, 195, 0], "after the probe");
}
