//! The paused clock, and the runtime that goes by it. All worlds of one test share them.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::runtime::{Builder, Runtime};
use tokio::task::{JoinHandle, LocalSet};
use tokio::time::Instant;

use super::LONGEST_WAIT;

const POLL: Duration = Duration::from_millis(50);

pub struct Clock {
    /// A command's future is not `Send`.
    commands: LocalSet,
    runtime: Runtime,
}

thread_local! {
    static CURRENT: RefCell<Weak<Clock>> = RefCell::default();
    static START: Cell<Option<(Timestamp, Instant)>> = Cell::default();
}

impl Clock {
    /// The same one for as long as anything on this thread holds it.
    pub fn shared() -> Rc<Self> {
        CURRENT.with_borrow(Weak::upgrade).unwrap_or_else(|| {
            let runtime = Builder::new_current_thread()
                .enable_time()
                .start_paused(true)
                .build()
                .unwrap();
            // It starts near the real time, because tokens and plans still go by that.
            let second = Timestamp::from_second(Timestamp::now().as_second()).unwrap();
            START.set(Some((second, runtime.block_on(async { Instant::now() }))));
            let clock = Rc::new(Self {
                commands: LocalSet::new(),
                runtime,
            });
            CURRENT.set(Rc::downgrade(&clock));
            clock
        })
    }

    /// Everything else in the simulation runs meanwhile.
    pub fn run<T>(&self, future: impl Future<Output = T>) -> T {
        self.commands.block_on(&self.runtime, future)
    }

    pub fn spawn<T: 'static>(&self, future: impl Future<Output = T> + 'static) -> JoinHandle<T> {
        self.commands.spawn_local(future)
    }
}

/// Like a real clock it never gives the same time twice, which the names of Events rely on.
pub fn now() -> Timestamp {
    let clock = Clock::shared();
    let _entered = clock.runtime.enter();
    let (time, instant) = START.get().unwrap();
    START.set(Some((time + Duration::from_micros(1), instant)));
    time + instant.elapsed()
}

pub fn sleep(time: Duration) {
    Clock::shared().run(async { tokio::time::sleep(time).await });
}

/// Lets time pass until `check` is `Ok`, and fails with its last `Err`.
#[track_caller]
pub fn eventually<T>(mut check: impl FnMut() -> Result<T, String>) -> T {
    let deadline = now() + LONGEST_WAIT;
    loop {
        match check() {
            Ok(value) => return value,
            Err(state) if now() > deadline => panic!("gave up waiting: {state}"),
            Err(_) => sleep(POLL),
        }
    }
}
