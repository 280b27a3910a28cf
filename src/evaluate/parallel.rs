//! Works on a stream of jobs with several threads, and takes the results in the order of the jobs.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};

/// The jobs that may be under way for each thread. It bounds the memory.
const JOBS_PER_THREAD: usize = 3;
/// How long the caller's thread may wait without a word to `take`.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// `feed` gives its argument each job. Each thread makes a worker from its number. `take` gets each
/// result, and `None` now and then while it waits. The first error, in the order of the jobs, ends all.
pub(super) fn map_in_order<Job: Send, Done: Send, Worker: FnMut(Job) -> Result<Done>>(
    threads: usize,
    feed: impl FnOnce(&mut dyn FnMut(Job) -> Result<()>) -> Result<()>,
    new_worker: impl Fn(usize) -> Worker + Sync,
    mut take: impl FnMut(Option<Done>) -> Result<()>,
) -> Result<()> {
    let (sender, jobs) = mpsc::channel::<(Job, SyncSender<Result<Done>>)>();
    let (jobs, has_ended) = (Mutex::new(jobs), AtomicBool::new(false));
    let next_job = || jobs.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
    let work = |number: usize| {
        let mut worker = new_worker(number);
        while let Some((job, reply)) = next_job().filter(|_| !has_ended.load(Relaxed)) {
            // Nobody listens once another job has failed.
            reply.send(worker(job)).ok();
        }
    };
    let mut await_reply = |reply: Receiver<Result<Done>>| loop {
        match reply.recv_timeout(HEARTBEAT) {
            Ok(done) => return take(Some(done?)),
            Err(RecvTimeoutError::Timeout) => take(None)?,
            Err(RecvTimeoutError::Disconnected) => bail!("a thread has failed"),
        }
    };
    thread::scope(|scope| {
        let (sender, mut replies, mut started) = (sender, VecDeque::new(), 0..threads);
        let fed = feed(&mut |job| {
            if let Some(number) = started.next() {
                let builder = thread::Builder::new().name("hexbridge-evaluate".to_owned());
                builder
                    .spawn_scoped(scope, crate::interrupt::passed_on(move || work(number)))
                    .context("cannot start a thread")?;
            }
            let (reply, receiver) = mpsc::sync_channel(1);
            sender.send((job, reply)).expect("the receiver outlives the scope");
            replies.push_back(receiver);
            let is_full = replies.len() >= JOBS_PER_THREAD * threads;
            replies.drain(..usize::from(is_full)).try_for_each(&mut await_reply)
        });
        let outcome = fed.and_then(|()| replies.into_iter().try_for_each(await_reply));
        has_ended.store(true, Relaxed);
        outcome
    })
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn results_keep_their_order_and_few_jobs_wait() {
        let (taken, threads) = (Cell::new(0), 3);
        let feed = |send: &mut dyn FnMut(usize) -> Result<()>| {
            (0..500).try_for_each(|job| {
                assert!(job < taken.get() + JOBS_PER_THREAD * threads);
                send(job)
            })
        };
        let worker = |_| |job| if job < 400 { Ok(job) } else { bail!("job {job}") };
        let outcome = map_in_order(threads, feed, worker, |done| {
            done.into_iter().for_each(|job| assert_eq!(job, taken.replace(job + 1)));
            Ok(())
        });
        assert_eq!((outcome.unwrap_err().to_string(), taken.get()), ("job 400".to_owned(), 400));
    }
}
