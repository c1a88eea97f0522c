//! Building a distributed hierarchy, level by level.

use std::sync::Mutex;

use krylith_core::algorithm::alloc::collected;
use krylith_core::{
    AsVector, CrsMatrix, Real, Result, Scalar, Space, Vector, ensure, spadd, sparse,
};
use krylith_solvers::AmgOptions;
use krylith_solvers::amg_parts::{
    self as parts, Aggregated, Border, DiagonalSummary, Modes, Polynomial, Work, on_level,
};

use super::{DistributedAmg, DistributedAmgOptions, Level, LevelWork, NAME};
use crate::halo::Requests;
use crate::products::Piece;
use crate::route::Route;
use crate::rows::Rows;
use crate::snapshot::Guard;
use crate::{DistributedMatrix, Distribution};

fn work_vector<S: Space, T: Scalar>(space: &S, rows: &Distribution) -> Result<Vector<S, T>> {
    rows.attached(Vector::zeros(space, rows.local_len()))
}

/// A level's matrix and its smoother.
pub(super) fn smoothed<S: Space, T: Scalar>(
    space: &S,
    piece: &Piece<T>,
    depth: usize,
    (steps, is_hermitian): (usize, bool),
    work: &mut Work<S, T>,
) -> Result<(DistributedMatrix<S, T>, Polynomial<S, T>)> {
    let ranks = piece.rows.ranks();
    let a = DistributedMatrix::from_piece(space, piece)?;
    let a = if depth == 0 { a } else { a.planning(false) };
    let mut smoother =
        Polynomial::new(space, piece.rows.local_len(), parts::smoothing_ratio(steps))?;
    let is_positive =
        parts::invert_diagonal(NAME, a.own.view(), &mut smoother.weights)?.is_positive;
    let mut bound = 1.0f64;
    for (i, (row, weight)) in piece.entries.iter().zip(smoother.weights.to_vec()?).enumerate() {
        let radius = row.map(|(_, value)| (value * weight).abs().to_f64()).sum::<f64>();
        ensure!(
            radius.is_finite(),
            Singular,
            "{NAME}: row {i} has an entry that is not finite; rows start at 0"
        );
        bound = bound.max(radius);
    }
    let summary =
        DiagonalSummary { bound: ranks.max(bound)?, is_positive: ranks.all(is_positive)? };
    smoother.estimate(&a, summary, is_hermitian, work).map(|()| (a, smoother))
}

/// `R·A·P`, with no diagonal entry that is only rounding. `fine` is `A` again.
pub(super) fn coarse_matrix<S: Space, T: Scalar>(
    fine: &DistributedMatrix<S, T>,
    [r, a, p]: [&Piece<T>; 3],
) -> Result<Piece<T>> {
    let space = fine.space();
    let mut coarse = r.times(space, &a.times(space, p)?)?;
    let (r, reach) = r.localised(space)?;
    let diagonal =
        Requests::new(&a.rows, &reach.ghosts)?.widen(&reach, fine.own.diagonal()?.view())?;
    let places = collected(
        coarse.rows.own().enumerate().map(|(i, position)| coarse.entries.place(i, position)),
    )?;
    let found = collected(
        places.iter().map(|place| place.map_or(T::ZERO, |place| coarse.entries.values[place])),
    )?;
    let mut mended = sparse::from_diagonal(&Vector::from_vec(space, found)?)?;
    parts::mend_diagonal(&mut mended, &r, &sparse::from_diagonal(&diagonal)?)?;
    for (place, value) in places.into_iter().zip(mended.values().to_vec()?) {
        place.into_iter().for_each(|place| coarse.entries.values[place] = value);
    }
    Ok(coarse)
}

type Scaling<S, T> = fn(&Vector<S, T>, &mut CrsMatrix<S, T>) -> Result<()>;

struct Coarsening<'o, 'a, S, T> {
    options: &'o AmgOptions<'a, S, T>,
    least_rows: usize,
    is_hermitian: bool,
    modes: Modes<S, T>,
}

