//! The workspace's integration tests, in one binary so that they link once.

mod batches;
mod borrowing;
mod damage;
mod data;
mod direct;
mod distributed;
mod doubts;
mod features;
mod foreign;
mod formats;
mod gallery;
mod kernels;
mod layouts;
mod own_methods;
mod packed;
mod providers;
mod reading;
mod remote;
mod scaling;
mod scatters;
mod scipy;
mod serialising;
mod spectra;
mod strain;
mod tables;
mod threads;
mod verdicts;
mod writing;

use krylith::{Isa, Result, Serial, Threads};

/// Every instruction set that this processor has, on more threads than divide anything evenly.
mod on_threads {
    use super::*;

    fn spaces() -> Result<Vec<Threads>> {
        Isa::available().map(|isa| Threads::builder().threads(3).isa(isa).build()).collect()
    }

    /// What is written in Rust is compiled twice: with AVX2, and without.
    fn widest_and_plainest() -> Result<Vec<Threads>> {
        let mut all = spaces()?;
        all.drain(1..all.len().max(2) - 1);
        Ok(all)
    }

    krylith_conformance::suite!(spaces: core, algebra);
    krylith_conformance::suite!(widest_and_plainest: graphs, preconditioners, toolbox, gnn, batched, kernels);

    #[test]
    fn instruction_sets_that_are_absent_are_refused() {
        use std::io::Write;

        for &isa in Isa::ALL.iter().filter(|&&isa| Isa::available().all(|present| present != isa)) {
            let error = Serial::with_isa(isa).unwrap_err();
            assert!(
                error.kind() == krylith::ErrorKind::Unsupported
                    && error.to_string().contains(isa.name())
            );
            // Not `eprintln!`, which the test harness would hide.
            writeln!(
                std::io::stderr(),
                "skipped: the {isa} kernels, which this processor cannot run"
            )
            .unwrap();
        }
    }
}

mod on_serial {
    use super::*;

    fn spaces() -> Result<Vec<Serial>> {
        Ok(vec![Serial::new()?])
    }

    krylith_conformance::suite!(spaces: core, algebra, graphs, preconditioners, toolbox, gnn, batched, kernels);
}
