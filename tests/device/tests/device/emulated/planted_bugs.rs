//! The emulator catches the bugs that it is there for. Each kernel runs with its bug and without.

use krylith::prelude::*;
use krylith_core::algorithm::span_mut;
use krylith_core::backend::{BLOCK, SpanMut};
use krylith_core::device_module;

use super::{child, role, text_of};

device_module! {
    struct Planted;
    family = "planted";
    files = ["planted_bugs.hpp"];
    constants = [];
    fn missing_barrier(y: SpanMut<'_, u32>, has_bug: bool);
    fn exit_before_ballot(y: SpanMut<'_, u32>, has_bug: bool);
    fn write_out_of_bounds(y: SpanMut<'_, u32>, has_bug: bool);
    fn index_out_of_range(y: SpanMut<'_, u32>, has_bug: bool);
    fn narrow_ballot_mask(y: SpanMut<'_, u32>, has_bug: bool);
    fn relying_on_block_order(y: SpanMut<'_, u32>, has_bug: bool);
    fn spinning_within_a_warp(y: SpanMut<'_, u32>, has_bug: bool);
}

const BLOCKS: usize = 16;

/// Every kernel that works leaves ones in all of `y` but its last element, which is a counter.
fn run(kernel: &str, has_bug: bool) -> Result<()> {
    let launch = match kernel {
        "missing_barrier" => Planted::missing_barrier,
        "exit_before_ballot" => Planted::exit_before_ballot,
        "write_out_of_bounds" => Planted::write_out_of_bounds,
        "index_out_of_range" => Planted::index_out_of_range,
        "narrow_ballot_mask" => Planted::narrow_ballot_mask,
        "relying_on_block_order" => Planted::relying_on_block_order,
        _ => Planted::spinning_within_a_warp,
    };
    let space = crate::space()?;
    // A size that the pool does not round up, so that the guard page follows at once.
    let mut y = Vector::<_, u32>::zeros(&space, BLOCKS * BLOCK)?;
    // SAFETY: this runs on the emulator, in a process of its own.
    unsafe {
        launch(space.backend().launcher().unwrap(), BLOCKS, span_mut(y.view_mut()), has_bug)?
    };
    assert!(y.slice(..y.len() - 1)?.to_vec()?.iter().all(|&y| y == 1), "wrong result");
    Ok(())
}

/// `None` if the kernel passes on a machine with these settings, and otherwise all that was said.
fn complaint(kernel: &str, has_bug: bool, settings: &str) -> Option<String> {
    let mut command = child(&format!("{kernel} {has_bug}"), settings);
    // Only HIP has both widths of warp.
    let output = command.env("KRYLITH_TEST_BACKEND", "hip").output().unwrap();
    (!(output.status.success() && text_of(&output).contains("1 passed"))).then(|| text_of(&output))
}

#[test]
fn each_kind_of_bug_is_caught_where_it_should_be() -> Result<()> {
    if let Some((kernel, has_bug)) = role().as_ref().and_then(|role| role.split_once(' ')) {
        return run(kernel, has_bug == "true");
    }
    let everywhere: fn(usize, bool) -> bool = |_, _| true;
    for (kernel, words, is_caught) in [
        ("missing_barrier", "wrong result", everywhere),
        ("exit_before_ballot", "deadlock in block", everywhere),
        ("write_out_of_bounds", "planted_write_out_of_bounds touched a guard page", everywhere),
        ("index_out_of_range", "i + N <= size", everywhere),
        ("narrow_ballot_mask", "wrong result", |warp, _| warp == 64),
        ("relying_on_block_order", "spins on something", |_, is_shuffled| is_shuffled),
        ("spinning_within_a_warp", "spins on something", |_, is_shuffled| is_shuffled),
    ] {
        for (architecture, warp) in [("gfx1100", 32), ("gfx90a", 64)] {
            for (order, is_shuffled) in [("in-order", false), ("shuffled", true)] {
                let settings = format!("architecture={architecture},order={order}");
                assert_eq!(
                    complaint(kernel, false, &settings),
                    None,
                    "{kernel} without its bug, {settings}"
                );
                let said = complaint(kernel, true, &settings);
                assert_eq!(
                    said.is_some(),
                    is_caught(warp, is_shuffled),
                    "{kernel}, {settings}: {said:?}"
                );
                assert!(
                    said.as_ref().is_none_or(|said| said.contains(words)),
                    "{kernel}, {settings}: {said:?}"
                );
            }
        }
    }
    Ok(())
}
