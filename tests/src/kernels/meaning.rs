//! Rust that would mean something else if it were translated word for word.

use krylith::prelude::*;

/// A safe trait whose names are those of built-in methods.
#[expect(dead_code, clippy::wrong_self_convention, reason = "no kernel may call it")]
trait Impostor: Sized {
    fn len(&self) -> usize {
        100
    }

    fn is_empty(self) -> bool {
        true
    }

    fn from_f64(_: f64) -> Self {
        unreachable!()
    }
}

impl Impostor for [f64; 3] {}
impl Impostor for &[f64] {}
impl Impostor for f32 {}

/// The host calls the methods that a device has, and no others.
pub fn users_traits_replace_no_method<S: Space>(space: &S) -> Result<()> {
    #[kernel]
    fn measure(_: usize, x: &[f64]) -> (usize, bool, f32) {
        ([x[0], 0.0, 0.0].len() + x.len(), x.is_empty(), f32::from_f64(x[1]))
    }

    let (x, reducers) =
        (Vector::from_slice(space, &[3.0, 4.0])?, (kernel::Sum, kernel::Any, kernel::Sum));
    assert_eq!(parallel_reduce(space, 1, reducers, measure(&x))?, (5, false, 4.0));
    Ok(())
}

/// A container is found before its index is evaluated, an index may read what it writes to, and a
/// guard runs for each alternative.
pub fn places_are_found_in_rusts_order<S: Space>(space: &S) -> Result<()> {
    #[kernel]
    fn shuffle(i: usize, own: &mut [[u32; 3]; 2], x: &[u32]) {
        let mut part = &x[..2];
        own[0][0] = part[{
            part = &x[2..];
            0
        }];
        own[0][own.len() - 1] = part[0];
        let mut p = [2, 0, 0];
        p[p[0]] = 1;
        p[p.len() - 1] += 4;
        own[0][2] = p[2] as u32;
        let mut turn = 0;
        own[{
            turn += 1;
            turn
        }][{
            turn *= 2;
            turn
        }] = 7;
        match i {
            0 | 0..=1
                if {
                    own[1][0] += 1;
                    false
                } => {}
            _ => own[1][1] = 9,
        }
    }

    let (x, mut own) = (
        Vector::from_slice(space, &[10, 20, 30, 40])?,
        Matrix::zeros(space, (1, 6), Layout::RowMajor)?,
    );
    parallel_for(space, 1, shuffle(&mut own, &x))?;
    assert_eq!(own.to_vec(Layout::RowMajor)?, [10, 30, 5, 2, 9, 7]);
    Ok(())
}

/// A compiler that vectorised the loop would round otherwise. The items fill no whole number of
/// warps.
pub fn loops_add_in_their_own_order<S: Space>(space: &S) -> Result<()> {
    #[kernel]
    fn add_up(i: usize, sum: &mut f32, terms: &[f32]) {
        for k in 0..terms.len() {
            *sum += terms[k] * i as f32;
        }
    }

    let terms = crate::reference::random::<f32>(1, 200);
    let mut sums = Vector::zeros(space, 45)?;
    parallel_for(space, 45, add_up(&mut sums, &Vector::from_slice(space, &terms)?))?;
    let expected = (0..45).map(|i| terms.iter().fold(0.0, |sum, term| sum + term * i as f32));
    assert_eq!(sums.to_vec()?, expected.collect::<Vec<_>>());
    Ok(())
}

/// Generated element matrices have hundreds of terms in one expression.
pub fn long_sums_compile<S: Space>(space: &S) -> Result<()> {
    macro_rules! doubled {
        ($x:ident [] $($terms:tt)*) => {
            #[kernel]
            fn sum($x: usize) -> usize {
                1 $($terms)*
            }
        };
        ($x:ident [* $($rest:tt)*] $($terms:tt)*) => { doubled!($x [$($rest)*] $($terms)* $($terms)*); };
    }
    doubled!(i [* * * * * * * * *] + 2 * i);

    assert_eq!(parallel_reduce(space, 3..4, kernel::Sum, sum())?, 1 + 512 * 6);
    Ok(())
}
