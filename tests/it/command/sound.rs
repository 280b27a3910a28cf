//! WAV files as inputs. The model gives its input back, so the output shows what they became.

use std::f32::consts::TAU;

use hexbridge::data::{Opened, Scaling, input};

use super::Folder;
use super::inputs::{refused, taken};
use crate::support::tflite::Field::{Byte, Int, Ints, Nested, Tables};
use crate::support::tflite::{F32, I8, I16, Table, Tflite, echo, tensor};

/// Tags of the format.
const PCM: u16 = 1;
const FLOAT: u16 = 3;
const MP3: u16 = 0x55;
const EXTENSIBLE: u16 = 0xfffe;

/// With a chunk of odd length before the data, as editors leave.
fn wav(tag: u16, bits: u16, channels: u16, rate: u32, data: &[u8]) -> Vec<u8> {
    let chunk = |name: &[u8], body: &[u8]| {
        [name, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
    };
    let frame = channels * bits / 8;
    let mut format = [tag, channels].map(u16::to_le_bytes).concat();
    format.extend([rate, rate * u32::from(frame)].map(u32::to_le_bytes).concat());
    format.extend([frame, bits].map(u16::to_le_bytes).concat());
    if tag == EXTENSIBLE {
        format.extend([22, bits, 0, 0].map(u16::to_le_bytes).concat());
        format.extend(b"\x01\0\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71");
    }
    let chunks = [chunk(b"fmt ", &format), chunk(b"note", b"odd"), chunk(b"data", data)];
    chunk(b"RIFF", &[b"WAVE".to_vec(), chunks.concat()].concat())
}

fn pcm16(channels: u16, samples: &[i16]) -> Vec<u8> {
    wav(PCM, 16, channels, 16_000, bytemuck::cast_slice(samples))
}

#[test]
fn every_sample_format_goes_from_minus_1_to_1() {
    let (values, shorts) = ([-1.0_f32, 0.0, 0.5], pcm16(1, &[i16::MIN, 0, 1 << 14]));
    let mut piped = shorts.clone();
    for length_at in [4, piped.len() - 10] {
        piped[length_at..][..4].fill(255);
    }
    let mono = |tag, bits, data: &[u8]| wav(tag, bits, 1, 8000, data);
    for file in [
        mono(PCM, 8, &[0, 128, 192]),
        mono(PCM, 24, &[0, 0, 128, 0, 0, 0, 0, 0, 64]),
        mono(EXTENSIBLE, 32, bytemuck::cast_slice(&[i32::MIN, 0, 1 << 30])),
        mono(FLOAT, 32, bytemuck::cast_slice(&values)),
        mono(FLOAT, 64, bytemuck::cast_slice(&values.map(f64::from))),
        piped,
    ] {
        assert_eq!(taken::<f32>(&tensor(F32, &[1, 3]), "x", &file).1, values);
    }
    assert_eq!(taken::<i16>(&tensor(I16, &[3]), "x", &shorts).1, [i16::MIN, 0, 1 << 14]);
    let codes = tensor(I8, &[3, 1]).scaled(&[1.0 / 64.0], 1);
    assert_eq!(taken::<i8>(&codes, "x", &shorts).1, [-63, 1, 33]);
}

#[test]
fn channels_are_mixed_copied_or_kept() {
    let (stereo, mono) = (pcm16(2, &[2, 4].repeat(9)), pcm16(1, &[7; 9]));
    let found = |shape: &[i32], file| taken::<i16>(&tensor(I16, shape), "x.wav", file).1;
    assert_eq!(found(&[1, 9], &stereo), [3; 9]);
    assert_eq!(found(&[1, 9, 2], &stereo), [2, 4].repeat(9));
    assert_eq!(found(&[1, 2, 9], &stereo), [[2; 9], [4; 9]].concat());
    assert_eq!(found(&[9, 2], &mono), [7; 18]);
    refused(&tensor(I16, &[9, 3]), "x.wav", &stereo, "it has 2 channels; expected 1 or 3");
}

#[test]
fn sound_is_cut_or_padded_with_a_note_unless_the_length_is_open() {
    let file = pcm16(1, &[1, 2, 3]);
    for (len, expected, note) in [(2, &[1, 2][..], "is cut"), (4, &[1, 2, 3, 0], "is padded")] {
        let folder = Folder::with(&echo(tensor(I16, &[1, len])));
        folder.write("x.wav", &file);
        let notes = folder.notes("run model.tflite --input x.wav --output-dir out");
        assert!(notes.contains(note) && notes.contains("its own 16000 Hz"), "{notes}");
        assert_eq!(folder.read::<i16>("out/output_0.npy").1, expected);
    }
    for (open, expected) in [(&[-1][..], &[3][..]), (&[-1, -1], &[1, 3]), (&[-1, 1], &[3, 1])] {
        let input = tensor(I16, &vec![1; open.len()]).with(7, Ints(open.to_vec()));
        assert_eq!(taken::<i16>(&input, "x.wav", &file), (expected.to_vec(), vec![1, 2, 3]));
    }
}

#[test]
fn sound_gets_the_rate_of_the_flag_or_of_the_metadata_without_aliases() {
    let tone = |hertz: f32, rate: f32, at: usize| 0.4 * (TAU * hertz * at as f32 / rate).sin();
    let chord = (0..4410).map(|at| tone(100.0, 44_100.0, at) + tone(11_000.0, 44_100.0, at));
    let chord = wav(FLOAT, 32, 1, 44_100, bytemuck::cast_slice(&Vec::from_iter(chord)));
    let content = Table::of([Byte(4), Nested(Table::of([Int(16_000), Int(1)]))]);
    let holding = |table, slot| Table::default().with(slot, Tables(vec![table]));
    let metadata = [2, 3].into_iter().fold(Table::default().with(3, Nested(content)), holding);
    let mut model = echo(tensor(F32, &[600]));
    model.add_metadata("TFLITE_METADATA", metadata.into_file("M001"));
    let folder = Folder::with(&model);
    folder.write("x.wav", chord);
    for (flag, rate) in [("", 16_000.0), ("--sample-rate 8000", 8000.0)] {
        folder.output(&format!("run model.tflite --input x.wav --output-dir out {flag}"));
        let found = folder.read::<f32>("out/output_0.npy").1;
        let errors = (50..600).map(|at| (found[at] - tone(100.0, rate, at)).abs());
        // The resampler's delay is removed to the nearest sample.
        assert!(errors.fold(0.0, f32::max) < 0.4 * TAU * 100.0 / rate, "{flag}");
    }
}

#[test]
fn a_folder_of_sounds_is_a_set_of_samples_with_one_note_of_each_kind() {
    let mut model = Tflite::default();
    let (x, y) = (model.input(tensor(F32, &[1, 40])), model.output(tensor(F32, &[1, 40])));
    model.operator("NEG", &[x], &[y]);
    let folder = Folder::with(&model);
    std::fs::create_dir(folder.path("clips")).unwrap();
    for len in 10..14 {
        folder.write(&format!("clips/{len}.wav"), pcm16(1, &vec![999; len]));
    }
    let line = "evaluate model.tflite --samples clips --sample-rate 8000";
    assert_eq!(folder.json(line)["samples"], 4);
    assert_eq!(folder.notes(line).matches("padded with silence").count(), 1);
}

#[test]
fn sound_that_cannot_be_taken_says_why() {
    let (input, file) = (tensor(F32, &[1, 40]), pcm16(1, &[1; 40]));
    for (call, contents, expected) in [
        ("x.wav", &file[..file.len() - 20], "it is cut short"),
        ("x.wav", &file[..20], "it is no valid WAV file"),
        ("x.wav", &wav(MP3, 16, 1, 8000, &[0; 8]), "it is no valid WAV file of PCM or float"),
        ("x.wav", &pcm16(1, &[]), "it holds no sound"),
        ("x.wav --std 32768", &file, "--mean and --std do not apply to sound"),
        ("x.wav --sample-rate 16", &file, "it has 16000 Hz and the model takes 16; only rates"),
    ] {
        refused(&input, call, contents, expected);
    }
    refused(&tensor(F32, &[1, 49, 10, 1]), "x.wav", &file, "it is sound, but the input is");
}

#[test]
fn no_damage_to_a_header_causes_a_panic() {
    let model = echo(tensor(F32, &[4]));
    let (folder, opened) =
        (Folder::with(&model), Opened { model: model.model(), has_shapes: false });
    let whole = wav(EXTENSIBLE, 16, 2, 8000, &[1; 16]);
    for (at, byte) in (0..whole.len()).flat_map(|at| [0, 1, 3, 33, 255].map(|byte| (at, byte))) {
        let mut damaged = whole.clone();
        damaged[at] = byte;
        folder.write("x.wav", damaged);
        let read = input::read_one(&folder.path("x.wav"), &opened.wanted(0), &Scaling::default());
        assert!(read.is_err() || read.unwrap().ty().shape() == [4]);
    }
}
