//! What the classes of `_reports.py` are made of, and their files.

use std::path::PathBuf;

use hexbridge::output_file::OutputFile;
use hexbridge::report::Page;
use pyo3::prelude::*;

/// JSON, a summary and a page. If the model is too large for a page, the summary says so.
pub type Parts = (String, String, Option<String>);

/// `describe` gives the summary and the HTML.
pub fn parts(
    json: String,
    page: Result<Page, hexbridge::Error>,
    describe: impl FnOnce(&Page) -> (String, String),
) -> Parts {
    match page.map(|page| describe(&page)) {
        Ok((summary, html)) => (json, summary, Some(html)),
        Err(too_large) => (json, too_large.to_string(), None),
    }
}

#[pyfunction]
pub fn write_model(py: Python, path: PathBuf, contents: &[u8]) -> PyResult<()> {
    Ok(py.detach(|| OutputFile::new(&path, &[])?.write(contents))?)
}

#[pyfunction]
pub fn write_page(py: Python, path: PathBuf, html: &str) -> PyResult<()> {
    Ok(py.detach(|| OutputFile::for_page(&path, &[])?.write(html))?)
}
