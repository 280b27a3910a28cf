//! The columns that a table of operations starts with: number, name and type.

use hexbridge::Placement;
use hexbridge::text::printable;

const TYPE_HEADING: &str = "type";
const NAME_HEADING: &str = "name";

/// Each is as wide as its longest entry. If no operation has a name, that column is left out.
pub struct OperationColumns {
    name_width: Option<usize>,
    type_width: usize,
}

impl OperationColumns {
    pub fn fitting<'a>(operations: impl IntoIterator<Item = &'a Placement>) -> Self {
        let (mut name_width, mut type_width) = (0, TYPE_HEADING.len());
        for operation in operations {
            name_width = name_width.max(operation.short_name().chars().count());
            type_width = type_width.max(printable(operation.kind()).chars().count());
        }
        Self {
            name_width: (name_width > 0).then(|| name_width.max(NAME_HEADING.len())),
            type_width,
        }
    }

    pub fn width(&self) -> usize {
        self.heading().len()
    }

    pub fn heading(&self) -> String {
        format!("{:6}  {}{TYPE_HEADING:2$}", "", self.name(NAME_HEADING), self.type_width)
    }

    pub fn row(&self, operation: &Placement) -> String {
        let kind = printable(operation.kind());
        format!("{}{kind:1$}", self.number_and_name(operation), self.type_width)
    }

    /// With the gap before the next column.
    pub fn number_and_name(&self, operation: &Placement) -> String {
        format!("{:6}  {}", operation.id(), self.name(&operation.short_name()))
    }

    fn name(&self, name: &str) -> String {
        self.name_width.map_or(String::new(), |width| format!("{name:width$}  "))
    }
}
