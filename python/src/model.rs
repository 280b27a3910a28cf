//! A model, with the file that it was read from.

use std::path::PathBuf;

use bytes::Bytes;
use hexbridge::Port;
use hexbridge::data::Opened;
use hexbridge_kernels::AlignedBytes;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::Result;
use crate::waiting::on_own_thread;

#[pyclass(frozen, from_py_object, module = "hexbridge._native")]
#[derive(Clone)]
pub struct Model {
    pub opened: Opened,
    /// What a page calls it.
    pub title: String,
    /// As it was read, for pickling and quantizing: by then the path may hold another.
    pub file: Bytes,
}

/// The fields of the Python class `Port`.
type PortFields<'a> =
    (&'a str, Option<&'a str>, String, &'a [usize], &'a [usize], Option<f32>, Option<i32>);

fn fields(port: &Port) -> PortFields<'_> {
    let (ty, quantization) = (port.ty(), port.ty().quantization());
    let (scale, zero_point) = quantization.map(|it| (it.scale, it.zero_point)).unzip();
    let data_type = ty.data_type().to_string();
    (port.name(), port.signature_name(), data_type, ty.shape(), port.open_axes(), scale, zero_point)
}

/// `PyBytes::new` would panic for lack of memory.
pub fn to_python<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, bytes.len(), |copy| {
        copy.copy_from_slice(bytes);
        Ok(())
    })
}

impl Model {
    fn new(model: hexbridge::Model, title: String, file: Bytes) -> Self {
        Self { opened: Opened { model, has_shapes: false }, title, file }
    }
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn open(py: Python, path: PathBuf) -> Result<Self> {
        on_own_thread(py, move || {
            let (model, file) = hexbridge::Model::open_with_file(&path)?;
            Ok(Self::new(model, path.file_name().unwrap_or_default().display().to_string(), file))
        })
    }

    #[staticmethod]
    fn from_bytes(py: Python, file: &[u8]) -> Result<Self> {
        let file = Bytes::from_owner(AlignedBytes::copy_of(file).map_err(hexbridge::Error::from)?);
        on_own_thread(py, || {
            Ok(Self::new(hexbridge::Model::from_bytes(file.clone())?, "A model".to_owned(), file))
        })
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        to_python(py, &self.file)
    }

    fn with_signature(&self, py: Python, name: String) -> Result<Self> {
        let Self { opened, title, file } = self.clone();
        on_own_thread(py, move || Ok(Self::new(opened.model.with_signature(&name)?, title, file)))
    }

    fn with_input_shapes(&self, py: Python, shapes: Vec<Vec<usize>>) -> Result<Self> {
        let old = self.clone();
        on_own_thread(py, move || {
            let shapes = Vec::from_iter(shapes.iter().map(Vec::as_slice));
            let model = old.opened.model.with_input_shapes(&shapes)?;
            Ok(Self { opened: Opened { model, has_shapes: true }, ..old })
        })
    }

    fn input_index(&self, name: &str) -> Result<usize> {
        Ok(self.opened.model.input_index(name)?)
    }

    fn output_index(&self, name: &str) -> Result<usize> {
        Ok(self.opened.model.output_index(name)?)
    }

    /// Whether it can be planned without further sizes.
    #[getter]
    fn is_bound(&self) -> bool {
        self.opened.model.check_bound().is_ok()
    }

    #[getter]
    fn signatures(&self) -> &[String] {
        self.opened.model.signatures()
    }

    #[getter]
    fn signature(&self) -> Option<&str> {
        self.opened.model.signature()
    }

    #[getter]
    fn inputs(&self) -> Vec<PortFields<'_>> {
        self.opened.model.inputs().iter().map(fields).collect()
    }

    #[getter]
    fn outputs(&self) -> Vec<PortFields<'_>> {
        self.opened.model.outputs().iter().map(fields).collect()
    }
}
