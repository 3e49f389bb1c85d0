//! A simulation's fields as plain numbers.

use patchflux::{Mesh, Simulation};

/// One variable's values, x fastest.
pub fn field(simulation: &mut Simulation, name: &str) -> Vec<f64> {
    simulation.field(name).expect("the variable exists").into_f64()
}

/// Each cell's coordinate along `axis`, in the order of a field's values.
pub fn positions(mesh: &Mesh, axis: usize) -> Vec<f64> {
    let stride: usize = mesh.cells()[..axis].iter().product();
    let index = |cell| (cell / stride % mesh.cells()[axis]) as f64;
    (0..mesh.cell_count()).map(|cell| mesh.lower()[axis] + (index(cell) + 0.5) * mesh.spacing(axis)).collect()
}

/// The mean of the absolute differences between two fields.
pub fn mean_difference(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f64>() / a.len() as f64
}
