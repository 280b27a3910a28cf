//! Threads for jobs that last microseconds.
//!
//! The caller works too, and never waits for a helper that has not started. Helpers spin for a
//! moment after a job, since the next layer follows at once, and then sleep. The child of a `fork`
//! starts helpers of its own for its first job.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fmt, hint, ptr};

use crate::fork::{ForkDelay, fork_generation};
use crate::room::ensure_room;

/// How long a helper waits for the next job before it sleeps.
const SPIN: Duration = Duration::from_micros(300);

/// Spins between two offers of the core to other threads.
const SPINS_PER_YIELD: u32 = 256;

/// The most threads of one pool.
const MAX_THREADS: usize = 64;

/// The stack of a helper.
const STACK_BYTES: usize = 2 << 20;

/// A set of threads. Clones share it.
///
/// Several threads may use one pool at once: a job that finds it busy runs on its caller alone.
#[derive(Clone, Default)]
pub struct Pool(Option<Arc<Team>>);

struct Team {
    threads: usize,
    /// A box. One that came through a fork is leaked, since its threads can never be joined.
    helpers: AtomicPtr<Helpers>,
}

struct Helpers {
    /// The [`fork_generation`] in which the threads exist.
    generation: usize,
    shared: Arc<Shared>,
    handles: Vec<JoinHandle<()>>,
}

/// Keeps a counter on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

#[derive(Default)]
struct Shared {
    /// Counts jobs, so that a helper sees a new one.
    epoch: Padded<AtomicUsize>,
    /// The open job, or null.
    job: AtomicPtr<Job<'static>>,
    started: AtomicUsize,
    /// Helpers that may be using `job`.
    visitors: AtomicUsize,
    busy: AtomicBool,
    closing: AtomicBool,
    /// For each thread, the next task of its share.
    cursors: Vec<Padded<AtomicUsize>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

struct Job<'a> {
    tasks: usize,
    threads: usize,
    body: &'a (dyn Fn(usize, usize) + Sync),
}

impl Job<'_> {
    /// A thread takes the same part of every layer, which keeps that part in its cache.
    fn share(&self, thread: usize) -> Range<usize> {
        part(self.tasks, self.threads, thread)
    }
}

/// Part `index` of `0..len`, cut into `parts` that are nearly equal.
pub(crate) fn part(len: usize, parts: usize, index: usize) -> Range<usize> {
    let edge = |index: usize| (len as u64 * index as u64 / parts as u64) as usize;
    edge(index)..edge(index + 1)
}

impl Shared {
    /// Does the thread's own share, then what is left of the others'.
    fn work(&self, job: &Job, thread: usize) {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            for owner in (thread..job.threads).chain(0..thread) {
                let end = job.share(owner).end;
                let next = || Some(self.cursors[owner].0.fetch_add(1, Relaxed));
                while let Some(task) = next().filter(|&task| task < end) {
                    (job.body)(task, thread);
                }
            }
        }));
        if let Err(payload) = outcome {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
        }
    }

    fn help(&self, thread: usize) {
        self.started.fetch_add(1, SeqCst);
        let mut seen = 0;
        while !self.closing.load(SeqCst) {
            let start = Instant::now();
            spin_until(
                || self.epoch.0.load(SeqCst) != seen,
                || if start.elapsed() < SPIN { thread::yield_now() } else { thread::park() },
            );
            seen = self.epoch.0.load(SeqCst);
            self.visitors.fetch_add(1, SeqCst);
            // SAFETY: `Helpers::run` clears the pointer, and then keeps the job alive until there
            // is no visitor. This thread became one before it read the pointer.
            if let Some(job) = unsafe { self.job.load(SeqCst).as_ref() } {
                self.work(job, thread);
            }
            self.visitors.fetch_sub(1, SeqCst);
        }
    }
}

fn spin_until(done: impl Fn() -> bool, rest: impl Fn()) {
    loop {
        for _ in 0..SPINS_PER_YIELD {
            if done() {
                return;
            }
            hint::spin_loop();
        }
        rest();
    }
}

