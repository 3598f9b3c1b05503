//! libFuzzer has the `main`, and the library has what it calls.
#![no_main]

use deop as _;
