//! Sparse direct solves beside PARDISO, MUMPS, CHOLMOD and faer.

use std::any::Any;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use krylith::io::{self, Field, Reader};
use krylith::prelude::*;
use krylith::{Complex64, Direct, Factorisation};

use super::{corpus, random_vector};
use crate::peers::Crs;
use crate::peers::direct::{Form, Run, Written, faer_run};
use crate::results::Results;
use crate::timing::{Comparison, median, time};
use crate::{Options, heap};

const ROUNDS: usize = 3;

/// A solver and its runs so far.
struct Entrant<'a> {
    name: &'static str,
    run: Box<dyn FnMut() -> Result<Run> + 'a>,
    runs: Vec<Run>,
}

impl<'a> Entrant<'a> {
    fn new(name: &'static str, run: impl FnMut() -> Result<Run> + 'a) -> Self {
        Self { name, run: Box::new(run), runs: Vec::new() }
    }

    fn run_once(&mut self) -> Result<()> {
        self.runs.push((self.run)()?);
        // OpenMP's threads spin for about this long.
        std::thread::sleep(Duration::from_millis(230));
        Ok(())
    }

    fn median(&self, of: fn(&Run) -> f64) -> f64 {
        median(self.runs.iter().map(of))
    }
}

/// The most specific form of `a`. Factorising it also warms the allocator for us, as each peer's
/// first run does for that peer.
fn form_of<T: Scalar>(a: &CrsMatrix<Threads, T>) -> Result<Form> {
    let factors = Direct::new(Factorisation::Automatic, a)?;
    Ok(match (factors.factorisation(), factors.inertia()) {
        (Factorisation::Lu, _) => Form::General,
        (_, Ok(inertia)) if inertia.negative == 0 => Form::Definite,
        _ if sparse::is_hermitian(a, 1e-10)? => Form::Hermitian,
        _ => Form::Symmetric,
    })
}

/// The comparisons of whole solves and of refactorisations.
fn compare<T: Scalar>(
    (name, least): (&str, f64),
    a: &CrsMatrix<Threads, T>,
    b: &Vector<Threads, T>,
    options: &Options,
    results: &mut Results,
) -> Result<[Comparison; 2]> {
    let form = form_of(a)?;
    let factorisation = match form {
        Form::Definite => Factorisation::Cholesky,
        Form::Hermitian | Form::Symmetric => Factorisation::Ldlt,
        Form::General => Factorisation::Lu,
    };
    let solve = || -> Result<_> {
        let factors = Direct::new(factorisation, a)?;
        factors.solve(a, b, &mut b.zeros_like()?)?;
        Ok(factors)
    };
    let (entries, usage) = heap::measure(|| solve().map(|factors| factors.nnz()));
    let entries = entries?;
    let mut ours = Entrant::new("krylith", || {
        let (solve, factors) = time(solve);
        let mut factors = factors?;
        let (refactor, outcome) = time(|| factors.refresh(a));
        outcome.map(|()| Run { solve, refactor, entries }).map_err(Into::into)
    });

    let written = Written::new(a, b, form)?;
    let mut peers = vec![
        Entrant::new("PARDISO", written.solver("PARDISO", &options.peers)?),
        Entrant::new("MUMPS", written.solver("MUMPS", &options.conda_peers)?),
    ];
    if form == Form::Definite {
        peers.push(Entrant::new("CHOLMOD", written.solver("CHOLMOD", &options.conda_peers)?));
    }
    // With its minimum degree orders, faer takes minutes where the factors are large.
    let most_entries = if form == Form::Definite { 20_000_000 } else { 3_000_000 };
    if let Some(a) = (a as &dyn Any).downcast_ref::<Crs>().filter(|_| entries <= most_entries) {
        peers.push(Entrant::new("faer", move || {
            faer_run(a, bytemuck::cast_slice(b.as_slice()), form)
        }));
    }
    peers.retain_mut(|peer| {
        let left_out = |error| println!("    {} is left out: {error:#}", peer.name);
        (peer.run)().map(|run| peer.runs.push(run)).map_err(left_out).is_ok()
    });
    let pardiso_entries =
        peers.iter().find(|peer| peer.name == "PARDISO").map(|peer| peer.runs[0].entries);
    let measures: [fn(&Run) -> f64; 2] = [|run| run.solve, |run| run.refactor];
    let best =
        measures.map(|of| peers.iter().map(|peer| peer.median(of)).fold(f64::INFINITY, f64::min));
    peers.retain_mut(|peer| {
        let warm_up = peer.runs.remove(0);
        (0..2).any(|k| measures[k](&warm_up) <= 1.5 * best[k])
    });
    for _ in 0..ROUNDS {
        [&mut ours].into_iter().chain(&mut peers).try_for_each(Entrant::run_once)?;
    }

    let against_fastest = |of: fn(&Run) -> f64| {
        let fastest = peers.iter().min_by(|one, other| one.median(of).total_cmp(&other.median(of)));
        let peer = fastest.context("no peer has solved it")?;
        let ratio =
            median(peer.runs.iter().zip(&ours.runs).map(|(theirs, ours)| of(theirs) / of(ours)));
        let (seconds, peer_seconds) = (ours.median(of), peer.median(of));
        anyhow::Ok(Comparison { ratio, peer: peer.name.into(), seconds, peer_seconds })
    };
    let [whole, refactor] = [against_fastest(measures[0])?, against_fastest(measures[1])?];
    results.row(&format!("{name}, {factorisation}"), &whole, Some(least));
    results.row("    refactor", &refactor, None);
    if let Some(theirs) = pardiso_entries {
        results.at_most(name, "fill-in over PARDISO's", entries as f64 / theirs as f64, Some(1.15));
    }
    let peak = usage.peak as f64 / (entries * size_of::<T>()) as f64;
    results.at_most(name, "peak memory over the factors", peak, Some(1.3));
    Ok([whole, refactor])
}

