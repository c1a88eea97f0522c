//! The coefficients of explicit Runge-Kutta methods.

use krylith_core::{Real, Result, ensure};

/// No method has more stages, which a kernel keeps in an array.
pub(super) const MOST_STAGES: usize = 13;

/// The Butcher tableau of an explicit Runge-Kutta method. One with embedded weights can choose its
/// own steps.
///
/// | method | stages | order | embedded order |
/// |---|---|---|---|
/// | [`euler`](Self::euler) | 1 | 1 | |
/// | [`heun`](Self::heun) | 2 | 2 | 1 |
/// | [`bogacki_shampine`](Self::bogacki_shampine) | 4, of which the last is the next step's first | 3 | 2 |
/// | [`rk4`](Self::rk4) | 4 | 4 | |
/// | [`fehlberg`](Self::fehlberg), [`cash_karp`](Self::cash_karp) | 6 | 5 | 4 |
/// | [`dormand_prince`](Self::dormand_prince) | 7, of which the last is the next step's first | 5 | 4 |
/// | [`verner`](Self::verner) | 8 | 6 | 5 |
#[derive(Clone, Debug, PartialEq)]
pub struct Tableau {
    /// Row `i` has the weights of the stages before stage `i`.
    rows: Vec<Vec<f64>>,
    weights: Vec<f64>,
    /// With their order.
    embedded: Option<(Vec<f64>, usize)>,
}

fn ensure_weights(name: &str, weights: &[f64], stages: usize) -> Result<()> {
    let len = weights.len();
    let sum = weights.iter().sum::<f64>();
    ensure!(len == stages, Shape, "tableau: there are {len} {name} for {stages} stages");
    ensure!((sum - 1.0).abs() < 1e-10, InvalidArgument, "tableau: the {name} sum to {sum}, not 1");
    Ok(())
}

impl Tableau {
    /// A method of your own, of up to 13 stages. `rows` start with the second stage's, which has
    /// one element. A stage's time is the sum of its row.
    pub fn new(rows: &[&[f64]], weights: &[f64]) -> Result<Self> {
        let stages = rows.len() + 1;
        ensure!(
            stages <= MOST_STAGES,
            Limit,
            "tableau: there are {stages} stages, and the limit is {MOST_STAGES}"
        );
        for (k, row) in rows.iter().enumerate() {
            ensure!(
                row.len() == k + 1,
                Shape,
                "tableau: row {k} has {} elements, not {}",
                row.len(),
                k + 1
            );
            ensure!(
                row.iter().all(|a| a.is_finite()),
                InvalidArgument,
                "tableau: row {k} is not finite"
            );
        }
        ensure_weights("weights", weights, stages).map(|()| Self::known(rows, weights))
    }

    /// Adds the weights of a method of a lower `order`. The difference between the two estimates a
    /// step's error.
    pub fn with_embedded(self, weights: &[f64], order: usize) -> Result<Self> {
        ensure_weights("embedded weights", weights, self.stages())?;
        ensure!(
            weights != self.weights,
            InvalidArgument,
            "tableau: the embedded weights equal the method's own, so they estimate no error"
        );
        ensure!(
            (1..=self.stages()).contains(&order),
            InvalidArgument,
            "tableau: {} stages cannot have order {order}",
            self.stages()
        );
        Ok(self.embedding(weights, order))
    }

    fn known(rows: &[&[f64]], weights: &[f64]) -> Self {
        let rows = [&[][..]].iter().chain(rows).map(|row| row.to_vec()).collect();
        Self { rows, weights: weights.into(), embedded: None }
    }

    fn embedding(self, weights: &[f64], order: usize) -> Self {
        Self { embedded: Some((weights.into(), order)), ..self }
    }

    /// The evaluations of the right-hand side in a step.
    pub fn stages(&self) -> usize {
        self.weights.len()
    }

    pub(super) fn embedded_order(&self) -> Option<usize> {
        self.embedded.as_ref().map(|embedded| embedded.1)
    }

    /// Whether the last stage is at the step's result.
    pub(super) fn ends_at_its_result(&self) -> bool {
        let last = self.stages() - 1;
        self.weights[last] == 0.0 && self.rows[last] == self.weights[..last]
    }

