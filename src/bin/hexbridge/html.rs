//! The flag `--html`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use hexbridge::output_file::OutputFile;

use crate::model_file::ModelFile;

#[derive(Args)]
pub struct Html {
    /// Also write a page to look at, which needs no network
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Html {
    /// The file, if one is asked for. The subcommand reads `inputs` besides the model.
    pub fn file<'a>(
        &self,
        model: &'a ModelFile,
        inputs: impl IntoIterator<Item = &'a Path>,
    ) -> Result<Option<OutputFile>> {
        let mut spared = vec![(model.path(), "the model")];
        spared.extend(inputs.into_iter().map(|input| (input, "an input")));
        Ok(self.html.as_ref().map(|path| OutputFile::for_page(path, &spared)).transpose()?)
    }
}
