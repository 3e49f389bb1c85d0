use patchflux::prelude::*;

#[test]
fn the_solver_is_second_order() -> Result<(), Error> {
    let case = CRATE_NAME::catalogue().load("case.toml".as_ref(), &[])?;
    // The interpreter needs no C++ compiler. `Options::default()` is far faster on large grids.
    let options = Options { backend: BackendKind::Reference, ..Options::default() };
    // The grids are compared with each other, unless the case has an `[exact]` solution.
    let study = case.converge(&[100, 200, 400], &options)?;
    assert!((study.order("density")?.l1 - 2.0).abs() < 0.2, "{study}");
    Ok(())
}