impl Helpers {
    /// Starts all of `threads` but the caller, or as many as the system allows.
    fn start(threads: usize) -> Box<Self> {
        // A thread takes locks of the standard library as it starts and as it ends.
        let delay = ForkDelay::begin();
        let cursors = (0..threads).map(|_| Padded::default()).collect();
        let shared = Arc::new(Shared { cursors, ..Shared::default() });
        let spawn = |thread: usize| {
            ensure_room(STACK_BYTES).ok()?;
            let own = Arc::clone(&shared);
            let builder = thread::Builder::new().name(format!("hexbridge-{thread}"));
            builder.stack_size(STACK_BYTES).spawn(move || own.help(thread)).ok()
        };
        let handles: Vec<_> = (1..threads).map_while(spawn).collect();
        spin_until(|| shared.started.load(SeqCst) == handles.len(), thread::yield_now);
        let generation = fork_generation();
        drop(delay);
        if handles.len() + 1 < threads {
            log::warn!("the system allows only {} of {threads} threads", handles.len() + 1);
        }
        Box::new(Self { generation, shared, handles })
    }

    fn wake(&self) {
        self.shared.epoch.0.fetch_add(1, SeqCst);
        self.handles.iter().for_each(|handle| handle.thread().unpark());
    }

    /// Runs a job. The caller has set `busy`.
    fn run(&self, job: &Job) {
        let shared = &*self.shared;
        for thread in 0..job.threads {
            shared.cursors[thread].0.store(job.share(thread).start, Relaxed);
        }
        shared.job.store(ptr::from_ref(job).cast_mut().cast(), SeqCst);
        self.wake();
        shared.work(job, 0);
        shared.job.store(ptr::null_mut(), SeqCst);
        spin_until(|| shared.visitors.load(SeqCst) == 0, thread::yield_now);
        let panic = shared.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
        shared.busy.store(false, SeqCst);
        if let Some(payload) = panic {
            resume_unwind(payload);
        }
    }
}

impl Drop for Helpers {
    fn drop(&mut self) {
        let _delay = ForkDelay::begin();
        self.shared.closing.store(true, SeqCst);
        self.wake();
        for handle in self.handles.drain(..) {
            // A helper catches the panics of its jobs, so there is no error to pass on.
            let _ = handle.join();
        }
    }
}

impl Team {
    /// The helpers of this process.
    fn helpers(&self) -> &Helpers {
        loop {
            let known = self.helpers.load(SeqCst);
            // SAFETY: a box that has been stored is freed only with the team.
            let helpers = unsafe { &*known };
            if helpers.generation == fork_generation() {
                return helpers;
            }
            let new = Box::into_raw(Helpers::start(self.threads));
            if self.helpers.compare_exchange(known, new, SeqCst, SeqCst).is_err() {
                // SAFETY: another thread stored its box first, so nothing else has this one.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        // SAFETY: it is the team's box, and nothing borrows the team.
        let helpers = unsafe { Box::from_raw(*self.helpers.get_mut()) };
        if helpers.generation != fork_generation() {
            std::mem::forget(helpers);
        }
    }
}

impl Pool {
    /// The calling thread alone.
    pub const SINGLE: Self = Self(None);

    /// A pool of `threads` threads, the caller included: at least 1 and at most 64.
    ///
    /// If the system refuses a thread, the pool is smaller and a warning is logged.
    pub fn new(threads: usize) -> Self {
        let threads = threads.min(MAX_THREADS);
        if threads <= 1 {
            return Self::SINGLE;
        }
        let helpers = Helpers::start(threads);
        let threads = helpers.handles.len() + 1;
        Self(Some(Arc::new(Team { threads, helpers: Box::into_raw(helpers).into() })))
    }

    /// The number of threads, the caller included.
    pub fn threads(&self) -> usize {
        self.0.as_ref().map_or(1, |team| team.threads)
    }

    /// Calls `body(task, thread)` once for each task in `0..tasks`, and waits for all.
    ///
    /// `thread` is below [`Pool::threads`], and no two calls of one job have the same at once.
    pub fn run(&self, tasks: usize, body: &(dyn Fn(usize, usize) + Sync)) {
        match self.0.as_deref().filter(|_| tasks > 1).map(Team::helpers) {
            Some(helpers) if !helpers.shared.busy.swap(true, SeqCst) => {
                helpers.run(&Job { tasks, threads: self.threads(), body });
            }
            _ => (0..tasks).for_each(|task| body(task, 0)),
        }
    }

    /// Cuts `output` into parts, and calls `body(start, part)` for each, where `start` is the
    /// index of the part's first element.
    ///
    /// Cuts fall on multiples of `unit`. A part has about `least` elements or more: choose what
    /// takes a few microseconds. With one thread there is one part.
    pub fn split<T: Send>(
        &self,
        output: &mut [T],
        unit: usize,
        least: usize,
        body: &(dyn Fn(usize, &mut [T]) + Sync),
    ) {
        let (len, unit) = (output.len(), unit.max(1));
        // The divisions below take as long as a small job does.
        if self.0.is_none() || len / 2 < least {
            return body(0, output);
        }
        let units = len.div_ceil(unit);
        let parts = self.parts(units.min(len / least.max(1)));
        let output = SharedMut::new(output);
        self.run(parts, &|index, _| {
            let range = part(units, parts, index);
            let (start, end) = (range.start * unit, len.min(range.end.saturating_mul(unit)));
            // SAFETY: the parts lie within the slice and do not overlap, and each has one task.
            body(start, unsafe { output.slice(start..end) });
        });
    }

    /// How many tasks to make of a job that is worth cutting into `most`.
    pub(crate) fn parts(&self, most: usize) -> usize {
        /// More than one, so that a thread that starts late is made up for.
        const TASKS_PER_THREAD: usize = 4;
        match self.threads() {
            1 => 1,
            threads if most < threads => most.max(1),
            threads => (most / threads).min(TASKS_PER_THREAD) * threads,
        }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Pool").field("threads", &self.threads()).finish()
    }
}

/// A slice of which several tasks write separate parts.
pub(crate) struct SharedMut<'a, T> {
    start: *mut T,
    borrow: std::marker::PhantomData<&'a mut [T]>,
}

// SAFETY: the elements can be reached only through unsafe code, which must keep the parts apart.
unsafe impl<T: Send> Sync for SharedMut<'_, T> {}

impl<'a, T> SharedMut<'a, T> {
    pub(crate) fn new(slice: &'a mut [T]) -> Self {
        Self { start: slice.as_mut_ptr(), borrow: std::marker::PhantomData }
    }

