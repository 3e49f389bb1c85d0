//! Other programs read the results.

use std::process::Command;

use crate::{Desk, finish};

#[test]
#[ignore = "needs python3 with numpy and vtk"]
fn numpy_and_vtk_read_every_format_back() {
    for (dimensions, precision) in [(1, "f64"), (2, "f32"), (3, "f64")] {
        let ramp = ["x", "10*y", "100*z"][..dimensions].join(" + ");
        let (lower, upper, cells) = ([0.123456789012, -2.0, 5.0], [1.0, 2.0, 6.0], [5, 4, 3]);
        let (lower, upper, cells) = (&lower[..dimensions], &upper[..dimensions], &cells[..dimensions]);
        let desk = Desk::with(&format!(
            r#"
            equations = {{ name = "stencil", update = {{ u = "u + 1", negative = "negative - 1" }} }}
            domain = {{ lower = {lower:?}, upper = {upper:?}, cells = {cells:?}, patch = {:?} }}
            boundary.all = "periodic"
            initial = {{ u = "{ramp}", negative = "-({ramp})" }}
            time.steps = 2
            output = {{ every = 1, formats = ["vtk", "npy", "csv"] }}
            "#,
            vec![2; dimensions]
        ));
        desk.run(&format!("--out out --precision {precision}"), 0);
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/command_line/read_results.py");
        finish(Command::new("python3").arg(script).arg(desk.path("out")), 0);
    }
}
