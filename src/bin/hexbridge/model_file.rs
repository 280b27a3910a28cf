//! The arguments that say which model a subcommand works on: a file, a signature and input shapes.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::Result;
use clap::Args;
use hexbridge::Model;
use hexbridge::data::{Opened, in_input_order};

use crate::terminal;

#[derive(Args)]
pub struct ModelFile {
    /// A .tflite file
    model: PathBuf,
    /// The file's entry point to use [default: that of its first subgraph]
    #[arg(long, value_name = "NAME")]
    signature: Option<String>,
    /// The shape of an input with open axes, such as 1x256x256x3; once for each input, in order or by name
    #[arg(long = "shape", value_name = "[NAME=]SHAPE")]
    shapes: Vec<Shape>,
}

#[derive(Clone)]
struct Shape {
    input: Option<String>,
    sizes: Vec<usize>,
}

impl FromStr for Shape {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (input, sizes) = match text.rsplit_once('=') {
            Some((input, sizes)) => (Some(input.to_owned()), sizes),
            None => (None, text),
        };
        let sizes = match sizes {
            "" | "scalar" => Ok(Vec::new()),
            _ => sizes.split(['x', ',']).map(|size| size.trim().parse()).collect(),
        };
        let expected = "expected sizes such as 1x256x256x3, or the word scalar";
        Ok(Self { input, sizes: sizes.map_err(|_| expected)? })
    }
}

/// Maps a model's file, which starts sooner than reading it and lets the system drop its pages.
pub fn map(path: &Path) -> Result<Model> {
    // SAFETY: the command never writes a model, and its manual tells users not to while it runs.
    Ok(unsafe { Model::map(path) }?)
}

impl ModelFile {
    pub fn path(&self) -> &Path {
        &self.model
    }

    /// The file's name. A report is handed on, so it leaves the folders out.
    pub fn title(&self) -> String {
        self.model.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn open(&self) -> Result<Opened> {
        let model = self.choose_signature(map(&self.model)?)?;
        if self.shapes.is_empty() {
            return Ok(Opened { model, has_shapes: false });
        }
        let shapes = self.shapes.iter().map(|shape| (shape.input.as_deref(), &shape.sizes[..]));
        let shapes = in_input_order(&model, "--shape", "shapes", shapes.collect())?;
        Ok(Opened { model: model.with_input_shapes(&shapes)?, has_shapes: true })
    }

    fn choose_signature(&self, model: Model) -> Result<Model> {
        let name = match (&self.signature, model.signature()) {
            (Some(name), _) => name,
            (None, Some(first)) if model.signatures().len() > 1 => {
                let all = model.signatures();
                terminal::note(format_args!(
                    "the file has the signatures {all:?}; this is {first:?}, and --signature chooses another"
                ));
                first
            }
            (None, _) => return Ok(model),
        };
        Ok(model.with_signature(name)?)
    }
}
