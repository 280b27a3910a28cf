//! `hexbridge quantize`, and the forms in which samples come.

use super::{Folder, npy, npz};
use crate::quantize::networks::{Network, classifier};
use crate::support::tflite::{F32, tensor};

const COUNT: usize = 12;
const LEN: usize = 4 * 4 * 3;
const LINE: &str = "quantize model.tflite --output int8.tflite --calibration";

fn pixels() -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(2);
    (0..COUNT * LEN).map(|_| random.u8(..)).collect()
}

fn floats(pixels: &[u8]) -> Vec<u8> {
    pixels.iter().flat_map(|&pixel| (f32::from(pixel) / 4.0).to_le_bytes()).collect()
}

impl Folder {
    #[track_caller]
    fn quantized(&self, samples: &str) -> Vec<u8> {
        assert_eq!(self.json(&format!("{LINE} {samples}"))["samples"], COUNT, "{samples}");
        std::fs::read(self.path("int8.tflite")).unwrap()
    }

    fn make_folder(&self, name: &str) {
        std::fs::create_dir_all(self.path(name)).unwrap();
    }
}

#[test]
fn every_form_of_the_same_samples_gives_the_same_file() {
    let (folder, pixels) = (Folder::with(&classifier()), pixels());
    let stacked = npy("<f4", false, "(12, 4, 4, 3)", &floats(&pixels));
    folder.write("batch.npy", &stacked);
    folder.write("axis.npy", npy("<f4", false, "(12, 1, 4, 4, 3)", &floats(&pixels)));
    let in_columns = (0..COUNT * LEN)
        .map(|at| pixels[at % 12 * LEN + at / 12 % 4 * 12 + at / 48 % 4 * 3 + at / 192]);
    folder.write("columns.npy", npy("|u1", true, "(12, 4, 4, 3)", &Vec::from_iter(in_columns)));
    folder.write(
        "named.npz",
        npz(&[("labels", npy("|u1", false, "(1,)", &[0])), ("x", stacked.clone())]),
    );
    folder.write("only.npz", npz(&[("anything", stacked)]));
    ["photos/a", "photos/b", "photos/.hidden", "arrays"]
        .iter()
        .for_each(|name| folder.make_folder(name));
    ["photos/Thumbs.db", "photos/.hidden/0.png", "photos/labels.txt"]
        .iter()
        .for_each(|name| folder.write(name, "no sample"));
    for (number, sample) in pixels.chunks(LEN).enumerate() {
        let path =
            folder.path(&format!("photos/{}/{number}.png", if number < 3 { "a" } else { "b" }));
        image::RgbImage::from_raw(4, 4, sample.to_vec()).unwrap().save(path).unwrap();
        folder.write(
            &format!("arrays/{number}.npy"),
            npy("<f4", false, "(4, 4, 3)", &floats(sample)),
        );
    }
    let expected = folder.quantized("batch.npy");
    for samples in
        ["axis.npy", "columns.npy --std 4", "named.npz", "only.npz", "photos --std 4", "arrays"]
    {
        assert!(folder.quantized(samples) == expected, "{samples}");
    }
    let report = folder.output(&format!("{LINE} batch.npy"));
    assert!(
        report.contains("on 1 of 12 samples")
            && report.contains("\"SOFTMAX 4\": 8 bits would lose"),
        "{report}"
    );
}

