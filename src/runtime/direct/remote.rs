//! A FastRPC handle to a skel, and the framing of a call on it. The types are those of `remote.h`.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};

use hexbridge_graph::status;

use super::interface::{Dispatcher, Interface};
use crate::runtime::error::{Cause, LoadError};
use crate::runtime::library::Library;

/// In each direction: the counts are 8-bit fields.
pub(super) const MOST_BUFFERS: usize = 255;
/// A call has 5 bits for its method. This value there says that the number is its first word.
const NUMBER_FOLLOWS: u32 = 31;
/// No method has more, with its number.
const MOST_WORDS: usize = 8;
/// FastRPC makes the names of the skel and of its plain dispatcher from this.
const PLAIN_INTERFACE: &CStr = c"hexagon_nn";

/// A `remote_arg` that holds a buffer. The union has a 64-bit member too.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(super) struct Buffer {
    start: *mut c_void,
    len: usize,
}

impl Buffer {
    pub fn new<T>(items: *const T, count: c_int) -> Self {
        Self { start: items.cast_mut().cast(), len: count as usize * size_of::<T>() }
    }

    pub fn of<T>(items: &[T]) -> Self {
        Self::new(items.as_ptr(), items.len() as c_int)
    }

    pub fn of_mut<T>(items: &mut [T]) -> Self {
        Self::new(items.as_mut_ptr(), items.len() as c_int)
    }
}

/// FastRPC's functions for handles of one width, and the handle that `open` gave.
struct Channel<Handle> {
    open: unsafe extern "C" fn(*const c_char, *mut Handle) -> c_int,
    invoke: unsafe extern "C" fn(Handle, u32, *mut Buffer) -> c_int,
    close: unsafe extern "C" fn(Handle) -> c_int,
    handle: Cell<Option<Handle>>,
}

impl<Handle: Copy + Default> Channel<Handle> {
    /// # Safety
    /// The functions that start with `prefix` take a `Handle`, and outlive the result.
    unsafe fn of(fastrpc: &Library, prefix: &str) -> Result<Self, LoadError> {
        // SAFETY: the caller's promise.
        let found = || unsafe {
            Some(Self {
                open: fastrpc.symbol(&format!("{prefix}_open"))?,
                invoke: fastrpc.symbol(&format!("{prefix}_invoke"))?,
                close: fastrpc.symbol(&format!("{prefix}_close"))?,
                handle: Cell::new(None),
            })
        };
        found().ok_or_else(|| {
            Cause::NoFastRpc.because(format!("FastRPC lacks {prefix}_open, _invoke or _close"))
        })
    }

    fn open(&self, name: &CStr) -> c_int {
        let mut handle = Handle::default();
        // SAFETY: the name ends in NUL, and the handle is live.
        let status = unsafe { (self.open)(name.as_ptr(), &raw mut handle) };
        self.handle.set((status == status::OK).then_some(handle));
        status
    }

    fn close(&self) -> c_int {
        // SAFETY: `open` gave the handle, which is closed once.
        self.handle.take().map_or(status::OK, |handle| unsafe { (self.close)(handle) })
    }

    /// # Safety
    /// `buffers` are live, and are those that `scalars` counts.
    unsafe fn invoke(&self, scalars: u32, buffers: *mut Buffer) -> c_int {
        let Some(handle) = self.handle.get() else { return status::REFUSED };
        // SAFETY: the caller's promise.
        unsafe { (self.invoke)(handle, scalars, buffers) }
    }
}

enum AnyChannel {
    Domains(Channel<u64>),
    Plain(Channel<u32>),
}

/// A skel, reached through FastRPC alone. It refuses every call while it is not open.
pub(in crate::runtime) struct Remote {
    pub interface: Interface,
    channel: AnyChannel,
}

impl Remote {
    /// # Safety
    /// The result is dropped before FastRPC is unloaded.
    pub unsafe fn new(interface: Interface, fastrpc: &Library) -> Result<Self, LoadError> {
        // SAFETY: the handles are those of `remote.h`; the rest is the caller's promise.
        let channel = unsafe {
            match interface.dispatcher {
                Dispatcher::Domains => {
                    AnyChannel::Domains(Channel::of(fastrpc, "remote_handle64")?)
                }
                Dispatcher::Plain => AnyChannel::Plain(Channel::of(fastrpc, "remote_handle")?),
            }
        };
        Ok(Self { interface, channel })
    }

    /// Has the DSP load the skel, and gives the status.
    pub fn open(&self, uri: &CStr) -> c_int {
        match &self.channel {
            AnyChannel::Domains(channel) => channel.open(uri),
            AnyChannel::Plain(channel) => channel.open(PLAIN_INTERFACE),
        }
    }

    pub fn close(&self) -> c_int {
        match &self.channel {
            AnyChannel::Domains(channel) => channel.close(),
            AnyChannel::Plain(channel) => channel.close(),
        }
    }

    /// Calls the method of a number. The words, if there are any, are the first buffer sent.
    ///
    /// # Safety
    /// The buffers are live, those received may be written, and all are as the method declares.
    pub(super) unsafe fn invoke(
        &self,
        number: u32,
        words: &[u32],
        sent: impl Iterator<Item = Buffer>,
        received: impl Iterator<Item = Buffer>,
    ) -> c_int {
        let mut numbered = [number; MOST_WORDS];
        numbered[1..][..words.len()].copy_from_slice(words);
        let words = if number < NUMBER_FOLLOWS { words } else { &numbered[..=words.len()] };
        let sent = (!words.is_empty()).then(|| Buffer::of(words)).into_iter().chain(sent);

        let mut buffers = [Buffer::of::<u8>(&[]); 2 * MOST_BUFFERS];
        let Some(ins) = fill(&mut buffers[..MOST_BUFFERS], sent) else { return status::REFUSED };
        let Some(outs) = fill(&mut buffers[ins..][..MOST_BUFFERS], received) else {
            return status::REFUSED;
        };
        let scalars = number.min(NUMBER_FOLLOWS) << 24 | (ins as u32) << 16 | (outs as u32) << 8;
        // SAFETY: the caller's promise, and the counts are those of `buffers`.
        unsafe {
            match &self.channel {
                AnyChannel::Domains(channel) => channel.invoke(scalars, buffers.as_mut_ptr()),
                AnyChannel::Plain(channel) => channel.invoke(scalars, buffers.as_mut_ptr()),
            }
        }
    }
}

/// How many `buffers` there are, if all fit.
fn fill(slots: &mut [Buffer], mut buffers: impl Iterator<Item = Buffer>) -> Option<usize> {
    let count = slots.iter_mut().zip(&mut buffers).map(|(slot, buffer)| *slot = buffer).count();
    buffers.next().is_none().then_some(count)
}
