//! What the heap sees. One test, in a process of its own, so that nothing else is counted or
//! starved.

mod starvation;
mod usage;

#[global_allocator]
static ALLOCATOR: krylith_heap::Counting = krylith_heap::Counting;

#[test]
fn memory_is_spared_and_its_lack_is_an_error() -> krylith::Result<()> {
    usage::stays_within_its_limits()?;
    starvation::ends_in_an_error_or_the_answer()
}
