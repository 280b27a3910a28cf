//! Files of other formats: each is named, with the way to a `.tflite` model.

use hexbridge::Model;

/// The start of a zip archive whose first member has this name and these contents.
fn zip(member: &str) -> Vec<u8> {
    [b"PK\x03\x04", &[0; 26][..], member.as_bytes()].concat()
}

#[test]
fn a_foreign_file_is_named_by_its_contents_whatever_its_name() {
    let cases: [(&[u8], &str); 15] = [
        (b"\x08\x08\x12\x07pytorch", "ONNX model; convert it with onnx2tf"),
        (b"\x14\0\0\0ORTM", "ONNX Runtime"),
        (b"\x89HDF\r\n\x1a\n", "from_keras_model"),
        (&zip("metadata.json{\"keras_version\""), "from_keras_model"),
        (b"\x08\x01\x12\xa0\x9c\x01\x0a\x80", "from_saved_model"),
        (&zip("resnet/data.pkl"), "PyTorch file"),
        (b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9", "PyTorch file"),
        (b"\x1c\0\0\0ET12", "ExecuTorch"),
        (b"\x58\x01\0\0\0\0\0\0{\"weight\"", "safetensors"),
        (b"GGUF\x03\0\0\0", "GGUF"),
        (&zip("dlc.metadata"), "DLC"),
        (&[&[0, 0], &zip("face_detector.tflite")[..]].concat(), "unzip it"),
        (b"\x1f\x8b\x08\0\0\0\0\0", "gzip"),
        (b"version https://git-lfs.github.com/spec/v1\noid", "git lfs pull"),
        (b"\n\n<!DOCTYPE html>", "web page"),
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.tflite");
    for (contents, expected) in cases {
        std::fs::write(&path, contents).unwrap();
        for outcome in [Model::open(&path), Model::from_bytes(contents.to_vec())] {
            let message = outcome.unwrap_err().to_string();
            assert!(message.contains(expected), "{message} lacks {expected}");
        }
    }
}

#[test]
fn a_name_tells_what_the_first_bytes_do_not() {
    let folder = tempfile::tempdir().unwrap();
    let message = |path| Model::open(folder.path().join(path)).unwrap_err().to_string();
    let cases: [(&str, &[u8], &str); 5] = [
        ("hands.task", &zip("hand_detector.tflite"), "MediaPipe task bundle; unzip"),
        ("net.DLC", b"any bytes", "Qualcomm DLC"),
        ("frozen.pb", b"\x0a\x38\x0a\x05input", "from_frozen_graph"),
        ("saved_model.pb", b"\x08\x01\x12\xa0\x9c\x01\x0a\x80", "from_saved_model"),
        ("pointer.onnx", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ];
    for (name, contents, expected) in cases {
        std::fs::write(folder.path().join(name), contents).unwrap();
        assert!(message(name).contains(expected), "{}", message(name));
    }
    assert!(message("").contains("SavedModel"), "{}", message(""));
}
