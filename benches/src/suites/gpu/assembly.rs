//! Planning and assembling finite elements, which no vendor's library does.

use anyhow::{Result, ensure};
use krylith::prelude::*;

use super::Bench;

impl Bench<'_> {
    /// A cube of `side³` hexahedra, whose matrices are all ones.
    pub(super) fn assembly(&mut self, side: usize) -> Result<()> {
        let (space, nodes) = (&self.space, side + 1);
        let hexahedron = |k: usize| -> [u32; 8] {
            let first = (k / side / side * nodes + k / side % side) * nodes + k % side;
            std::array::from_fn(|c| (first + (c / 4 * nodes + c / 2 % 2) * nodes + c % 2) as u32)
        };
        let elements: Vec<_> = (0..side.pow(3)).map(hexahedron).collect();
        let plan = || ElementAssembly::<_, i32>::new(space, nodes.pow(3), &elements);
        let assembly = plan()?;
        let locals = Matrix::from_fn(space, (elements.len(), 64), Layout::RowMajor, |_, _| 1.0)?;
        let mut a = CrsMatrix::zeros(assembly.graph().clone())?;
        assembly.assemble_matrix(&locals, &mut a)?;
        let expected = ((3 * side + 1).pow(3), (64 * elements.len()) as f64);
        ensure!((a.nnz(), blas1::sum(&a.values())?) == expected, "the matrix is wrong");
        self.alone(&format!("plan {} hexahedra", elements.len()), || plan().map(drop))?;
        self.alone("    assemble them", || assembly.assemble_matrix(&locals, &mut a))
    }
}
