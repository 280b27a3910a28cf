//! The list is complete.

use std::collections::HashSet;

use strum::VariantNames;

use super::*;
use crate::model::operation::{
    ComplexPart, Extreme, Interpolation, PadFill, PoolKind, Reduction, Relation, Sampling,
};
use crate::model::{BinaryFunction, Operation, Primitive, UnaryFunction};

#[test]
fn every_operation_and_each_of_its_functions_has_a_sample() {
    // Each operation's name, paired with each word of its debug form. The first word is its name.
    let mut sampled = HashSet::new();
    for sample in all() {
        let models = sample.models(&DATA_TYPES).unwrap();
        assert!(!models.is_empty(), "{} is valid in no type", sample.name);
        for Primitive { operation, .. } in &models[0].model.0.primitives {
            let text = format!("{operation:?}");
            let words = text.split(|c: char| !c.is_alphanumeric());
            sampled.extend(words.map(|word| (operation.name(), word.to_owned())));
        }
    }
    let functions = [
        ("Arg", Extreme::VARIANTS),
        ("Binary", BinaryFunction::VARIANTS),
        ("Compare", Relation::VARIANTS),
        ("FromComplex", ComplexPart::VARIANTS),
        ("Pad", PadFill::VARIANTS),
        ("Pool", PoolKind::VARIANTS),
        ("Reduce", Reduction::VARIANTS),
        ("Resize", Interpolation::VARIANTS),
        ("Resize", Sampling::VARIANTS),
        ("Unary", UnaryFunction::VARIANTS),
    ];
    let functions =
        functions.into_iter().flat_map(|(name, variants)| variants.iter().map(move |&v| (name, v)));
    // Only files and plans have these, and `tests/it/control_flow/` and `chains.rs` run them.
    let unsampled = ["ControlFlow", "ReplaceRows", "Lookup"];
    let names = Operation::VARIANTS.iter().filter(|name| !unsampled.contains(name));
    let wanted = names.map(|&name| (name, name)).chain(functions);
    let missing: Vec<_> =
        wanted.filter(|&(name, word)| !sampled.contains(&(name, word.to_owned()))).collect();
    assert!(missing.is_empty(), "{missing:?} need a sample in src/samples/");
}

#[test]
fn a_uint8_convolution_has_weights_that_do_not_fit_a_signed_byte() {
    let sample = all().find(|sample| sample.name == "CONV_2D").unwrap();
    let filter = &sample.models(&[DataType::U8]).unwrap()[0].tensors[1];
    let Source::Constant(weights) = &filter.source else { panic!("the filter is no constant") };
    let offset = |&code: &u8| i32::from(code) - filter.ty.zero_point();
    assert!(weights.as_ref().iter().map(offset).any(|offset| i8::try_from(offset).is_err()));
}

#[test]
fn no_two_samples_have_one_name() {
    let mut names = HashSet::new();
    all().for_each(|sample| assert!(names.insert(sample.name.clone()), "{}", sample.name));
}
