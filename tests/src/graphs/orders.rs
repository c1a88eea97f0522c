//! Orders of rows and of unknowns.

use krylith::ErrorKind;
use krylith::graph::{self, LargeDiagonal};
use krylith::prelude::*;
use krylith::random::Stream;

use super::{Case, numbers};
use crate::Subject;
use crate::reference::{Entries, assert_refused, epsilon, scalar, wide};

/// The new number of each unknown, if `order` names each once.
#[track_caller]
fn inverse(order: &[usize]) -> Vec<usize> {
    let mut places = vec![usize::MAX; order.len()];
    order.iter().enumerate().for_each(|(place, &i)| places[i] = place);
    assert!(!places.contains(&usize::MAX));
    places
}

/// The entries below the diagonal of a Cholesky factor.
fn factor_size(case: &Case, order: &[usize]) -> usize {
    let (mut near, mut size) = (case.neighbours(), 0);
    for &pivot in order {
        let clique = std::mem::take(&mut near[pivot]);
        size += clique.len();
        for &i in &clique {
            near[i].extend(clique.iter().filter(|&&j| j != i));
            near[i].remove(&pivot);
        }
    }
    size
}

pub(crate) fn orderings_narrow_bands_and_spare_fill<I: Index>(space: &Subject) -> Result<()> {
    for case in Case::all() {
        let mut shuffle = Vec::from_iter(0..case.n);
        shuffle.sort_by_key(|&i| Stream::new(5).bits(i as u64));
        let case = Case::new(
            case.name,
            case.n,
            case.entries.iter().map(|&(i, j)| (shuffle[i], shuffle[j])),
        );
        let pattern = case.graph::<I>(space)?;
        let banded = numbers(graph::reverse_cuthill_mckee(&pattern)?.view())?;
        let sparse = numbers(graph::approximate_minimum_degree(&pattern)?.view())?;
        assert_eq!([inverse(&banded).len(), inverse(&sparse).len()], [case.n; 2]);
        let places = inverse(&banded);
        let width = case.entries.iter().map(|&(i, j)| places[i].abs_diff(places[j])).max();
        let sizes = [&banded, &sparse].map(|order| factor_size(&case, order));
        match case.name {
            "ring one way" => assert_eq!(width, Some(2)),
            "star" => assert_eq!(sizes, [40; 2]),
            "grid" => {
                assert!(width == Some(17) && 3 * sizes[1] < 2 * sizes[0], "{width:?}, {sizes:?}")
            }
            _ => {}
        }
    }
    Ok(())
}

/// Scales that leave ones on the diagonal and nothing larger prove that no other order has a
/// greater product.
pub(crate) fn large_diagonals_are_the_largest<T: Scalar, I: Index>(space: &Subject) -> Result<()> {
    for (n, entries, decades) in
        [(0, 0, 0.0), (1, 0, 3.0), (9, 60, 1.0), (200, 500, 6.0), (150, 900, 0.0)]
    {
        let mut case = Case::random("random", n, entries);
        case.entries.extend((0..n).map(|i| (i, (7 * i + 3) % n)));
        let a = case.with(|i, j| {
            let size = 10f64.powf(decades * (Stream::new(i as u64).unit(j as u64) - 0.5));
            let is_zero = j != (7 * i + 3) % n && (i + j) % 9 == 0;
            if is_zero { T::ZERO } else { scalar(if i < j { -size } else { size }, size / 2.0) }
        });
        let on_space = a.on::<_, I>(space)?;
        let large = LargeDiagonal::new(&on_space)?;
        let (places, rows, columns) = (
            inverse(&numbers(large.row_order())?),
            large.row_scales().to_vec()?,
            large.column_scales().to_vec()?,
        );
        let mut expected: Vec<_> = a
            .list
            .iter()
            .map(|&(i, j, value)| (places[i], j, wide(rows[i]) * wide(value) * wide(columns[j])))
            .collect();
        expected.sort_by_key(|&(i, j, _)| (i, j));
        let (found, tolerance) =
            (Entries::of(&large.apply(&on_space)?)?.list, 200.0 * epsilon::<T>());
        assert_eq!(found.len(), expected.len());
        for (found, &(i, j, value)) in found.iter().zip(&expected) {
            assert!((found.0, found.1) == (i, j) && (wide(found.2) - value).norm() <= tolerance);
            assert!(value.norm() <= 1.0 + tolerance, "({i}, {j}) is {value}");
        }
        assert_eq!(
            expected
                .iter()
                .filter(|(i, j, value)| i == j && value.norm() >= 1.0 - tolerance)
                .count(),
            n
        );
    }

    let of = |rows: &[[f64; 3]]| LargeDiagonal::new(&Entries::<T>::dense(rows).on::<_, I>(space)?);
    assert_eq!(numbers(of(&[[1.0; 3]; 3])?.row_order())?, [0, 1, 2]);
    assert_refused(
        of(&[[1.0, 0.0, 0.0], [1.0; 3], [2.0, 0.0, 0.0]]),
        ErrorKind::Singular,
        &["row 2 and 1 other"],
    );
    assert_refused(of(&[[1.0; 3], [0.0; 3], [1.0; 3]]), ErrorKind::Singular, &["row 1"]);
    assert_refused(
        of(&[[1.0; 3], [1.0, 1.0, f64::NAN], [1.0; 3]]),
        ErrorKind::InvalidArgument,
        &["row 1 and column 2"],
    );
    let (large, small) = (T::Real::MAX.to_f64() / 4.0, T::Real::MIN_POSITIVE.to_f64());
    let steep = [[0.0, 0.0, small], [small, large, 0.0], [0.0, small, large]];
    assert_refused(of(&steep), ErrorKind::InvalidArgument, &["powers of ten"]);
    let steep = Entries::<T>::dense(&steep).on::<_, I>(space)?;
    assert_eq!(numbers(graph::large_diagonal_order(&steep)?.view())?, [1, 2, 0]);
    Ok(())
}

pub(crate) fn discarded_fill_is_judged_at_any_scale(space: &Subject) -> Result<()> {
    let order = |scale: f64| {
        let a = Case::grid(6)
            .with(|i, j| if i == j { 4.0 * scale } else { -scale })
            .on::<_, i32>(space)?;
        numbers(graph::minimum_discarded_fill(&a)?.view())
    };
    let plain = order(1.0)?;
    assert_eq!((&plain[..4], inverse(&plain).len()), (&[0, 5, 30, 35][..], 36));
    assert!(order(2f64.powi(600))? == plain && order(2f64.powi(-600))? == plain);
    assert_refused(order(f64::NAN), ErrorKind::InvalidArgument, &["not finite"]);
    Ok(())
}
