//! What a user should know of an input that was still taken.

use std::cell::RefCell;
use std::fmt::Arguments;
use std::panic::Location;

/// A note that was kept from the log.
pub(crate) struct Note {
    /// The same for notes that differ only in their figures.
    pub kind: &'static Location<'static>,
    pub text: String,
}

thread_local! {
    static GATHERED: RefCell<Option<Vec<Note>>> = const { RefCell::new(None) };
}

/// Writes a warning to the log, unless this thread [gathers](gather) them.
#[track_caller]
pub(super) fn note(text: Arguments) {
    let note = Note { kind: Location::caller(), text: text.to_string() };
    GATHERED.with_borrow_mut(|gathered| match gathered {
        Some(notes) if notes.iter().any(|earlier| earlier.kind == note.kind) => {}
        Some(notes) => notes.push(note),
        None => log::warn!("{}", note.text),
    });
}

/// Does `work`, and gives the first note of each kind. Thousands of samples would flood the log.
pub(crate) fn gather<T>(work: impl FnOnce() -> T) -> (T, Vec<Note>) {
    GATHERED.set(Some(Vec::new()));
    (work(), GATHERED.take().unwrap_or_default())
}
