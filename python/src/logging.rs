//! Passes the library's log on to `logging`.
//!
//! Messages wait in a queue until a Python thread that is in a call takes them. So no thread of the
//! library needs the GIL, whatever locks it holds and whether or not the interpreter is ending.

use std::sync::{Mutex, PoisonError};

use hexbridge_kernels::ForkDelay;
use log::{Level, LevelFilter, Log, Metadata, Record};
use pyo3::prelude::*;

struct Message {
    logger: String,
    level: Level,
    text: String,
}

static QUEUE: Mutex<Vec<Message>> = Mutex::new(Vec::new());

fn with_queue<T>(act: impl FnOnce(&mut Vec<Message>) -> T) -> T {
    let _delay = ForkDelay::begin();
    act(&mut QUEUE.lock().unwrap_or_else(PoisonError::into_inner))
}

struct Logger;

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("hexbridge")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let logger = record.target().replace("::", ".").replace("hexbridge_", "hexbridge.");
            let message =
                Message { logger, level: record.level(), text: record.args().to_string() };
            with_queue(|queue| queue.push(message));
        }
    }

    fn flush(&self) {}
}

pub fn install() {
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
}

pub fn deliver(py: Python) -> PyResult<()> {
    for Message { logger, level, text } in with_queue(std::mem::take) {
        let method = match level {
            Level::Error => "error",
            Level::Warn => "warning",
            Level::Info => "info",
            Level::Debug | Level::Trace => "debug",
        };
        py.import("logging")?
            .call_method1("getLogger", (logger,))?
            .call_method1(method, (text,))?;
    }
    Ok(())
}