impl<S: Space, T: Scalar> Coarsening<'_, '_, S, T> {
    /// The prolongator and the restrictor of a level.
    fn transfers(
        &mut self,
        a: &DistributedMatrix<S, T>,
        piece: &Piece<T>,
        smoother: &Polynomial<S, T>,
    ) -> Result<[Piece<T>; 2]> {
        let space = a.space();
        let rows = a.row_distribution();
        let (wide, reach, requests) = piece.surroundings(space, 1)?;
        let Aggregated { tentative, strong, weights, omega, .. } = if self.modes.is_single() {
            let widened = requests.widen(&reach, smoother.weights.view())?;
            let mode = requests.widen(&reach, self.modes.elements.view())?;
            let border = Border { own: reach.own(), mode: mode.view() };
            let mut made = Aggregated::new(
                self.options.settings(),
                self.is_hermitian,
                wide.view(),
                (&widened, smoother.greatest),
                Some(border),
                &mut self.modes,
            )?;
            made.weights = made.weights.slice(reach.own())?.try_clone()?;
            made
        } else {
            Aggregated::new(
                self.options.settings(),
                self.is_hermitian,
                a.own.view(),
                (&smoother.weights, smoother.greatest),
                None,
                &mut self.modes,
            )?
        };

        let made = Distribution::contiguous(rows.ranks(), tentative.cols())?;
        let coarse = self.move_to_fewer_ranks(&made, rows)?;
        let entries =
            Rows::of(tentative.view(), 0..tentative.rows(), |column| made.own().start + column)?;
        let tentative = Piece { rows: rows.clone(), cols: coarse, entries };

        // The ghosts' weights are their owners', who see their whole rows.
        let weights = requests.widen(&reach, weights.view())?;
        let strong = strong.unwrap_or(wide);
        let step = |scale: Scaling<S, T>| -> Result<_> {
            let mut scaled = strong.try_clone()?;
            scale(&weights, &mut scaled)?;
            let step = spadd(T::ONE, &sparse::identity(space, reach.len())?, -omega, &scaled)?;
            let entries = Rows::of(step.view(), reach.own(), |number| reach.position(number))?;
            Ok(Piece { rows: rows.clone(), cols: rows.clone(), entries })
        };
        let p = step(sparse::scale_rows)?.times(space, &tentative)?;
        let r = match self.is_hermitian {
            true => p.transposed(space, true)?,
            false => {
                tentative.transposed(space, true)?.times(space, &step(sparse::scale_columns)?)?
            }
        };
        Ok([p, r])
    }

    /// Chooses the owners of the rows that have been `made`, and takes their modes there.
    fn move_to_fewer_ranks(
        &mut self,
        made: &Distribution,
        fine: &Distribution,
    ) -> Result<Distribution> {
        let wanted = (made.global_len() / self.least_rows.max(1)).max(1);
        // Where the rows hardly shrink, as when neighbours are on different ranks, only fewer ranks
        // can help.
        let is_stuck = 5 * made.global_len() > 4 * fine.global_len();
        let coarse = made.merged(made.owners().div_ceil(wanted).max(1 + usize::from(is_stuck)));
        let width = self.modes.count;
        let space = self.modes.elements.space();
        let elements = self.modes.elements.to_vec()?;
        let route = Route::new(
            made.ranks(),
            made.own().flat_map(|position| std::iter::repeat_n(coarse.owner(position), width)),
        )?;
        self.modes.elements = Vector::from_vec(space, route.send(elements)?)?;
        Ok(coarse)
    }
}

pub(super) fn build<S: Space, T: Scalar>(
    options: &DistributedAmgOptions<'_, S, T>,
    a: &DistributedMatrix<S, T>,
) -> Result<DistributedAmg<S, T>> {
    let &DistributedAmgOptions { ref local, steps, is_hermitian, least_rows } = options;
    let ranks = a.ranks();
    let space = a.space();
    a.ensure_square(NAME)?;
    let mut modes = Modes::given(space, a.row_distribution().local_len(), local.settings())?;
    let declared = is_hermitian.map_or(2, usize::from);
    ranks.ensure_same(
        "the options of amg",
        [modes.count, modes.exact, modes.unknowns_per_node, steps, least_rows, declared],
    )?;
    modes.is_positive = ranks.all(modes.is_positive)?;
    let is_hermitian =
        is_hermitian.map_or_else(|| a.is_hermitian(64.0 * T::Real::EPSILON.to_f64()), Ok)?;
    let local = local.clone().hermitian(is_hermitian);

    let mut coarsening = Coarsening { options: &local, least_rows, is_hermitian, modes };
    let (mut levels, mut work, mut sizes) = (Vec::new(), Vec::new(), Vec::new());
    let mut piece = a.piece()?;
    while piece.rows.owners() > 1 {
        let depth = levels.len();
        let fine = || work_vector(space, &piece.rows);
        let mut smoothing = [fine()?, fine()?, fine()?];
        let (a, smoother) = smoothed(space, &piece, depth, (steps, is_hermitian), &mut smoothing)
            .map_err(|error| on_level(depth, error))?;
        let [p, r] = coarsening.transfers(&a, &piece, &smoother)?;
        sizes.push([piece.rows.global_len(), a.global_nnz(), piece.rows.owners()]);
        piece = coarse_matrix(&a, [&r, &piece, &p])?;
        work.push(LevelWork {
            smoothing,
            coarse: [work_vector(space, &piece.rows)?, work_vector(space, &piece.rows)?],
        });
        let kept = |piece| {
            DistributedMatrix::from_piece(space, piece).map(|matrix| matrix.planning(false))
        };
        levels.push(Level { a, smoother, prolongator: kept(&p)?, restrictor: kept(&r)? });
    }

    let rest = parts::build(&local, piece.localised(space)?.0.view(), Some(coarsening.modes))
        .map_err(|error| on_level(levels.len(), error))?;
    for depth in 0..ranks.max(rest.levels().len() as f64)? as usize {
        let mut size = rest.levels().get(depth).map_or([0; 3], |level| {
            [level.matrix().rows(), level.matrix().nnz(), level.matrix().rows().min(1)]
        });
        ranks.link.reduce(&mut size, usize::saturating_add)?;
        sizes.push(size);
    }
    Ok(DistributedAmg {
        guard: Guard::new(NAME, a.row_distribution()),
        steps,
        is_hermitian,
        levels,
        rest,
        sizes,
        work: Mutex::new(work),
    })
}
