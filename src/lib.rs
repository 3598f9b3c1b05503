mod answers;
mod controller;
mod google;
mod kinds;
mod model;
mod plan;
mod resolve;
#[cfg(test)]
mod testing;