fn compare_problem<T: Scalar>(
    space: &Threads,
    (folder, name): (&Path, &str),
    options: &Options,
    results: &mut Results,
) -> Result<[Comparison; 2]> {
    let a: CrsMatrix<_, T> = io::read(space, folder.join(format!("{name}.npz")))?;
    let b = Reader::open(folder.join(format!("{name}_b.npy")))?.vector(space)?;
    compare((name, 0.8), &a, &b, options, results)
}

/// The names of the data folder's problems, which are generated into `folder` unless they are
/// there.
fn problems(data: &Path, folder: &Path, options: &Options) -> Result<Vec<String>> {
    let receipt = folder.join("generated");
    if !receipt.exists() {
        let mut generate = Command::new(options.peers.join("bin/python"));
        generate.arg(data.join("problems/generate.py")).arg(folder);
        ensure!(generate.status()?.success(), "generate.py failed");
        std::fs::write(receipt, "")?;
    }
    let mut names = Vec::new();
    for file in std::fs::read_dir(folder)? {
        names.extend(file?.file_name().to_string_lossy().strip_suffix("_b.npy").map(String::from));
    }
    // The factors of an expander graph are dense.
    names.retain(|name| name != "network" && name.contains(&options.only));
    names.sort();
    Ok(names)
}

pub(crate) fn run(space: &Threads, options: &Options, results: &mut Results) -> Result<()> {
    let data = options.data.as_ref().context("the suite's problems need --data DIR")?;
    let folder = options.peers.join("problems");
    let (mut solves, mut refactors) = (Vec::new(), Vec::new());
    for name in problems(data, &folder, options)? {
        let is_complex =
            Reader::open(folder.join(format!("{name}.npz")))?.header().field == Field::Complex;
        let compare =
            if is_complex { compare_problem::<Complex64> } else { compare_problem::<f64> };
        let [whole, refactor] = compare(space, (&folder, &name), options, results)?;
        solves.push(whole);
        refactors.push(refactor);
    }
    if !solves.is_empty() {
        results.case("mean", Comparison::mean(&solves));
        results.case("refactor", Comparison::mean(&refactors));
    }

    let mut applications = Vec::new();
    for (name, a) in corpus(space, options)?.iter().filter(|(name, _)| name.contains(&options.only))
    {
        let b = (a * &random_vector(space, a.cols())?)?;
        let solved = Direct::new(Factorisation::Automatic, a)
            .and_then(|factors| factors.solve(a, &b, &mut Vector::zeros(space, a.cols())?));
        match solved {
            Ok(_) if a.rows() == a.cols() => {
                let [whole, _] = compare((name, 0.7), a, &b, options, results)?;
                applications.push(whole);
            }
            Ok(_) => println!("{name}: skipped, because it is not square"),
            Err(error) => println!("{name}: skipped: {error}"),
        }
    }
    if !applications.is_empty() {
        results.case("corpus", Comparison::mean(&applications));
    }
    Ok(())
}
