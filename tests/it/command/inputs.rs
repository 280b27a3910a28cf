//! Inputs as people have them. The model gives its input back, so the output shows what it became.

use std::io::Cursor;

use image::codecs::png::PngEncoder;
use image::{
    DynamicImage, ExtendedColorType, ImageBuffer, ImageEncoder, ImageFormat, Luma, Rgb,
    Rgb32FImage, RgbImage, Rgba, RgbaImage,
};

use super::{Folder, npy, npz};
use crate::support::tflite::Field::{Byte, Floats, Ints, Nested, Tables};
use crate::support::tflite::{F32, I8, I32, Table, U8, U16, echo, tensor, two_signatures};

/// What a file becomes as the given input. `call` is the file's name and further options.
#[track_caller]
pub fn taken<T: npyz::Deserialize>(
    input: &Table,
    call: &str,
    contents: &[u8],
) -> (Vec<u64>, Vec<T>) {
    let folder = Folder::with(&echo(input.clone()));
    folder.write(call.split(' ').next().unwrap(), contents);
    folder.output(&format!("run model.tflite --output-dir out --input {call}"));
    folder.read("out/output_0.npy")
}

#[track_caller]
pub fn refused(input: &Table, call: &str, contents: &[u8], expected: &str) {
    let (folder, name) = (Folder::with(&echo(input.clone())), call.split(' ').next().unwrap());
    folder.write(name, contents);
    let line = format!("run model.tflite --output-dir out --input {call}");
    folder.fails(&line, &format!("{name}, for input 0 (\"\"): {expected}"));
    assert!(!folder.path("out").exists());
}

