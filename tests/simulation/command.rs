//! A `deop` command as a task, from its arguments to its exit code.

use std::process::ExitCode;
use std::rc::Rc;
use std::sync::{LazyLock, Mutex};

use clap::{CommandFactory, FromArgMatches};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::clock::Clock;
use super::{Cluster, Output, until};
use crate::cli::process::{LOG, PROCESS, Process};
use crate::cli::run::{LogFormat, start_logging};
use crate::cli::{Cli, dispatch, exit_code};

/// It reads no variable of whoever runs the tests.
static PARSER: LazyLock<Mutex<clap::Command>> = LazyLock::new(|| {
    fn without_variables(command: clap::Command) -> clap::Command {
        command
            .mut_args(|arg| arg.env(None))
            .mut_subcommands(without_variables)
    }
    // The first call sets the level for the whole process.
    start_logging(LogFormat::Text, tracing::Level::INFO);
    without_variables(Cli::command()).into()
});

/// Dropping it is a `kill -9`.
pub struct Command {
    process: Process,
    task: JoinHandle<ExitCode>,
    clock: Rc<Clock>,
}

impl Command {
    /// Returns at once. Each of `defaults` is a `--flag=value` that counts unless `args` has that flag.
    pub fn spawn(cluster: &Cluster, args: &[&str], defaults: &[String], input: &str) -> Self {
        let flag = |arg: &str| arg.split('=').next().map(String::from);
        let defaults = defaults.iter().map(String::as_str);
        let defaults = defaults.filter(|default| args.iter().all(|arg| flag(arg) != flag(default)));
        let all = ["deop"].iter().chain(args).copied().chain(defaults);
        let matches = PARSER.lock().unwrap().try_get_matches_from_mut(all);
        let cli = Cli::from_arg_matches(&matches.unwrap()).unwrap();
        let process = Process {
            input: input.into(),
            out: Default::default(),
            err: Default::default(),
            cluster: cluster.clone(),
            terminated: CancellationToken::new(),
            killed: CancellationToken::new(),
        };
        if args[0] == "run" {
            LOG.set(process.err.clone());
        }
        let clock = Clock::shared();
        let command = Box::pin(async { exit_code(dispatch(cli).await) });
        let task = clock.spawn(PROCESS.scope(process.clone(), command));
        Self {
            process,
            task,
            clock,
        }
    }

    pub fn finish(mut self) -> Output {
        let exit_code = self.clock.run(&mut self.task).unwrap();
        let code = (0..=u8::MAX).find(|code| exit_code == ExitCode::from(*code));
        Output {
            code: code.unwrap().into(),
            out: self.process.out.text(),
            err: self.log(),
        }
    }

    pub fn log(&self) -> String {
        self.process.err.text()
    }

    #[track_caller]
    pub fn await_log(&self, words: &str) {
        until(words, || self.log().contains(words));
    }
}

impl Drop for Command {
    fn drop(&mut self) {
        // Tasks that it has spawned may outlive it, but none of their calls gets through any more.
        self.process.killed.cancel();
        self.task.abort();
        if std::thread::panicking() {
            let log = self.log();
            let end = &log[log.floor_char_boundary(log.len().saturating_sub(6000))..];
            eprintln!("The end of the log:\n{end}");
        }
    }
}

/// A killed process sends nothing more, and hears of no reply.
pub async fn unless_killed<T>(killed: CancellationToken, call: impl Future<Output = T>) -> T {
    tokio::select! {
        biased;
        () = killed.cancelled() => {}
        reply = call => return reply,
    }
    std::future::pending().await
}