#[test]
fn several_inputs_go_by_name() {
    let (mut net, x) = Network::with_input(&[1, 24]);
    let y = net.file.input(tensor(F32, &[1, 24]).named("y"));
    let difference = net.add("SUB", &[x, y], 28, []);
    let output = net.dense(difference, [24, 2]);
    let folder = Folder::with(&net.finish(&[output]));
    let data = floats(&pixels());
    let (xs, ys) = data.split_at(data.len() / 2);
    let [x_stack, y_stack] = [xs, ys].map(|data| npy("<f4", false, "(12, 24)", data));
    folder.write("named.npz", npz(&[("y", y_stack.clone()), ("x", x_stack.clone())]));
    folder.write("placed.npz", npz(&[("arr_0", x_stack.clone()), ("arr_1", y_stack)]));
    ["apart/x", "apart/y", "each"].iter().for_each(|name| folder.make_folder(name));
    for (number, (x, y)) in xs.chunks(96).zip(ys.chunks(96)).enumerate() {
        let [x, y] = [x, y].map(|data| npy("<f4", false, "(1, 24)", data));
        folder.write(&format!("apart/x/{number}.npy"), &x);
        folder.write(&format!("apart/y/{number}.npy"), &y);
        folder.write(&format!("each/{number}.npz"), npz(&[("x", x), ("y", y)]));
    }
    let expected = folder.quantized("named.npz");
    for samples in ["placed.npz", "apart", "each"] {
        assert!(folder.quantized(samples) == expected, "{samples}");
    }
    folder.write("x.npy", &x_stack);
    folder.fails(&format!("{LINE} x.npy"), "one array, but the model has 2 inputs");
    folder.write("half.npz", npz(&[("x", x_stack.clone())]));
    folder.fails(&format!("{LINE} half.npz"), "named for input 1 (\"y\"); it holds [\"x\"]");
    folder
        .write("short.npz", npz(&[("x", x_stack), ("y", npy("<f4", false, "(1, 24)", &ys[..96]))]));
    folder.fails(&format!("{LINE} short.npz"), "[12, 1] samples");
    std::fs::remove_file(folder.path("apart/y/3.npy")).unwrap();
    folder.fails(&format!("{LINE} apart"), "do not hold files of the same names");
}

#[test]
fn a_failure_leaves_every_file_as_it_was() {
    let (folder, data) = (Folder::with(&classifier()), floats(&pixels()));
    folder.write("good.npy", npy("<f4", false, "(12, 4, 4, 3)", &data));
    folder.write("cut.npy", npy("<f4", false, "(13, 4, 4, 3)", &data));
    folder.write("turned.npy", npy("<f4", false, "(12, 3, 4, 4)", &data));
    folder.write("int8.tflite", "earlier");
    std::fs::hard_link(folder.path("model.tflite"), folder.path("link.tflite")).unwrap();
    folder.make_folder("empty");
    let listing = || std::fs::read_dir(folder.path("")).unwrap().count();
    let before = listing();
    folder.fails(&format!("{LINE} cut.npy"), "sample 12: for input 0 (\"x\"): the file ends here");
    folder.fails(&format!("{LINE} turned.npy"), "expected [1, 4, 4, 3]");
    folder.fails(&format!("{LINE} empty"), "it holds no samples");
    folder.fails(&format!("{LINE} model.tflite"), "no .npy file, no .npz file and no folder");
    for (output, cause) in [
        ("link.tflite", "replace the float model"),
        ("good.npy", "replace the samples"),
        ("empty", "no regular file"),
        ("no/such", "cannot write no/such"),
    ] {
        folder.fails(
            &format!("quantize model.tflite --calibration good.npy --output {output}"),
            cause,
        );
    }
    assert_eq!(listing(), before);
    assert_eq!(std::fs::read(folder.path("int8.tflite")).unwrap(), b"earlier");
    assert_eq!(std::fs::read(folder.path("model.tflite")).unwrap(), classifier().bytes());
}

#[test]
fn samples_must_fit_the_metadata() {
    let mut file = classifier();
    file.add_metadata("TFLITE_METADATA", super::inputs::metadata(&[127.5], &[127.5]));
    let folder = Folder::with(&file);
    folder.write("pixels.npy", npy("|u1", false, "(12, 4, 4, 3)", &pixels()));
    folder.quantized("pixels.npy --mean 127.5 --std 127.5");
    for std in [1, 255] {
        folder.fails(
            &format!("{LINE} pixels.npy --std {std}"),
            "metadata says that its pixels go from -1 to 1",
        );
    }
}

#[test]
fn inspect_points_a_float_model_here() {
    assert!(
        Folder::with(&classifier()).output("inspect model.tflite").contains("hexbridge quantize")
    );
    let coded = Folder::with(&crate::support::tflite::colour_classifier());
    assert!(!coded.output("inspect model.tflite").contains("hexbridge quantize"));
}
