#![forbid(unsafe_code)]

use krylith::prelude::*;

trait Wrapping {
    fn get_unchecked(&self, k: usize) -> &f64;
}

impl Wrapping for [f64; 2] {
    fn get_unchecked(&self, k: usize) -> &f64 {
        &self[k % 2]
    }
}

#[kernel]
fn hides_an_unsafe_method(i: usize, y: &mut f64) {
    let pair = [1.0, 2.0];
    *y = *pair.get_unchecked(i);
}

#[kernel]
fn repeats_a_label(_: usize) {
    'search: loop {
        'search: loop {
            break 'search;
        }
    }
}

mod forged {
    pub use krylith::kernel::support::*;
}

#[kernel]
fn replaces_the_macros_own_module(_: usize, y: &mut f64) {
    use crate::forged as __k;
    *y = 1.0;
}

fn main() {}
