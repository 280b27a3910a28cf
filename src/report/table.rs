//! A row for each operation. The page's script takes an operation's details from its row.

use askama::Template;

use super::{device_class, device_name};
use crate::model::OperationId;
use crate::session::{Placement, Plan};
use crate::text::printable;

#[derive(Template)]
#[template(path = "table.html")]
pub struct Table<'a> {
    operations: &'a [Placement],
    columns: Vec<Column>,
}

struct Column {
    heading: &'static str,
    /// One for each operation.
    cells: Vec<String>,
}

impl<'a> Table<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { operations: plan.operations(), columns: Vec::new() }
    }

    /// Adds a column, unless no operation has an entry for it.
    pub fn add(
        &mut self,
        heading: &'static str,
        entries: impl IntoIterator<Item = (OperationId, String)>,
    ) {
        let mut cells = vec![String::new(); self.operations.len()];
        entries.into_iter().for_each(|(id, entry)| cells[id.index()] = entry);
        if cells.iter().any(|cell| !cell.is_empty()) {
            self.columns.push(Column { heading, cells });
        }
    }
}