    /// Rows of a weight for each stage: those of the stages, with the time on the diagonal; then
    /// the result's, and the error's.
    pub(super) fn table<R: Real>(&self) -> Vec<R> {
        let embedded = self.embedded.as_ref().map_or(&self.weights, |embedded| &embedded.0);
        let mut table = Vec::new();
        for row in &self.rows {
            table.extend(row.iter().copied().chain([row.iter().sum()]));
            table.resize(table.len().next_multiple_of(self.stages()), 0.0);
        }
        table.extend(&self.weights);
        table.extend(self.weights.iter().zip(embedded).map(|(own, other)| own - other));
        table.into_iter().map(R::from_f64).collect()
    }
}

#[rustfmt::skip]
impl Tableau {
    /// Euler's method.
    pub fn euler() -> Self {
        Self::known(&[], &[1.0])
    }

    /// Heun's, with Euler's embedded.
    pub fn heun() -> Self {
        Self::known(&[&[1.0]], &[0.5, 0.5]).embedding(&[1.0, 0.0], 1)
    }

    /// The classical method of order 4.
    pub fn rk4() -> Self {
        Self::known(&[&[0.5], &[0.0, 0.5], &[0.0, 0.0, 1.0]], &[1./6., 1./3., 1./3., 1./6.])
    }

    /// Bogacki and Shampine's, of 1989.
    pub fn bogacki_shampine() -> Self {
        Self::known(&[&[0.5], &[0.0, 0.75], &[2./9., 1./3., 4./9.]], &[2./9., 1./3., 4./9., 0.0])
            .embedding(&[7./24., 0.25, 1./3., 0.125], 2)
    }

    /// Fehlberg's, of 1969. It goes on with the result of order 5.
    pub fn fehlberg() -> Self {
        Self::known(&[
            &[0.25],
            &[3./32., 9./32.],
            &[1932./2197., -7200./2197., 7296./2197.],
            &[439./216., -8.0, 3680./513., -845./4104.],
            &[-8./27., 2.0, -3544./2565., 1859./4104., -11./40.],
        ], &[16./135., 0.0, 6656./12825., 28561./56430., -9./50., 2./55.])
        .embedding(&[25./216., 0.0, 1408./2565., 2197./4104., -0.2, 0.0], 4)
    }

    /// Cash and Karp's, of 1990.
    pub fn cash_karp() -> Self {
        Self::known(&[
            &[0.2],
            &[3./40., 9./40.],
            &[0.3, -0.9, 1.2],
            &[-11./54., 2.5, -70./27., 35./27.],
            &[1631./55296., 175./512., 575./13824., 44275./110592., 253./4096.],
        ], &[37./378., 0.0, 250./621., 125./594., 0.0, 512./1771.])
        .embedding(&[2825./27648., 0.0, 18575./48384., 13525./55296., 277./14336., 0.25], 4)
    }

    /// Dormand and Prince's, of 1980.
    pub fn dormand_prince() -> Self {
        let weights = [35./384., 0.0, 500./1113., 125./192., -2187./6784., 11./84., 0.0];
        Self::known(&[
            &[0.2],
            &[3./40., 9./40.],
            &[44./45., -56./15., 32./9.],
            &[19372./6561., -25360./2187., 64448./6561., -212./729.],
            &[9017./3168., -355./33., 46732./5247., 49./176., -5103./18656.],
            &weights[..6],
        ], &weights)
        .embedding(&[5179./57600., 0.0, 7571./16695., 393./640., -92097./339200., 187./2100., 1./40.], 4)
    }

    /// Verner's pair of orders 6 and 5, as in DVERK.
    pub fn verner() -> Self {
        Self::known(&[
            &[1./6.],
            &[4./75., 16./75.],
            &[5./6., -8./3., 2.5],
            &[-165./64., 55./6., -425./64., 85./96.],
            &[2.4, -8.0, 4015./612., -11./36., 88./255.],
            &[-8263./15000., 124./75., -643./680., -81./250., 2484./10625., 0.0],
            &[3501./1720., -300./43., 297275./52632., -319./2322., 24068./84065., 0.0, 3850./26703.],
        ], &[3./40., 0.0, 875./2244., 23./72., 264./1955., 0.0, 125./11592., 43./616.])
        .embedding(&[13./160., 0.0, 2375./5984., 5./16., 12./85., 3./44., 0.0, 0.0], 5)
    }
}