    /// # Safety
    /// `range` lies within the slice, and nothing else uses it while the result lives.
    pub(crate) unsafe fn slice(&self, range: Range<usize>) -> &'a mut [T] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill_with_indexes(pool: &Pool, len: usize, unit: usize) {
        let mut output = vec![0; len];
        pool.split(&mut output, unit, 1, &|start, part| {
            assert_eq!(start % unit, 0);
            part.iter_mut().zip(start..).for_each(|(value, index)| *value += index);
        });
        assert!(output.into_iter().eq(0..len));
    }

    #[test]
    fn every_element_is_written_once() {
        for threads in 0..5 {
            let pool = Pool::new(threads);
            assert_eq!(pool.threads(), threads.max(1));
            for (len, unit) in [(0, 1), (1, 1), (7, 3), (100, 7), (1000, 1), (5, 9)] {
                fill_with_indexes(&pool, len, unit);
            }
        }
    }

    #[test]
    fn several_callers_share_a_pool() {
        let pool = Pool::new(3);
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..200).for_each(|len| fill_with_indexes(&pool, len, 2)));
            }
        });
    }

    /// Runs a job that only two threads at once can finish.
    fn meet(pool: &Pool) {
        let both = std::sync::Barrier::new(2);
        let threads = AtomicUsize::new(0);
        pool.run(2, &|_, thread| {
            both.wait();
            threads.fetch_or(1 << thread, SeqCst);
        });
        assert_eq!(threads.into_inner(), 0b11);
    }

    #[test]
    fn a_sleeping_helper_wakes_for_a_job() {
        let pool = Pool::new(2);
        thread::sleep(10 * SPIN);
        meet(&pool);
    }

    #[test]
    #[cfg(unix)]
    fn the_child_of_a_fork_gets_helpers_and_can_drop_a_pool() {
        let pools = [Pool::new(2), Pool::new(2)];
        // SAFETY: the child uses only its pools, and never returns to the test harness.
        unsafe {
            let (child, mut status) = (libc::fork(), -1);
            if child == 0 {
                libc::alarm(60);
                let [used, idle] = pools;
                let work = move || {
                    meet(&used);
                    drop((used, idle));
                };
                libc::_exit(catch_unwind(AssertUnwindSafe(work)).is_err().into());
            }
            libc::waitpid(child, &raw mut status, 0);
            assert_eq!(status, 0);
        }
        meet(&pools[0]);
    }

    #[test]
    fn a_panic_reaches_the_caller_and_spares_the_pool() {
        let pool = Pool::new(2);
        let job = || pool.run(8, &|task, _| assert_ne!(task, 7));
        assert!(catch_unwind(AssertUnwindSafe(job)).is_err());
        fill_with_indexes(&pool, 50, 1);
    }
}
