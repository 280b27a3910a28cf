//! Names the files that people bring in place of a `.tflite` model, each with the way to get one.

use std::path::Path;

const ONNX: &str = "it is an ONNX model; convert it with onnx2tf";
const ORT: &str =
    "it is an ONNX Runtime model; convert the .onnx file that it came from with onnx2tf";
const KERAS: &str = "it is a Keras or other HDF5 file; load it in Keras and convert it with tf.lite.TFLiteConverter.from_keras_model";
const KERAS_ARCHIVE: &str = "it is a Keras model; load it in Keras and convert it with tf.lite.TFLiteConverter.from_keras_model";
const SAVED_MODEL: &str = "it is a TensorFlow SavedModel; convert its folder with tf.lite.TFLiteConverter.from_saved_model";
const FROZEN_GRAPH: &str =
    "it is a TensorFlow graph; convert it with tf.compat.v1.lite.TFLiteConverter.from_frozen_graph";
const PYTORCH: &str =
    "it is a PyTorch file; load the model in PyTorch and convert it with ai-edge-torch";
const EXECUTORCH: &str =
    "it is an ExecuTorch program; convert the PyTorch model that it came from with ai-edge-torch";
const SAFETENSORS: &str = "it is a safetensors file, which has only weights; load them into their PyTorch model and convert that with ai-edge-torch";
const GGUF: &str =
    "it is a GGUF file; convert the PyTorch model that it came from with ai-edge-torch";
const DLC: &str = "it is a Qualcomm DLC file; convert the model that it came from to .tflite";
const TASK: &str = "it is a MediaPipe task bundle; unzip it and take the .tflite files inside";
const ZIP: &str = "it is a zip archive; unzip it and take the .tflite file inside";
const GZIP: &str = "it is compressed with gzip; unpack it and take the .tflite file inside";
const LFS_POINTER: &str = "it is a Git LFS pointer; get the model with `git lfs pull`";
const WEB_PAGE: &str = "it is a web page; download the raw file that the page links to";

/// What a file is, by its first bytes or else by the end of its name.
pub(super) fn describe(header: &[u8], path: Option<&Path>) -> Option<&'static str> {
    let extension = path.and_then(Path::extension).map(|end| end.to_ascii_lowercase());
    let by_name = extension.and_then(|end| by_extension(end.to_str()?));
    // The members of an archive may be aligned by zeros in front of them.
    let zeros = header.iter().take_while(|&&byte| byte == 0).count();
    if header[zeros..].starts_with(b"PK\x03\x04") {
        return by_name.or_else(|| by_members(header)).or(Some(ZIP));
    }
    by_magic(header).or(by_name).or_else(|| by_protobuf_fields(header))
}

pub(super) fn describe_folder(path: &Path) -> Option<&'static str> {
    path.join("saved_model.pb").is_file().then_some(SAVED_MODEL)
}

fn by_magic(header: &[u8]) -> Option<&'static str> {
    let has = |at: usize, magic: &[u8]| header.get(at..).is_some_and(|it| it.starts_with(magic));
    let text = header.trim_ascii_start().to_ascii_lowercase();
    let signs = [
        (has(0, b"version https://git-lfs"), LFS_POINTER),
        (text.starts_with(b"<!doctype html") || text.starts_with(b"<html"), WEB_PAGE),
        (has(0, b"\x89HDF\r\n\x1a\n"), KERAS),
        (has(0, b"GGUF"), GGUF),
        (has(0, b"\x1f\x8b\x08"), GZIP),
        // The pickled number that files from before PyTorch 1.6 start with.
        (has(0, b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"), PYTORCH),
        (has(4, b"ET1"), EXECUTORCH),
        (has(4, b"ORTM"), ORT),
        // The upper half of a 64-bit length, and then JSON.
        (has(4, b"\0\0\0\0{\""), SAFETENSORS),
        // Schema version 1, and then a graph. No ONNX file in use has so low a version.
        (has(0, b"\x08\x01\x12"), SAVED_MODEL),
    ];
    signs.into_iter().find_map(|(matches, what)| matches.then_some(what))
}

fn by_extension(extension: &str) -> Option<&'static str> {
    Some(match extension {
        "onnx" => ONNX,
        "keras" => KERAS_ARCHIVE,
        "pb" => FROZEN_GRAPH,
        "pt" | "pth" | "ptl" | "pt2" => PYTORCH,
        "dlc" => DLC,
        "task" => TASK,
        _ => return None,
    })
}

/// By the names of a zip archive's first members.
fn by_members(header: &[u8]) -> Option<&'static str> {
    let signs = [("data.pkl", PYTORCH), ("keras_version", KERAS_ARCHIVE), ("dlc.metadata", DLC)];
    let text = String::from_utf8_lossy(header);
    signs.into_iter().find_map(|(name, what)| text.contains(name).then_some(what))
}

/// ONNX has no magic number. Its field 1 is a small version, and 2, 3, 4 and 7 have a length.
fn by_protobuf_fields(header: &[u8]) -> Option<&'static str> {
    matches!(header, [0x08, 3..=20, 0x12 | 0x1a | 0x22 | 0x3a, ..]).then_some(ONNX)
}
