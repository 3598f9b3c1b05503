//! `deop verify`: asks checks and suites of an app, or of a preflight copy beside it.
//!
//! Start with `command.rs`. `subjects` works out what to ask, `asking` asks it, and `report` has the results, which
//! `text`, `junit` and `page` write out.

mod asking;
pub mod command;
mod junit;
mod page;
mod report;
mod subjects;
mod text;
