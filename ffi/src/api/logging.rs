//! The log callback.

use std::ffi::{c_char, c_void};
use std::sync::PoisonError;
use std::sync::atomic::{AtomicPtr, Ordering};

use log::{LevelFilter, Record};

use super::arguments::select;
use super::status::{call, hexbridge_status};
use crate::logging::{SINK, Sink};
use crate::text::c_string;

/// How much a message matters.
#[repr(u32)]
#[expect(dead_code, reason = "it names values for C")]
pub enum hexbridge_log_level {
    HEXBRIDGE_LOG_OFF = 0,
    HEXBRIDGE_LOG_ERROR = 1,
    HEXBRIDGE_LOG_WARN = 2,
    HEXBRIDGE_LOG_INFO = 3,
    HEXBRIDGE_LOG_DEBUG = 4,
    HEXBRIDGE_LOG_TRACE = 5,
}

/// Takes one message of a hexbridge_log_level. The text lasts for the call.
/// It may be called from several threads at once, and must not call hexbridge.
pub type hexbridge_log_callback =
    Option<extern "C" fn(level: u32, message: *const c_char, context: *mut c_void)>;

/// Sends the process's messages up to `level`, a hexbridge_log_level, to `callback`, or for NULL to
/// standard error (on Android, logcat). `context` stays the caller's, and is only passed on.
/// Any thread may call this. Once it returns, the previous callback is no longer running.
#[unsafe(no_mangle)]
pub extern "C" fn hexbridge_set_log(
    level: u32,
    callback: hexbridge_log_callback,
    context: *mut c_void,
) -> hexbridge_status {
    call(|| {
        let level = select(&LevelFilter::iter().collect::<Vec<_>>(), level, "level")?;
        let context = AtomicPtr::new(context);
        let sink = callback.map(|callback| -> Sink {
            Box::new(move |record: &Record| {
                let message = c_string(record.args());
                callback(record.level() as u32, message.as_ptr(), context.load(Ordering::Relaxed));
            })
        });
        *SINK.write().unwrap_or_else(PoisonError::into_inner) = sink;
        log::set_max_level(level);
        Ok(())
    })
}