fn encoded(picture: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// One grey pixel. The tags are width, height, bits, colour model, and the strip's start and length.
fn big_tiff(pixel: u8) -> Vec<u8> {
    let tags = [(256_u16, 1_u64), (257, 1), (258, 8), (262, 1), (273, 16), (279, 1)];
    let mut file = b"II+\0\x08\0\0\0".to_vec();
    file.extend([24, pixel.into(), tags.len() as u64].map(u64::to_le_bytes).concat());
    for (tag, value) in tags {
        file.extend([tag, 3].map(u16::to_le_bytes).concat());
        file.extend([1, value].map(u64::to_le_bytes).concat());
    }
    [file, vec![0; 8]].concat()
}

#[test]
fn arrays_in_any_order_endianness_and_width() {
    let rows = [1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0];
    let columns = [1.0_f32, 4.0, 2.0, 5.0, 3.0, 6.0];
    let files = [
        ("x.npy", npy("<f4", false, "(1, 2, 3)", rows.map(f32::to_le_bytes).as_flattened())),
        ("x.npy", npy(">f4", true, "(1, 2, 3)", columns.map(f32::to_be_bytes).as_flattened())),
        ("x", npy(">f8", false, "(2, 3)", rows.map(|x| f64::from(x).to_be_bytes()).as_flattened())),
        ("x.bin", rows.map(f32::to_le_bytes).concat()),
    ];
    for (name, contents) in files {
        assert_eq!(
            taken(&tensor(F32, &[1, 2, 3]), name, &contents),
            (vec![1, 2, 3], rows.to_vec())
        );
    }
    let wide = npy("<i8", false, "(2,)", bytemuck::cast_slice(&[-7_i64, 9]));
    assert_eq!(taken::<i32>(&tensor(I32, &[2]), "x.npy", &wide).1, [-7, 9]);
}

#[test]
fn a_quantized_input_takes_its_codes_or_real_values() {
    let input = tensor(I8, &[3]).scaled(&[0.5], -8);
    let codes = npy("|i1", false, "(3,)", &[1, 2, 255]);
    assert_eq!(taken::<i8>(&input, "x.npy", &codes).1, [1, 2, -1]);
    let values = npy("<f4", false, "(3,)", bytemuck::cast_slice(&[0.0_f32, 1.1, 999.0]));
    assert_eq!(taken::<i8>(&input, "x.npy", &values).1, [-8, -6, 127]);
    let pixels = npy("|u1", false, "(3,)", &[0, 100, 200]);
    assert_eq!(taken::<i8>(&input, "x.npy --mean 100 --std 50", &pixels).1, [-12, -8, -4]);
    refused(&input, "x.npy", &pixels, "it holds integers (|u1); expected [3] int8");
    let nan = npy("<f4", false, "(3,)", bytemuck::cast_slice(&[f32::NAN; 3]));
    refused(&input, "x.npy", &nan, "it holds NaN");
}

#[test]
fn an_open_axis_follows_the_file() {
    let input = tensor(U8, &[1, 2]).with(7, Ints(vec![-1, 2]));
    let expected = (vec![3, 2], vec![1_u8, 2, 3, 4, 5, 6]);
    assert_eq!(taken(&input, "x.npy", &npy("|u1", false, "(3, 2)", &expected.1)), expected);
    assert_eq!(taken(&input, "x.raw", &expected.1), expected);
    let input = tensor(U8, &[1, 1, 1, 3]).with(7, Ints(vec![1, -1, -1, 3]));
    let picture = encoded(RgbImage::new(5, 2), ImageFormat::Png);
    assert_eq!(taken::<u8>(&input, "x.png", &picture).0, [1, 2, 5, 3]);
}

#[test]
fn a_file_that_does_not_fit_says_why() {
    let (floats, integers) = (tensor(F32, &[2]), tensor(I32, &[1]));
    let huge = "(4294967296, 1000000)";
    let cases = [
        (&floats, "x.npy", npy("<f4", false, "(3,)", &[0; 12]), "it has shape [3]; expected [2]"),
        (&floats, "x.npy", npy("<f4", false, huge, &[0; 8]), "it has shape [4294967296, 1000000]"),
        (&floats, "x.npy", npy("<f4", false, "(2,)", &[0; 7]), "it has 7 bytes of data"),
        (&floats, "x.npy", npy("<c8", false, "(2,)", &[0; 16]), "it holds '<c8'"),
        (&floats, "x.npy", npy("<i4", false, "(2,)", &[0; 8]), "it holds integers"),
        (&floats, "x.npy", b"12345678".to_vec(), "it is no valid .npy file"),
        (
            &floats,
            "x.bin",
            vec![0; 9],
            "it is no array, picture or WAV file, and as raw data it has 9 bytes; expected 8",
        ),
        (&floats, "x.bin --std 2", vec![0; 8], "--mean and --std do not apply"),
        (&floats, "x.png", encoded(RgbImage::new(1, 1), ImageFormat::Png), "it is a picture, but"),
        (&integers, "x.npy", npy("<f4", false, "(1,)", &[0; 4]), "the input is [1] int32"),
        (
            &integers,
            "x.npy",
            npy("<u4", false, "(1,)", &[255; 4]),
            "it holds 4294967295, which is no int32",
        ),
    ];
    for (input, call, contents, expected) in cases {
        refused(input, call, &contents, expected);
    }
    let (input, picture) =
        (tensor(U8, &[1, 8, 8, 3]), encoded(RgbImage::new(9, 9), ImageFormat::Png));
    refused(
        &input,
        "x.png",
        &picture[..40],
        "it is no valid PNG, JPEG, BMP, WebP, TIFF or PNM picture",
    );
    refused(&input, "x.png --mean 1,2", &picture, "--mean has 2 numbers; expected 1 or 3");
}

#[test]
fn pictures_of_every_format_and_colour_type_are_resized() {
    let grey = DynamicImage::from(RgbImage::from_pixel(9, 7, Rgb([100; 3])));
    let files = [
        ("x.png", encoded(grey.to_luma8(), ImageFormat::Png)),
        ("x.png", encoded(grey.to_luma_alpha8(), ImageFormat::Png)),
        ("x.png", encoded(grey.to_rgba16(), ImageFormat::Png)),
        ("x.JPG", encoded(grey.to_rgb8(), ImageFormat::Jpeg)),
        ("really_jpeg.png", encoded(grey.to_luma8(), ImageFormat::Jpeg)),
        ("bitmap", encoded(grey.to_rgba8(), ImageFormat::Bmp)),
        ("x.webp", encoded(grey.to_rgba8(), ImageFormat::WebP)),
        ("x.tif", encoded(grey.to_luma16(), ImageFormat::Tiff)),
        ("floats", encoded(grey.to_rgb32f(), ImageFormat::Tiff)),
        ("big.tif", big_tiff(100)),
        ("x.pam", encoded(grey.to_rgb8(), ImageFormat::Pnm)),
        ("x.pgm", b"P2\n# ours\n1 1\n51\n20\n".to_vec()),
        ("x.ppm", b"P6 1 1 255 ddd".to_vec()),
    ];
    for (name, contents) in files {
        assert_eq!(taken::<u8>(&tensor(U8, &[1, 2, 2, 3]), name, &contents).1, [100; 12], "{name}");
    }
    let colour = encoded(grey, ImageFormat::Png);
    assert_eq!(taken::<u8>(&tensor(U8, &[1, 2, 2]), "x.png", &colour).1, [100; 4]);
}

#[test]
fn pixels_are_scaled_as_the_input_needs() {
    let png = encoded(RgbImage::from_pixel(1, 1, Rgb([0, 51, 255])), ImageFormat::Png);
    let (floats, codes) = (tensor(F32, &[1, 1, 1, 3]), tensor(I8, &[1, 1, 1, 3]).scaled(&[0.5], 0));
    refused(&floats, "x.png", &png, "the model does not say what values its pixels have");
    assert_eq!(taken::<f32>(&floats, "x.png --mean 127.5 --std 127.5", &png).1, [-1.0, -0.6, 1.0]);
    assert_eq!(taken::<f32>(&floats, "x.png --mean -2,1,5 --std 2", &png).1, [1.0, 25.0, 125.0]);
    assert_eq!(taken::<i8>(&codes, "x.png", &png).1, [-128, -77, 127]);
    assert_eq!(taken::<i8>(&codes, "x.png --std 51", &png).1, [0, 2, 10]);
    let planes = taken::<f32>(&tensor(F32, &[1, 3, 1, 2]), "x.png --mean 0,1,5", &png).1;
    assert_eq!(planes, [0.0, 0.0, 50.0, 50.0, 250.0, 250.0]);
}

#[test]
fn a_picture_is_turned_by_its_exif_tag() {
    // One entry: orientation (0x112) is 6, a quarter turn clockwise.
    let exif = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    let mut png = Vec::new();
    let mut encoder = PngEncoder::new(&mut png);
    encoder.set_exif_metadata(exif.to_vec()).unwrap();
    encoder.write_image(&[1, 2, 3, 4], 2, 2, ExtendedColorType::L8).unwrap();
    assert_eq!(taken::<u8>(&tensor(U8, &[1, 2, 2, 1]), "x.png", &png).1, [3, 1, 4, 2]);
}

/// The metadata of a model with one input.
pub fn metadata(mean: &[f32], std: &[f32]) -> Vec<u8> {
    let options = Table::of([mean, std].map(|list| Floats(list.to_vec())));
    let unit = Table::of([Byte(1), Nested(options)]);
    let holding = |table, slot| Table::default().with(slot, Tables(vec![table]));
    [4, 2, 3].into_iter().fold(unit, holding).into_file("M001")
}

#[test]
fn metadata_scales_a_picture_unless_flags_do() {
    let folder = |input: Table, metadata: Vec<u8>| {
        let mut file = echo(input);
        file.add_metadata("min_runtime_version", b"1.5.0".into());
        file.add_metadata("TFLITE_METADATA", metadata);
        let folder = Folder::with(&file);
        let picture = RgbImage::from_pixel(2, 1, Rgb([0, 51, 255]));
        folder.write("x.png", encoded(picture, ImageFormat::Png));
        folder
    };
    let line = "run model.tflite --input x.png";
    let floats = || tensor(F32, &[1, 1, 1, 3]);
    let codes = || tensor(I8, &[1, 1, 1, 3]).scaled(&[0.5], 0);
    let (uniform, by_channel) =
        (|| metadata(&[0.0], &[255.0]), || metadata(&[4.0, 1.0, 5.0], &[5.0]));
    for (input, metadata, flags, expected) in [
        (floats(), uniform(), "", "0, 0.2, 1"),
        (floats(), uniform(), "--std 1", "0, 51, 255"),
        (floats().with(7, Ints(vec![1, -1, -1, 3])), uniform(), "", "0, 0.2, 1, 0, 0.2, 1"),
        (floats(), by_channel(), "", "-0.8, 10, 50"),
        (codes(), by_channel(), "", "-1, 10, 50"),
        (codes(), uniform(), "", "-64, -38.5, 63.5"),
    ] {
        let shown = folder(input, metadata).output(&format!("{line} {flags}"));
        assert!(shown.ends_with(&format!("  {expected}\n")), "{shown}");
    }
    for unusable in [metadata(&[0.0], &[0.0]), metadata(&[], &[1.0]), uniform()[..30].to_vec()] {
        folder(floats(), unusable).fails(line, "for values from 0 to 1: --std 255");
    }
    folder(floats(), metadata(&[1.0, 2.0], &[1.0])).fails(line, "the model's metadata");
}

#[test]
fn flags_for_another_range_of_pixels_are_refused_with_the_right_ones() {
    let (input, png) = (tensor(F32, &[1, 1, 1, 3]), encoded(RgbImage::new(1, 1), ImageFormat::Png));
    let wrong = "--mean and --std apply to pixels from 0 to 255, and these suit pixels from 0 to 1; for those, give";
    let expected = format!("{wrong} --mean 123.675,116.28,103.53 --std 58.395");
    refused(&input, "x.png --mean 0.485,0.456,0.406 --std 0.229", &png, &expected);
    refused(&input, "x.png --mean 0.5", &png, &format!("{wrong} --mean 127.5 --std 255"));
    let pixels = npy("|u1", false, "(1, 1, 3)", &[0, 51, 255]);
    refused(&input, "x.npy --std 0.5", &pixels, &format!("{wrong} --mean 0 --std 127.5"));

    let shares = npy("<f4", false, "(1, 1, 3)", bytemuck::cast_slice(&[0.0_f32, 0.25, 1.0]));
    assert_eq!(taken::<f32>(&input, "x.npy --mean 0.5 --std 0.5", &shares).1, [-1.0, -0.5, 1.0]);
    refused(&input, "x.npy --mean 127.5 --std 127.5", &shares, "it holds pixels from 0 to 1");
}

#[test]
fn an_array_with_its_channels_first_is_scaled_by_channel() {
    let planes = npy("|u1", false, "(3, 1, 2)", &[10; 6]);
    let found = taken::<f32>(&tensor(F32, &[1, 3, 1, 2]), "x.npy --mean 1,2,3", &planes).1;
    assert_eq!(found, [9.0, 9.0, 8.0, 8.0, 7.0, 7.0]);
}

#[test]
fn a_cut_picture_is_refused_and_bytes_after_its_end_are_not() {
    let (input, mut rng) = (tensor(U8, &[1, 2, 2, 3]), fastrand::Rng::with_seed(1));
    let picture = RgbImage::from_fn(40, 40, |_, _| Rgb([rng.u8(..); 3]));
    use ImageFormat::{Bmp, Jpeg, Png, Pnm, Tiff, WebP};
    for format in [Jpeg, Png, Bmp, WebP, Tiff, Pnm] {
        let whole = encoded(picture.clone(), format);
        for len in [whole.len() / 2, whole.len() - 30] {
            refused(
                &input,
                "x",
                &whole[..len],
                "it is no valid PNG, JPEG, BMP, WebP, TIFF or PNM picture",
            );
        }
        let longer = [&whole[..], b"a video"].concat();
        assert_eq!(taken::<u8>(&input, "x", &longer), taken(&input, "x", &whole));
    }
}

#[test]
fn a_drawing_that_would_vanish_with_its_alpha_is_refused() {
    let png = |pixels: [[u8; 4]; 4]| {
        encoded(RgbaImage::from_fn(4, 1, |x, _| Rgba(pixels[x as usize])), ImageFormat::Png)
    };
    let (clear, black, white) = ([0; 4], [0, 0, 0, 255], [255; 4]);
    let grey = tensor(U8, &[1, 1, 4, 1]);
    for drawing in [[clear, black, clear, black], [clear, black, black, white]] {
        refused(&grey, "x.png", &png(drawing), "it is drawn in its transparency");
        let found = taken::<u8>(&tensor(U8, &[1, 1, 4, 4]), "x.png", &png(drawing)).1;
        assert_eq!(found, drawing.as_flattened());
    }
    assert_eq!(taken::<u8>(&grey, "x.png", &png([clear, white, white, black])).1, [0, 255, 255, 0]);
    assert_eq!(taken::<u8>(&grey, "x.png", &png([black; 4])).1, [0; 4]);
}

#[test]
fn a_deep_picture_keeps_its_levels_where_the_input_can_hold_them() {
    let levels = vec![1_u16, 32896, 65535];
    let picture = ImageBuffer::<Luma<u16>, _>::from_raw(3, 1, levels.clone()).unwrap();
    let input = |data_type| tensor(data_type, &[1, 1, 3, 1]);
    for format in [ImageFormat::Png, ImageFormat::Tiff] {
        let file = encoded(picture.clone(), format);
        assert_eq!(taken::<f32>(&input(F32), "x --std 1", &file).1, [1.0 / 257.0, 128.0, 255.0]);
        assert_eq!(taken::<u8>(&input(U8), "x", &file).1, [0, 128, 255]);
        assert_eq!(taken::<u16>(&input(U16), "x", &file).1, levels);
        let expected = "--mean and --std apply to pixels from 0 to 255, in a 16-bit picture too; for these, give --mean 0 --std 255";
        refused(&input(F32), "x --std 65535", &file, expected);
    }
    let folder = Folder::with(&echo(input(U8)));
    folder.write("dark.pgm", "P2 1 1 65535 4000");
    assert!(folder.notes("run model.tflite --input dark.pgm").contains("nearly black"));
}

#[test]
fn a_picture_that_cannot_be_taken_says_why() {
    let input = tensor(U8, &[1, 1, 1, 3]);
    let floats = encoded(Rgb32FImage::from_pixel(1, 1, Rgb([0.0, 200.0, 1.0])), ImageFormat::Tiff);
    refused(&input, "x.tif", &floats, "it holds 200, but a picture's floats go from 0 to 1");
    refused(&input, "x.gif", b"GIF89a", "this kind of picture is not read; save it as PNG");
    refused(&input, "x.ppm", b"P6 60000 60000 255 ", "it takes over 512 MiB as pixels");
}

#[test]
fn an_npz_file_gives_each_input_the_array_of_its_name() {
    let list = |numbers: [f32; 2]| npy("<f4", false, "(2,)", bytemuck::cast_slice(&numbers));
    let (a, b) = (list([5.0, 7.0]), list([1.0, 2.0]));
    let folder = Folder::with(&two_signatures());
    folder.write("named.npz", npz(&[("b", b.clone()), ("other", vec![]), ("a", a.clone())]));
    folder.write("placed.npz", npz(&[("arr_1", a.clone()), ("arr_0", b.clone())]));
    folder.write("a.npz", npz(&[("arr_0", a.clone())]));
    folder.write("b", npz(&[("anything", b)]));
    let line = "run model.tflite --signature combine --output difference --input";
    for files in ["named.npz", "placed.npz", "b a.npz", "a=named.npz b=b"] {
        assert!(folder.output(&format!("{line} {files}")).ends_with("  4, 5\n"), "{files}");
    }
    folder.fails(&format!("{line} a.npz"), "nothing in it is named for input 1");

    let (input, whole) = (tensor(F32, &[2]), npz(&[("x", a.clone())]));
    refused(&input, "x.npz", &whole[..whole.len() - 9], "it is no valid .npz file");
    refused(&input, "x.npz", &npz(&[("x", [a, vec![0; 99]].concat())]), "\"x.npy\": it has over 8");
    let huge = npz(&[("x", npy("<f4", false, "(99999999999,)", &[]))]);
    refused(&input, "x.npz", &huge, "\"x.npy\": it has shape [99999999999]; expected [2]");
}
