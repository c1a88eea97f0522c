//! Some of a vector's elements, to be read or added to again and again.

use std::fmt;

use crate::backend::alloc;
use crate::index::ensure_fits;
use crate::kernel::{Unsynced, parallel_for};
use crate::summation::{RUN, carry};
use crate::{Result, Scalar, Space, Vector, VectorMut, VectorRef, ensure, kernel};

#[kernel]
fn gather_selected<T: Scalar>(_: usize, value: &mut T, place: &i32, whole: &[T]) {
    *value = whole[*place as usize];
}

/// `order` sorts the places. The first item of each run of equal ones adds up that run.
#[kernel]
fn add_selected<T: Scalar>(
    k: usize,
    whole: &[Unsynced<T>],
    order: &[i32],
    places: &[i32],
    values: &[T],
) {
    let place = places[order[k] as usize];
    let mut next = k;
    if k > 0 && places[order[k - 1] as usize] == place {
        return;
    }
    // SAFETY: no other item gets here with this place.
    unsafe {
        let mut sum = whole[place as usize].read();
        let mut rest = T::ZERO;
        while next < order.len() && places[order[next] as usize] == place {
            let value = values[order[next] as usize];
            (sum, rest) = if T::IS_SINGLE && next - k >= RUN {
                carry(sum, rest + value)
            } else {
                (sum + value, rest)
            };
            next += 1;
        }
        whole[place as usize].write(sum);
    }
}

fn count_items<S: Space>(places: &Vector<S, i32>, values: usize) -> Result<usize> {
    let places = places.len();
    ensure!(places == values, Shape, "{values} values were given for {places} places");
    Ok(places)
}

/// `values[k] = whole[places[k]]`. A place that `whole` lacks is a fault.
pub fn gather<S: Space, T: Scalar>(
    places: &Vector<S, i32>,
    whole: VectorRef<'_, S, T>,
    values: VectorMut<'_, S, T>,
) -> Result<()> {
    let items = count_items(places, values.len())?;
    parallel_for(places.space(), items, gather_selected(values, places, whole))
}

/// A list of places in a vector, which may repeat. The cost of using it does not depend on the
/// vector's length.
pub struct Selection<S> {
    places: Vector<S, i32>,
    order: Vector<S, i32>,
}

impl<S: Space> Selection<S> {
    /// Copies the places to the space. One that a vector lacks is a fault when it is used.
    pub fn new(space: &S, places: &[i32]) -> Result<Self> {
        ensure_fits::<i32>((0, 0), places.len())?;
        let mut order = alloc::from_fn(space.backend().team(), places.len(), |k| k as i32)?;
        order.sort_unstable_by_key(|&k| (places[k as usize], k));
        Ok(Self {
            places: Vector::from_slice(space, places)?,
            order: Vector::from_vec(space, order)?,
        })
    }

    /// The places.
    pub fn places(&self) -> &Vector<S, i32> {
        &self.places
    }

    /// `values[k] = whole[places[k]]`.
    pub fn gather<T: Scalar>(
        &self,
        whole: VectorRef<'_, S, T>,
        values: VectorMut<'_, S, T>,
    ) -> Result<()> {
        gather(&self.places, whole, values)
    }

    /// `whole[places[k]] += values[k]`, by rising `k`.
    pub fn add<T: Scalar>(
        &self,
        values: VectorRef<'_, S, T>,
        whole: VectorMut<'_, S, T>,
    ) -> Result<()> {
        let each = add_selected(whole, &self.order, &self.places, values);
        parallel_for(self.places.space(), count_items(&self.places, values.len())?, each)
    }
}

impl<S: Space> fmt::Debug for Selection<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Selection").field(&self.places).finish()
    }
}
