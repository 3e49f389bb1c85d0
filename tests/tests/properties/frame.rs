//! The axes and the units in which a set-up is written down. No result may depend on them.

#[derive(Clone, Copy, Debug)]
pub struct Frame {
    pub dimensions: usize,
    /// Whether the set-up's first axis points backwards, and whether it is y.
    pub is_mirrored: bool,
    pub is_swapped: bool,
    pub length: f64,
    pub speed: f64,
    pub density: f64,
}

impl Frame {
    /// The grid's axis for one of the set-up's.
    pub fn axis(&self, own: usize) -> usize {
        if self.is_swapped && own < 2 { 1 - own } else { own }
    }

    pub fn sign(&self, own: usize) -> f64 {
        if self.is_mirrored && own == 0 { -1.0 } else { 1.0 }
    }

    /// The grid's components of a vector whose `own` ones are in some `unit`.
    pub fn vector(&self, own: &[String], unit: f64) -> Vec<String> {
        let component = |own_axis: usize| format!("{:e}*({})", self.sign(own_axis) * unit, own[own_axis]);
        (0..own.len()).map(|axis| component(self.axis(axis))).collect()
    }

    /// The definitions of the unit coordinates.
    pub fn coordinates(&self) -> String {
        let [x, y] = [0, 1].map(|own| format!("{}/{:e}", ["x", "y"][self.axis(own)], self.length));
        let x = if self.is_mirrored { format!("1 - {x}") } else { x };
        format!("define.X = '{x}'\ndefine.Y = '{}'\n", if self.dimensions == 2 { &y } else { "0.5" })
    }

    /// A field on so many `cells` of the set-up's own axes, in the order of those.
    pub fn own_order(&self, field: &[f64], cells: [usize; 2]) -> Vec<f64> {
        let value = |number: usize| {
            let (x, y) = (number % cells[0], number / cells[0]);
            let x = if self.is_mirrored { cells[0] - 1 - x } else { x };
            field[if self.is_swapped { x * cells[1] + y } else { y * cells[0] + x }]
        };
        (0..field.len()).map(value).collect()
    }
}
