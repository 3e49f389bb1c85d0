//! What a trace infers, and which mistakes it reports.

use approx::assert_relative_eq;
use patchflux_dsl::{Centring, Condition, Error, Expr, Param, Program, Real, Tracer};

use crate::harness::value;

#[test]
fn ghost_widths_add_up_through_shifted_expressions() {
    let program = Program::trace::<3>("ghosts", |p| {
        let (u, v) = (p.input("u"), p.input("v"));
        let slope = u.at(0, 1) - u.at(0, -2);
        let _unused = v.at(2, 9);
        p.output("next", slope.at(0, -1) + slope.at(1, 2) + v.at(2, 3).at(2, -3) + p.scalar("dt").at(2, 5));
    })
    .unwrap();
    assert_eq!(program.ghost_width(), [3, 2, 0]);
    let footprints = program.field_footprints();
    assert_eq!((footprints[0][0].reach.lower.0, footprints[0][0].reach.upper.0), ([-3, 0, 0], [1, 2, 0]));
    assert!(footprints[1][0].is_pointwise());
}

#[test]
fn only_diagonal_reads_need_corners() {
    let crosses_corner = |offsets: [[i32; 2]; 2]| {
        let program = Program::trace::<2>("corners", |p| {
            let u = p.input("u");
            p.output("next", u.shifted(offsets[0]) + u.shifted(offsets[1]));
        });
        program.unwrap().field_footprints()[0][0].crosses(0b11)
    };
    assert!(!crosses_corner([[1, 0], [0, 1]]));
    assert!(crosses_corner([[1, 0], [-1, 1]]));
}

#[test]
fn differences_follow_the_centring() {
    let reach = |centring, axis| {
        let program = Program::trace::<2>("staggered", |p| p.output("d", p.input_on("u", centring).difference(axis)));
        let reach = program.unwrap().field_footprints()[0][0].reach;
        (reach.lower[axis], reach.upper[axis])
    };
    for (centring, along_x, along_y) in [
        (Centring::Cell, (-1, 0), (-1, 0)),
        (Centring::Face(0), (0, 1), (-1, 0)),
        (Centring::Edge(0), (-1, 0), (0, 1)),
        (Centring::Node, (0, 1), (0, 1)),
    ] {
        assert_eq!([reach(centring, 0), reach(centring, 1)], [along_x, along_y], "{centring:?}");
    }
}

#[test]
fn equal_expressions_are_one_node() {
    let program = Program::trace::<1>("shared", |p| {
        let u = p.input("u");
        p.outputs("next", &[u.at(0, 2) * 3.0, u.at(0, 1).at(0, 1) * 3.0], Centring::Cell);
    });
    let roots: Vec<_> = program.unwrap().roots().collect();
    assert_eq!(roots[0], roots[1]);
}

#[test]
fn generic_physics_agrees_between_f64_and_a_trace() {
    fn speed<R: Real>(gamma: &Param, rho: R, p: R) -> R {
        p.gt(0.0).select((gamma.get::<R>() * p / rho).sqrt(), 0.0) + 2.0 * rho.powi(-2)
    }
    let gamma = Param::new("gamma", 1.4);
    let program = Program::trace::<1>("speed", |p| p.output("c", speed::<Expr>(&gamma, 0.5.into(), 1.25.into())));
    assert_relative_eq!(speed(&gamma, 0.5, 1.25), 3.5f64.sqrt() + 8.0);
    assert_eq!(value(&program.unwrap()), speed(&gamma, 0.5, 1.25));
}

/// Checks that `body`, which is written on the caller's line, is refused at that line.
#[track_caller]
fn assert_refused(cause: &str, body: impl FnOnce(&Tracer<2>)) {
    let Error { place, message } = Program::trace::<2>("mistake", body).unwrap_err();
    assert!(message.contains(cause), "{message}");
    assert_eq!((&*place.file, place.line), (file!(), std::panic::Location::caller().line()), "{message}");
}

#[test]
fn mistakes_point_at_the_users_line() {
    assert_refused("no axis 2 in 2D", |p| p.output("next", p.input("u").at(2, 1)));
    assert_refused("no axis 2 in 2D", |p| p.output("next", p.input_on("u", Centring::Face(2))));
    assert_refused("the limit is 64", |p| p.output("next", (p.input("u").at(0, 40) + 1.0).at(0, 40)));
    assert_refused("already declared", |p| p.output("u", p.input("u")));
    assert_refused("only an input field", |p| p.overwrite(p.input("u").at(0, 1), 0.0));
    let [a, b] = [1.0, 2.0].map(|value| Param::new("k", value));
    assert_refused("two different parameters", |p| p.output("next", a.get::<Expr>() + b.get::<Expr>()));
    let smear = |p: &Tracer<2>| {
        let u = p.input("u");
        p.overwrite(u, u.at(0, 1));
    };
    assert!(Program::trace("in place", smear).unwrap_err().message.contains("read at other cells"));
}

#[test]
fn values_do_not_outlive_their_trace() {
    let mut kept = None;
    Program::trace::<2>("first", |p| kept = Some(p.input("u").here())).unwrap();
    let (stale, untraced) = (kept.unwrap(), Expr::from(1.0));
    assert_refused("outside the current trace", |p| p.output("next", stale.abs()));
    assert_refused("outside the current trace", |p| p.output("next", p.input("u") + untraced));
}

#[test]
fn an_inner_trace_leaves_the_outer_one_intact() {
    let outer = Program::trace::<1>("outer", |p| {
        let two = Expr::from(2.0);
        assert!(Program::trace::<1>("inner", |p| p.output("next", two)).is_err());
        p.output("next", two * 3.0);
    });
    assert_eq!(value(&outer.unwrap()), 6.0);
}
