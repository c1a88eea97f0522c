//! B-spline convolution (Fey, Lenssen, Weichert and Müller, 2018): each edge weights its sender's
//! features by a matrix that is a spline function of the edge's pseudo-coordinates.

mod basis;
mod chunk_sum;
mod convolution;
mod weighting;

pub use self::basis::{Basis, ControlPoints, Spline};
pub use self::convolution::{SplineConvolution, SplineGradients, SplineWeights};
pub use self::weighting::WeightingGradients;
